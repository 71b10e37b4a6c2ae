//! Python projects.

mod automation;
mod checks;
mod diagnoses;
mod entry_points;
mod environment;
mod fairness;
mod guess;
mod ini;
mod installers;
mod interpreter;
mod layout;
mod locks;
mod modules;
mod native;
mod needs;
mod packaging;
mod pytest_settings;
mod requirement_text;
mod requirements;
mod rewriting;
mod runner_choice;
mod runners;
mod setup_call;
mod syntax;
mod tools;
mod tox;
mod usage;
mod variables;
mod vendored;
mod version;
mod version_bounds;

use crate::language::Declaration;
use crate::language::outlook::Outlook;

pub static DECLARATION: Declaration = Declaration {
    outlook: Outlook { contrasts: 0.6, core_seconds: 40.0 },
    layout: layout::LAYOUT,
    fairness: &fairness::PythonFairness,
    checks: &checks::CHECKS,
    rewriting: &rewriting::REWRITING,
    toolchain: environment::TOOLCHAIN,
    tools: &tools::TOOLS,
};
