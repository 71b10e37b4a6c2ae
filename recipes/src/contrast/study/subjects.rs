//! The tests that examples are cut from, and what has been learned of them so far.

use std::collections::BTreeSet;

use super::Old;
use super::lab::{ExampleTrial, Lab};
use super::outline::Outline;
use crate::change::Suite;
use crate::change::wording::writes_texts;
use crate::contrast::decoy_choice::cases;
use crate::contrast::{Contrast, changed_tests};
use crate::language::states::Divided;
use crate::languages;
use crate::vocabulary::TestReport;

const MAX_TESTS: usize = 24;
/// New checks that the old source passes too say where a fix must stop.
const MAX_PASSING_TESTS: usize = 2;

pub struct Study<'a> {
    pub(super) suite: Suite<'a>,
    pub(super) changes: Divided,
    pub(super) tests: Vec<Outline>,
    /// What the old source does with the whole of each, and the seconds that it takes.
    pub(super) wholes: Vec<(Old, f64)>,
    /// Why some failing test is not among them.
    pub(super) gap: Option<String>,
    pub(super) has_texts: bool,
    pub(super) lab: Lab,
}

impl<'a> Study<'a> {
    pub fn of(
        contrast: &Contrast,
        (old, new): (&TestReport, &TestReport),
        suite: Suite<'a>,
    ) -> Self {
        let (states, changes) = (suite.states, suite.states.divided());
        let has_texts = writes_texts(states, &changes);
        let (tests, wholes, gap, lab) = Default::default();
        let mut study = Self { suite, changes, tests, wholes, gap, has_texts, lab };
        let checks = languages::of(states.layout.language()).checks;
        let (find, mut seen) = ((checks.finder)(states), BTreeSet::new());
        let passing = contrast.pass_to_pass.iter().filter(changed_tests(suite));
        for (id, fails) in
            contrast.fix_tests.iter().map(|id| (id, true)).chain(passing.map(|id| (id, false)))
        {
            let name = suite.id(id).test();
            let passing = study.wholes.iter().filter(|(old, _)| *old == Old::Passes).count();
            if !seen.insert(name) || (!fails && passing >= MAX_PASSING_TESTS) {
                continue;
            }
            if study.tests.len() >= MAX_TESTS {
                study.gap = study
                    .gap
                    .or(fails.then(|| format!("more than {MAX_TESTS} tests show the fix")));
                break;
            }
            let outline = find(suite.id(name)).and_then(|test| {
                let learners = states.start.text(&test.path).unwrap_or_default();
                Outline::of(name, test, &learners, states.layout.syntax(), &checks.anatomy)
            });

            let whole = match fails {
                false => Old::Passes,
                _ if old.hung.iter().any(|case| suite.id(case).test() == name) => Old::Hangs,
                _ if !old.outcomes.contains_key(id) => Old::DoesNotRun,
                _ => Old::Fails(String::new()),
            };
            let is_known = |own: &Outline| {
                study
                    .tests
                    .iter()
                    .any(|other| (&other.test.path, &other.whole) == (&own.test.path, &own.whole))
            };
            match outline {
                Some(outline) if !is_known(&outline) && (fails || outline.is_new) => {
                    let seconds = cases(&new.seconds, name, suite).map(|(_, seconds)| *seconds);
                    study.wholes.push((whole, seconds.fold(0.0, f64::max)));
                    study.tests.push(outline);
                }
                None if fails => {
                    study.gap =
                        Some(format!("{name} is not a function that an example can be cut from"))
                }
                _ => {}
            }
        }
        study
    }

    pub fn record(&mut self, trial: &ExampleTrial, report: &TestReport) {
        self.lab.record(trial, report, self.suite);
    }

    pub(super) fn runs_on_old(&self, test: usize) -> bool {
        matches!(self.wholes[test].0, Old::Fails(_))
    }
}
