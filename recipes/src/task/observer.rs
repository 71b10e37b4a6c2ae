//! Asking the verifier what the tests show on one side of a change, before there is a task.

use serde::Serialize;

use super::verifier::VerifierConfig;
use crate::base::tree::{File, FileTree};
use crate::builds::runtime;
use crate::change::Suite;
use crate::change::evidence::files_to_watch;
use crate::contrast::{Cut, DecoyTrial, ExampleTrial, Focus, Limits, Side};
use crate::vocabulary::{Rules, TestReport};

/// It reads a [`Request`] on standard input, and prints a [`TestReport`].
pub const COMMAND: [&str; 4] = [runtime::IN_A_TASK, "-I", "-S", "/tests/verifier/observe.py"];

#[derive(Clone, Serialize)]
pub struct Request {
    pub side: Side,
    /// Of the tests' hashing. A task is graded with 0.
    pub seed: u32,
    /// Whether the tests see a later day, and another number of cores.
    pub is_elsewhere: bool,
    pub is_listing: bool,
    /// Whether to go on in the tree that the last request left.
    pub keeps_tree: bool,
    /// The files that stay as the learner has them.
    pub held_back: Vec<String>,
    pub limits: Option<Limits>,
    pub repeats: Option<Repeats>,
    pub trial: Option<DecoyTrial>,
    pub examples: Option<ExampleTrial>,
}

/// Only these tests run: so many times, or for so long.
#[derive(Clone, Serialize)]
pub struct Repeats {
    pub tests: Vec<String>,
    pub rounds: u32,
    pub budget_sec: u64,
}

impl Request {
    /// A run like a grading.
    pub fn plain(side: Side) -> Self {
        Self {
            side,
            seed: 0,
            is_elsewhere: false,
            is_listing: false,
            keeps_tree: false,
            held_back: Vec::new(),
            limits: None,
            repeats: None,
            trial: None,
            examples: None,
        }
    }

    pub fn listing(side: Side) -> Self {
        Self { is_listing: true, ..Self::plain(side) }
    }

    pub fn to_input(&self, suite: Suite) -> Vec<u8> {
        let mut input = serde_json::json!(self);
        input["watched"] = files_to_watch(suite.states).into();
        input.to_string().into_bytes()
    }
}

/// What [`COMMAND`] needs in the verifier's folder.
pub fn files(suite: Suite, rules: &Rules, cut: Option<&Cut>, focus: Option<&Focus>) -> FileTree {
    let mut files = VerifierConfig::observing(suite, rules, cut, focus).files(suite);
    files.insert(
        "verifier/observe.py",
        File::regular(include_str!("../../assets/observer/observe.py")),
    );
    files.insert(
        "verifier/elsewhere.c",
        File::regular(include_str!("../../assets/observer/elsewhere.c")),
    );
    files.graft("fix", &suite.states.fix);
    files
}

pub fn read_report(output: &[u8]) -> Option<TestReport> {
    serde_json::from_slice(output).ok()
}
