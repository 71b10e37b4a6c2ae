//! What one run of the tests showed, as the verifier's runner writes it to `report.json`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Passed,
    Xpassed,
    Skipped,
    Xfailed,
    Failed,
    /// Its set-up or teardown failed.
    Error,
}

impl Outcome {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Error)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// pytest went through its whole session.
    #[default]
    Finished,
    /// pytest did not start, stopped early or died.
    Aborted,
    TimedOut,
    OutOfMemory,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestReport {
    pub ending: Ending,
    /// The worst outcome of each pytest node id.
    pub outcomes: BTreeMap<String, Outcome>,
    /// Why each failing test failed.
    pub messages: BTreeMap<String, String>,
    /// Why each file that could not be collected failed.
    pub collection_errors: BTreeMap<String, String>,
    /// Modules of the project that were imported from outside the working tree.
    pub foreign_imports: Vec<String>,
    /// Whether something failed, and the disk has no room left. Then the run proves nothing.
    pub full_disk: bool,
    /// The end of what pytest printed. It explains; it never decides.
    pub output: String,
}

impl TestReport {
    pub fn failures(&self) -> impl Iterator<Item = &String> {
        self.outcomes.iter().filter(|(_, outcome)| outcome.is_failure()).map(|(id, _)| id)
    }

    pub fn passed(&self, id: &str) -> bool {
        self.outcomes.get(id) == Some(&Outcome::Passed)
    }
}
