//! Runs the new tests on the new and the old source, and compares what they show.

use std::collections::BTreeSet;

use chrono::Utc;
use slipway_recipes::contrast::{
    Contrast, Side, ids_lost_later, ids_showing, in_a_rerun, strict, wide,
};
use slipway_recipes::digest::Digest;
use slipway_recipes::repair::{Failure, Repairs, Search};
use slipway_recipes::report::{Ending, TestReport};
use slipway_recipes::rules::{Accept, TestScope};
use slipway_recipes::verdict::SkipReason::{BootstrapFailed, UnhealthyHead};
use slipway_shared::machine::Revise;
use slipway_shared::mining::Source;
use slipway_shared::stage::Stage;

use super::observe::Rig;
use super::repair;
use crate::outputs::{Bootstrapped, Contrasted, FAIL_TO_PASS_LOG, PassedOver};
use crate::work::{Attempt, Halt, Work, damaged};

pub async fn run(work: &mut Work<'_>) -> Attempt<Digest> {
    // The first release went on to the next environment within this stage, and saved this first.
    if let Some(Contrasted::FellBack(passed_over)) = work.saved(Stage::Contrast).await? {
        return ask_for_another_environment(
            work,
            passed_over,
            work.lease.job.outputs[&Stage::Contrast],
        );
    }
    let source: Source = work.input(Stage::Source).await?;
    let bootstrapped: Bootstrapped = work.input(Stage::Bootstrap).await?;
    let (mut repairs, mut failure) = (bootstrapped.repairs(), None);
    match contrast_in(work, &source, &bootstrapped, &mut failure).await {
        Ok(contrast) => {
            log_lists(work, &contrast);
            let (bootstrapped, contrast) = (bootstrapped.into(), contrast.into());
            work.finish(Contrasted::Found { bootstrapped, contrast }).await
        }
        // These two may be the environment's fault.
        Err(Halt::Skip(skip)) if matches!(skip.reason, BootstrapFailed | UnhealthyHead) => {
            if failure.is_some() {
                repairs.note_that_it_builds();
            }
            let failure = failure.unwrap_or_else(|| repair::failed_build(work));
            let Bootstrapped { environment, mut passed_over, .. } = bootstrapped;
            // If what it lacks cannot be added, the search comes back to it.
            let layer = (!matches!(failure, Failure::SomeTests(_))).then(|| environment.key());
            let label = environment.label();
            work.log(format!("{label} is given up"), &skip.detail);
            passed_over.push(PassedOver { label, layer, skip, attempt: Some((repairs, failure)) });
            let evidence = work.store(Some(Contrasted::FellBack(passed_over.clone()))).await?;
            ask_for_another_environment(work, passed_over, evidence)
        }
        Err(halt) => Err(halt),
    }
}

fn ask_for_another_environment(
    work: &Work,
    mut passed_over: Vec<PassedOver>,
    artifact: Digest,
) -> Attempt<Digest> {
    let evidence = passed_over.pop().ok_or_else(|| damaged("the environment that failed"))?.skip;
    // The search ends by itself first, though each of its rounds may also be undone.
    let max_rounds = 2 * work.campaign.rules.repair_rounds + 2;
    let revise = Revise { to: Stage::Bootstrap, evidence, max_rounds };
    Err(Halt::Revise(revise, artifact))
}

/// The stage's result, for those after it.
pub async fn found(work: &Work<'_>) -> Attempt<(Bootstrapped, Contrast)> {
    match work.input(Stage::Contrast).await? {
        Contrasted::Found { bootstrapped, contrast } => Ok((*bootstrapped, *contrast)),
        Contrasted::FellBack(_) => Err(damaged("a contrast").into()),
    }
}

fn log_lists(work: &mut Work, contrast: &Contrast) {
    work.log(FAIL_TO_PASS_LOG, contrast.fail_to_pass.join("\n"));
    if !contrast.left_out.is_empty() {
        let lines = contrast.left_out.iter().map(|(id, why)| format!("{why}: {id}\n"));
        work.log("left out", lines.collect::<String>());
    }
}

/// Once the tests have run, `failure` holds what they say of the environment.
async fn contrast_in(
    work: &mut Work<'_>,
    source: &Source,
    bootstrapped: &Bootstrapped,
    failure: &mut Option<Failure>,
) -> Attempt<Contrast> {
    let campaign = work.campaign.clone();
    let (accept, reruns) = (campaign.rules.accept, campaign.rules.reruns);
    // One collection under a later clock; and under `wide`, a listing, two cuts and one more run of the new side.
    let runs = 2 * (reruns + 1) + if accept == Accept::Wide { 5 } else { 1 };
    let rig = Rig::start(work, &bootstrapped.environment, &source.states, runs).await?;
    let search = repair::search(&campaign, &source.states, source.committed, source.tag.as_ref())?;
    let mut observer =
        Observer { work, rig: &rig, reruns, search, repairs: bootstrapped.repairs(), failure };
    let compare = async {
        match accept {
            Accept::Strict => observer.compare_strictly().await,
            Accept::Wide => observer.compare_widely().await,
        }
    };
    rig.sandbox.until(compare).await
}

