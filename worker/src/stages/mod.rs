//! One module for each stage. A stage reads artifacts, works, and says what came of it; the runner
//! does the claiming and committing.
//!
//! `era`, `install`, `layers`, `observe` and `repair` are the parts that `bootstrap` and `contrast` are made of.
//! `review` is a part of `author`.

mod audit;
mod author;
mod bootstrap;
mod contrast;
mod era;
mod install;
mod layers;
mod observe;
mod repair;
mod review;
mod source;
mod strengthen;
#[cfg(test)]
mod tests;
mod verify;

use slipway_recipes::digest::Digest;
use slipway_shared::data::Stage;
use slipway_shared::queue::machine::{Lease, Outcome};
use slipway_shared::support::fault::{Fault, Result};

use crate::collector::{Collector, settled};
use crate::work::context::Context;
use crate::work::model_service::ModelService;
use crate::work::{Attempt, Halt, Work, lost, stop_if_lost};

pub async fn run(context: &Context, lease: &Lease) -> Result<Outcome> {
    let is_last_attempt = lease.job.attempts + 1 >= context.machine.timing().max_attempts;
    match run_once(context, lease).await {
        Err(Fault::Transient(problem)) if is_last_attempt => {
            Err(loss(context, lease).await.ok().flatten().unwrap_or(Fault::Transient(problem)))
        }
        ran => ran,
    }
}

/// The fault of a job that has lost an artifact, which no further attempt would bring back.
async fn loss(context: &Context, lease: &Lease) -> Result<Option<Fault>> {
    let (artifacts, run_id, definition) =
        (&context.artifacts, &lease.campaign, lease.record.definition);
    if lease.stage().is_per_pr()
        && let Some(stage) = lost::first_stage(artifacts, run_id, definition, &lease.job).await?
    {
        let _ = lease.record_loss(stage).await?;
        return Ok(Some(Fault::Permanent(lost::problem(stage))));
    }
    // Writing the lists would otherwise be tried for ever, and the campaign could not be removed.
    let is_hopeless =
        lease.stage() == Stage::Finish && lost::is_lost(artifacts, run_id, definition).await?;
    let problem = "the artifact store lacks the campaign itself; do all processes use one store?";
    Ok(is_hopeless.then(|| Fault::Permanent(problem.into())))
}

async fn run_once(context: &Context, lease: &Lease) -> Result<Outcome> {
    let campaign = context.campaign(&lease.campaign, lease.record.definition).await?;
    if let Some(repo) = campaign.repos.get(lease.id.repo() as usize) {
        tracing::Span::current().record("repo", &repo.name);
    }
    let mut work = Work::new(context, lease, campaign);
    match attempt(&mut work).await {
        Ok(artifact) => Ok(Outcome::Passed(artifact)),
        Err(Halt::Skip(skip)) if work.logs.is_empty() => Ok(Outcome::Skipped(skip, None)),
        Err(Halt::Skip(skip)) => Ok(Outcome::Skipped(skip, Some(work.store(None::<()>).await?))),
        Err(Halt::Revise(revise, evidence)) => Ok(Outcome::Revised(revise, Some(evidence))),
        Err(Halt::Wait(wait)) => Ok(Outcome::Deferred(wait)),
        Err(Halt::Fault(fault)) => Err(fault),
    }
}

async fn attempt(work: &mut Work<'_>) -> Attempt<Option<Digest>> {
    // A job that must wait finds that out before it loads its trees, as it will come round often.
    match work.lease.stage() {
        Stage::Contrast | Stage::Verify => drop(work.provider().await?),
        Stage::Author => ModelService::wait_for_a_turn(work).await?,
        _ => {}
    }
    match work.lease.stage() {
        Stage::Expand => source::expand(work).await.map(|()| None),
        Stage::Source => source::read(work).await.map(Some),
        Stage::Bootstrap => bootstrap::run(work).await.map(Some),
        Stage::Contrast => contrast::run(work).await.map(Some),
        Stage::Author => author::run(work).await.map(Some),
        Stage::Verify => verify::run(work).await.map(Some),
        Stage::Audit => audit::run(work).await.map(Some),
        Stage::Export => export(work).await.map(|()| None),
        Stage::Finish => finish(work).await.map(|()| None),
        Stage::Dispatch => Err(Fault::Permanent("dispatching is not a leased job".into()).into()),
    }
}

async fn export(work: &Work<'_>) -> Attempt<()> {
    Ok(Collector::new(work.context, &work.campaign, None)?.export(&work.lease.job).await?)
}

async fn finish(work: &Work<'_>) -> Attempt<()> {
    let record = &work.lease.record;
    if record.is_opening {
        return Ok(settled::record(work.context, &work.campaign, record.is_update).await?);
    }
    let collector = Collector::new(work.context, &work.campaign, None)?;
    collector.draft_lists().await?;
    // A collector that froze must not put its old lists over a later one's.
    stop_if_lost(work.lease.renew().await?)?;
    Ok(collector.publish_lists().await?)
}
