//! Go modules.

mod environment;
mod fairness;
mod layout;
mod modules;
mod runners;
mod syntax;
mod tools;

use crate::language::Declaration;

pub static DECLARATION: Declaration = Declaration {
    layout: layout::LAYOUT,
    fairness: &fairness::GO_FAIRNESS,
    toolchain: environment::TOOLCHAIN,
    tools: &tools::TOOLS,
};
