//! From the classes of the tests to a verdict. The wide rules leave out a test that is unsteady or
//! broken on both sides, and the strict rules refuse a change that has one.

use super::classes::{Class, Runs};
use super::lists::{Contrast, LeftOut, changed_tests};
use super::pace::Pace;
use super::runs::{Side, check_collected, check_run};
use crate::base::text::{some_of, tail};
use crate::change::Suite;
use crate::change::evidence::check_readers;
use crate::vocabulary::SkipReason::{
    self, Flaky, IdentityMismatch, NoContrast, Regression, UnhealthyHead,
};
use crate::vocabulary::{Accept, Skip, TestReport, Verdict};

/// The new side's runs have passed [`check_run`]. The old side's first is judged here, since under
/// the strict rules a fault of the new side comes first.
pub fn compare(accept: Accept, runs: &Runs, suite: Suite) -> Verdict<Contrast> {
    let (classes, old, new) = (runs.classes(), &runs.old[0], &runs.new[0]);
    let refuse = |refused: Class, reason: SkipReason, lead: &str| {
        let ids = classes.iter().filter(|(_, class)| **class == refused).map(|(id, _)| id);
        refuse_any(ids, reason, lead)
    };
    let refuse_regression = || refuse(Class::Broken, Regression, "the change breaks");
    if accept == Accept::Strict {
        for side in [Side::New, Side::Old] {
            for (why, what) in [(LeftOut::UnstableId, "test ids"), (LeftOut::Varies, "outcomes")] {
                let lead = format!("on the {side} source, {what} change between runs:");
                refuse(Class::Unsteady(side, why), Flaky, &lead)?;
            }
        }
        refuse_regression()?;
        // The verifier's copy of an example runs even where the project's settings would pass it over.
        let example = (suite.runner.examples)(suite.states);
        let failures = new.failures().filter(|id| example(suite.id(id)).is_none());
        refuse_any(failures, UnhealthyHead, "on the new source, these fail:")?;
    }
    check_run(accept, Side::Old, old)?;
    if accept == Accept::Strict {
        refuse(Class::OnOneSide, IdentityMismatch, "only one side has")?;
    }
    check_readers(suite.states, &new.readers)?;
    refuse_regression()?;

    let mut contrast = Contrast { canaries: new.canaries.clone(), ..Contrast::default() };
    contrast.canaries.retain(|canary| runs.new.iter().all(|run| run.canaries.contains(canary)));
    contrast.excused = runs.new.iter().flat_map(|run| run.outside.keys().cloned()).collect();
    contrast.pace = Some(Pace::of(&runs.new, &runs.old));
    let is_changed = changed_tests(suite);
    for (&id, &class) in &classes {
        match class {
            Class::Fixed => contrast.add_fixed(id, old),
            Class::Kept => contrast.pass_to_pass.push(id.clone()),
            _ => contrast.account_for(id, class, is_changed(&id), (old, new), suite),
        }
    }
    contrast.account_for_absent(classes.into_keys(), suite);
    contrast.leave_out_learners_ids(suite);
    contrast.account_for_hidden_cases(suite);
    let (changed, mut others): (Vec<_>, Vec<_>) =
        contrast.fail_to_pass.iter().partition(&is_changed);
    others.retain(|id| old.outcomes.contains_key(*id));
    contrast.fix_tests = changed.into_iter().chain(others).cloned().collect();
    if contrast.shows_a_fix(|id| old.outcomes.contains_key(id), suite) {
        return Ok(contrast);
    }
    Err(why_none(&contrast, new, is_changed))
}

fn refuse_any(
    ids: impl Iterator<Item = impl AsRef<str>>,
    reason: SkipReason,
    lead: &str,
) -> Verdict<()> {
    match some_of(ids) {
        ids if ids.is_empty() => Ok(()),
        ids => Err(reason.because(format!("{lead} {ids}"))),
    }
}

impl Contrast {
    pub(super) fn add_fixed(&mut self, id: &str, old: &TestReport) {
        let message = match old.kept_from_running(id).filter(|_| !old.outcomes.contains_key(id)) {
            Some((unit, error)) => {
                self.collection_errors.insert(unit.clone(), error.clone());
                tail(error, 400).into_owned()
            }
            None => old.messages.get(id).cloned().unwrap_or_default(),
        };
        self.failures.insert(id.into(), message);
        self.fail_to_pass.push(id.into());
    }
}

