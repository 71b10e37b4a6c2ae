//! Reading a campaign's records, and applying a transaction to them. Every part of the machine does both here.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;

use super::campaign::CampaignRecord;
use super::job::Job;
use super::progress::Progress;
use super::transaction::{CAMPAIGN_KEY, Stored, Transaction};
use super::wake::Wakes;
use crate::data::{JobId, Message, Stage};
use crate::queue::broker::Broker;
use crate::storage::ledger::{Ledger, Time};
use crate::support::fault::{Fault, Result};
use crate::support::retry::Timing;

/// The most jobs that one ledger operation touches.
pub const PAGE: usize = 128;

#[derive(Clone)]
pub struct Records {
    pub ledger: Arc<dyn Ledger>,
    pub broker: Arc<dyn Broker>,
    pub timing: Timing,
    wakes: Arc<Wakes>,
}

/// A campaign and some of its jobs, read at one instant.
pub struct View {
    pub now: Time,
    pub campaign: Option<Stored<CampaignRecord>>,
    /// Those of the jobs asked for that exist.
    pub jobs: Vec<(JobId, Stored<Job>)>,
}

impl Records {
    pub fn new(ledger: Arc<dyn Ledger>, broker: Arc<dyn Broker>, timing: Timing) -> Self {
        Self { ledger, broker, timing, wakes: Arc::default() }
    }

    pub async fn progress(&self, campaign: &str) -> Result<Progress> {
        Ok(Progress::from_counters(&self.ledger.counters(campaign).await?))
    }

    pub async fn view(&self, campaign: &str, ids: &[JobId]) -> Result<View> {
        self.read(campaign, ids, |_| true).await
    }

    /// [`Self::view`], without the jobs that only a newer release can read.
    pub async fn view_of_readable(&self, campaign: &str, ids: &[JobId]) -> Result<View> {
        self.read(campaign, ids, |fault| !matches!(fault, Fault::Newer(_))).await
    }

    async fn read(&self, campaign: &str, ids: &[JobId], stops: fn(&Fault) -> bool) -> Result<View> {
        let keys: Vec<_> = ids.iter().map(JobId::key).chain([CAMPAIGN_KEY.into()]).collect();
        let mut snapshot = self.ledger.read(campaign, &keys).await?;
        let record = snapshot.records.pop().flatten();
        let present = ids.iter().zip(snapshot.records).filter_map(|(id, job)| Some((*id, job?)));
        let jobs = present.map(|(id, job)| Ok((id, Stored::decode("a job", job)?)));
        Ok(View {
            now: snapshot.now,
            campaign: record.map(|record| Stored::decode("the campaign", record)).transpose()?,
            jobs: jobs.filter(|job| job.as_ref().err().is_none_or(stops)).collect::<Result<_>>()?,
        })
    }

    /// The first jobs of an index, up to the score `last`.
    pub async fn first(
        &self,
        campaign: &str,
        index: &str,
        last: i64,
        limit: usize,
    ) -> Result<Vec<JobId>> {
        let members = self.ledger.range(campaign, index, 0..=last, limit).await?;
        Ok(members.into_iter().map(JobId).collect())
    }

    /// Applies the transaction, then publishes what it made due. False if someone else was first.
    pub async fn apply(&self, transaction: Transaction<'_>) -> Result<bool> {
        let (campaign, batch, messages) = transaction.into_parts();
        let applied = self.ledger.apply(campaign, &batch).await?;
        if applied {
            self.publish(&messages).await;
        }
        Ok(applied)
    }

    /// A failure here loses nothing, since the sweeper publishes whatever is overdue.
    pub async fn publish(&self, messages: &[(Message, Duration)]) {
        let sent = messages.iter().map(|(message, delay)| async move {
            let send = self.broker.publish(message, *delay);
            if message.stage == Stage::Dispatch {
                self.wakes.share(&message.campaign, send).await
            } else {
                send.await
            }
        });
        if let Some(fault) = join_all(sent).await.into_iter().find_map(Result::err) {
            tracing::warn!(%fault, "a message was not published; the sweeper will send it");
        }
    }
}
