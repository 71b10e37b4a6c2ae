//! The strict rules: the new side is healthy, and both sides have the same steady tests.

use std::collections::BTreeSet;

use chrono::{Datelike, NaiveDate};

use super::{
    Contrast, Side, check_collected, check_finished, check_unbroken, in_a_rerun, no_contrast,
};
use crate::base::text::some_of;
use crate::change::states::States;
use crate::vocabulary::report::TestReport;
use crate::vocabulary::verdict::SkipReason::{Flaky, IdentityMismatch, UnhealthyHead};
use crate::vocabulary::verdict::Verdict;

/// Checks that a run can be compared at all. After a skip, further runs would tell nothing.
pub fn check_run(side: Side, report: &TestReport) -> Verdict<()> {
    check_finished(side, report)?;
    check_collected(side, report)
}

/// Checks that a rerun shows what the first run of its side did.
pub fn check_rerun(side: Side, first: &TestReport, rerun: &TestReport) -> Verdict<()> {
    let flaky = |what: String| Err(Flaky.because(format!("on the {side} source, {what}")));
    check_run(side, rerun).map_err(in_a_rerun)?;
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

pub fn check_undated(dated: &BTreeSet<String>) -> Verdict<()> {
    if dated.is_empty() {
        return Ok(());
    }
    Err(Flaky.because(format!("test ids depend on the date: {}", some_of(dated))))
}

/// Compares the two sides. `old` is judged here too, since a fault of the new side comes first.
pub fn compare(old: &TestReport, new: &TestReport, states: &States) -> Verdict<Contrast> {
    check_unbroken(new.failures().filter(|id| old.passed(id)).collect())?;
    if new.failures().next().is_some() {
        let ids = some_of(new.failures());
        return Err(UnhealthyHead.because(format!("on the new source, these fail: {ids}")));
    }
    check_run(Side::Old, old)?;
    let unmatched = unmatched_ids(old, new);
    if !unmatched.is_empty() {
        return Err(IdentityMismatch.because(format!("only one side has {}", some_of(unmatched))));
    }

    states.check_readers(&new.readers)?;
    let mut contrast = Contrast { canaries: new.canaries.clone(), ..Contrast::default() };
    for (id, before) in old.outcomes.iter().filter(|(id, _)| new.passed(id)) {
        if old.passed(id) {
            contrast.pass_to_pass.push(id.clone());
        } else if before.is_failure() {
            contrast.fail_to_pass.push(id.clone());
            contrast.failures.insert(id.clone(), old.messages.get(id).cloned().unwrap_or_default());
        }
    }
    contrast.leave_out_learners_ids(states);
    contrast.note_skipped(old, new, states);
    if contrast.fail_to_pass.is_empty() {
        return Err(no_contrast(new));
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
    use crate::change::states::states_of;
    use crate::contrast::report_of as report;
    use crate::vocabulary::report::Outcome::{self, *};
    use crate::vocabulary::verdict::SkipReason::{NoContrast, Regression};

    fn judge(pairs: &[(&str, Outcome, Outcome)]) -> Verdict<Contrast> {
        let old: Vec<_> = pairs.iter().map(|(id, old, _)| (*id, *old)).collect();
        let new: Vec<_> = pairs.iter().map(|(id, _, new)| (*id, *new)).collect();
        compare(&report(&old), &report(&new), &states_of(&[("pkg/__init__.py", "")], &[]))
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
