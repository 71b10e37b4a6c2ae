//! A test that varied in one task is left out of its repository's others. That is done once all are
//! listed, so the order in which they were made does not matter.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures::TryStreamExt;
use slipway_recipes::dataset::ManifestLine;
use slipway_recipes::task::dataset::manifest_digest;
use slipway_recipes::tree::FileTree;
use slipway_shared::queue::machine::Job;
use slipway_shared::support::fault::Result;

use super::Collector;
use crate::destination::{Condition, Listing, audit_file};

impl Collector<'_> {
    pub(super) async fn leave_out_unsteady_tests(&self) -> Result<()> {
        let (destination, listing) = (&self.destination, self.destination.listing().await?);
        let varying = varying_by_repo(&listing)?;
        if varying.is_empty() {
            return Ok(());
        }
        let (mut failed, mut made_here, mut is_changed) = (BTreeMap::new(), None, false);
        for line in listing.lines() {
            let mut line = line?;
            // An earlier release's task stays as it is, and so does one that someone has edited.
            let is_ours = !line.checks().is_empty() && line.edited_from().is_none();
            let Some(varying) = varying.get(line.repo()).filter(|_| is_ours) else { continue };
            let is_varying = |id: &&str| varying.contains(*id);
            if let Some(sign) = line.fail_to_pass().into_iter().find(is_varying) {
                failed.insert(
                    line.task().into(),
                    format!("{sign}, which shows its fix, varied in another task"),
                );
            } else if line.pass_to_pass().iter().any(is_varying)
                && let Some(mut files) = self.files_of(&line, &mut made_here).await?
            {
                let audit = destination.audit_of(&line).await?;
                line.leave_out(varying, &mut files);
                line.hash_for_harbor(&destination.as_stored(&files));
                destination.install(&listing, &line, files).await?;
                if let Some(mut audit) = audit {
                    audit.digest = line.digest().into();
                    destination.put_audit(&audit_file(line.task()), Some(&audit)).await?;
                }
                is_changed = true;
            }
        }
        if is_changed {
            destination.relist(None, |_| true, &[]).await?;
        }
        destination.withdraw(&failed).await
    }

    /// A bucket keeps no file modes, so there only the campaign's own tasks can be had whole.
    async fn files_of(
        &self,
        line: &ManifestLine,
        made_here: &mut Option<HashMap<String, Job>>,
    ) -> Result<Option<FileTree>> {
        if let Condition::Changed | Condition::Absent =
            self.destination.condition(line.task(), line.digest()).await?
        {
            return Ok(None);
        }
        let stored = self.destination.read_task(line.task()).await?;
        if manifest_digest(&stored) == line.digest() {
            return Ok(Some(stored));
        }
        if made_here.is_none() {
            let made = self.jobs().await?.try_filter_map(async |(id, job)| {
                let name = self.campaign.task_name(id, job.change());
                Ok((job.is_exported() && !job.is_settled).then_some((name, job)))
            });
            *made_here = Some(made.try_collect().await?);
        }
        let Some(job) = made_here.as_ref().and_then(|jobs| jobs.get(line.task())) else {
            return Ok(None);
        };
        let task = self.verified(job).await?;
        if task.entry.digest != line.verified_digest().unwrap_or(line.digest()) {
            return Ok(None);
        }
        self.files(&task).await.map(Some)
    }
}

fn varying_by_repo(listing: &Listing) -> Result<HashMap<String, BTreeSet<String>>> {
    let mut varying = HashMap::<_, BTreeSet<_>>::new();
    for line in listing.lines() {
        let line = line?;
        for test in line.varying_tests() {
            varying.entry(line.repo().into()).or_default().insert(test.into());
        }
    }
    Ok(varying)
}
