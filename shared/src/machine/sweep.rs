//! Finding work that has stalled: a lease that ran out, or a message that never arrived.

use std::collections::BTreeMap;
use std::time::Duration;

use super::records::{Change, DUE};
use super::{Job, Machine, PAGE, Phase, Status, millis};
use crate::fault::Result;
use crate::ledger::{MAX_SCORE, Time};
use crate::stage::Stage;

/// Leases that may run out in one stage before the job is blamed for it.
const MAX_CRASHES: u32 = 5;
/// Leases' worth of waiting in a busy queue, after which a message is sent again all the same.
const LONGEST_QUEUE_WAIT: Time = 20;
/// More than a campaign's window and its unwritten tasks come to, in any fleet of a sane size.
const MOST_JOBS_LOOKED_AT: usize = 16_384;

impl Machine {
    /// For each stage with a job that is due, how long the oldest has been.
    pub async fn longest_waits(&self, campaign: &str) -> Result<BTreeMap<Stage, Duration>> {
        let mut waits = BTreeMap::<_, Duration>::new();
        for ids in self.first(campaign, DUE, MAX_SCORE, MOST_JOBS_LOOKED_AT).await?.chunks(PAGE) {
            let page = self.view(campaign, ids).await?;
            for (_, job) in page.jobs {
                if let Status::Due { at, .. } = job.value.status {
                    let longest = waits.entry(job.value.stage).or_default();
                    *longest = Duration::from_millis((page.now - at).max(0) as u64).max(*longest);
                }
            }
        }
        Ok(waits)
    }

    /// Restarts the campaign's overdue jobs, and takes any step whose own message was lost.
    pub async fn sweep(&self, campaign: &str) -> Result<()> {
        let view = self.view(campaign, &[]).await?;
        let Some(record) = view
            .campaign
            .map(|stored| stored.value)
            .filter(|record| record.phase != Phase::Finished)
        else {
            return Ok(());
        };
        let mut depths = BTreeMap::new();
        loop {
            let ids = self.first(campaign, DUE, view.now, PAGE).await?;
            let page = self.view(campaign, &ids).await?;
            for (id, old) in &page.jobs {
                let mut change = Change::new(campaign, page.now, self.timing);
                match old.value.status {
                    Status::Running { until, .. } if until <= page.now => {
                        change.put_job(*id, Some(old), &self.after_crash(&old.value, page.now));
                    }
                    Status::Due { at, sent } if at.max(sent) <= view.now => {
                        let is_ancient = page.now - at.max(sent)
                            > LONGEST_QUEUE_WAIT * millis(self.timing.lease);
                        let may_run = record.lets_run(old.value.stage);
                        if may_run
                            && (is_ancient || self.is_drained(old.value.stage, &mut depths).await)
                        {
                            change.put_job(
                                *id,
                                Some(old),
                                &old.value.with(Status::Due { at, sent: page.now }),
                            );
                        } else {
                            change.look_later(*id, old);
                        }
                    }
                    _ => continue,
                }
                self.enact(change).await?;
            }
            if ids.len() < PAGE {
                return self.dispatch(campaign).await;
            }
        }
    }

    /// While a queue has a backlog the job's message is most likely in it, and another would only
    /// lengthen it.
    async fn is_drained(&self, stage: Stage, depths: &mut BTreeMap<Stage, Option<u64>>) -> bool {
        if let std::collections::btree_map::Entry::Vacant(unknown) = depths.entry(stage) {
            unknown.insert(self.broker.depth(stage).await.ok());
        }
        depths[&stage] == Some(0)
    }

    fn after_crash(&self, job: &Job, now: Time) -> Job {
        let crashes = job.crashes + 1;
        let status = if crashes < MAX_CRASHES {
            // Jobs that died together return apart, which shows the one that is to blame.
            Status::Due { at: now + fastrand::i64(0..=millis(self.timing.lease) / 4), sent: now }
        } else {
            Status::Failed(format!(
                "set aside: its worker died or froze {crashes} times in this stage"
            ))
        };
        Job { crashes, ..job.with(status) }
    }
}
