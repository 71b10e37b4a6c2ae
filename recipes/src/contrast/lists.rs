//! The tests that grade a task, and those that are left out.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::decoys::Decoys;
use super::examples::Examples;
use super::focus::Focus;
use super::pace::Pace;
use crate::change::Suite;
use crate::language::fairness::{Evidence, NewName, UndefinedName};
use crate::language::states::Divided;
use crate::vocabulary::{Ending, TestReport};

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
    /// The tests that may show a part of the fix, and are not graded.
    #[serde(default)]
    pub ungraded: BTreeSet<String>,
    /// The units that fail outside their tests even on the new source.
    #[serde(default)]
    pub excused: BTreeSet<String>,
    /// A contrast that an earlier release stored has none.
    #[serde(default)]
    pub pace: Option<Pace>,
    /// The fail-to-pass tests that are about the fix, and do not merely share a unit that did not load.
    #[serde(default)]
    pub fix_tests: Vec<String>,
    #[serde(default)]
    pub decoys: Option<Decoys>,
    /// They are made only for an instruction that no model writes.
    #[serde(default)]
    pub examples: Option<Examples>,
    /// The failures of checks that were altered to fail on the reference, which show what those compare.
    #[serde(default)]
    pub compared: Vec<String>,
    /// The tests that a model added, and what to give the runner to run them.
    #[serde(default)]
    pub stated: BTreeSet<String>,
    #[serde(default)]
    pub stated_targets: BTreeSet<String>,
}

impl Contrast {
    /// The new names that the private tests need. `changes` are those of its states.
    pub(crate) fn new_names(
        &self,
        suite: Suite,
        changes: &Divided,
    ) -> Result<Vec<NewName>, UndefinedName> {
        let states = suite.states;
        suite.fairness().new_names(&Evidence {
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
        ids.iter().for_each(|id| self.unlist(id));
        self.left_out.extend(ids.iter().map(|id| (id.clone(), LeftOut::NoFairInstruction)));
    }

    /// Takes a test out of the list that has it.
    pub(super) fn unlist(&mut self, id: &str) {
        self.ungraded.extend(self.fail_to_pass.extract_if(.., |listed| listed == id));
        self.pass_to_pass.retain(|listed| listed != id);
        self.fix_tests.retain(|listed| listed != id);
        self.stated.remove(id);
        self.failures.remove(id);
    }

    /// The listed tests that the pull request adds or alters.
    pub fn own_tests(&self, suite: Suite) -> Vec<&str> {
        let listed = self.fail_to_pass.iter().chain(&self.pass_to_pass);
        listed.filter(changed_tests(suite)).map(String::as_str).collect()
    }

    /// The listed tests that fail in a run.
    pub fn failing_in(&self, run: &TestReport) -> Vec<&String> {
        self.fail_to_pass.iter().chain(&self.pass_to_pass).filter(|id| !run.passed(id)).collect()
    }

    /// An id that may differ in the next run is recorded without its case.
    pub(super) fn leave_out(&mut self, id: &str, why: LeftOut, suite: Suite) {
        let is_stable = !matches!(why, LeftOut::UnstableId | LeftOut::OnOneSide);
        let name = if is_stable { id } else { suite.id(id).test() };
        let known = self.left_out.entry(name.into()).or_insert(why);
        if why == LeftOut::UnstableId {
            *known = why;
        }
    }

    /// Old tests behind a new import would pass with any stub of that name, so they are not enough.
    pub(super) fn shows_a_fix(&self, ran_on_old: impl Fn(&String) -> bool, suite: Suite) -> bool {
        let is_changed = changed_tests(suite);
        self.fail_to_pass.iter().any(|id| ran_on_old(id) || is_changed(&id))
    }
}

/// Why a test is in neither list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum LeftOut {
    FailsOnBothSides,
    Varies,
    VariesInAnotherTask,
    UnstableId,
    OnOneSide,
    Editable,
    NamedBySource,
    SkippedOnBothSides,
    NoFairInstruction,
    /// A changed test that no run reported. It is recorded by its name alone.
    NeverRan,
    /// A changed test that is skipped, or expected to fail, on one side.
    Unproven,
}

/// The part of a suite that is run in its place, because the whole did not finish.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cut {
    /// How the whole suite's run ended.
    pub because: Ending,
    pub targets: Vec<String>,
}

/// Tells whether an id is that of a test which the pull request adds or alters.
pub(crate) fn changed_tests(suite: Suite) -> impl Fn(&&String) -> bool + use<> {
    let (fairness, changed) = (suite.fairness(), suite.changed_tests());
    move |id| !fairness.names_in(id, &changed).is_empty()
}
