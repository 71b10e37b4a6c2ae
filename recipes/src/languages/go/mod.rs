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
use crate::language::outlook::Outlook;

pub static DECLARATION: Declaration = Declaration {
    outlook: Outlook { contrasts: 0.75, core_seconds: 110.0 },
    layout: layout::LAYOUT,
    fairness: &fairness::GO_FAIRNESS,
    checks: &checks::CHECKS,
    rewriting: &rewriting::REWRITING,
    toolchain: environment::TOOLCHAIN,
    tools: &tools::TOOLS,
};
