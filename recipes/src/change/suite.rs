//! A change together with the runner of its tests.

use std::collections::BTreeSet;

use crate::base::text::shell_word;
use crate::base::tree::is_within;
use crate::builds::service;
use crate::language::fairness::Fairness;
use crate::language::runner::{Rebuild, TestRunner};
use crate::language::states::States;
use crate::language::toolchain::Environment;
use crate::languages;
use crate::vocabulary::{Profile, TestId, TestScope};

#[derive(Clone, Copy)]
pub struct Suite<'a> {
    pub states: &'a States,
    pub(crate) runner: &'static TestRunner,
    pub(crate) has_build_steps: bool,
}

impl<'a> Suite<'a> {
    pub fn new(states: &'a States, environment: &Environment) -> Self {
        let has_build_steps =
            environment.spec.as_ref().is_some_and(|spec| !spec.build_steps.is_empty());
        Self { states, runner: environment.runner(), has_build_steps }
    }

    /// Whether the tests can be listed without being run.
    pub fn can_be_listed(self) -> bool {
        self.runner.lists_tests
    }

    /// The seconds that the verifier may spend compiling a submission, before the tests start.
    pub fn rebuild_sec(self) -> u64 {
        self.runner.compile_sec + self.rebuild().map_or(0, |rebuild| rebuild.timeout_sec)
    }

    pub(crate) fn rebuild(self) -> Option<Rebuild> {
        (self.runner.rebuild)(self.states, self.has_build_steps)
    }

    /// What to hand to the test runner.
    pub fn targets(self, scope: TestScope) -> Vec<String> {
        let layout = &self.states.layout;
        if scope == TestScope::Suite {
            return layout.suite.clone();
        }
        let changes = self
            .states
            .test_changes()
            .into_iter()
            .filter(|change| layout.holds_tests(change) && self.can_run(&change.path));
        let targets = changes.map(|change| self.target_of(&change.path));
        targets.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Whether the tests in a file are within its runner's reach.
    pub(crate) fn can_run(self, path: &str) -> bool {
        self.runner.runs_other_projects || is_within(path, self.states.layout.project_dir())
    }

    pub(crate) fn target_of(self, path: &str) -> String {
        (self.runner.target_of)(path).into()
    }

    pub(crate) fn id(self, text: &str) -> TestId<'_> {
        (self.runner.id)(text)
    }

    pub(crate) fn fairness(self) -> &'static dyn Fairness {
        languages::of(self.states.layout.language()).fairness
    }

    /// The names of the tests that the change adds or alters.
    pub(crate) fn changed_tests(self) -> BTreeSet<String> {
        self.fairness().changed_tests(&self.states.test_changes())
    }

    /// How the learner runs the tests that they can see, from the top of the workspace.
    pub(crate) fn command(self, profile: &Profile) -> String {
        let folder = self
            .states
            .layout
            .nested_in
            .iter()
            .map(|folder| format!("cd {} && ", shell_word(folder)));
        let variables =
            profile.test_env.iter().map(|(name, value)| format!("{name}={} ", shell_word(value)));
        let services = profile.needs_services().then(|| format!("{} && ", service::PROGRAM));
        services
            .into_iter()
            .chain(folder)
            .chain(variables)
            .chain([(self.runner.command)(self.states, profile)])
            .collect()
    }

    /// With the first runner of its language.
    #[cfg(test)]
    pub(crate) fn of(states: &'a States) -> Self {
        Self {
            states,
            runner: &languages::of(states.layout.language()).toolchain.runners[0],
            has_build_steps: false,
        }
    }
}
