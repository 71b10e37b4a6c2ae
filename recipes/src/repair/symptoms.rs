//! The parts of a test run's report that could show what its environment lacks.

use std::collections::BTreeSet;

use super::repairs::Failure;
use crate::base::text::head;
use crate::base::tree::is_within;
use crate::change::Suite;
use crate::contrast::Cut;
use crate::language::states::States;
use crate::vocabulary::{Accept, Ending, Rules, TestReport, TestScope, unit_of};

const MAX_BYTES: usize = 64 << 10;
/// How many test files stand for a suite of which each task will run only a few.
const SAMPLE_SIZE: usize = 24;

impl Failure {
    /// Of a run on the new source that gave no verdict.
    pub fn of_run(report: &TestReport, suite: Suite, accept: Accept) -> Self {
        // The wide rules overlook other tests' failures, so those must not use up the rounds.
        let own = (accept == Accept::Wide).then(|| symptoms_of_change(report, suite));
        Self::Tests(own.filter(|text| !text.is_empty()).unwrap_or_else(|| symptoms(report)))
    }

    /// Of one that did give a verdict, though some changed tests may have failed or been skipped.
    pub fn of_changed_tests(report: &TestReport, suite: Suite) -> Self {
        Self::SomeTests(symptoms_of_change(report, suite))
    }

    /// Of a listing of the tests.
    pub fn of_listing(report: &TestReport) -> Self {
        let has_trouble = report.ending == Ending::Aborted || !report.collection_errors.is_empty();
        match report.outcomes.is_empty() && has_trouble {
            true => Self::Tests(symptoms(report)),
            false => Self::SomeTests(symptoms(report)),
        }
    }
}

/// All that failed, or could not be collected.
fn symptoms(report: &TestReport) -> String {
    let failures = report.failures().filter_map(|id| report.messages.get(id));
    joined(report, report.collection_errors.values().chain(failures))
}

/// The same for the tests that the pull request changed, and why any of them was skipped.
fn symptoms_of_change(report: &TestReport, suite: Suite) -> String {
    let changes = suite.states.test_changes();
    let names = suite.fairness().changed_tests(&changes);
    let holds_change =
        |unit: &str| unit.is_empty() || changes.iter().any(|change| is_within(&change.path, unit));
    let errors = report.collection_errors.iter().filter(|(key, _)| holds_change(unit_of(key)));
    let is_changed = |id: &str| {
        !suite.fairness().names_in(id, &names).is_empty() || (id == unit_of(id) && holds_change(id))
    };
    let messages = report.messages.iter().filter(|(id, _)| is_changed(id));
    joined(report, errors.chain(messages).map(|(_, text)| text))
}

fn joined<'a>(report: &'a TestReport, texts: impl Iterator<Item = &'a String>) -> String {
    let output = (report.ending == Ending::Aborted).then_some(&report.output);
    let distinct = BTreeSet::from_iter(texts.chain(output).map(String::as_str));
    head(&Vec::from_iter(distinct).join("\n"), MAX_BYTES).into()
}

/// The tests to list at an era's first commit, if not the whole suite.
pub fn sample_of_tests(states: &States, rules: &Rules) -> Option<Cut> {
    let layout = &states.layout;
    let is_in_suite = |path: &&str| {
        let is_chosen =
            layout.suite.is_empty() || layout.suite.iter().any(|root| is_within(path, root));
        let is_example = path.split('/').any(|part| {
            ["bench", "benchmarks", "doc", "docs", "example", "examples"].contains(&part)
        });
        is_chosen
            && !is_example
            && is_within(path, layout.project_dir())
            && layout.is_test_module(path)
    };
    let all = Vec::from_iter(states.start.paths().filter(is_in_suite));
    let targets =
        all.iter().step_by(all.len().div_ceil(SAMPLE_SIZE).max(1)).map(|path| path.to_string());
    (rules.test_scope == TestScope::Changed)
        .then(|| Cut { because: Ending::Finished, targets: targets.collect() })
}
