//! Single runs and listings of the tests, and what each says of the environment.

use std::collections::{BTreeMap, BTreeSet};

use chrono::Utc;
use slipway_recipes::contrast::{
    Cut, Focus, Side, files_with_parameters, ids_lost_later, ids_showing,
};
use slipway_recipes::repair::{Failure, Repairer, Repairs};
use slipway_recipes::vocabulary::SkipReason::UnhealthyHead;
use slipway_recipes::vocabulary::{Accept, Ending, TestReport, unit_of};

use super::neighbours::Neighbours;
use crate::stages::observe::Rig;
use crate::work::{Attempt, Work};

/// The seed of the tests' hashing when a task is graded.
pub const GRADING_SEED: u32 = 0;

pub struct Observer<'a, 'w> {
    pub work: &'a mut Work<'w>,
    pub rig: &'a Rig<'a>,
    pub accept: Accept,
    pub reruns: u32,
    pub search: Repairer<'a>,
    pub repairs: Repairs,
    pub failure: &'a mut Option<Failure>,
    pub neighbours: Neighbours,
}

impl Observer<'_, '_> {
    /// Takes a first run on the new source. It ends the round if a changed test lacks something that a
    /// repair can add, since that test may be the one that shows the fix.
    pub fn diagnose(&mut self, new: &TestReport) -> Attempt<()> {
        let lack = Failure::of_changed_tests(new, self.rig.suite);
        if self.search.mends(&self.repairs, &lack) {
            let skip = UnhealthyHead.because("on the new source, a changed test cannot run");
            let skip = self.search.explained(skip, &lack);
            *self.failure = Some(lack);
            return Err(skip.into());
        }
        *self.failure = Some(Failure::of_run(new, self.rig.suite, self.accept));
        Ok(())
    }

    /// The ids of a run of `cut` and `focus` that are made from the date.
    pub async fn dated_ids(
        &mut self,
        new: &TestReport,
        cut: Option<&Cut>,
        focus: Option<&Focus>,
    ) -> Attempt<BTreeSet<String>> {
        if !self.rig.suite.can_be_listed() {
            return Ok(ids_showing(Utc::now().date_naive(), new));
        }
        if !self.may_have_dated_ids(new).await? {
            return Ok(BTreeSet::new());
        }
        self.rig.choose_tests(cut, focus).await?;
        Ok(ids_lost_later(new, &self.collect_later().await?))
    }

    /// A cheaper question than `dated_ids`: it collects only the files with parameters that no
    /// neighbour has cleared. The tests must then be chosen again.
    async fn may_have_dated_ids(&mut self, new: &TestReport) -> Attempt<bool> {
        let mut unknown = BTreeMap::new();
        for (file, key) in files_with_parameters(new, self.rig.suite) {
            if !self.neighbours.know_undated(self.work, key).await? {
                unknown.insert(file, key);
            }
        }
        if unknown.is_empty() {
            return Ok(false);
        }
        let files = Cut { because: Ending::Finished, targets: unknown.keys().cloned().collect() };
        self.rig.choose_tests(Some(&files), None).await?;
        let later = self.collect_later().await?;
        let mut expected = new.outcomes.keys().filter(|id| unknown.contains_key(unit_of(id)));
        if expected.any(|id| !later.outcomes.contains_key(id)) {
            return Ok(true);
        }
        for key in unknown.into_values() {
            self.neighbours.note_undated(self.work, key).await?;
        }
        Ok(false)
    }

    async fn collect_later(&mut self) -> Attempt<TestReport> {
        self.observe(Side::New, "--later", "collection under a later clock".into()).await
    }

    /// Runs the chosen tests. `name` is for the log.
    pub async fn run(&mut self, name: &str, side: Side, seed: u32) -> Attempt<TestReport> {
        let title = format!("{name} on the {side} source");
        self.observe(side, &format!("--seed={seed}"), title).await
    }

    async fn observe(&mut self, side: Side, option: &str, title: String) -> Attempt<TestReport> {
        let report = self.rig.observe(side, option).await?;
        self.work.log(title, &report.output);
        Ok(report)
    }
}
