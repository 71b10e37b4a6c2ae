//! The state machine, written once over the ledger and broker seams.
//!
//! Every step reads records, decides, applies one guarded batch, and only then publishes. A lost
//! message costs time and a repeated one costs a read, because the ledger is the truth.

mod control;
mod dispatch;
mod job;
mod lease;
mod permit;
mod progress;
mod records;
mod sweep;
mod wake;

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use futures::{Stream, TryStreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::broker::Broker;
use crate::codec;
use crate::fault::{Fault, Result};
use crate::ledger::{Batch, Ledger, Time};
use crate::message::Message;
use crate::stage::Stage;
pub use control::Creation;
pub use dispatch::WINDOW_PER_SLOT;
pub use job::{Job, JobId, Status, Usage};
pub use lease::{Claim, Held, Lease, Outcome};
pub use permit::{Offer, Permit};
pub use progress::Progress;
pub use records::{CampaignRecord, Phase};
use records::{Change, Stored};

/// The most jobs that one ledger operation touches.
const PAGE: usize = 128;

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub lease: Duration,
    pub first_retry: Duration,
    pub max_attempts: u32,
}

#[derive(Clone)]
pub struct Machine {
    ledger: Arc<dyn Ledger>,
    broker: Arc<dyn Broker>,
    timing: Timing,
    wakes: Arc<wake::Wakes>,
}

/// A campaign and some of its jobs, read at one instant.
struct View {
    now: Time,
    campaign: Option<Stored<CampaignRecord>>,
    /// Those of the jobs asked for that exist.
    jobs: Vec<(JobId, Stored<Job>)>,
}

impl Machine {
    pub fn new(ledger: Arc<dyn Ledger>, broker: Arc<dyn Broker>, timing: Timing) -> Self {
        Self { ledger, broker, timing, wakes: Arc::default() }
    }

    pub fn broker(&self) -> &dyn Broker {
        &*self.broker
    }

    pub fn timing(&self) -> Timing {
        self.timing
    }

    pub async fn campaigns(&self) -> Result<Vec<String>> {
        self.ledger.scopes().await
    }

    pub async fn campaign(&self, campaign: &str) -> Result<Option<CampaignRecord>> {
        Ok(self.view(campaign, &[]).await?.campaign.map(|stored| stored.value))
    }

    pub async fn progress(&self, campaign: &str) -> Result<Progress> {
        Ok(Progress::from_counters(&self.ledger.counters(campaign).await?))
    }

    /// The job that expands a repository, then its pull requests in candidate order.
    pub fn jobs_of<'a>(
        &'a self,
        campaign: &'a str,
        repo: u32,
    ) -> impl Stream<Item = Result<(JobId, Job)>> + 'a {
        let pages = stream::try_unfold(Some(JobId::expansion(repo)), move |first| async move {
            let Some(first) = first else { return Ok::<_, Fault>(None) };
            let ids: Vec<_> = first.onward().take(PAGE + 1).collect();
            let jobs = self.view(campaign, &ids[..PAGE]).await?.jobs;
            let next = (jobs.len() == PAGE).then(|| ids[PAGE]);
            Ok(Some((stream::iter(jobs.into_iter().map(|(id, job)| Ok((id, job.value)))), next)))
        });
        pages.try_flatten()
    }

    /// A fact that a campaign's jobs share, such as the pins of a layer.
    pub async fn shared_fact<T: DeserializeOwned>(
        &self,
        campaign: &str,
        name: &str,
    ) -> Result<Option<T>> {
        let mut snapshot = self.ledger.read(campaign, &[format!("fact:{name}")]).await?;
        snapshot
            .records
            .pop()
            .flatten()
            .map(|record| codec::decode(name, &record.value))
            .transpose()
    }

    /// Records a fact unless another job did first. Returns the one that stands.
    pub async fn settle_fact<T: Serialize + DeserializeOwned>(
        &self,
        campaign: &str,
        name: &str,
        fact: T,
    ) -> Result<T> {
        let key = format!("fact:{name}");
        let put = vec![(key.clone(), codec::encode(&fact))];
        if self
            .ledger
            .apply(campaign, &Batch { expect: vec![(key, None)], put, ..Batch::default() })
            .await?
        {
            return Ok(fact);
        }
        Ok(self.shared_fact(campaign, name).await?.unwrap_or(fact))
    }

    async fn view(&self, campaign: &str, ids: &[JobId]) -> Result<View> {
        let keys: Vec<_> =
            ids.iter().map(JobId::key).chain([records::CAMPAIGN_KEY.into()]).collect();
        let mut snapshot = self.ledger.read(campaign, &keys).await?;
        let record = snapshot.records.pop().flatten();
        let present = ids.iter().zip(snapshot.records).filter_map(|(id, job)| Some((*id, job?)));
        Ok(View {
            now: snapshot.now,
            campaign: record.map(|record| Stored::decode("the campaign", record)).transpose()?,
            jobs: present
                .map(|(id, job)| Ok((id, Stored::decode("a job", job)?)))
                .collect::<Result<_>>()?,
        })
    }

    /// The first jobs of an index, up to the score `last`.
    async fn first(
        &self,
        campaign: &str,
        index: &str,
        last: i64,
        limit: usize,
    ) -> Result<Vec<JobId>> {
        Ok(self
            .ledger
            .range(campaign, index, 0..=last, limit)
            .await?
            .into_iter()
            .map(JobId)
            .collect())
    }

    /// Applies the change, then publishes what it made due. False if someone else was first.
    async fn enact(&self, change: Change<'_>) -> Result<bool> {
        let (campaign, batch, messages) = change.into_parts();
        let applied = self.ledger.apply(campaign, &batch).await?;
        if applied {
            self.publish(&messages).await;
        }
        Ok(applied)
    }

    /// A failure here loses nothing, since the sweeper publishes whatever is overdue.
    async fn publish(&self, messages: &[(Message, Duration)]) {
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

fn millis(duration: Duration) -> Time {
    duration.as_millis() as Time
}
