//! The further runs that a contrast must stand, once it has its lists.

use slipway_recipes::change::Supplied;
use slipway_recipes::contrast::{Contrast, ExampleTrial, Limits, Runs, Side, Study};
use slipway_recipes::task::observer::{Repeats, Request};

use super::observer::Observer;
use crate::work::Attempt;

/// The rounds of a side, and the part of the tests' time that they may take. On the old source, a test
/// that passes one time in five gets through once in 600. The new source has more other runs, and
/// there luck can only cost a right fix its reward.
fn effort_on(side: Side) -> (u32, u64) {
    match side {
        Side::Old => (30, 5),
        Side::New => (12, 30),
    }
}

impl Observer<'_, '_> {
    fn limits_in_grading(&self, contrast: &Contrast) -> Option<Limits> {
        contrast.pace.as_ref().map(|pace| pace.for_grading(self.limits()))
    }

    /// The last run was on the old source, so its tree is used again.
    pub async fn repeat_signs(&mut self, contrast: &mut Contrast, runs: &Runs) -> Attempt<()> {
        let (suite, old) = (self.rig.suite, &runs.old[0]);
        let on_new = if self.reruns == 0 { Vec::new() } else { contrast.signs(suite) };
        let mut on_old = on_new.clone();
        on_old.retain(|id| old.outcomes.contains_key(id) && !old.hung.contains(id));
        let limits = self.limits_in_grading(contrast);
        for (side, tests) in [(Side::Old, on_old), (Side::New, on_new)] {
            if tests.is_empty() {
                continue;
            }
            let (rounds, share) = effort_on(side);
            let budget_sec = self.limits().timeout_sec.div_ceil(share);
            let request = Request {
                keeps_tree: side == Side::Old,
                limits: limits.clone(),
                repeats: Some(Repeats { tests, rounds, budget_sec }),
                ..Request::plain(side)
            };
            let repeats = self.run("repeats of the tests that show the fix", request).await?;
            contrast.leave_out_lucky(&repeats, old, self.accept, suite)?;
        }
        Ok(())
    }

    pub async fn prove_decoys(&mut self, contrast: &mut Contrast, runs: &Runs) -> Attempt<()> {
        let rule = self.work.campaign.rules.decoys;
        let trials = contrast.decoy_trials(runs, self.rig.suite, rule);
        let limits = self.limits_in_grading(contrast);
        for trial in trials {
            let request = Request {
                limits: limits.clone(),
                trial: Some(trial.clone()),
                ..Request::plain(Side::New)
            };
            contrast.decoys = trial.proved(&self.run("decoys", request).await?, rule);
            if contrast.decoys.is_some() {
                return Ok(());
            }
        }
        Contrast::lack_of_decoys(rule).map_or(Ok(()), |skip| Err(skip.into()))
    }

    /// A model needs no examples, but the texts that the tests compare are stated under its words too.
    pub async fn study_examples(&mut self, contrast: &mut Contrast, runs: &Runs) -> Attempt<()> {
        let campaign = self.work.campaign.clone();
        if !campaign.rules.examples || campaign.rules.remake {
            return Ok(());
        }
        let (mut study, wants_examples) = (
            Study::of(contrast, (&runs.old[0], &runs.new[0]), self.rig.suite),
            campaign.needs_examples(),
        );
        let on_new = self.limits_in_grading(contrast);
        let find = |study: &Study| {
            let compared = study.compared(wants_examples)?;
            Ok::<_, Box<ExampleTrial>>((
                compared,
                wants_examples.then(|| study.examples()).transpose()?,
            ))
        };
        (contrast.compared, contrast.examples) = loop {
            let trial = match find(&study) {
                Ok(found) => break found,
                Err(trial) => *trial,
            };
            let (is_elsewhere, examples) = (trial.is_elsewhere(), Some(trial.clone()));
            let plain = match trial.side() {
                Side::New => Request { limits: on_new.clone(), ..Request::plain(Side::New) },
                Side::Old => self.on_old(&runs.new),
            };
            let request = Request { is_elsewhere, seed: is_elsewhere.into(), examples, ..plain };
            study.record(&trial, &self.run("examples", request).await?);
        };
        Ok(())
    }

    /// Skips if a test needs a change that the grader would make for the learner.
    pub async fn check_supplied(&mut self, contrast: &Contrast, runs: &Runs) -> Attempt<()> {
        let Supplied { like_source, like_tests } = Supplied::of(self.rig.suite.states);
        let requests =
            [(Request::plain(Side::New), like_source), (self.on_old(&runs.new), like_tests)];
        for (plain, held_back) in requests.into_iter().filter(|(_, files)| !files.is_empty()) {
            let request = Request { held_back: held_back.clone(), ..plain.clone() };
            let mut failing =
                contrast.failing_in(&self.run("a run without the other changes", request).await?);
            failing.retain(|id| plain.side == Side::New || !contrast.fail_to_pass.contains(id));
            if !failing.is_empty() {
                // One that fails with the files too is unsteady, as the verification will find.
                let control = self.run("a run with them", plain).await?;
                failing.retain(|id| control.passed(id));
            }
            if !failing.is_empty() {
                return Err(Supplied::skip(&held_back, &failing).into());
            }
        }
        Ok(())
    }
}
