//! Claiming a job, holding it, and committing what came of it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

use slipway_recipes::digest::Digest;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::campaign::CampaignRecord;
use super::job::{Job, Settled, Status, Usage, millis};
use super::outcome::Outcome;
use super::records::{PAGE, Records};
use super::transaction::{Stored, Transaction};
use super::trial;
use crate::data::{Candidate, JobId, Message, Screening, Stage};
use crate::storage::ledger::Time;
use crate::support::fault::Result;

pub enum Claim {
    Granted(Box<Lease>),
    /// The message is stale, or has been sent on. There is nothing to do but ack it.
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Held {
    Yes,
    /// The job has gone to someone else, or is no longer wanted.
    Lost,
}

/// The right to run one stage of one job. Once it is lost, none of its writes take effect.
pub struct Lease {
    records: Records,
    pub campaign: String,
    pub record: CampaignRecord,
    pub id: JobId,
    /// The job as it was claimed.
    pub job: Job,
    /// Milliseconds that this run's sandboxes have lived. They are recorded with its outcome.
    pub sandbox_ms: Arc<AtomicU64>,
    /// The cores that each of those sandboxes has.
    pub cores: AtomicU32,
    token: u64,
    claimed: (Time, Instant),
    latest: Mutex<Stored<Job>>,
}

pub(super) async fn is_held(records: &Records, campaign: &str, name: &str) -> Result<bool> {
    let Some((Ok(id), Ok(held))) =
        name.split_once('-').map(|(id, token)| (id.parse(), token.parse::<u64>()))
    else {
        return Ok(true);
    };
    let job = records.view(campaign, &[JobId(id)]).await?.jobs.pop();
    Ok(job.is_some_and(
        |(_, job)| matches!(job.value.status, Status::Running { token, .. } if token == held),
    ))
}

pub(super) async fn claim(records: &Records, message: &Message) -> Result<Claim> {
    loop {
        let mut view = records.view(&message.campaign, &[message.job]).await?;
        let (Some(campaign), Some((id, old))) = (view.campaign, view.jobs.pop()) else {
            return Ok(Claim::Nothing);
        };
        match old.value.status {
            _ if old.value.stage != message.stage => return Ok(Claim::Nothing),
            _ if !campaign.value.lets_run(message.stage) => return Ok(Claim::Nothing),
            Status::Due { at, .. } if at > view.now => {
                let wait = Duration::from_millis((at - view.now) as u64);
                records.publish(&[(message.clone(), wait)]).await;
                return Ok(Claim::Nothing);
            }
            Status::Due { .. } => {}
            _ => return Ok(Claim::Nothing),
        }
        // The dispatcher pauses the campaign, and this job gets a new message when that goes on.
        if campaign.value.total_budget.is_some()
            && !message.stage.is_past_the_model()
            && campaign.value.has_spent_its_total(&records.progress(&message.campaign).await?)
        {
            records.publish(&[(Message::dispatch(&message.campaign), Duration::ZERO)]).await;
            return Ok(Claim::Nothing);
        }
        let token = fastrand::u64(..);
        let job = old
            .value
            .with(Status::Running { token, until: view.now + millis(records.timing.lease) });
        let mut transaction = Transaction::new(&message.campaign, view.now, records.timing);
        transaction.put_job(id, Some(&old), &job);
        let latest = Mutex::new(Stored { revision: transaction.revision(), value: job.clone() });
        if records.apply(transaction).await? {
            return Ok(Claim::Granted(Box::new(Lease {
                records: records.clone(),
                campaign: message.campaign.clone(),
                record: campaign.value,
                id,
                job,
                token,
                sandbox_ms: Arc::default(),
                cores: AtomicU32::default(),
                claimed: (view.now, Instant::now()),
                latest,
            })));
        }
    }
}

impl Lease {
    pub async fn renew(&self) -> Result<Held> {
        let now = self.records.ledger.read(&self.campaign, &[]).await?.now;
        let until = now + millis(self.records.timing.lease);
        Ok(held(
            self.update(|job, _| job.with(Status::Running { token: self.token, until })).await?,
        ))
    }

    /// Saves an artifact in mid-stage. A later run of the stage finds it in [`Job::outputs`].
    pub async fn checkpoint(&self, artifact: Digest, usage: Usage) -> Result<Held> {
        let save = |job: &Job, _: &mut Transaction| {
            let mut job = job.clone();
            job.outputs.insert(job.stage, artifact);
            job.usage = Some(usage).filter(|usage| *usage != Usage::default()).or(job.usage);
            job
        };
        Ok(held(self.update(save).await?))
    }

