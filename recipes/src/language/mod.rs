//! What a language and a test runner must declare, and the code that all of them share.
//!
//! Nothing that can affect a verdict has a default, so that a new language cannot forget it.

pub mod anatomy;
pub mod assertions;
pub mod checks;
pub mod ci;
pub mod compiled;
pub mod compiler;
pub mod fairness;
pub mod layout;
pub mod mentions;
pub mod outlook;
pub mod probe;
pub mod rewriting;
pub mod runner;
pub mod states;
pub mod syntax;
pub mod toolchain;
pub mod tools;
pub mod values;

use crate::vocabulary::Part;

/// All that Slipway knows of one language.
pub(crate) struct Declaration {
    pub layout: Part<dyn layout::LayoutRules>,
    pub fairness: &'static dyn fairness::Fairness,
    pub checks: &'static checks::Checks,
    pub rewriting: &'static rewriting::Rewriting,
    pub toolchain: Part<toolchain::Toolchain>,
    pub tools: &'static tools::Tools,
    pub outlook: outlook::Outlook,
}
