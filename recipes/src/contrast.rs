//! The strict rules for comparing test runs on the old and the new source.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};

use crate::python::layout::{Layout, Role};
use crate::report::{Ending, TestReport};
use crate::text::{some_of, tail};
use crate::verdict::SkipReason::{
    BootstrapFailed, Flaky, IdentityMismatch, NoContrast, Regression, TestTimeout, UnhealthyHead,
};
use crate::verdict::Verdict;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contrast {
    pub fail_to_pass: Vec<String>,
    pub pass_to_pass: Vec<String>,
    /// How each fail-to-pass test failed on the old source.
    pub failures: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Side {
    Old,
    New,
}

/// Checks that a run can be compared at all. After a skip, further runs would tell nothing.
pub fn check_run(side: Side, report: &TestReport) -> Verdict<()> {
    let reason = if side == Side::New { UnhealthyHead } else { IdentityMismatch };
    let skip = |what: String| Err(reason.because(format!("on the {side} source, {what}")));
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
    if let Some((file, error)) = report.collection_errors.first_key_value() {
        return skip(format!("{file} cannot be collected: {}", tail(error, 250)));
    }
    match report.ending {
        Ending::OutOfMemory => skip("the tests used more than test_memory_mb".into()),
        Ending::Aborted => skip(format!("pytest stopped: {}", tail(&report.output, 300))),
        _ if report.outcomes.is_empty() => skip("no test was collected".into()),
        _ => Ok(()),
    }
}

/// Checks that a rerun shows what the first run of its side did.
pub fn check_rerun(side: Side, first: &TestReport, rerun: &TestReport) -> Verdict<()> {
    let flaky = |what: String| Err(Flaky.because(format!("on the {side} source, {what}")));
    if let Err(skip) = check_run(side, rerun) {
        return match skip.reason {
            TestTimeout => Err(skip),
            _ => Err(Flaky.because(format!("only in a rerun: {}", skip.detail))),
        };
    }
    let unmatched = unmatched_ids(first, rerun);
    if !unmatched.is_empty() {
        return flaky(format!("test ids change between runs: {}", some_of(unmatched)));
    }
    let varying = first.outcomes.iter().filter(|(id, outcome)| rerun.outcomes[*id] != **outcome);
    match some_of(varying.map(|(id, _)| id)) {
        ids if ids.is_empty() => Ok(()),
        ids => flaky(format!("outcomes change between runs: {ids}")),
    }
}

/// Whether any id looks made from the date. Reruns on one day cannot show that.
pub fn may_depend_on_date(report: &TestReport, today: NaiveDate) -> bool {
    let years = (today.year() - 1..=today.year() + 1).map(|year| year.to_string());
    let names = ["%m-%d", "%m/%d", "%b", "%a"].map(|form| today.format(form).to_string());
    let marks: Vec<String> = years.chain(names).collect();
    let mut parameters = report.outcomes.keys().filter_map(|id| Some(id.split_once('[')?.1));
    parameters.any(|text| marks.iter().any(|mark| text.contains(mark)))
}

/// Compares a run's ids with those collected under a later clock.
pub fn check_later_ids(now: &TestReport, later: &TestReport) -> Verdict<()> {
    // A false clock can break an import; such a file says nothing either way.
    let collected = |id: &str| !later.collection_errors.keys().any(|file| id.starts_with(file));
    let lost = now.outcomes.keys().filter(|id| !later.outcomes.contains_key(*id) && collected(id));
    match some_of(lost) {
        ids if ids.is_empty() || later.ending != Ending::Finished => Ok(()),
        ids => Err(Flaky.because(format!("test ids depend on the date: {ids}"))),
    }
}

/// Compares the two sides. `old` is judged here too, since a fault of the new side comes first.
pub fn compare(old: &TestReport, new: &TestReport, layout: &Layout) -> Verdict<Contrast> {
    let broken: Vec<_> = new.failures().filter(|id| old.passed(id)).collect();
    if !broken.is_empty() {
        return Err(Regression.because(format!("the change breaks {}", some_of(broken))));
    }
    if new.failures().next().is_some() {
        let ids = some_of(new.failures());
        return Err(UnhealthyHead.because(format!("on the new source, these fail: {ids}")));
    }
    check_run(Side::Old, old)?;
    let unmatched = unmatched_ids(old, new);
    if !unmatched.is_empty() {
        return Err(IdentityMismatch.because(format!("only one side has {}", some_of(unmatched))));
    }

    // A doctest in a source file is the learner's to edit, so it cannot prove the fix.
    let in_source = |id: &str| layout.role(id.split("::").next().unwrap_or(id)) == Role::Source;
    let mut contrast = Contrast::default();
    for (id, before) in old.outcomes.iter().filter(|(id, _)| new.passed(id)) {
        if old.passed(id) {
            contrast.pass_to_pass.push(id.clone());
        } else if before.is_failure() && !in_source(id) {
            contrast.fail_to_pass.push(id.clone());
            contrast.failures.insert(id.clone(), old.messages.get(id).cloned().unwrap_or_default());
        }
    }
    if contrast.fail_to_pass.is_empty() {
        let count = new.outcomes.len();
        return Err(NoContrast.because(format!("no test of {count} goes from failing to passing")));
    }
    Ok(contrast)
}

fn unmatched_ids<'a>(one: &'a TestReport, other: &'a TestReport) -> Vec<&'a String> {
    let ids = |report: &'a TestReport| report.outcomes.keys().collect::<BTreeSet<_>>();
    ids(one).symmetric_difference(&ids(other)).copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::python::layout::layout_of;
    use crate::report::Outcome::{self, *};
    use crate::tree::tree_of;

    fn report(outcomes: &[(&str, Outcome)]) -> TestReport {
        let outcomes = outcomes.iter().map(|(id, outcome)| (id.to_string(), *outcome)).collect();
        TestReport { outcomes, ..TestReport::default() }
    }

    fn judge(pairs: &[(&str, Outcome, Outcome)]) -> Verdict<Contrast> {
        let old: Vec<_> = pairs.iter().map(|(id, old, _)| (*id, *old)).collect();
        let new: Vec<_> = pairs.iter().map(|(id, _, new)| (*id, *new)).collect();
        compare(&report(&old), &report(&new), &layout_of(&tree_of(&[("pkg/__init__.py", "")])))
    }

    #[test]
    fn only_real_passes_enter_the_lists() {
        let contrast = judge(&[
            ("t::fixed[a b] ", Failed, Passed),
            ("t::fixture_fixed", Error, Passed),
            ("t::steady", Passed, Passed),
            ("t::was_skipped", Skipped, Passed),
            ("t::was_xfailed", Xfailed, Passed),
            ("t::now_xfails", Failed, Xfailed),
            ("t::now_xpasses", Failed, Xpassed),
            ("t::now_skipped", Passed, Skipped),
            ("pkg/a.py::pkg.a.doctest", Failed, Passed),
        ])
        .unwrap();
        assert_eq!(contrast.fail_to_pass, ["t::fixed[a b] ", "t::fixture_fixed"]);
        assert_eq!(contrast.pass_to_pass, ["t::steady"]);
    }

    #[test]
    fn each_fault_has_its_reason() {
        let fixed = ("t::fixed", Failed, Passed);
        let reason = |pairs: &[_]| judge(pairs).unwrap_err().reason;
        assert_eq!(reason(&[("t::a", Passed, Passed)]), NoContrast);
        assert_eq!(reason(&[fixed, ("t::a", Passed, Error)]), Regression);
        assert_eq!(reason(&[fixed, ("t::a", Failed, Failed)]), UnhealthyHead);
    }

    #[test]
    fn a_rerun_must_repeat_ids_and_outcomes() {
        let first = report(&[("t::a", Passed)]);
        assert_eq!(check_rerun(Side::New, &first, &first), Ok(()));
        for rerun in [report(&[("t::a", Skipped)]), report(&[("t::b", Passed)]), report(&[])] {
            assert_eq!(check_rerun(Side::New, &first, &rerun).unwrap_err().reason, Flaky);
        }
    }

    #[test]
    fn ids_that_show_today_are_suspect() {
        let today = NaiveDate::from_ymd_opt(2031, 3, 4).unwrap();
        assert!(may_depend_on_date(&report(&[("t::a[2031-03-04]", Passed)]), today));
        assert!(!may_depend_on_date(&report(&[("t::a_2031[1999]", Passed)]), today));
    }
}
