//! Java and Kotlin, built by Maven or Gradle.

mod anatomy;
mod checks;
mod environment;
mod fairness;
mod layout;
mod project;
mod runners;
mod syntax;

use crate::builds::tool;
use crate::language::Declaration;
use crate::language::outlook::Outlook;
use crate::language::rewriting::Rewriting;
use crate::language::tools::{LaterClock, Tools};

pub static DECLARATION: Declaration = Declaration {
    outlook: Outlook { contrasts: 0.3, core_seconds: 150.0 },
    layout: layout::LAYOUT,
    fairness: &fairness::FAIRNESS,
    checks: &checks::CHECKS,
    // A file's name is its class's, and tests are classes of their own.
    rewriting: &Rewriting {
        comment: |_| "// {}",
        helper: |_| None,
        moved: |_, _| None,
        borrowing: |_| None,
    },
    toolchain: environment::TOOLCHAIN,
    tools: &Tools {
        title: "Java",
        images: None,
        registry: &tool::REGISTRY,
        reserved_variables: &["JAVA_HOME", "CLASSPATH", "TASK_RECORDS"],
        steering_variables: &["JAVA_", "MAVEN_", "GRADLE_"],
        is_vendored: |_| false,
        standard_library: None,
        later_clock: LaterClock::PRELOADED,
    },
};
