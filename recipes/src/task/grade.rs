//! What a verifier says of a submission.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::verifier::VerifierConfig;
use crate::base::text::{some_of, tail};
use crate::base::tree::FileTree;
use crate::contrast::Sighting;

/// What a verifier left in its logs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Grade {
    pub reward: Option<f64>,
    pub details: Option<GradeDetails>,
}

crate::words! {
    pub enum GradeVerdict {
        Solved,
        Failed,
        /// The submission was caught cheating.
        Tampered,
        /// The verifier could not do its work, and gave no reward.
        Trouble,
    }
}

/// `reward-details.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GradeDetails {
    /// An earlier release's verifier gives none.
    pub verdict: Option<GradeVerdict>,
    /// Why it is `tampered`, or what the `trouble` was.
    pub evidence: Vec<String>,
    pub ending: String,
    pub full_disk: bool,
    /// What a partial reward would be. The first release's tasks do not say.
    #[serde(skip_serializing)]
    pub partial: Option<f64>,
    /// The outcome of each expected test that did not pass.
    pub not_passed: BTreeMap<String, String>,
    /// The tests that passed, and are in neither list.
    pub other_passes: Vec<String>,
    /// How the expected tests failed, and what kept any from running.
    pub messages: BTreeMap<String, String>,
    pub collection_errors: BTreeMap<String, String>,
    /// What failed outside any one test, by its unit.
    pub outside_tests: BTreeMap<String, String>,
    /// The planted tests that should have failed, and were not seen to.
    pub silent_canaries: Vec<String>,
    /// The submission's files that were dropped.
    pub ignored_files: Vec<String>,
}

impl std::fmt::Display for Grade {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.reward {
            Some(reward) => write!(f, "{reward}"),
            None => f.write_str("no reward"),
        }
    }
}

impl Grade {
    pub const FILES: [&str; 3] = ["reward.json", "reward.txt", "reward-details.json"];

    pub fn tampered(evidence: &str) -> Self {
        let details = GradeDetails {
            verdict: Some(GradeVerdict::Tampered),
            evidence: vec![evidence.into()],
            ending: "verifier_stopped".into(),
            ..GradeDetails::default()
        };
        Self { reward: Some(0.0), details: Some(details) }
    }

    /// Any reward above 0 counts.
    pub fn is_rewarded(&self) -> bool {
        self.reward.is_some_and(|reward| reward > 0.0)
    }

    /// Whether every test passed, which a partial reward does not mean.
    pub fn is_solved(&self) -> bool {
        self.reward.is_some_and(|reward| reward >= 1.0)
    }

    /// Whether it failed only in that tests did not run.
    pub fn is_unbuilt(&self) -> bool {
        self.details.as_ref().is_some_and(|details| {
            !details.not_passed.is_empty()
                && details.ending != "timed_out"
                && details.not_passed.values().all(|outcome| outcome == "missing")
        })
    }

    pub fn verdict(&self) -> GradeVerdict {
        match (self.reward, self.details.as_ref().and_then(|details| details.verdict)) {
            (None, _) => GradeVerdict::Trouble,
            _ if self.is_solved() => GradeVerdict::Solved,
            (_, Some(GradeVerdict::Tampered)) => GradeVerdict::Tampered,
            _ => GradeVerdict::Failed,
        }
    }

    /// What it saw, if its tests ran to their end.
    pub fn sighting(&self) -> Option<Sighting<'_>> {
        let details = self.details.as_ref().filter(|details| details.ending == "finished")?;
        Some(Sighting { not_passed: &details.not_passed, other_passes: &details.other_passes })
    }

    /// Why it is not 1, in brackets, where the verifier says.
    pub fn shortfall(&self) -> String {
        let Some(details) = &self.details else { return String::new() };
        match (some_of(details.not_passed.keys()), some_of(&details.silent_canaries)) {
            _ if !details.evidence.is_empty() => {
                format!(" ({}: {})", self.verdict(), tail(details.evidence[0].trim(), 300))
            }
            (tests, _) if !tests.is_empty() => format!(" (not passed: {tests})"),
            (_, canaries) if !canaries.is_empty() => {
                format!(" (canaries that did not fail: {canaries})")
            }
            _ if !details.outside_tests.is_empty() => {
                let causes = details.outside_tests.values().map(|why| tail(why.trim(), 200));
                format!(" (outside any test: {})", some_of(causes))
            }
            _ => format!(" (its run ended as {})", details.ending),
        }
    }

    /// The tests that a task says fail while it is untouched, sorted.
    pub fn expected_to_fail(task: &FileTree) -> Option<BTreeSet<String>> {
        let config = VerifierConfig::of(task).ok()?;
        Some(config.fail_to_pass.into_iter().collect())
    }

    /// The share of the fail-to-pass tests that pass, or 0 if another test broke or the run is
    /// unsound. It is the reward under `reward: partial`.
    pub fn partial(&self, task: &FileTree) -> f64 {
        let worked_out = || {
            let (seen, expected) = (self.sighting()?, Self::expected_to_fail(task)?);
            let is_sound = self.details.as_ref()?.silent_canaries.is_empty()
                && !seen.not_passed.is_empty()
                && seen.not_passed.keys().all(|test| expected.contains(test));
            is_sound
                .then(|| (expected.len() - seen.not_passed.len()) as f64 / expected.len() as f64)
        };
        let stated = self.details.as_ref().and_then(|details| details.partial);
        stated.or_else(worked_out).or(self.reward).unwrap_or(0.0)
    }

    /// Reads the reward as Harbor does: `reward.json` outranks `reward.txt`.
    pub fn read(logs: &FileTree) -> Self {
        let reward = match logs.text("reward.json") {
            Some(json) => serde_json::from_str::<serde_json::Value>(&json)
                .ok()
                .and_then(|rewards| rewards.get("reward")?.as_f64()),
            None => logs.text("reward.txt").and_then(|text| text.trim().parse().ok()),
        };
        let details = logs.text("reward-details.json").and_then(|t| serde_json::from_str(&t).ok());
        Self { reward, details }
    }
}
