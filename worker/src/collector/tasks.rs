//! Putting one task in the destination, without ever writing over an edit.

use serde::de::DeserializeOwned;
use slipway_recipes::audit::Audit;
use slipway_recipes::dataset::ManifestLine;
use slipway_recipes::tree::FileTree;
use slipway_shared::data::Stage;
use slipway_shared::queue::machine::Job;
use slipway_shared::support::fault::{Fault, Result};

use super::Collector;

use crate::destination::{Destination, Listing, Occupant, REJECTED, Rejection, audit_file};
use crate::work::outputs::Verified;
use slipway_recipes::task::dataset::manifest_digest;

/// What to do where another campaign's version of the task is, and nobody has edited that.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OtherVersion {
    Replace,
    Keep,
}

impl Collector<'_> {
    /// Writes the very bytes that were verified.
    pub async fn export(&self, job: &Job) -> Result<()> {
        let (task, destination) = (self.verified(job).await?, &self.destination);
        let name = &task.entry.task;
        for rejection in destination.lines::<Rejection>(REJECTED).await? {
            if rejection?.task == *name {
                return Ok(());
            }
        }
        // Only a task that is in the way is worth reading the whole manifest for.
        let is_there = destination.has_task(name).await?;
        let listing = if is_there { destination.listing().await? } else { Listing::default() };
        self.place(job, &task, &listing, OtherVersion::Replace).await.map(drop)
    }

    /// Gives the line that describes what the destination then holds under the task's name.
    pub(super) async fn place(
        &self,
        job: &Job,
        task: &Verified,
        listing: &Listing,
        other: OtherVersion,
    ) -> Result<ManifestLine> {
        let (destination, mut own) = (&self.destination, ManifestLine::of(&task.entry));
        let (name, listed) = (&task.entry.task, listing.get(own.task()));
        let theirs = listed.filter(|listed| listed.digest != own.digest());
        match (destination.occupant(listing, &own).await?, theirs) {
            (Occupant::TheTask, _) => {}
            (Occupant::Edit, Some(theirs)) => return listing.line(theirs),
            (Occupant::OtherVersion, Some(theirs)) if other == OtherVersion::Keep => {
                return listing.line(theirs);
            }
            (Occupant::Edit, None) => tracing::warn!(
                "{name} has been edited, and is left as it is; `producer dataset check` accepts an edit"
            ),
            (Occupant::Nothing | Occupant::OtherVersion, _) => {
                let files = self.files(task).await?;
                own.hash_for_harbor(&destination.as_stored(&files));
                // Its evidence goes first, so that no task is ever there without it.
                if job.outputs.contains_key(&Stage::Audit) {
                    let audit: Audit = self.output(job, Stage::Audit).await?;
                    destination.put_audit(&audit_file(name), Some(&audit)).await?;
                }
                destination.install(listing, &own, files).await?;
            }
        }
        // A line of these very files may have gained a solve rate since.
        listed.filter(|_| theirs.is_none()).map_or(Ok(own.clone()), |same| listing.line(same))
    }

    /// The campaign's own destination, as this process sees it. If it cannot, nothing is listed there.
    pub(super) async fn origin(&self) -> Result<(Destination, Listing)> {
        let origin = Destination::at(&self.campaign.output.destination)?;
        let listing = origin.listing().await.unwrap_or_default();
        Ok((origin, listing))
    }

    pub(super) async fn verified(&self, job: &Job) -> Result<Verified> {
        self.output(job, Stage::Verify).await
    }

    pub(super) async fn files(&self, task: &Verified) -> Result<FileTree> {
        let files = self.context.artifacts.get(&self.campaign.run_id, task.files).await?;
        match manifest_digest(&files) == task.entry.digest {
            true => Ok(files),
            false => Err(Fault::Permanent(format!(
                "{} is not the task that was verified",
                task.entry.task
            ))),
        }
    }

    async fn output<T: DeserializeOwned + Send + 'static>(
        &self,
        job: &Job,
        stage: Stage,
    ) -> Result<T> {
        let missing = || Fault::Permanent(format!("the job has no result of {stage}"));
        self.context.output(&self.campaign.run_id, job, stage).await?.value.ok_or_else(missing)
    }
}
