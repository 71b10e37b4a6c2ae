//! What the rules need to know of a test runner.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::probe::{Probe, Target};
use super::states::States;
use crate::vocabulary::{Profile, RunnerName, TestId};

/// A [`TestRunner::case_pattern`] for tests whose names are words.
pub(crate) const ANY_SIGN: &str = r"\W";

pub(crate) struct TestRunner {
    pub name: RunnerName,
    /// The script that runs the tests and plants the canaries, and then any that it imports.
    pub scripts: &'static [(&'static str, &'static str)],
    /// Whether it can list the tests without running them.
    pub lists_tests: bool,
    /// Whether it can run only some cases of a unit, if its options name them.
    pub chooses_cases: bool,
    /// Whether all the tests of a unit are written in the file that names it.
    pub has_a_file_for_a_unit: bool,
    /// Whether it also runs the tests of the projects beside the one that it is started in.
    pub runs_other_projects: bool,
    /// The seconds that it may spend compiling, before the tests' own time starts.
    pub compile_sec: u64,
    /// Takes apart an id that the launcher reported.
    pub id: fn(&str) -> TestId,
    /// The same for the verifier: it matches where a case begins, after its test's id.
    pub case_pattern: &'static str,
    /// What to give it to run the tests in a file.
    pub target_of: fn(&str) -> &str,
    /// Picks out the tests that the learner could edit. Those cannot prove a fix.
    pub editable_tests: fn(&States) -> TestFilter,
    /// Finds the text of a test that is an example in the source's documentation. The verifier runs
    /// its own copy of those.
    pub examples: fn(&States) -> ExampleFinder,
    pub launcher: fn(&States, &Profile) -> Launcher,
    /// What must be built again after an edit, if running the tests does not do that. It is told
    /// whether the environment has `build_steps`.
    pub rebuild: fn(&States, bool) -> Option<Rebuild>,
    /// How the learner runs the tests that they can see, in the project's folder.
    pub command: fn(&States, &Profile) -> String,
    /// What a learner might submit to it in place of a fix.
    pub probes: fn(&Target) -> Vec<Probe>,
}

pub(crate) type TestFilter<'a> = Box<dyn Fn(TestId) -> bool + 'a>;

pub(crate) type ExampleFinder<'a> = Box<dyn Fn(TestId) -> Option<String> + 'a>;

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

impl Rebuild {
    /// For a launcher that builds by the times of files. The verifier then keeps those, and runs nothing.
    pub fn by_the_launcher() -> Self {
        Self { command: String::new(), endings: Vec::new(), timeout_sec: 0 }
    }
}
