//! The test runners. Each file implements [`TestRunner`], and ships a script from
//! `assets/verifier/` that runs the tests.

pub mod cargo;
mod go_test;
mod pytest;
pub mod test_runner;

use std::collections::BTreeSet;

use crate::change::states::States;
use crate::vocabulary::language::Language;
use crate::vocabulary::rules::TestScope;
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

    /// What to hand to the test runner.
    pub fn test_targets(&self, scope: TestScope) -> Vec<String> {
        if scope == TestScope::Suite {
            return self.layout.suite.clone();
        }
        let changes = self.test_changes().into_iter().filter(|c| self.layout.holds_tests(c));
        let targets = changes.map(|change| self.runner().test_target(&change.path));
        targets.collect::<BTreeSet<_>>().into_iter().collect()
    }
}
