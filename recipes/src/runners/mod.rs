//! The test runners. Each file implements [`TestRunner`], and ships a script from
//! `assets/verifier/` that runs the tests.

pub mod cargo;
mod go_test;
mod pytest;
pub mod test_runner;
mod unittest;

use std::collections::BTreeSet;

use crate::base::text::shell_word;
use crate::base::tree::is_within;
use crate::change::states::States;
use crate::vocabulary::language::Language;
use crate::vocabulary::rules::{Profile, PythonRunner, TestScope};
use test_runner::TestRunner;

#[derive(Clone, Copy)]
pub(crate) enum Runner {
    Pytest,
    Cargo,
    GoTest,
}

impl Runner {
    /// The runner that tests a language's projects.
    pub fn of(language: Language) -> Self {
        match language {
            Language::Python => Self::Pytest,
            Language::Rust => Self::Cargo,
            Language::Go => Self::GoTest,
        }
    }

    /// The rules of the language's runner, or of another that the profile chooses.
    pub fn chosen(language: Language, profile: &Profile) -> &'static dyn TestRunner {
        match (language, profile.test_runner) {
            (Language::Python, Some(PythonRunner::Unittest | PythonRunner::Django)) => {
                &unittest::Unittest
            }
            _ => Self::of(language).rules(),
        }
    }

    pub fn rules(self) -> &'static dyn TestRunner {
        match self {
            Self::Pytest => &pytest::Pytest,
            Self::Cargo => &cargo::Cargo,
            Self::GoTest => &go_test::GoTest,
        }
    }
}

impl States {
    /// The runner of this task's tests.
    pub(crate) fn runner(&self) -> &'static dyn TestRunner {
        Runner::of(self.layout.language).rules()
    }

    /// How the learner runs the tests that they can see, from the top of the workspace.
    pub(crate) fn test_command(&self, profile: &Profile) -> String {
        let folder =
            self.layout.nested_in.iter().map(|folder| format!("cd {} && ", shell_word(folder)));
        let variables =
            profile.test_env.iter().map(|(name, value)| format!("{name}={} ", shell_word(value)));
        folder
            .chain(variables)
            .chain([Runner::chosen(self.layout.language, profile).test_command(self, profile)])
            .collect()
    }

    /// What to hand to the test runner.
    pub fn test_targets(&self, scope: TestScope) -> Vec<String> {
        if scope == TestScope::Suite {
            return self.layout.suite.clone();
        }
        let changes = self.test_changes().into_iter().filter(|change| {
            self.layout.holds_tests(change) && is_within(&change.path, self.layout.project_dir())
        });
        let targets = changes.map(|change| self.runner().test_target(&change.path));
        targets.collect::<BTreeSet<_>>().into_iter().collect()
    }
}
