//! Comparing test runs on the old and the new source, by the [`strict`] or the [`wide`] rules.

mod focus;
mod learners_ids;
mod revision;
mod scopes;
pub mod strict;
pub mod wide;

use std::collections::{BTreeMap, BTreeSet};

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;
use crate::base::text::{some_of, tail};
use crate::change::roles::Divided;
use crate::change::states::States;
use crate::project::fairness::{Evidence, NewName, UndefinedName};
use crate::vocabulary::report::{Ending, Outcome, TestReport, function_of, unit_of};
use crate::vocabulary::verdict::SkipReason::{
    BootstrapFailed, Flaky, IdentityMismatch, NoContrast, Regression, TestTimeout, UnhealthyHead,
};
use crate::vocabulary::verdict::{Skip, Verdict};
pub use focus::Focus;
pub use revision::Sighting;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contrast {
    pub fail_to_pass: Vec<String>,
    pub pass_to_pass: Vec<String>,
    /// How each fail-to-pass test failed on the old source.
    pub failures: BTreeMap<String, String>,
    /// What kept fail-to-pass tests from being collected on the old source.
    pub collection_errors: BTreeMap<String, String>,
    /// The planted tests that must be seen to fail.
    pub canaries: BTreeSet<String>,
    pub left_out: BTreeMap<String, LeftOut>,
    pub cut: Option<Cut>,
    /// What is run for the changed data, besides the cut or the changed tests.
    #[serde(default)]
    pub focus: Option<Focus>,
}

impl Contrast {
    /// The new names that the private tests need. `changes` are those of `states`.
    pub(crate) fn new_names(
        &self,
        states: &States,
        changes: &Divided,
    ) -> Result<Vec<NewName>, UndefinedName> {
        states.layout.support().fairness.new_names(&Evidence {
            layout: &states.layout,
            start: &states.start,
            private: &states.private,
            source_changes: &changes.source,
            test_changes: &changes.tests,
            failures: &self.failures,
            collection_errors: &self.collection_errors,
        })
    }

    /// Takes tests out of the fail-to-pass list, because no instruction could fairly ask for them.
    pub fn leave_out_unfair(&mut self, ids: &[String]) {
        self.fail_to_pass.retain(|id| !ids.contains(id));
        self.failures.retain(|id, _| !ids.contains(id));
        self.left_out.extend(ids.iter().map(|id| (id.clone(), LeftOut::NoFairInstruction)));
    }

    /// Records the changed tests that never ran, since what they cover is not graded.
    fn note_skipped(&mut self, old: &TestReport, new: &TestReport, states: &States) {
        let changed = states.layout.support().fairness.changed_tests(&states.test_changes());
        let is_skipped =
            |report: &TestReport, id: &str| report.outcomes.get(id) == Some(&Outcome::Skipped);
        let skipped = new.outcomes.keys().filter(|id| is_skipped(new, id) && is_skipped(old, id));
        for id in skipped.filter(|id| changed.contains(function_of(id))) {
            self.left_out.entry(id.clone()).or_insert(LeftOut::SkippedOnBothSides);
        }
    }
}

/// Why a test is in neither list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum LeftOut {
    FailsOnBothSides,
    Varies,
    UnstableId,
    OnOneSide,
    Editable,
    NamedBySource,
    SkippedOnBothSides,
    NoFairInstruction,
}

/// The part of a suite that is run in its place, because the whole did not finish.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cut {
    /// How the whole suite's run ended.
    pub because: Ending,
    pub targets: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Side {
    Old,
    New,
}

impl Side {
    fn cannot_run(self, why: impl std::fmt::Display) -> Skip {
        let reason = if self == Self::New { UnhealthyHead } else { IdentityMismatch };
        reason.because(format!("on the {self} source, {why}"))
    }
}

