//! What one run of the tests showed, as the verifier reports it.

use super::test_id::unit_of;
use std::collections::{BTreeMap, BTreeSet};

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
    pub(crate) fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Error)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The test runner went through its whole session.
    #[default]
    Finished,
    /// It did not start, stopped early or died.
    Aborted,
    TimedOut,
    OutOfMemory,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestReport {
    pub ending: Ending,
    /// The worst outcome of each test id.
    pub outcomes: BTreeMap<String, Outcome>,
    /// Why each failing test failed.
    pub messages: BTreeMap<String, String>,
    /// Why each folder, unit or test could not be imported or compiled. An empty key stands for all.
    pub collection_errors: BTreeMap<String, String>,
    /// What failed outside any one test, by its unit. An empty key stands for the whole run.
    #[serde(default)]
    pub outside: BTreeMap<String, String>,
    /// The time of each test that was not over at once. An empty key stands for their shared work.
    #[serde(default)]
    pub seconds: BTreeMap<String, f64>,
    /// The tests that were stopped at their limit.
    #[serde(default)]
    pub hung: BTreeSet<String>,
    /// The outcomes of each round, if tests were repeated.
    #[serde(default)]
    pub rounds: Vec<BTreeMap<String, Outcome>>,
    /// The lines of the tests' code at which each test failed.
    #[serde(default)]
    pub failed_at: BTreeMap<String, BTreeSet<String>>,
    /// The hashes of what was compared with each blank, each with whether that was plain data.
    #[serde(default)]
    pub answers: BTreeMap<String, BTreeMap<String, bool>>,
    /// The planted tests that must fail, and did.
    pub canaries: BTreeSet<String>,
    /// Modules of the project that were imported from outside the working tree.
    pub foreign_imports: Vec<String>,
    /// For each watched file, the files whose code opened it.
    #[serde(default)]
    pub readers: BTreeMap<String, BTreeSet<String>>,
    /// Whether something failed, and the disk has no room left. Then the run proves nothing.
    pub full_disk: bool,
    /// The end of what the tests printed. It is for people: no verdict depends on it.
    pub output: String,
}

impl TestReport {
    /// The entry of `collection_errors` that explains why the report lacks a test.
    pub(crate) fn kept_from_running(&self, id: &str) -> Option<(&String, &String)> {
        let unit = unit_of(id);
        let first = self.outcomes.range(format!("{unit}::")..).next();
        let has_run = first.is_some_and(|(other, _)| unit_of(other) == unit);
        self.collection_errors.iter().find(|(key, _)| {
            let is_of_a_test =
                |rest: &str| key.contains("::") && (rest.is_empty() || rest.starts_with('['));
            id.strip_prefix(key.as_str())
                .is_some_and(|rest| rest.starts_with("::") || is_of_a_test(rest))
                || (!has_run && (key.is_empty() || crate::base::tree::is_within(unit, key)))
        })
    }

    pub fn failures(&self) -> impl Iterator<Item = &String> {
        self.outcomes.iter().filter(|(_, outcome)| outcome.is_failure()).map(|(id, _)| id)
    }

    pub fn passed(&self, id: &str) -> bool {
        self.outcomes.get(id) == Some(&Outcome::Passed)
    }
}

#[cfg(test)]
pub(crate) fn report_of(outcomes: &[(&str, Outcome)]) -> TestReport {
    let outcomes = outcomes.iter().map(|(id, outcome)| (id.to_string(), *outcome)).collect();
    TestReport { outcomes, ..TestReport::default() }
}
