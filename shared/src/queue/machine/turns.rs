//! Which waiting pull requests are next. Under `target_per_repo` a repository never has more in
//! progress than it still needs, so each that succeeds is among its first.

use super::campaign::CampaignRecord;
use super::job::Status;
use super::records::{PAGE, Records};
use super::transaction::{QUOTA, WAITING, WINDOW};
use super::trial::{Standing, standing};
use crate::data::JobId;
use crate::storage::ledger::MAX_SCORE;
use crate::support::fault::Result;

/// The first waiting jobs, by what their repositories need.
#[derive(Default)]
pub struct Turns {
    pub may_start: Vec<JobId>,
    /// They could start, but for their repository's trial.
    pub held_back: Vec<JobId>,
    /// Of repositories that have all their tasks, or have been given up.
    pub endings: Vec<(JobId, Status)>,
    /// Whether more may be able to start than were asked for.
    pub is_cut_short: bool,
}

impl Turns {
    /// Looks no further than it must to find `wanted` jobs that may start. Those that are held back
    /// keep their share of `places`, so that later repositories spend little past a target.
    pub async fn find(
        records: &Records,
        (campaign, record): (&str, &CampaignRecord),
        wanted: usize,
        places: u64,
    ) -> Result<Self> {
        let (ledger, mut turns, mut from) = (&records.ledger, Self::default(), 0);
        loop {
            turns.is_cut_short = turns.may_start.len() >= wanted
                || turns.endings.len() >= PAGE
                || (!turns.held_back.is_empty() && turns.in_hand() >= places);
            if turns.is_cut_short {
                break;
            }
            let page = ledger.range(campaign, WAITING, from..=MAX_SCORE, PAGE).await?;
            let Some(repo) = page.first().map(|first| JobId(*first).repo()) else { break };
            let waiting = page.into_iter().map(JobId).filter(|id| id.repo() == repo);
            from = JobId::expansion(repo + 1).score();
            let mut needed = usize::MAX;
            if let Some(quota) = record.target_per_repo.map(|quota| quota as usize) {
                let own = || JobId::expansion(repo).score()..=from - 1;
                needed = quota - ledger.range(campaign, QUOTA, own(), quota).await?.len();
                if needed == 0 {
                    turns.endings.extend(waiting.map(|id| (id, Status::Unused)));
                    continue;
                }
                needed -= ledger.range(campaign, WINDOW, own(), needed).await?.len();
            }
            let standing = match record.give_up_after.is_some() && needed > 0 {
                true => standing(records, campaign, repo).await?,
                false => Standing::Proven,
            };
            match standing {
                Standing::Proven => turns.may_start.extend(waiting.take(needed)),
                Standing::OnTrial(last) => waiting.take(needed).for_each(|id| match id <= last {
                    true => turns.may_start.push(id),
                    false => turns.held_back.push(id),
                }),
                Standing::GivenUp(skip) => {
                    turns.endings.extend(waiting.map(|id| (id, Status::Skipped(skip.clone()))))
                }
            }
        }
        turns.may_start.truncate(wanted);
        turns.endings.truncate(PAGE);
        Ok(turns)
    }

    pub fn in_hand(&self) -> u64 {
        (self.may_start.len() + self.held_back.len()) as u64
    }

    /// The first that may yet come before a job which is in progress.
    pub fn first(&self) -> Option<JobId> {
        self.may_start.first().into_iter().chain(self.held_back.first()).min().copied()
    }
}