struct Observer<'a, 'w> {
    work: &'a mut Work<'w>,
    rig: &'a Rig<'a>,
    reruns: u32,
    search: Search<'a>,
    repairs: Repairs,
    failure: &'a mut Option<Failure>,
}

impl Observer<'_, '_> {
    /// The first run on the new source. It ends the round if a changed test lacks something that a
    /// repair can add, since that test may be the one that shows the fix.
    async fn first_run(&mut self) -> Attempt<TestReport> {
        let (new, states) = (self.run(Side::New, 0).await?, self.rig.states);
        let lack = Failure::of_changed_tests(&new, states);
        if self.search.mends(&self.repairs, &lack) {
            let skip = UnhealthyHead.because("on the new source, a changed test cannot run");
            let skip = self.search.explained(skip, lack.log());
            *self.failure = Some(lack);
            return Err(skip.into());
        }
        *self.failure = Some(Failure::of_run(&new, states, self.work.campaign.rules.accept));
        Ok(new)
    }

    async fn compare_strictly(&mut self) -> Attempt<Contrast> {
        self.rig.choose_tests(None, None).await?;
        let new = self.first_run().await?;
        strict::check_run(Side::New, &new)?;
        self.repeat(Side::New, &new).await?;
        let old = self.run(Side::Old, 0).await?;
        if strict::check_run(Side::Old, &old).is_ok() {
            self.repeat(Side::Old, &old).await?;
        }
        let contrast = strict::compare(&old, &new, self.rig.states)?;
        let is_suspect = strict::may_depend_on_date(&new, Utc::now().date_naive());
        strict::check_undated(&self.dated_ids(&new, is_suspect).await?)?;
        Ok(contrast)
    }

    async fn repeat(&mut self, side: Side, first: &TestReport) -> Attempt<()> {
        for seed in 1..=self.reruns {
            strict::check_rerun(side, first, &self.run(side, seed).await?)?;
        }
        Ok(())
    }

    async fn compare_widely(&mut self) -> Attempt<Contrast> {
        let may_cut = self.work.campaign.rules.test_scope == TestScope::Suite;
        let mut focus = if may_cut { None } else { self.rig.focus().await? };
        self.rig.choose_tests(None, focus.as_ref()).await?;
        let (mut new, mut cut) = (self.first_run().await?, None);
        let cuts = if may_cut { wide::cuts(self.rig.states, &new) } else { Vec::new() };
        if !cuts.is_empty() {
            focus = self.rig.focus().await?;
        }
        // With no targets at all, the whole suite would run again.
        for smaller in cuts.into_iter().filter(|cut| !cut.targets.is_empty() || focus.is_some()) {
            self.work.log("the suite is cut to", smaller.targets.join("\n"));
            self.rig.choose_tests(Some(&smaller), focus.as_ref()).await?;
            (new, cut) = (self.first_run().await?, Some(smaller));
            if new.ending == Ending::Finished {
                break;
            }
        }
        wide::check_run(Side::New, &new)?;
        let old = self.run(Side::Old, 0).await?;
        wide::check_run(Side::Old, &old)?;
        // An id that the old side cannot show must be seen twice on the new.
        let new_reruns = self.reruns.max(u32::from(!old.collection_errors.is_empty()));
        let new = self.with_reruns(Side::New, new, new_reruns).await?;
        let old = self.with_reruns(Side::Old, old, self.reruns).await?;
        let has_parameters = new[0].outcomes.keys().any(|id| id.contains('['));
        let dated = self.dated_ids(&new[0], has_parameters).await?;
        Ok(Contrast { cut, focus, ..wide::compare(&old, &new, &dated, self.rig.states)? })
    }

    async fn with_reruns(
        &mut self,
        side: Side,
        first: TestReport,
        count: u32,
    ) -> Attempt<Vec<TestReport>> {
        let mut runs = vec![first];
        for seed in 1..=count {
            let rerun = self.run(side, seed).await?;
            wide::check_run(side, &rerun).map_err(in_a_rerun)?;
            runs.push(rerun);
        }
        Ok(runs)
    }

    async fn dated_ids(
        &mut self,
        new: &TestReport,
        is_worth_a_run: bool,
    ) -> Attempt<BTreeSet<String>> {
        if !self.rig.states.layout.language.has_later_clock() {
            return Ok(ids_showing(Utc::now().date_naive(), new));
        }
        if !is_worth_a_run {
            return Ok(BTreeSet::new());
        }
        let later = self.observe(Side::New, "--later", "collection under a later clock".into());
        Ok(ids_lost_later(new, &later.await?))
    }

    /// `seed` is that of Python's hashing. Grading uses 0, and reruns use others.
    async fn run(&mut self, side: Side, seed: u32) -> Attempt<TestReport> {
        let title = format!("run {} on the {side} source", seed + 1);
        self.observe(side, &format!("--seed={seed}"), title).await
    }

    async fn observe(&mut self, side: Side, option: &str, title: String) -> Attempt<TestReport> {
        let report = self.rig.observe(side, option).await?;
        self.work.log(title, &report.output);
        Ok(report)
    }
}
