//! One module for each stage. A stage reads artifacts, works, and says what came of it; the runner
//! does the claiming and committing.

mod audit;
mod author;
mod bootstrap;
mod contrast;
mod source;
#[cfg(test)]
mod tests;
mod verify;

use slipway_shared::fault::{Fault, Result};
use slipway_shared::machine::{Lease, Outcome};
use slipway_shared::stage::Stage;

use crate::collector::Collector;
use crate::context::Context;
use crate::work::{Attempt, Halt, Work, stop_if_lost};

pub async fn run(context: &Context, lease: &Lease) -> Result<Outcome> {
    let campaign = context.campaign(&lease.campaign, lease.record.spec).await?;
    if let Some(repo) = campaign.repos.get(lease.id.repo() as usize) {
        tracing::Span::current().record("repo", &repo.name);
    }
    let mut work = Work::new(context, lease, campaign);
    let attempt = match lease.stage() {
        Stage::Expand => source::expand(&work).await.map(|()| None),
        Stage::Source => source::read(&mut work).await.map(Some),
        Stage::Bootstrap => bootstrap::run(&mut work).await.map(Some),
        Stage::Contrast => contrast::run(&mut work).await.map(Some),
        Stage::Author => author::run(&mut work).await.map(Some),
        Stage::Verify => verify::run(&mut work).await.map(Some),
        Stage::Audit => audit::run(&mut work).await.map(Some),
        Stage::Export => export(&work).await.map(|()| None),
        Stage::Finish => finish(&work).await.map(|()| None),
        Stage::Dispatch => Err(Fault::Permanent("dispatching is not a leased job".into()).into()),
    };
    match attempt {
        Ok(artifact) => Ok(Outcome::Passed(artifact)),
        Err(Halt::Skip(skip)) if work.logs.is_empty() => Ok(Outcome::Skipped(skip, None)),
        Err(Halt::Skip(skip)) => Ok(Outcome::Skipped(skip, Some(work.store(None::<()>).await?))),
        Err(Halt::Revise(revise, evidence)) => Ok(Outcome::Revised(revise, Some(evidence))),
        Err(Halt::Wait(wait)) => Ok(Outcome::Deferred(wait)),
        Err(Halt::Fault(fault)) => Err(fault),
    }
}

async fn export(work: &Work<'_>) -> Attempt<()> {
    Ok(Collector::new(work.context, &work.campaign, None)?.export(&work.lease.job).await?)
}

async fn finish(work: &Work<'_>) -> Attempt<()> {
    let collector = Collector::new(work.context, &work.campaign, None)?;
    collector.draft_lists().await?;
    // A collector that froze must not put its old lists over a later one's.
    stop_if_lost(work.lease.renew().await?)?;
    Ok(collector.publish_lists().await?)
}
