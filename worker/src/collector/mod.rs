//! The collector's stages: writing each accepted task, and the lists that describe them all.

mod destination;

use std::collections::HashSet;

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use slipway_recipes::digest::Digest;
use slipway_recipes::tree::FileTree;
use slipway_shared::campaign::Campaign;
use slipway_shared::fault::{Fault, Result};
use slipway_shared::machine::{Job, Status};
use slipway_shared::stage::Stage;

use crate::context::Context;
use crate::outputs::{Output, Verified, manifest_digest};
pub use destination::Destination;

pub const MANIFEST: &str = "manifest.jsonl";

/// A line of `skips.jsonl` or `failures.jsonl`.
#[derive(Serialize)]
struct Setback<'a> {
    repo: &'a str,
    /// `None` for a repository that could not be read at all.
    pr: Option<u64>,
    stage: Stage,
    reason: String,
    detail: &'a str,
}

/// Writes the very bytes that were verified.
pub async fn export(context: &Context, campaign: &Campaign, job: &Job) -> Result<()> {
    let destination = Destination::open(&campaign.output.destination)?;
    write_task(context, campaign, &destination, &verified(context, campaign, job).await?).await
}

/// Writes the three lists from the ledger, in candidate order, and any task that has gone missing.
pub async fn write_lists(context: &Context, campaign: &Campaign) -> Result<()> {
    let destination = Destination::open(&campaign.output.destination)?;
    let mut manifest = destination.list(MANIFEST)?;
    let (mut skips, mut failures) =
        (destination.list("skips.jsonl")?, destination.list("failures.jsonl")?);
    let mut listed = HashSet::new();
    let record = context.machine.campaign(&campaign.run_id).await?;
    for (position, repo) in
        (0..record.map_or(0, |record| record.repos_started)).zip(&campaign.repos)
    {
        let mut jobs = std::pin::pin!(context.machine.jobs_of(&campaign.run_id, position));
        while let Some((_, job)) = jobs.try_next().await? {
            let pr = job.candidate.as_ref().map(|candidate| candidate.pr);
            let setback =
                |reason, detail| Setback { repo: &repo.name, pr, stage: job.stage, reason, detail };
            match &job.status {
                Status::Skipped(skip) => {
                    skips.add(&setback(skip.reason.to_string(), &skip.detail))?
                }
                Status::Failed(detail) => {
                    failures.add(&setback("infrastructure".into(), detail))?
                }
                Status::Done if job.stage == Stage::Export => {
                    let task = verified(context, campaign, &job).await?;
                    if !destination.has_task(&task.entry.task).await? {
                        write_task(context, campaign, &destination, &task).await?;
                    }
                    listed.insert(Digest::of(&task.entry.task));
                    manifest.add(&task.entry)?;
                }
                _ => {}
            }
        }
    }

    // Another campaign's tasks may share the destination, and the manifest describes all of it.
    #[derive(Deserialize)]
    struct Named {
        task: String,
    }
    for line in destination.lines(MANIFEST).await? {
        if let Ok(Named { task }) = serde_json::from_str(&line)
            && listed.insert(Digest::of(&task))
            && destination.has_task(&task).await?
        {
            manifest.add_line(&line)?;
        }
    }
    for list in [skips, failures, manifest] {
        destination.publish(list).await?;
    }
    Ok(())
}

async fn verified(context: &Context, campaign: &Campaign, job: &Job) -> Result<Verified> {
    let unverified = || Fault::Permanent("the job has no verified task".into());
    let artifact = *job.outputs.get(&Stage::Verify).ok_or_else(unverified)?;
    context
        .artifacts
        .get::<Output<Verified>>(&campaign.run_id, artifact)
        .await?
        .value
        .ok_or_else(unverified)
}

async fn write_task(
    context: &Context,
    campaign: &Campaign,
    destination: &Destination,
    task: &Verified,
) -> Result<()> {
    let files: FileTree = context.artifacts.get(&campaign.run_id, task.files).await?;
    if manifest_digest(&files) != task.entry.digest {
        return Err(Fault::Permanent(format!(
            "{} is not the task that was verified",
            task.entry.task
        )));
    }
    destination.put_task(&task.entry.task, files).await
}
