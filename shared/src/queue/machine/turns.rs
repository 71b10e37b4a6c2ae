//! `target_per_repo`. A repository never has more pull requests in progress than it still needs, so
//! each that succeeds is among its first.

use super::records::{PAGE, Records};
use super::transaction::{QUOTA, WAITING, WINDOW};
use crate::data::JobId;
use crate::storage::ledger::MAX_SCORE;
use crate::support::fault::Result;

/// The first waiting jobs, by what their repositories need.
#[derive(Default)]
pub struct Turns {
    pub may_start: Vec<JobId>,
    /// Of repositories that have all their tasks.
    pub not_needed: Vec<JobId>,
}

/// Looks no further than it must to find `wanted` jobs that may start.
pub async fn turns(records: &Records, campaign: &str, quota: u64, wanted: usize) -> Result<Turns> {
    let (ledger, mut turns, mut from) = (&records.ledger, Turns::default(), 0);
    while turns.may_start.len() < wanted && turns.not_needed.len() < PAGE {
        let page = ledger.range(campaign, WAITING, from..=MAX_SCORE, PAGE).await?;
        let Some(repo) = page.first().map(|first| JobId(*first).repo()) else { break };
        let waiting = page.into_iter().map(JobId).filter(|id| id.repo() == repo);
        from = JobId::expansion(repo + 1).score();
        let count = async |index| {
            let own = JobId::expansion(repo).score()..=from - 1;
            Result::Ok(ledger.range(campaign, index, own, quota as usize).await?.len())
        };
        match quota as usize - count(QUOTA).await? {
            0 => turns.not_needed.extend(waiting),
            needed => {
                turns.may_start.extend(waiting.take(needed.saturating_sub(count(WINDOW).await?)))
            }
        }
    }
    turns.may_start.truncate(wanted);
    turns.not_needed.truncate(PAGE);
    Ok(turns)
}