    /// Records a model's reply, and adds what it cost. Recording it again adds nothing.
    pub async fn record_reply(&self, name: &str, artifact: Digest, cost: Usage) -> Result<Held> {
        let save = |job: &Job, _: &mut Transaction| {
            let mut job = job.clone();
            if job.replies.insert(name.into(), artifact).is_none() && cost != Usage::default() {
                *job.usage.get_or_insert_default() += cost;
            }
            job
        };
        Ok(held(self.update(save).await?))
    }

    /// Records that the artifact of `stage` is lost, for the retry of a job that is about to fail.
    pub async fn record_loss(&self, stage: Stage) -> Result<Held> {
        Ok(held(self.update(|job, _| Job { redo_from: Some(stage), ..job.clone() }).await?))
    }

    /// Records an expansion's pull requests, going on from where an earlier run stopped. Those that
    /// are `settled` will not be tried.
    pub async fn record_candidates(
        &self,
        all: &[(Candidate, Screening)],
        settled: &HashMap<u64, Settled>,
    ) -> Result<Held> {
        let trial = trial::positions(all, settled, self.record.give_up_after);
        let add_page = |job: &Job, transaction: &mut Transaction| {
            let mut job = Job { trial: trial.clone(), ..job.clone() };
            for (candidate, screening) in all.iter().skip(job.found as usize).take(PAGE) {
                let new = Job::for_candidate(candidate.clone(), screening.clone())
                    .settled_as(settled.get(&candidate.pr));
                transaction.put_job(JobId::pull_request(self.id.repo(), job.found), None, &new);
                job.found += 1;
            }
            job
        };
        loop {
            match self.update(add_page).await? {
                Some(job) if (job.found as usize) < all.len() => {}
                ending => return Ok(held(ending)),
            }
        }
    }

    /// Ends the lease. Returns the job as it now stands, or `None` if the lease was lost.
    pub async fn commit(&self, outcome: &Outcome) -> Result<Option<Job>> {
        self.update(|job, transaction| {
            let (stages, timing) = (&self.record.stages, self.records.timing);
            let next = outcome.applied_to(self.charge(job.clone()), stages, self.now(), timing);
            if next.status.has_ended() || next.status == Status::Verified {
                transaction.wake_dispatcher();
            }
            next
        })
        .await
    }

    /// Adds this run's time to the job's.
    fn charge(&self, mut job: Job) -> Job {
        *job.spent.entry(job.stage).or_default() += self.claimed.1.elapsed().as_millis() as u64;
        job.cores = job.cores.max(self.cores.load(Ordering::Relaxed));
        if let ms @ 1.. = self.sandbox_ms.load(Ordering::Relaxed) {
            *job.sandbox_ms.entry(job.stage).or_default() += ms;
        }
        job
    }

    /// The ledger's time, near enough to need no round trip. It never runs ahead of the ledger.
    fn now(&self) -> Time {
        self.claimed.0 + millis(self.claimed.1.elapsed())
    }

    async fn update(&self, step: impl Fn(&Job, &mut Transaction) -> Job) -> Result<Option<Job>> {
        let mut latest = self.latest.lock().await;
        while matches!(latest.value.status, Status::Running { token, .. } if token == self.token) {
            let mut transaction = Transaction::new(&self.campaign, self.now(), self.records.timing);
            let new = step(&latest.value, &mut transaction);
            transaction.put_job(self.id, Some(&latest), &new);
            let revision = transaction.revision();
            if self.records.apply(transaction).await? {
                *latest = Stored { revision, value: new.clone() };
                return Ok(Some(new));
            }
            // One of our own writes may have landed without our hearing of it; the token tells.
            match self.records.view(&self.campaign, &[self.id]).await?.jobs.pop() {
                Some((_, current)) if current.revision != latest.revision => *latest = current,
                _ => break,
            }
        }
        Ok(None)
    }

    /// Names this lease to `Machine::is_leased`.
    pub fn name(&self) -> String {
        format!("{}-{}", self.id.0, self.token)
    }

    pub fn stage(&self) -> Stage {
        self.job.stage
    }
}

fn held(job: Option<Job>) -> Held {
    if job.is_some() { Held::Yes } else { Held::Lost }
}
