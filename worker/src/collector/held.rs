//! The pull requests that wait for a model. Their destination keeps what the stages before `author`
//! found, since a later campaign shares nothing else with the one that held them.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use slipway_recipes::digest::Digest;
use slipway_shared::data::{Campaign, Stage};
use slipway_shared::queue::machine::Job;
use slipway_shared::repos::mining::Source;
use slipway_shared::storage::artifacts::{pack, unpack};
use slipway_shared::support::fault::Result;

use super::Collector;
use crate::destination::{Destination, HELD, Listing};
use crate::work::context::Context;
use crate::work::outputs::{Contrasted, Output};

#[derive(Serialize, Deserialize)]
struct Kept {
    merge: String,
    source: Output<Source>,
    contrast: Output<Contrasted>,
}

/// A file's name says under which options the contrast was found. Its commit follows this.
fn prefix_of(task: &str, campaign: &Campaign) -> String {
    format!("{HELD}/{task}.{}-", campaign.contrast_mark())
}

fn task_of(file: &str) -> Option<&str> {
    Some(file.strip_prefix(HELD)?.strip_prefix('/')?.rsplit_once('.')?.0)
}

impl Collector<'_> {
    /// One whose artifacts are lost is not kept, and an update tries it from the start.
    pub(super) async fn keep_held(
        &self,
        task: &str,
        job: &Job,
        files: &HashSet<String>,
    ) -> Result<()> {
        let (artifacts, run_id) = (&self.context.artifacts, &self.campaign.run_id);
        let outputs = job.outputs.get(&Stage::Source).zip(job.outputs.get(&Stage::Contrast));
        if let Some(((source, contrast), commits)) = outputs.zip(job.commits())
            && !self.is_copy
            && let file = prefix_of(task, self.campaign) + &commits.merge
            && !files.contains(&file)
            && let Some(source) = artifacts.find(run_id, *source).await?
            && let Some(contrast) = artifacts.find(run_id, *contrast).await?
        {
            let (_, packed) =
                pack(&Kept { merge: commits.merge.clone(), source, contrast }).await?;
            self.destination.put_file(&file, packed).await?;
            for older in files.iter().filter(|other| task_of(other) == Some(task)) {
                self.destination.remove_file(older).await?;
            }
        }
        Ok(())
    }
}

/// Deletes what was kept of those that have become tasks.
pub(super) async fn release(destination: &Destination) -> Result<()> {
    let files = destination.files_in(HELD).await?;
    let listing = if files.is_empty() { Listing::default() } else { destination.listing().await? };
    for file in
        files.iter().filter(|file| task_of(file).is_some_and(|task| listing.get(task).is_some()))
    {
        destination.remove_file(file).await?;
    }
    Ok(())
}

/// The tasks whose contrasts this campaign would find again, and could now make something of, each
/// with its file.
pub(super) async fn usable(
    campaign: &Campaign,
    destination: &Destination,
) -> Result<Vec<(String, String)>> {
    let files =
        if campaign.needs_examples() { Vec::new() } else { destination.files_in(HELD).await? };
    let own = |file: &String| {
        let task = task_of(file).filter(|task| file.starts_with(&prefix_of(task, campaign)))?;
        Some((task.into(), file.clone()))
    };
    Ok(files.iter().filter_map(own).collect())
}

/// Puts what was kept among the campaign's artifacts, and gives the commit that it is of. A file that
/// cannot be read only costs the stages that it would have spared.
pub(super) async fn restore(
    context: &Context,
    campaign: &Campaign,
    destination: &Destination,
    file: &str,
) -> Result<Option<(String, BTreeMap<Stage, Digest>)>> {
    let Some(packed) = destination.bytes(file).await? else { return Ok(None) };
    let Ok(Some(Kept { merge, source, contrast })) = unpack(file.into(), packed, None).await else {
        return Ok(None);
    };
    let (artifacts, run_id) = (&context.artifacts, &campaign.run_id);
    let outputs = [
        (Stage::Source, artifacts.put(run_id, &source).await?),
        (Stage::Contrast, artifacts.put(run_id, &contrast).await?),
    ];
    Ok(Some((merge, outputs.into())))
}
