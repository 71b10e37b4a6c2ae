//! Cargo packages and workspaces.

mod anatomy;
mod checks;
mod environment;
mod fairness;
mod gates;
mod layout;
pub(super) mod manifests;
mod rewriting;
mod runners;
mod syntax;
mod tools;
mod usage;

use crate::language::Declaration;
use crate::language::outlook::Outlook;

pub static DECLARATION: Declaration = Declaration {
    outlook: Outlook { contrasts: 0.6, core_seconds: 80.0 },
    layout: layout::LAYOUT,
    fairness: &fairness::RUST_FAIRNESS,
    checks: &checks::CHECKS,
    rewriting: &rewriting::REWRITING,
    toolchain: environment::TOOLCHAIN,
    tools: &tools::TOOLS,
};