/// Checks that a run went to its end, on the working tree.
fn check_finished(side: Side, report: &TestReport) -> Verdict<()> {
    if report.ending == Ending::TimedOut {
        return Err(TestTimeout.because(format!("the tests ran out of time on the {side} source")));
    }
    if !report.foreign_imports.is_empty() {
        return Err(BootstrapFailed.because(format!(
            "the tests import an installed copy, not the working tree ({}); \
             the install must be editable",
            some_of(&report.foreign_imports)
        )));
    }
    match report.ending {
        Ending::OutOfMemory => Err(side.cannot_run("the tests used more than test_memory_mb")),
        Ending::Aborted => {
            Err(side.cannot_run(format!("the test runner stopped: {}", tail(&report.output, 300))))
        }
        _ => Ok(()),
    }
}

fn check_collected(side: Side, report: &TestReport) -> Verdict<()> {
    if let Some((unit, error)) = report.collection_errors.first_key_value() {
        let unit = if unit.is_empty() { "the suite" } else { unit };
        return Err(side.cannot_run(format!("{unit} cannot be collected: {}", tail(error, 250))));
    }
    if report.outcomes.is_empty() {
        return Err(side.cannot_run("no test was collected"));
    }
    Ok(())
}

/// Turns a rerun's skip into `flaky`, since the first run had none. A timeout stays a timeout.
pub fn in_a_rerun(skip: Skip) -> Skip {
    match skip.reason {
        TestTimeout => skip,
        _ => Flaky.because(format!("only in a rerun: {}", skip.detail)),
    }
}

fn check_unbroken(broken: Vec<&String>) -> Verdict<()> {
    if broken.is_empty() {
        return Ok(());
    }
    Err(Regression.because(format!("the change breaks {}", some_of(broken))))
}

fn no_contrast(new: &TestReport) -> Skip {
    NoContrast.because(format!("no test of {} goes from failing to passing", new.outcomes.len()))
}

/// The ids of a run that a collection under a later clock no longer has.
pub fn ids_lost_later(now: &TestReport, later: &TestReport) -> BTreeSet<String> {
    // A false clock can break an import; such a file says nothing either way.
    let is_lost =
        |id: &&String| !later.outcomes.contains_key(*id) && later.kept_from_running(id).is_none();
    let lost = now.outcomes.keys().filter(|_| later.ending == Ending::Finished).filter(is_lost);
    lost.cloned().collect()
}

/// The files whose tests have parameters, each with a digest of its text and those tests' ids. Where
/// that is equal, so is the answer to whether an id holds the date.
pub fn files_with_parameters(report: &TestReport, states: &States) -> BTreeMap<String, Digest> {
    let (mut ids, solved) = (BTreeMap::<_, Vec<_>>::new(), states.solved());
    for id in report.outcomes.keys().filter(|id| id.contains('[')) {
        ids.entry(unit_of(id)).or_default().push(id.as_str());
    }
    let with_digest = |(file, ids): (&str, Vec<&str>)| {
        let text = solved.text(file).unwrap_or_default();
        (file.to_owned(), Digest::of_parts(ids.into_iter().chain([&*text])))
    };
    ids.into_iter().map(with_digest).collect()
}

/// The ids that spell out the date, for a test runner whose clock cannot be moved.
pub fn ids_showing(today: NaiveDate, report: &TestReport) -> BTreeSet<String> {
    let days = [today.pred_opt(), Some(today), today.succ_opt()].into_iter().flatten();
    let forms = |day: NaiveDate| ["%F", "%Y/%m/%d", "%Y%m%d"].map(|f| day.format(f).to_string());
    let marks: Vec<String> = days.flat_map(forms).collect();
    report.outcomes.keys().filter(|id| marks.iter().any(|m| id.contains(m))).cloned().collect()
}

#[cfg(test)]
fn report_of(outcomes: &[(&str, Outcome)]) -> TestReport {
    let outcomes = outcomes.iter().map(|(id, outcome)| (id.to_string(), *outcome)).collect();
    TestReport { outcomes, ..TestReport::default() }
}
