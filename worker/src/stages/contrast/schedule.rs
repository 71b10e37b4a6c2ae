//! The runs that a contrast needs, the cheapest first.
//!
//! A task's verification runs each side as it is graded, and counts as a run. So the first run here
//! differs from that in all it can: the day, the cores and the seed of the tests' hashing.

use slipway_recipes::contrast::{
    Contrast, Cut, Focus, Runs, Side, check_run, compare, cuts, glance, in_a_rerun,
};
use slipway_recipes::task::observer::Request;
use slipway_recipes::vocabulary::SkipReason::NoContrast;
use slipway_recipes::vocabulary::{Accept, Ending, TestReport, TestScope};

use super::observer::Observer;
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
        let (is_likely, scope) = match (accept, self.work.campaign.rules.test_scope) {
            (Accept::Strict, _) => (false, self.try_scope(None, None).await?),
            (Accept::Wide, TestScope::Suite) => {
                (self.glance().await?, self.suite_or_cut(None).await?)
            }
            (Accept::Wide, TestScope::Changed) => {
                (false, self.try_scope(None, self.rig.focus().await?).await?)
            }
        };
        let (mut scope, mut old) = self.with_old_run(scope).await?;
        // A suite that only just ended in time on one side may not on the other.
        if is_likely && scope.cut.is_none() && old.ending == Ending::TimedOut {
            let cut = self.suite_or_cut(Some(old.ending)).await?;
            (scope, old) = self.with_old_run(cut).await?;
        }
        let Scope { cut, focus, first } = scope;
        let (new, old) = (vec![first], vec![old]);
        let has_old_run = check_run(accept, Side::Old, &old[0]).is_ok();
        let mut runs = Runs { new, old };
        for seed in (2..=self.reruns).filter(|_| has_old_run) {
            self.rerun(&mut runs, seed).await?;
        }
        // A skip never gets to its verification, so that run is made here if it could matter.
        let is_in_doubt = |reason| has_old_run && (reason != NoContrast || is_likely);
        let mut verdict = compare(accept, &runs, suite);
        if verdict.as_ref().is_err_and(|skip| is_in_doubt(skip.reason)) {
            self.rerun(&mut runs, 0).await?;
            verdict = compare(accept, &runs, suite);
        }
        let mut contrast = Contrast { cut, focus, ..verdict? };
        self.repeat_signs(&mut contrast, &runs).await?;
        self.check_supplied(&contrast, &runs).await?;
        self.prove_decoys(&mut contrast, &runs).await?;
        self.study_examples(&mut contrast, &runs).await?;
        Ok(contrast)
    }

    async fn with_old_run(&mut self, scope: Scope) -> Attempt<(Scope, TestReport)> {
        check_run(self.accept, Side::New, &scope.first)?;
        let request = self.elsewhere(self.on_old(std::slice::from_ref(&scope.first)));
        Ok((scope, self.run("run 1", request).await?))
    }

    fn elsewhere(&self, request: Request) -> Request {
        Request { is_elsewhere: true, seed: self.reruns.min(1), ..request }
    }

    /// Runs the changed tests alone, and skips if they settle that. True means that they show a fix.
    async fn glance(&mut self) -> Attempt<bool> {
        let (accept, suite) = (self.accept, self.rig.suite);
        let Some(changed) = glance(suite) else { return Ok(false) };
        self.rig.choose_tests(Some(&changed), None).await?;
        let new = vec![self.run(GLANCE, Request::plain(Side::New)).await?];
        self.diagnose(&new[0])?;
        match check_run(accept, Side::New, &new[0]) {
            Err(skip) if new[0].ending == Ending::TimedOut => return Err(skip.into()),
            Err(_) => return Ok(false),
            Ok(()) => {}
        }
        let old = vec![self.run(GLANCE, self.on_old(&new)).await?];
        // The whole suite has these tests too, so it would end no better.
        if matches!(old[0].ending, Ending::TimedOut | Ending::OutOfMemory) {
            check_run(accept, Side::Old, &old[0])?;
        }
        // A test that fails here may only miss what an earlier one does, so failing settles nothing.
        let has_failures = new[0].failures().next().is_some();
        match compare(accept, &Runs { old, new }, suite) {
            Err(skip) if skip.reason == NoContrast && !has_failures => Err(skip.into()),
            verdict => Ok(verdict.is_ok()),
        }
    }

    /// The whole suite, or else the largest cut of it that finishes. `overrun` is how the whole has ended.
    async fn suite_or_cut(&mut self, overrun: Option<Ending>) -> Attempt<Scope> {
        let mut scope = match overrun.or(self.neighbours.overrun_of(self.work, None).await?) {
            Some(ending) => Scope {
                cut: None,
                focus: None,
                first: TestReport { ending, ..TestReport::default() },
            },
            None => self.try_scope(None, None).await?,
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
            scope = self.try_scope(Some(cut.clone()), focus.clone()).await?;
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

    async fn try_scope(&mut self, cut: Option<Cut>, focus: Option<Focus>) -> Attempt<Scope> {
        self.rig.choose_tests(cut.as_ref(), focus.as_ref()).await?;
        let first = self.run("run 1", self.elsewhere(Request::plain(Side::New))).await?;
        self.diagnose(&first)?;
        Ok(Scope { cut, focus, first })
    }

    async fn rerun(&mut self, runs: &mut Runs, seed: u32) -> Attempt<()> {
        let name = format!("run {}", runs.new.len() + 1);
        let on_old = self.on_old(&runs.new);
        for (request, runs) in [(Request::plain(Side::New), &mut runs.new), (on_old, &mut runs.old)]
        {
            let side = request.side;
            let rerun = self.run(&name, Request { seed, ..request }).await?;
            check_run(self.accept, side, &rerun).map_err(in_a_rerun)?;
            runs.push(rerun);
        }
        Ok(())
    }
}
