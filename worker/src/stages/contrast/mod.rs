//! Runs the new tests on the new and the old source, and compares what they show.

mod neighbours;
mod observer;
mod proofs;
mod schedule;

use slipway_recipes::change::Suite;
use slipway_recipes::contrast::Contrast;
use slipway_recipes::digest::Digest;
use slipway_recipes::repair::Failure;
use slipway_recipes::vocabulary::Accept;
use slipway_recipes::vocabulary::SkipReason::{BootstrapFailed, UnhealthyHead};
use slipway_shared::data::Stage;
use slipway_shared::queue::machine::Revise;
use slipway_shared::repos::mining::Source;

use super::observe::Rig;
use super::{layers, repair};
use crate::work::outputs::{Bootstrapped, Contrasted, FAIL_TO_PASS_LOG, OWN_TESTS_LOG, PassedOver};
use crate::work::{Attempt, Halt, Work, damaged};
use neighbours::Neighbours;
use observer::Observer;

pub async fn run(work: &mut Work<'_>) -> Attempt<Digest> {
    layers::wait_again_if_need_be(work).await?;
    // The first release went on to the next environment within this stage, and saved this first.
    if let Some(Contrasted::FellBack(passed_over)) = work.saved(Stage::Contrast).await? {
        let saved = work.lease.job.outputs[&Stage::Contrast];
        return ask_for_another_environment(work, passed_over, saved);
    }
    let source: Source = work.input(Stage::Source).await?;
    let bootstrapped: Bootstrapped = work.input(Stage::Bootstrap).await?;
    let (mut repairs, mut failure) = (bootstrapped.repairs(), None);
    match contrast_in(work, &source, &bootstrapped, &mut failure).await {
        Ok(contrast) => {
            let suite = Suite::new(&source.states, &bootstrapped.environment);
            work.log(OWN_TESTS_LOG, contrast.own_tests(suite).join("\n"));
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

pub fn log_lists(work: &mut Work, contrast: &Contrast) {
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
    let neighbours = Neighbours::join(work, &bootstrapped.environment, &source.states).await?;
    // Repeats, decoys, examples, and runs without some files; under `wide` also a listing, two cuts and the changed tests.
    let runs = 2 * (reruns.max(1) + 1) + if accept == Accept::Wide { 21 } else { 16 };
    let rig = Rig::start(work, &bootstrapped.environment, &source.states, runs).await?;
    let search = repair::search(&campaign, &source.states, source.committed, source.tag.as_ref())?;
    let repairs = bootstrapped.repairs();
    let mut observer = Observer {
        work,
        rig: &rig,
        accept,
        reruns,
        search,
        repairs,
        failure,
        neighbours,
        hung: Default::default(),
    };
    rig.sandbox.until(observer.compare()).await
}
