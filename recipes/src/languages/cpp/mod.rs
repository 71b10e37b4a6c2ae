//! C and C++, built by CMake.

mod anatomy;
mod checks;
mod environment;
mod fairness;
mod layout;
mod runner;
mod syntax;

use crate::builds::tool;
use crate::language::Declaration;
use crate::language::outlook::Outlook;
use crate::language::rewriting::Rewriting;
use crate::language::tools::{LaterClock, Tools};

pub static DECLARATION: Declaration = Declaration {
    outlook: Outlook { contrasts: 0.35, core_seconds: 90.0 },
    layout: layout::LAYOUT,
    fairness: &fairness::FAIRNESS,
    checks: &checks::CHECKS,
    // Old C has no `//`. Only the build's own files can name a new file.
    rewriting: &Rewriting {
        comment: |_| "/* {} */",
        helper: |_| None,
        moved: |_, _| None,
        borrowing: |_| None,
    },
    toolchain: environment::TOOLCHAIN,
    tools: &Tools {
        title: "C++",
        images: None,
        registry: &tool::REGISTRY,
        reserved_variables: &["TASK_COMPILING"],
        steering_variables: &["GTEST_", "CMAKE_", "CTEST_"],
        is_vendored: |_| false,
        standard_library: None,
        later_clock: LaterClock::PRELOADED,
    },
};
