//! JavaScript and TypeScript, on Node.

mod checks;
mod commands;
mod declarations;
mod environment;
mod fairness;
mod imports;
mod layout;
mod manifests;
mod paths;
mod rewriting;
mod runners;
mod scripts;
mod syntax;
mod titles;
mod tools;
mod usage;

use crate::language::Declaration;
use crate::language::outlook::Outlook;

pub static DECLARATION: Declaration = Declaration {
    outlook: Outlook { contrasts: 0.55, core_seconds: 90.0 },
    layout: layout::LAYOUT,
    fairness: &fairness::JavaScriptFairness,
    checks: &checks::CHECKS,
    rewriting: &rewriting::REWRITING,
    toolchain: environment::TOOLCHAIN,
    tools: &tools::TOOLS,
};
