//! Keeping a campaign moving: starting what is next, and restarting what has stalled.

use std::collections::BTreeMap;
use std::time::Duration;

use super::dispatch::{WhenOvertaken, dispatch};
use super::job::Status;
use super::records::{PAGE, Records};
use super::sweep::sweep;
use super::transaction::{DUE, EXPANDING};
use crate::data::{Message, Stage};
use crate::storage::ledger::MAX_SCORE;
use crate::support::fault::Result;

/// More than a campaign's window and its unwritten tasks come to, in any fleet of a sane size.
const MOST_JOBS_LOOKED_AT: usize = 16_384;

#[derive(Clone, Copy)]
pub struct Scheduler<'a> {
    pub(super) records: &'a Records,
    pub(super) campaign: &'a str,
}

impl Scheduler<'_> {
    /// Takes every step that the campaign's state allows. Safe to call at any time, from anywhere.
    pub async fn dispatch(self) -> Result<()> {
        dispatch(self.records, self.campaign, WhenOvertaken::GoOn).await
    }

    /// [`Self::dispatch`], as asked for by a message. It stops once another has rewritten the
    /// campaign's record first, since whoever does that takes a further step or sends a message.
    /// If all went on, every process of the fleet would work out each step.
    pub async fn dispatch_or_give_way(self) -> Result<()> {
        dispatch(self.records, self.campaign, WhenOvertaken::GiveWay).await
    }

    /// Restarts the campaign's overdue jobs, and takes any step whose own message was lost.
    pub async fn sweep(self) -> Result<()> {
        sweep(self.records, self.campaign).await
    }

    /// Messages for the expansions that have been started and have not ended.
    pub async fn open_expansions(self) -> Result<Vec<Message>> {
        let ids = self.records.first(self.campaign, EXPANDING, MAX_SCORE, PAGE).await?;
        Ok(ids.into_iter().map(|id| Message::new(self.campaign, Stage::Expand, id)).collect())
    }

    /// For each stage with a job that is due, how long the oldest has been.
    pub(crate) async fn longest_waits(self) -> Result<BTreeMap<Stage, Duration>> {
        let mut waits = BTreeMap::<_, Duration>::new();
        for ids in self
            .records
            .first(self.campaign, DUE, MAX_SCORE, MOST_JOBS_LOOKED_AT)
            .await?
            .chunks(PAGE)
        {
            let page = self.records.view_of_readable(self.campaign, ids).await?;
            for (_, job) in page.jobs {
                if let Status::Due { at, .. } = job.value.status {
                    let longest = waits.entry(job.value.stage).or_default();
                    *longest = Duration::from_millis((page.now - at).max(0) as u64).max(*longest);
                }
            }
        }
        Ok(waits)
    }
}
