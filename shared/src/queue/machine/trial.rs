//! Giving a repository up. Its later candidates wait until its first few have shown that it is worth
//! going on with, so which of them are tried does not depend on the schedule.

use std::collections::HashMap;

use slipway_recipes::vocabulary::{Skip, SkipReason};

use super::job::{Job, Settled, Status};
use super::records::Records;
use crate::data::{Candidate, JobId, Screening, Stage};
use crate::support::fault::Result;

pub enum Standing {
    Proven,
    /// Only the candidates up to this one may start.
    OnTrial(JobId),
    GivenUp(Skip),
}

/// The positions of the first `size` candidates. Empty if there are no others, or if the destination
/// already has a contrast of this repository's.
pub fn positions(
    all: &[(Candidate, Screening)],
    settled: &HashMap<u64, Settled>,
    size: Option<u32>,
) -> Vec<u32> {
    let is_proven = settled.values().any(|own| !matches!(own, Settled::Skip(..)));
    let mut to_try = (0..).zip(all).filter(|(_, (_, screening))| *screening == Screening::Try);
    let first = to_try.by_ref().take(size.unwrap_or(0) as usize).map(|(at, _)| at).collect();
    if is_proven || to_try.next().is_none() { Vec::new() } else { first }
}

pub async fn standing(records: &Records, campaign: &str, repo: u32) -> Result<Standing> {
    let expansion = records.view(campaign, &[JobId::expansion(repo)]).await?.jobs.pop();
    let positions = expansion.map(|(_, job)| job.value.trial).unwrap_or_default();
    let ids = Vec::from_iter(positions.into_iter().map(|at| JobId::pull_request(repo, at)));
    let Some(&last) = ids.last() else { return Ok(Standing::Proven) };
    let jobs = records.view(campaign, &ids).await?.jobs;
    let jobs = Vec::from_iter(jobs.into_iter().map(|(_, job)| job.value));
    let skips = Vec::from_iter(jobs.iter().filter_map(|job| match &job.status {
        Status::Skipped(skip) => Some(skip),
        _ => None,
    }));
    // An outage says nothing of the repository.
    let is_hopeful =
        |job: &Job| job.furthest() > Stage::Contrast || matches!(job.status, Status::Failed(_));
    if jobs.iter().any(is_hopeful) || skips.iter().any(|skip| skip.reason != skips[0].reason) {
        return Ok(Standing::Proven);
    }
    Ok(match skips.first().filter(|_| skips.len() == ids.len()) {
        Some(Skip { reason, detail }) => Standing::GivenUp(SkipReason::GivenUp.because(format!(
            "the first {} candidates were all skipped as {reason}: {detail}",
            ids.len()
        ))),
        None => Standing::OnTrial(last),
    })
}
