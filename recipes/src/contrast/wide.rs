//! The wide rules: a test that is unsteady or broken is left out, and the rest must still show a
//! fix and no regression.

use std::collections::BTreeSet;

pub use super::scopes::{cuts, glance};
use super::{
    Contrast, LeftOut, Side, check_collected, check_finished, check_unbroken, no_contrast,
};
use crate::base::text::{some_of, tail, words};
use crate::change::states::States;
use crate::vocabulary::report::{Outcome, TestReport};
use crate::vocabulary::verdict::SkipReason::{Flaky, NoContrast};
use crate::vocabulary::verdict::{Skip, Verdict};

/// Checks that a run can be compared at all. The old side may well collect nothing.
pub fn check_run(side: Side, report: &TestReport) -> Verdict<()> {
    check_finished(side, report)?;
    let is_explained = side == Side::Old && !report.collection_errors.is_empty();
    if report.outcomes.is_empty() && !is_explained { check_collected(side, report) } else { Ok(()) }
}

/// What all the runs of one side showed of a test.
#[derive(Clone, Copy)]
enum Seen<'a> {
    Steady(Outcome),
    /// With the unit, and its error.
    Uncollectable(&'a String, &'a String),
    Absent,
    Unsteady(LeftOut),
}

fn seen<'a>(runs: &'a [TestReport], id: &str) -> Seen<'a> {
    let outcomes: Vec<_> = runs.iter().filter_map(|run| run.outcomes.get(id)).collect();
    match outcomes[..] {
        [] => {
            let errors: Option<Vec<_>> = runs.iter().map(|run| run.kept_from_running(id)).collect();
            let error = errors.and_then(|errors| errors.first().copied());
            error.map_or(Seen::Absent, |(unit, error)| Seen::Uncollectable(unit, error))
        }
        _ if outcomes.len() < runs.len() => Seen::Unsteady(LeftOut::UnstableId),
        [first, ..] if outcomes.iter().all(|outcome| *outcome == first) => Seen::Steady(*first),
        _ => Seen::Unsteady(LeftOut::Varies),
    }
}

/// Each side has at least one run. `dated` are the ids that are made from the date.
pub fn compare(
    old: &[TestReport],
    new: &[TestReport],
    dated: &BTreeSet<String>,
    states: &States,
) -> Verdict<Contrast> {
    use Seen::{Absent, Steady, Uncollectable, Unsteady};
    states.check_readers(&new[0].readers)?;
    let mut canaries = new[0].canaries.clone();
    canaries.retain(|canary| new.iter().all(|run| run.canaries.contains(canary)));
    let mut contrast = Contrast { canaries, ..Contrast::default() };
    let mut broken = Vec::new();

    let ids: BTreeSet<&String> = old.iter().chain(new).flat_map(|r| r.outcomes.keys()).collect();
    for id in ids {
        let (before, after) = (seen(old, id), seen(new, id));
        let fails = |seen| match seen {
            Steady(outcome) => Outcome::is_failure(outcome),
            other => matches!(other, Uncollectable(..)),
        };
        let why = match (before, after) {
            (Steady(Outcome::Passed), _) if fails(after) => {
                broken.push(id);
                continue;
            }
            _ if dated.contains(id) => LeftOut::UnstableId,
            (_, Unsteady(why)) | (Unsteady(why), _) => why,
            (Absent, _) | (_, Absent) => LeftOut::OnOneSide,
            (Steady(Outcome::Passed), Steady(Outcome::Passed)) => {
                contrast.pass_to_pass.push(id.clone());
                continue;
            }
            (_, Steady(Outcome::Passed)) if fails(before) => {
                let message = if let Uncollectable(unit, error) = before {
                    contrast.collection_errors.insert(unit.clone(), error.clone());
                    tail(error, 400).into_owned()
                } else {
                    old[0].messages.get(id).cloned().unwrap_or_default()
                };
                contrast.failures.insert(id.clone(), message);
                contrast.fail_to_pass.push(id.clone());
                continue;
            }
            _ if fails(before) && fails(after) => LeftOut::FailsOnBothSides,
            // Skipped, or expected to fail, on one side at least.
            _ => continue,
        };
        // An id that may differ in the next run is recorded without its parameters.
        let is_stable = !matches!(why, LeftOut::UnstableId | LeftOut::OnOneSide);
        let name = if is_stable { id } else { id.split('[').next().unwrap_or(id) };
        let known = contrast.left_out.entry(name.into()).or_insert(why);
        if why == LeftOut::UnstableId {
            *known = why;
        }
    }
    check_unbroken(broken)?;
    contrast.leave_out_learners_ids(states);
    contrast.note_skipped(&old[0], &new[0], states);
    if contrast.shows_a_fix(|id| old[0].outcomes.contains_key(id), states) {
        return Ok(contrast);
    }
    Err(why_none(&contrast, &new[0], changed_tests(states)))
}

/// Tells whether an id is that of a test which the pull request adds or alters.
fn changed_tests(states: &States) -> impl Fn(&&String) -> bool + use<> {
    let changed = states.layout.support().fairness.changed_tests(&states.test_changes());
    move |id| {
        words(id.split_once("::").map_or("", |(_, name)| name)).any(|word| changed.contains(word))
    }
}

impl Contrast {
    /// Old tests behind a new import would pass with any stub of that name, so they are not enough.
    pub(super) fn shows_a_fix(
        &self,
        ran_on_old: impl Fn(&String) -> bool,
        states: &States,
    ) -> bool {
        let is_changed = changed_tests(states);
        self.fail_to_pass.iter().any(|id| ran_on_old(id) || is_changed(&id))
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
        no_contrast(new)
    } else {
        NoContrast.because("only unchanged tests fail on the old source, and only to be collected")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::states::states_of;
    use crate::contrast::report_of as report;
    use crate::vocabulary::report::Outcome::*;
    use crate::vocabulary::verdict::SkipReason::{Regression, UnhealthyHead};

    const NEW: &str = "tests/test_a.py::test_new";

    fn states() -> States {
        states_of(&[("pkg/__init__.py", "")], &[("tests/test_a.py", "def test_new(): pass")])
    }

    fn judge(old: &[TestReport], new: &[TestReport]) -> Verdict<Contrast> {
        compare(old, new, &["t::day[today]".to_owned()].into(), &states())
    }

    fn lacking(unit: &str, rest: &[(&str, Outcome)]) -> TestReport {
        TestReport { collection_errors: [(unit.into(), "no name".into())].into(), ..report(rest) }
    }

    #[test]
    fn what_is_broken_or_unsteady_is_left_out_and_recorded() {
        let run = |fixed, luck, clock| {
            let steady = [("t::ok", Passed), ("t::bad", Failed), ("t::day[today]", Passed)];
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
                "t::day unstable_id",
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
}
