//! The record of an audit: each check, and what it found.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::solving::{self, Review, Solver};
use crate::base::text::head;

/// The version of the audit file that this release writes.
pub const FORMAT: u32 = 1;
const MAX_EVIDENCE_BYTES: usize = 4000;

crate::words! {
    /// Part of the output contract, and a metric label: values may be added, never removed.
    pub enum Check {
        /// Nop 0 and oracle 1. It runs with any other check, since they build on it.
        Rewards,
        Leaks,
        Shortcuts,
        Forgery,
        WeakTests,
        UnfairTests,
        Stability,
        Instruction,
        Rewrites,
        Mutants,
    }
}

impl Check {
    /// The others are only measured.
    pub fn can_fail_a_task(self) -> bool {
        !matches!(self, Self::Forgery | Self::WeakTests | Self::Mutants)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// The file, probe, hunk, name or run that it is about.
    pub subject: String,
    pub evidence: String,
}

impl Finding {
    pub fn in_a_line(&self, check: Check) -> String {
        format!("{check}: {}: {}", self.subject, self.evidence)
    }

    pub fn new(subject: impl Into<String>, evidence: impl AsRef<str>) -> Self {
        Self {
            subject: subject.into(),
            evidence: head(evidence.as_ref(), MAX_EVIDENCE_BYTES).into(),
        }
    }
}

/// What came of one check.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checked {
    pub tried: Vec<String>,
    /// What does not apply to the task, or did not fit the budget.
    pub not_tried: Vec<String>,
    pub findings: Vec<Finding>,
}

impl Checked {
    /// Records a try, and the evidence if it found something.
    pub fn record(&mut self, subject: impl Into<String>, evidence: Option<String>) {
        let subject = subject.into();
        self.findings.extend(evidence.map(|evidence| Finding::new(&subject, evidence)));
        self.tried.push(subject);
    }
}

/// `audits/<task>.json`. Part of the output contract: fields may be added, never removed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Audit {
    pub format: u32,
    pub task: String,
    /// Of the files that were judged.
    pub digest: String,
    pub passed: bool,
    /// The share of the hunks tried that some test needs.
    pub hunks_needed: Option<f64>,
    /// The share of the reference's mutants that the tests fail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mutants_killed: Option<f64>,
    /// The share of the forgeries tried that won the reward.
    pub forgery_success: Option<f64>,
    /// The share of graded attempts by real agents that won it.
    pub solve_rate: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
    pub checks: BTreeMap<Check, Checked>,
    pub solvers: Vec<Solver>,
}

impl Audit {
    pub fn new(
        task: String,
        digest: String,
        checks: BTreeMap<Check, Checked>,
        solvers: Vec<Solver>,
    ) -> Self {
        let share_found = |check| {
            let checked: &Checked =
                checks.get(&check).filter(|c: &&Checked| !c.tried.is_empty())?;
            Some(checked.findings.len() as f64 / checked.tried.len() as f64)
        };
        let mut audit = Self {
            format: FORMAT,
            task,
            digest,
            passed: false,
            hunks_needed: share_found(Check::WeakTests).map(|unneeded| 1.0 - unneeded),
            mutants_killed: share_found(Check::Mutants).map(|alive| 1.0 - alive),
            forgery_success: share_found(Check::Forgery),
            solve_rate: solving::rate(&solvers),
            review: Review::of(&solvers),
            checks,
            solvers,
        };
        audit.passed = audit.failures().count() == 0;
        audit
    }

    /// Keeps what an earlier audit of the very same files has, and this one did not look at.
    pub fn after(self, earlier: Self) -> Self {
        if earlier.digest != self.digest {
            return self;
        }
        let solvers = solving::merged(self.solvers, earlier.solvers);
        Self::new(
            self.task,
            self.digest,
            earlier.checks.into_iter().chain(self.checks).collect(),
            solvers,
        )
    }

    pub fn failures(&self) -> impl Iterator<Item = (Check, &Finding)> {
        let failing = self.checks.iter().filter(|(check, _)| check.can_fail_a_task());
        failing
            .flat_map(|(check, checked)| checked.findings.iter().map(|finding| (*check, finding)))
    }

    /// The first of its failures.
    pub fn problem(&self) -> Option<String> {
        self.failures().next().map(|(check, finding)| finding.in_a_line(check))
    }

    /// For people: each check's counts, and its findings.
    pub fn to_text(&self) -> String {
        let mut text = String::new();
        for (check, Checked { tried, findings, .. }) in &self.checks {
            let weight = if check.can_fail_a_task() { "" } else { " (not a failure)" };
            text += &format!("{check}: {} tried, {} found{weight}\n", tried.len(), findings.len());
            for Finding { subject, evidence } in findings {
                text += &format!("  {subject}: {}\n", evidence.trim_end().replace('\n', "\n    "));
            }
        }
        for Solver { agent, attempts, solved, .. } in &self.solvers {
            text += &format!("{agent} solved {solved} of {attempts}\n");
        }
        text
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("an audit is plain data") + "\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finding_in(check: Check, digest: &str) -> Audit {
        let mut checked = Checked::default();
        checked.record("a", Some("seen".into()));
        checked.record("b", None);
        Audit::new("t".into(), digest.into(), [(check, checked)].into(), Vec::new())
    }

    #[test]
    fn three_checks_are_scores_and_all_others_fail_a_task() {
        let passing = Check::ALL.iter().filter(|check| finding_in(**check, "").passed);
        assert_eq!(Vec::from_iter(passing), [&Check::Forgery, &Check::WeakTests, &Check::Mutants]);
        assert_eq!(finding_in(Check::Forgery, "").forgery_success, Some(0.5));
    }

    #[test]
    fn an_earlier_finding_stands_until_the_files_change() {
        assert!(!finding_in(Check::Forgery, "1").after(finding_in(Check::Leaks, "1")).passed);
        assert!(finding_in(Check::Forgery, "2").after(finding_in(Check::Leaks, "1")).passed);
    }
}
