//! The runs that the wide rules need, the cheapest first.
//!
//! A task's verification runs each side with the grading seed, and counts. So only the other seeds
//! are run here, unless the pull request would be skipped and never get that far.

use std::collections::BTreeSet;

use slipway_recipes::contrast::{Contrast, Cut, Focus, Side, in_a_rerun, wide};
use slipway_recipes::report::{Ending, TestReport};
use slipway_recipes::rules::TestScope;
use slipway_recipes::verdict::SkipReason::{Flaky, NoContrast, UnhealthyHead};

use super::observer::{GRADING_SEED, Observer};
use crate::work::Attempt;

const GLANCE: &str = "the changed tests";

/// The tests that will grade the task, and their first run on the new source.
struct Scope {
    cut: Option<Cut>,
    focus: Option<Focus>,
    first: TestReport,
}

impl Observer<'_, '_> {
    pub async fn compare_widely(&mut self) -> Attempt<Contrast> {
        let (states, seed) = (self.rig.states, self.reruns.min(1));
        let is_suite = self.work.campaign.rules.test_scope == TestScope::Suite;
        let is_likely = is_suite && self.glance().await?;
        let Scope { cut, focus, first } = match is_suite {
            true => self.suite_or_cut(seed).await?,
            false => self.try_scope(None, self.rig.focus().await?, seed).await?,
        };
        wide::check_run(Side::New, &first)?;
        let (mut new, mut old) = (vec![first], vec![self.run("run 1", Side::Old, seed).await?]);
        wide::check_run(Side::Old, &old[0])?;
        for seed in 2..=self.reruns {
            self.rerun_both(&mut new, &mut old, seed).await?;
        }
        let is_in_doubt = |reason| reason != NoContrast || is_likely;
        let mut verdict = wide::compare(&old, &new, &BTreeSet::new(), states);
        if seed != GRADING_SEED && verdict.as_ref().is_err_and(|skip| is_in_doubt(skip.reason)) {
            self.rerun_both(&mut new, &mut old, GRADING_SEED).await?;
            verdict = wide::compare(&old, &new, &BTreeSet::new(), states);
        }
        let mut contrast = verdict?;
        if self.may_have_dated_ids(&new[0]).await? {
            self.rig.choose_tests(cut.as_ref(), focus.as_ref()).await?;
            let dated = self.dated_ids(&new[0], true).await?;
            contrast = wide::compare(&old, &new, &dated, states)?;
        }
        Ok(Contrast { cut, focus, ..contrast })
    }

    /// Runs the changed tests alone, and skips if they settle that. True means that they show a fix.
    async fn glance(&mut self) -> Attempt<bool> {
        let states = self.rig.states;
        let Some(changed) = wide::glance(states) else { return Ok(false) };
        self.rig.choose_tests(Some(&changed), None).await?;
        let mut new = vec![self.run(GLANCE, Side::New, GRADING_SEED).await?];
        self.diagnose(&new[0])?;
        if new[0].ending == Ending::TimedOut {
            wide::check_run(Side::New, &new[0])?;
        }
        // Some tests run only as a part of their suite.
        if wide::check_run(Side::New, &new[0]).is_err() {
            return Ok(false);
        }
        let old = [self.run(GLANCE, Side::Old, GRADING_SEED).await?];
        // The whole suite has these tests too, so it would end no better.
        if matches!(old[0].ending, Ending::TimedOut | Ending::OutOfMemory) {
            wide::check_run(Side::Old, &old[0])?;
        }
        if wide::check_run(Side::Old, &old[0]).is_err() {
            return Ok(false);
        }
        let compare = |new: &[TestReport]| wide::compare(&old, new, &BTreeSet::new(), states);
        match compare(&new) {
            Ok(_) => Ok(true),
            Err(skip) if skip.reason == NoContrast => Err(skip.into()),
            Err(skip) if skip.reason == UnhealthyHead => {
                if self.reruns > 0 {
                    new.push(self.run(&format!("{GLANCE} again"), Side::New, 1).await?);
                }
                Err(compare(&new)
                    .err()
                    .filter(|again| again.reason == Flaky)
                    .unwrap_or(skip)
                    .into())
            }
            Err(_) => Ok(false),
        }
    }

    /// The whole suite, or else the largest cut of it that finishes.
    async fn suite_or_cut(&mut self, seed: u32) -> Attempt<Scope> {
        let mut scope = match self.neighbours.overrun_of(self.work, None).await? {
            Some(ending) => Scope {
                cut: None,
                focus: None,
                first: TestReport { ending, ..TestReport::default() },
            },
            None => self.try_scope(None, None, seed).await?,
        };
        let mut overruns = vec![(None, scope.first.ending)];
        let mut cuts = wide::cuts(self.rig.states, &scope.first);
        let focus = if cuts.is_empty() { None } else { self.rig.focus().await? };
        // With no targets at all, the whole suite would run again.
        cuts.retain(|cut| !cut.targets.is_empty() || focus.is_some());
        for (at, cut) in cuts.iter().enumerate() {
            let is_last = at + 1 == cuts.len();
            if !is_last && self.neighbours.overrun_of(self.work, Some(cut)).await?.is_some() {
                continue;
            }
            self.work.log("the suite is cut to", cut.targets.join("\n"));
            scope = self.try_scope(Some(cut.clone()), focus.clone(), seed).await?;
            if scope.first.ending == Ending::Finished {
                break;
            }
            overruns.push((Some(cut), scope.first.ending));
        }
        // If nothing finishes, the fault may be this pull request's own.
        if scope.first.ending == Ending::Finished {
            self.neighbours.note_endings(self.work, &overruns).await?;
        }
        self.neighbours.let_others_go().await;
        Ok(scope)
    }

    async fn try_scope(
        &mut self,
        cut: Option<Cut>,
        focus: Option<Focus>,
        seed: u32,
    ) -> Attempt<Scope> {
        self.rig.choose_tests(cut.as_ref(), focus.as_ref()).await?;
        let first = self.run("run 1", Side::New, seed).await?;
        self.diagnose(&first)?;
        Ok(Scope { cut, focus, first })
    }

    async fn rerun_both(
        &mut self,
        new: &mut Vec<TestReport>,
        old: &mut Vec<TestReport>,
        seed: u32,
    ) -> Attempt<()> {
        for (side, runs) in [(Side::New, new), (Side::Old, old)] {
            let rerun = self.run(&format!("run {}", runs.len() + 1), side, seed).await?;
            wide::check_run(side, &rerun).map_err(in_a_rerun)?;
            runs.push(rerun);
        }
        Ok(())
    }
}
