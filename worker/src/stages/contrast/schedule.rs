//! The runs that a contrast needs, the cheapest first.
//!
//! A task's verification runs each side with the grading seed. Under the wide rules that counts as a
//! run, so only the other seeds are run here, unless the pull request would never get that far.

use slipway_recipes::contrast::{
    Contrast, Cut, Focus, Runs, Side, check_run, compare, cuts, glance, in_a_rerun,
};
use slipway_recipes::vocabulary::SkipReason::{Flaky, NoContrast, UnhealthyHead};
use slipway_recipes::vocabulary::{Accept, Ending, TestReport, TestScope};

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
    pub async fn compare(&mut self) -> Attempt<Contrast> {
        let (accept, suite) = (self.accept, self.rig.suite);
        let seed = if accept == Accept::Wide { self.reruns.min(1) } else { GRADING_SEED };
        let (is_likely, scope) = match (accept, self.work.campaign.rules.test_scope) {
            (Accept::Strict, _) => (false, self.try_scope(None, None, seed).await?),
            (Accept::Wide, TestScope::Suite) => {
                (self.glance().await?, self.suite_or_cut(seed).await?)
            }
            (Accept::Wide, TestScope::Changed) => {
                (false, self.try_scope(None, self.rig.focus().await?, seed).await?)
            }
        };
        let Scope { cut, focus, first } = scope;
        check_run(accept, Side::New, &first)?;
        let old = vec![self.run("run 1", Side::Old, seed).await?];
        let has_old_run = check_run(accept, Side::Old, &old[0]).is_ok();
        let mut runs = Runs { new: vec![first], old, ..Runs::default() };
        for seed in seed + 1..=self.reruns {
            self.rerun(Side::New, &mut runs.new, seed).await?;
            if has_old_run {
                self.rerun(Side::Old, &mut runs.old, seed).await?;
            }
        }
        let is_in_doubt = |reason| has_old_run && (reason != NoContrast || is_likely);
        let mut verdict = compare(accept, &runs, suite);
        if seed != GRADING_SEED && verdict.as_ref().is_err_and(|skip| is_in_doubt(skip.reason)) {
            self.rerun(Side::New, &mut runs.new, GRADING_SEED).await?;
            self.rerun(Side::Old, &mut runs.old, GRADING_SEED).await?;
            verdict = compare(accept, &runs, suite);
        }
        let mut contrast = verdict?;
        runs.dated = self.dated_ids(&runs.new[0], cut.as_ref(), focus.as_ref()).await?;
        if !runs.dated.is_empty() {
            contrast = compare(accept, &runs, suite)?;
        }
        Ok(Contrast { cut, focus, ..contrast })
    }

    /// Runs the changed tests alone, and skips if they settle that. True means that they show a fix.
    async fn glance(&mut self) -> Attempt<bool> {
        let (accept, suite) = (self.accept, self.rig.suite);
        let Some(changed) = glance(suite) else { return Ok(false) };
        self.rig.choose_tests(Some(&changed), None).await?;
        let new = self.run(GLANCE, Side::New, GRADING_SEED).await?;
        self.diagnose(&new)?;
        match check_run(accept, Side::New, &new) {
            Err(skip) if new.ending == Ending::TimedOut => return Err(skip.into()),
            // Some tests run only as a part of their suite.
            Err(_) => return Ok(false),
            Ok(()) => {}
        }
        let old = self.run(GLANCE, Side::Old, GRADING_SEED).await?;
        // The whole suite has these tests too, so it would end no better.
        if matches!(old.ending, Ending::TimedOut | Ending::OutOfMemory) {
            check_run(accept, Side::Old, &old)?;
        }
        let mut runs = Runs { old: vec![old], new: vec![new], ..Runs::default() };
        match compare(accept, &runs, suite) {
            Ok(_) => Ok(true),
            Err(skip) if skip.reason == NoContrast => Err(skip.into()),
            Err(skip) if skip.reason == UnhealthyHead => {
                if self.reruns > 0 {
                    runs.new.push(self.run(&format!("{GLANCE} again"), Side::New, 1).await?);
                }
                let again = compare(accept, &runs, suite).err();
                Err(again.filter(|again| again.reason == Flaky).unwrap_or(skip).into())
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
        let mut cuts = cuts(self.rig.suite, scope.first.ending);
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

    async fn rerun(&mut self, side: Side, runs: &mut Vec<TestReport>, seed: u32) -> Attempt<()> {
        let rerun = self.run(&format!("run {}", runs.len() + 1), side, seed).await?;
        check_run(self.accept, side, &rerun).map_err(in_a_rerun)?;
        runs.push(rerun);
        Ok(())
    }
}
