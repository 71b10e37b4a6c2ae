//! Go modules.

mod anatomy;
mod checks;
mod environment;
mod fairness;
mod layout;
mod modules;
mod rewriting;
mod runners;
mod syntax;
mod tags;
mod tools;
mod usage;

use crate::language::Declaration;

pub static DECLARATION: Declaration = Declaration {
    layout: layout::LAYOUT,
    fairness: &fairness::GO_FAIRNESS,
    checks: &checks::CHECKS,
    rewriting: &rewriting::REWRITING,
    toolchain: environment::TOOLCHAIN,
    tools: &tools::TOOLS,
};
