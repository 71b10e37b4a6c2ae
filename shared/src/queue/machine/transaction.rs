//! Writing records. Counters, indexes and messages all follow from a job's state, here and nowhere
//! else, so they cannot drift from it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::campaign::CampaignRecord;
use super::job::{Job, Status, millis};
use super::progress::{Counter, counters_of};
use crate::data::{JobId, Message, Stage};
use crate::storage::ledger::{Batch, Record, Revision, Time};
use crate::support::codec;
use crate::support::fault::Result;
use crate::support::retry::Timing;

pub const CAMPAIGN_KEY: &str = "campaign";

/// Queued and running jobs, by the time at which the sweeper should look at them.
pub const DUE: &str = "due";
// The other indexes are in candidate order.
pub const WAITING: &str = "waiting";
/// Admitted pull requests that have neither ended nor been accepted for export.
pub const WINDOW: &str = "window";
pub const VERIFIED: &str = "verified";
pub const EXPANDING: &str = "expanding";
pub const FAILED: &str = "failed";
/// Accepted pull requests, in a campaign with a `target_per_repo`.
pub const QUOTA: &str = "quota";
pub const INDEXES: [&str; 7] = [DUE, WAITING, WINDOW, VERIFIED, EXPANDING, FAILED, QUOTA];

#[derive(Clone, Debug)]
pub struct Stored<T> {
    pub revision: Revision,
    pub value: T,
}

impl<T: DeserializeOwned> Stored<T> {
    pub fn decode(what: &str, record: Record) -> Result<Self> {
        Ok(Self { revision: record.revision, value: codec::decode(what, &record.value)? })
    }
}

/// One atomic step of a campaign, and the messages that follow from it.
pub struct Transaction<'a> {
    campaign: &'a str,
    now: Time,
    timing: Timing,
    batch: Batch,
    counts: BTreeMap<Counter, i64>,
    messages: Vec<(Message, Duration)>,
}

impl<'a> Transaction<'a> {
    pub fn new(campaign: &'a str, now: Time, timing: Timing) -> Self {
        let (batch, counts, messages) = Default::default();
        Self { campaign, now, timing, batch, counts, messages }
    }

    pub fn revision(&self) -> Revision {
        self.batch.revision
    }

    pub fn is_empty(&self) -> bool {
        self.batch.put.is_empty() && self.batch.index.is_empty()
    }

    pub fn put_campaign(&mut self, old: Option<Revision>, new: &CampaignRecord) {
        self.batch.expect.push((CAMPAIGN_KEY.into(), old));
        self.batch.put.push((CAMPAIGN_KEY.into(), codec::encode(new)));
    }

    /// Writes a job, if it is still `old`. A job that becomes due gets a message.
    pub fn put_job(&mut self, id: JobId, old: Option<&Stored<Job>>, new: &Job) {
        self.batch.expect.push((id.key(), old.map(|old| old.revision)));
        self.batch.put.push((id.key(), codec::encode(new)));
        let signed = old.map(|old| (&old.value, -1)).into_iter().chain([(new, 1)]);
        for (job, sign) in signed {
            for (counter, amount) in counters_of(job) {
                *self.counts.entry(counter).or_default() += sign * amount;
            }
        }
        let before = old.map(|old| self.indexes_of(id, &old.value)).unwrap_or_default();
        let after = self.indexes_of(id, new);
        for (index, _) in before.iter().filter(|entry| !after.contains(entry)) {
            self.batch.index.insert((index, id.0), None);
        }
        for (index, score) in after.iter().filter(|entry| entry.0 == DUE || !before.contains(entry))
        {
            self.batch.index.insert((index, id.0), Some(*score));
        }
        if let Status::Due { at, .. } = new.status {
            let delay = Duration::from_millis((at - self.now).max(0) as u64);
            self.messages.push((Message::new(self.campaign, new.stage, id), delay));
        }
    }

    /// Has the sweeper look at an unchanged job again later.
    pub fn look_later(&mut self, id: JobId, job: &Stored<Job>) {
        self.batch.expect.push((id.key(), Some(job.revision)));
        self.batch.index.insert((DUE, id.0), Some(self.now + self.delivery_allowance()));
    }

    pub fn wake_dispatcher(&mut self) {
        self.messages.push((Message::dispatch(self.campaign), Duration::ZERO));
    }

    pub fn into_parts(mut self) -> (&'a str, Batch, Vec<(Message, Duration)>) {
        let changed = self.counts.into_iter().filter(|(_, amount)| *amount != 0);
        self.batch.count = changed.map(|(counter, amount)| (counter.name(), amount)).collect();
        (self.campaign, self.batch, self.messages)
    }

    /// How long a due job's message gets to arrive before it counts as lost.
    fn delivery_allowance(&self) -> Time {
        millis(self.timing.lease) / 3
    }

    fn indexes_of(&self, id: JobId, job: &Job) -> Vec<(&'static str, i64)> {
        let mut indexes = self.indexes_by_status(id, job);
        indexes.extend(job.fills_quota.then(|| (QUOTA, id.score())));
        indexes
    }

    fn indexes_by_status(&self, id: JobId, job: &Job) -> Vec<(&'static str, i64)> {
        let mut indexes = match job.status {
            Status::Waiting => return vec![(WAITING, id.score())],
            Status::Failed(_) => return vec![(FAILED, id.score())],
            Status::Done | Status::Skipped(_) | Status::Unused => return Vec::new(),
            Status::Verified => vec![(VERIFIED, id.score())],
            Status::Due { at, sent } => vec![(DUE, at.max(sent) + self.delivery_allowance())],
            Status::Running { until, .. } => vec![(DUE, until)],
        };
        match job.stage {
            Stage::Expand => indexes.push((EXPANDING, id.score())),
            Stage::Export | Stage::Finish => {}
            _ => indexes.push((WINDOW, id.score())),
        }
        indexes
    }
}
