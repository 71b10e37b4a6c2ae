//! The state machine, written once over the ledger and broker seams.
//!
//! Every step reads records, decides, applies one guarded batch, and only then publishes. A lost
//! message costs time and a repeated one costs a read, because the ledger is the truth.
//!
//! [`Machine`] reads campaigns and claims jobs. Each other duty has a part of its own: [`Control`]
//! for what users do, [`Scheduler`] for what starts next, [`Limits`] and [`Facts`] for what workers share.

mod campaign;
mod control;
mod dispatch;
mod facts;
mod job;
mod lease;
mod limits;
mod outcome;
mod progress;
mod records;
mod scheduler;
mod sweep;
mod tally;
mod transaction;
mod trial;
mod turns;
mod wake;

use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use slipway_recipes::digest::Digest;

use super::broker::Broker;
use crate::data::{Campaign, JobId, Message};
use crate::storage::ledger::Ledger;
use crate::support::fault::{Fault, Result};
use crate::support::retry::Timing;
pub use campaign::{CampaignRecord, Phase};
pub use control::{Control, Creation, Reuse};
pub use dispatch::WINDOW_PER_SLOT;
pub use facts::Facts;
pub use job::{Job, Round, Settled, State, Status, Usage};
pub use lease::{Claim, Held, Lease};
pub use limits::{Limits, Offer, Permit};
pub use outcome::{Outcome, Revise};
pub use progress::Progress;
use records::{PAGE, Records};
pub use scheduler::Scheduler;
pub use tally::Tally;

#[derive(Clone)]
pub struct Machine {
    records: Records,
}

impl Machine {
    pub fn new(ledger: Arc<dyn Ledger>, broker: Arc<dyn Broker>, timing: Timing) -> Self {
        Self { records: Records::new(ledger, broker, timing) }
    }

    pub fn broker(&self) -> &dyn Broker {
        &*self.records.broker
    }

    pub fn timing(&self) -> Timing {
        self.records.timing
    }

    pub fn control<'a>(&'a self, campaign: &'a str) -> Control<'a> {
        Control { records: &self.records, campaign }
    }

    pub fn scheduler<'a>(&'a self, campaign: &'a str) -> Scheduler<'a> {
        Scheduler { records: &self.records, campaign }
    }

    pub fn facts<'a>(&'a self, campaign: &'a str) -> Facts<'a> {
        Facts { ledger: &*self.records.ledger, campaign }
    }

    pub fn limits(&self) -> Limits<'_> {
        Limits { ledger: &self.records.ledger, lease: self.records.timing.lease }
    }

    /// Creates the campaign in one atomic step. `definition` is the artifact that holds it. To reuse
    /// anything, the campaign first waits for a collector.
    pub async fn create(
        &self,
        campaign: &Campaign,
        definition: Digest,
        window: Option<u32>,
        reuse: Reuse,
    ) -> Result<Creation> {
        control::create(&self.records, campaign, definition, window, reuse).await
    }

    pub async fn campaigns(&self) -> Result<Vec<String>> {
        self.records.ledger.scopes().await
    }

    pub async fn campaign(&self, campaign: &str) -> Result<Option<CampaignRecord>> {
        Ok(self.records.view(campaign, &[]).await?.campaign.map(|stored| stored.value))
    }

    pub async fn progress(&self, campaign: &str) -> Result<Progress> {
        self.records.progress(campaign).await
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
            let jobs = self.records.view(campaign, &ids[..PAGE]).await?.jobs;
            let next = (jobs.len() == PAGE).then(|| ids[PAGE]);
            Ok(Some((stream::iter(jobs.into_iter().map(|(id, job)| Ok((id, job.value)))), next)))
        });
        pages.try_flatten()
    }

    /// It reads each of the repository's jobs.
    pub async fn tally(&self, campaign: &str, repo: u32) -> Result<Tally> {
        let add = async |mut progress: Progress, (_, job)| {
            progress.add(&job);
            Ok(progress)
        };
        Ok(Tally::of(&self.jobs_of(campaign, repo).try_fold(Progress::default(), add).await?))
    }

    /// The jobs of the first `repos` repositories, in candidate order.
    pub fn jobs<'a>(
        &'a self,
        campaign: &'a str,
        repos: u32,
    ) -> BoxStream<'a, Result<(JobId, Job)>> {
        stream::iter(0..repos).flat_map(move |repo| self.jobs_of(campaign, repo)).boxed()
    }

    /// Takes a lease on the message's job, if that is still due.
    pub async fn claim(&self, message: &Message) -> Result<Claim> {
        lease::claim(&self.records, message).await
    }

    /// Whether the lease of this name still holds. A name that cannot be read counts as held.
    pub async fn is_leased(&self, campaign: &str, name: &str) -> Result<bool> {
        lease::is_held(&self.records, campaign, name).await
    }
}
