//! Finding work that has stalled: a lease that ran out, or a message that never arrived.

use std::collections::BTreeMap;

use super::campaign::Phase;
use super::dispatch::{WhenOvertaken, dispatch};
use super::job::{Job, Status, millis};
use super::records::{PAGE, Records};
use super::transaction::{DUE, Transaction};
use crate::data::Stage;
use crate::storage::ledger::Time;
use crate::support::fault::Result;

/// Leases that may run out in one stage before the job is blamed for it.
const MAX_CRASHES: u32 = 5;
/// After this many lease times in a busy queue, a message is sent again anyway.
const LONGEST_QUEUE_WAIT: Time = 20;

pub async fn sweep(records: &Records, campaign: &str) -> Result<()> {
    let view = records.view(campaign, &[]).await?;
    let Some(record) =
        view.campaign.map(|stored| stored.value).filter(|record| record.phase != Phase::Finished)
    else {
        return Ok(());
    };
    let mut depths = BTreeMap::new();
    loop {
        let ids = records.first(campaign, DUE, view.now, PAGE).await?;
        let page = records.view_of_readable(campaign, &ids).await?;
        for (id, old) in &page.jobs {
            let mut transaction = Transaction::new(campaign, page.now, records.timing);
            match old.value.status {
                Status::Running { until, .. } if until <= page.now => {
                    transaction.put_job(
                        *id,
                        Some(old),
                        &after_crash(records, &old.value, page.now),
                    );
                }
                Status::Due { at, sent } if at.max(sent) <= view.now => {
                    let is_ancient =
                        page.now - at.max(sent) > LONGEST_QUEUE_WAIT * millis(records.timing.lease);
                    let may_run = record.lets_run(old.value.stage);
                    if may_run
                        && (is_ancient || is_drained(records, old.value.stage, &mut depths).await)
                    {
                        transaction.put_job(
                            *id,
                            Some(old),
                            &old.value.with(Status::Due { at, sent: page.now }),
                        );
                    } else {
                        transaction.look_later(*id, old);
                    }
                }
                _ => continue,
            }
            records.apply(transaction).await?;
        }
        // A newer release's jobs stay in the index, so a page of only those would come for ever.
        if ids.len() < PAGE || page.jobs.is_empty() {
            return dispatch(records, campaign, WhenOvertaken::GoOn).await;
        }
    }
}

/// While a queue has a backlog the job's message is most likely in it, and another would only
/// lengthen it.
async fn is_drained(
    records: &Records,
    stage: Stage,
    depths: &mut BTreeMap<Stage, Option<u64>>,
) -> bool {
    if let std::collections::btree_map::Entry::Vacant(unknown) = depths.entry(stage) {
        unknown.insert(records.broker.depth(stage).await.ok());
    }
    depths[&stage] == Some(0)
}

fn after_crash(records: &Records, job: &Job, now: Time) -> Job {
    let crashes = job.crashes + 1;
    let status = if crashes < MAX_CRASHES {
        // Jobs that died together return apart, which shows the one that is to blame.
        Status::Due { at: now + fastrand::i64(0..=millis(records.timing.lease) / 4), sent: now }
    } else {
        Status::Failed(format!("set aside: its worker died or froze {crashes} times in this stage"))
    };
    Job { crashes, ..job.with(status) }
}