/// Blames the environment where it may have hidden the contrast, so that another is tried.
fn why_none(contrast: &Contrast, new: &TestReport, is_changed: impl Fn(&&String) -> bool) -> Skip {
    let failing = some_of(new.failures().filter(&is_changed));
    let unsteady = contrast
        .left_out
        .iter()
        .filter(|(id, why)| is_changed(id) && matches!(why, LeftOut::Varies | LeftOut::UnstableId));
    let unsteady = some_of(unsteady.map(|(id, _)| id));
    if !unsteady.is_empty() {
        Flaky.because(format!("the changed tests are not steady: {unsteady}"))
    } else if !failing.is_empty() {
        Side::New.cannot_run(format!("the changed tests fail: {failing}"))
    } else if let Err(skip) = check_collected(Side::New, new) {
        skip
    } else if contrast.fail_to_pass.is_empty() {
        NoContrast
            .because(format!("no test of {} goes from failing to passing", new.outcomes.len()))
    } else {
        NoContrast.because("only unchanged tests fail on the old source, and only to be collected")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;
    use crate::vocabulary::Outcome::{self, *};
    use crate::vocabulary::report_of as report;

    const NEW: &str = "tests/test_a.py::test_new";

    fn judge_by(accept: Accept, old: &[TestReport], new: &[TestReport]) -> Verdict<Contrast> {
        let states =
            states_of(&[("pkg/__init__.py", "")], &[("tests/test_a.py", "def test_new(): pass")]);
        let runs = Runs { old: old.into(), new: new.into() };
        compare(accept, &runs, Suite::of(&states))
    }

    fn judge(old: &[TestReport], new: &[TestReport]) -> Verdict<Contrast> {
        judge_by(Accept::Wide, old, new)
    }

    fn lacking(unit: &str, rest: &[(&str, Outcome)]) -> TestReport {
        TestReport { collection_errors: [(unit.into(), "no name".into())].into(), ..report(rest) }
    }

    #[test]
    fn what_is_broken_or_unsteady_is_left_out_and_recorded() {
        let run = |fixed, luck, clock| {
            let steady = [("t::ok", Passed), ("t::bad", Failed)];
            let rest = [(NEW, fixed), ("pkg/a.py::doc", fixed), ("t::luck", luck), (clock, Passed)];
            report(&[&steady[..], &rest].concat())
        };
        let old = [run(Failed, Failed, "t::now[1]"), run(Failed, Failed, "t::now[2]")];
        let new = [run(Passed, Passed, "t::now[3]"), run(Passed, Failed, "t::now[4]")];
        let contrast = judge(&old, &new).unwrap();
        assert_eq!(contrast.fail_to_pass, [NEW]);
        assert_eq!(contrast.pass_to_pass, ["t::ok"]);
        assert_eq!(
            Vec::from_iter(contrast.left_out.iter().map(|(id, why)| format!("{id} {why}"))),
            [
                "pkg/a.py::doc editable",
                "t::bad fails_on_both_sides",
                "t::luck varies",
                "t::now unstable_id"
            ]
        );
    }

    #[test]
    fn a_missing_test_fails_only_if_an_error_kept_it_from_running() {
        let new = [report(&[(NEW, Passed), ("t::ok", Passed)])];
        for unit in ["tests/test_a.py", "tests", ""] {
            let contrast = judge(&[lacking(unit, &[("t::ok", Passed)])], &new).unwrap();
            assert_eq!(
                (&contrast.fail_to_pass[..], contrast.pass_to_pass.len()),
                (&[NEW.into()][..], 1)
            );
        }
        for old in
            [lacking("tests/test_", &[]), lacking("tests", &[("tests/test_a.py::b", Passed)])]
        {
            assert_eq!(judge(&[old], &new).unwrap_err().reason, NoContrast);
        }
    }

    #[test]
    fn each_fault_has_its_reason() {
        let reason = |old: &[TestReport], new: &[TestReport]| judge(old, new).unwrap_err().reason;
        let old = [report(&[(NEW, Failed), ("t::a", Passed)])];
        let (fixed, failing) = (report(&[(NEW, Passed)]), report(&[(NEW, Failed)]));
        assert_eq!(reason(&old, &[report(&[(NEW, Passed), ("t::a", Error)])]), Regression);
        assert_eq!(reason(&old, &[lacking("t", &[(NEW, Passed)])]), Regression);
        assert_eq!(reason(&old, &[fixed, failing.clone()]), Flaky);
        assert_eq!(reason(&old, &[failing]), UnhealthyHead);
        assert_eq!(reason(&[lacking("t", &[])], &[report(&[("t::a", Passed)])]), NoContrast);
    }

    #[test]
    fn a_changed_test_that_never_runs_is_recorded() {
        let run = |fixed| [report(&[("t::a", fixed), (NEW, Skipped), ("t::old", Skipped)])];
        let left_out = judge(&run(Failed), &run(Passed)).unwrap().left_out;
        assert_eq!(left_out, [(NEW.into(), LeftOut::SkippedOnBothSides)].into());
    }

    #[test]
    fn a_test_that_may_show_a_part_of_the_fix_is_ungraded_and_says_why() {
        let ungraded = |on_old: &[_], on_new: &[_]| {
            let run = |fixed, more: &[_]| [report(&[&[("t::a", fixed)], more].concat())];
            let contrast = judge(&run(Failed, on_old), &run(Passed, on_new)).unwrap();
            (contrast.left_out.into_values().next(), contrast.ungraded.len())
        };
        assert_eq!(ungraded(&[], &[]), (Some(LeftOut::NeverRan), 1));
        assert_eq!(ungraded(&[], &[(NEW, Passed)]), (Some(LeftOut::OnOneSide), 1));
        for (old, new, expected) in [
            (Passed, Passed, (None, 0)),
            (Failed, Failed, (Some(LeftOut::FailsOnBothSides), 1)),
            (Skipped, Passed, (Some(LeftOut::Unproven), 1)),
            (Xfailed, Xfailed, (Some(LeftOut::Unproven), 0)),
        ] {
            assert_eq!(ungraded(&[(NEW, old)], &[(NEW, new)]), expected, "{old} {new}");
        }
    }

    #[test]
    fn a_case_that_a_crash_hid_is_graded_by_its_test_if_that_spells_it_out() {
        let test = "package a\nfunc TestA(t *testing.T) { t.Run(\"after a crash\", nil) }";
        let states = states_of(&[("go.mod", "module a"), ("a.go", "")], &[("a_test.go", test)]);
        let new = [".::TestA", ".::TestA/after_a_crash", ".::TestA/row_of_the_source"];
        let runs = Runs {
            old: vec![report(&[(".::TestA", Failed)])],
            new: vec![report(&new.map(|id| (id, Passed)))],
        };
        let contrast = compare(Accept::Wide, &runs, Suite::of(&states)).unwrap();
        assert_eq!(Vec::from_iter(contrast.ungraded), [".::TestA/row_of_the_source"]);
    }

    fn strictly(pairs: &[(&str, Outcome, Outcome)]) -> Verdict<Contrast> {
        let old: Vec<_> = pairs.iter().map(|(id, old, _)| (*id, *old)).collect();
        let new: Vec<_> = pairs.iter().map(|(id, _, new)| (*id, *new)).collect();
        judge_by(Accept::Strict, &[report(&old)], &[report(&new)])
    }

    #[test]
    fn only_real_passes_enter_the_lists() {
        let contrast = strictly(&[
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
    fn each_fault_has_its_reason_under_strict() {
        let fixed = ("t::fixed", Failed, Passed);
        let reason = |pairs: &[_]| strictly(pairs).unwrap_err().reason;
        assert_eq!(reason(&[("t::a", Passed, Passed)]), NoContrast);
        assert_eq!(reason(&[fixed, ("t::a", Passed, Error)]), Regression);
        assert_eq!(reason(&[fixed, ("t::a", Failed, Failed)]), UnhealthyHead);
    }

    #[test]
    fn strict_refuses_what_wide_leaves_out() {
        let run = |fixed, other: &[_]| report(&[&[(NEW, fixed)], other].concat());
        let passing = [("t::a", Passed)];
        for (on_old, on_new, in_rerun, reason) in [
            (&passing[..], &passing[..], &[("t::a", Skipped)][..], Flaky),
            (&passing, &passing, &[("t::b", Passed)], Flaky),
            (&[], &passing, &passing, IdentityMismatch),
        ] {
            let (old, new) = ([run(Failed, on_old)], [run(Passed, on_new), run(Passed, in_rerun)]);
            assert_eq!(judge_by(Accept::Strict, &old, &new).unwrap_err().reason, reason);
            assert_eq!(judge(&old, &new).unwrap().fail_to_pass, [NEW]);
        }
    }
}
