//! Whether one run of the tests can be compared with another at all.

use serde::{Deserialize, Serialize};

use crate::base::text::{some_of, tail};
use crate::vocabulary::SkipReason::{
    BootstrapFailed, Flaky, IdentityMismatch, TestTimeout, UnhealthyHead,
};
use crate::vocabulary::{Accept, Ending, Skip, TestReport, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Side {
    Old,
    New,
}

impl Side {
    pub(super) fn cannot_run(self, why: impl std::fmt::Display) -> Skip {
        let reason = if self == Self::New { UnhealthyHead } else { IdentityMismatch };
        reason.because(format!("on the {self} source, {why}"))
    }
}

/// After a skip, further runs would tell nothing. Under the wide rules some units may fail to be
/// collected, and on the old side all of them.
pub fn check_run(accept: Accept, side: Side, report: &TestReport) -> Verdict<()> {
    check_finished(side, report)?;
    let is_explained = side == Side::Old && !report.collection_errors.is_empty();
    match accept {
        Accept::Wide if !report.outcomes.is_empty() || is_explained => Ok(()),
        Accept::Wide | Accept::Strict => check_collected(side, report),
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

pub(super) fn check_collected(side: Side, report: &TestReport) -> Verdict<()> {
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
