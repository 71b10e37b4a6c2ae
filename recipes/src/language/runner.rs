//! What the rules need to know of a test runner.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::probe::{Probe, Target};
use super::states::States;
use crate::vocabulary::names::RunnerName;
use crate::vocabulary::rules::Profile;
use crate::vocabulary::test_id::TestId;

/// What a test runner's launcher is, and what it can do.
pub(crate) struct Abilities {
    pub name: RunnerName,
    /// The script that runs the tests and plants the canaries, and then any that it imports.
    pub scripts: &'static [(&'static str, &'static str)],
    /// Whether it can list the tests without running them, today and as if it were a later day.
    pub lists_tests: bool,
    /// Whether it can run only some cases of a unit, if its options name them.
    pub chooses_cases: bool,
    /// Whether all the tests of a unit are written in the file that names it.
    pub has_a_file_for_a_unit: bool,
    /// The seconds that it may spend compiling, before the tests' own time starts.
    pub compile_sec: u64,
}

pub(crate) trait TestRunner: Sync {
    fn abilities(&self) -> Abilities;

    /// Takes apart an id that its launcher reported.
    fn id<'a>(&self, text: &'a str) -> TestId<'a>;

    /// What to give it to run the tests in this file.
    fn test_target(&self, path: &str) -> String;

    /// Picks out the tests that the learner could edit. Those cannot prove a fix.
    fn editable_tests<'a>(&self, states: &'a States) -> Box<dyn Fn(TestId) -> bool + 'a>;

    fn launcher(&self, states: &States, profile: &Profile) -> Launcher;

    /// What must be built again after an edit, if running the tests does not do that.
    fn rebuild(&self, states: &States) -> Option<Rebuild>;

    /// How the learner runs the tests that they can see, in the project's folder.
    fn test_command(&self, states: &States, profile: &Profile) -> String;

    /// What a learner might submit to it in place of a fix.
    fn probes(&self, target: &Target) -> Vec<Probe>;
}

/// What the verifier tells a launcher about one task.
pub(crate) struct Launcher {
    /// Patterns, in lower case, for names that a submission may not add.
    pub hooks: Vec<&'static str>,
    pub import_roots: Vec<String>,
    pub modules: BTreeSet<String>,
    /// Handed to the script as they are.
    pub options: serde_json::Value,
}

/// A command that the verifier runs before the tests, if a submission edits a file that it compiles.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Rebuild {
    pub command: String,
    /// How the names of such files end.
    pub endings: Vec<String>,
    pub timeout_sec: u64,
}
