//! Finding which of a job's artifacts the store has lost, so that a retry can make it again.

use serde::de::IgnoredAny;
use slipway_recipes::digest::Digest;
use slipway_shared::data::Stage;
use slipway_shared::queue::machine::Job;
use slipway_shared::storage::artifacts::Artifacts;
use slipway_shared::support::fault::Result;

use crate::work::outputs::{Output, Verified};

pub async fn is_lost(artifacts: &Artifacts, run_id: &str, artifact: Digest) -> Result<bool> {
    Ok(artifacts.find::<IgnoredAny>(run_id, artifact).await?.is_none())
}

/// The first stage that must run again before the job can go on, if any must.
///
/// `definition` holds the campaign. A store that lacks it too is the wrong store, or is not mounted, and
/// so proves no loss.
pub async fn first_stage(
    artifacts: &Artifacts,
    run_id: &str,
    definition: Digest,
    job: &Job,
) -> Result<Option<Stage>> {
    let mut needed = Vec::from_iter(job.outputs.clone());
    needed.extend(job.replies.values().map(|reply| (job.stage, *reply)));
    needed.extend(
        job.sent_back().and_then(|round| Some((round.to, *round.outputs.get(&round.from)?))),
    );
    if let Some(verified) = job.outputs.get(&Stage::Verify)
        && let Some(output) = artifacts.find::<Output<Verified>>(run_id, *verified).await?
    {
        needed.extend(output.value.map(|task| (Stage::Verify, task.files)));
    }
    let mut lost = Vec::new();
    for (stage, artifact) in needed {
        if is_lost(artifacts, run_id, artifact).await? {
            lost.push(stage);
        }
    }
    // The stages after `verify` read nothing from before it.
    let matters = |stage: &Stage| job.stage <= Stage::Verify || *stage >= Stage::Verify;
    if !lost.iter().any(matters) || is_lost(artifacts, run_id, definition).await? {
        return Ok(None);
    }
    Ok(lost.into_iter().min())
}

pub fn problem(stage: Stage) -> String {
    format!("the artifact store has lost the result of {stage}; a retry makes it again")
}
