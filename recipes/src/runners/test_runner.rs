//! What the rules need to know of a test runner.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::change::states::States;
use crate::vocabulary::rules::Profile;

pub(crate) trait TestRunner: Sync {
    /// What to give it to run the tests in this file.
    fn test_target(&self, path: &str) -> String {
        path.into()
    }

    /// Picks out the ids of tests that the learner could edit. Those cannot prove a fix.
    fn editable_tests<'a>(&self, states: &'a States) -> Box<dyn Fn(&str) -> bool + 'a>;

    /// The verifier's script that runs the tests and parses their report.
    fn launcher(&self, states: &States, profile: &Profile) -> Launcher;

    /// Whether the launcher can list the tests as if it were a later day.
    fn can_list_tests_later(&self) -> bool {
        false
    }

    /// Whether the launcher can run only some cases of a unit, if its options name them.
    fn can_choose_cases(&self) -> bool {
        false
    }

    /// What must be built again after an edit, if running the tests does not do that.
    fn rebuild(&self, _states: &States) -> Option<Rebuild> {
        None
    }

    /// The seconds that the launcher may spend compiling, before the tests' own time starts.
    fn compile_sec(&self) -> u64 {
        0
    }

    /// How the learner runs the tests that they can see, in the project's folder.
    fn test_command(&self, states: &States, profile: &Profile) -> String;
}

/// A test runner's part of the verifier.
#[derive(Default)]
pub struct Launcher {
    /// The script that runs the tests, and then any that it imports.
    pub files: &'static [(&'static str, &'static str)],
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
