//! The life of a message: claim its job, run the stage under a renewed lease, commit, ack.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use slipway_shared::broker::Delivery;
use slipway_shared::fault::{Fault, Result};
use slipway_shared::machine::{Claim, Held, Job, JobId, Lease, Outcome};
use slipway_shared::message::{Message, Unreadable};
use slipway_shared::metrics::process;
use slipway_shared::retry;
use slipway_shared::stage::Stage;
use tokio::sync::RwLock;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::context::Context;
use crate::stages;

/// A model call mostly waits, so several fit in one slot's share of the machine.
const AUTHORS_PER_SLOT: usize = 4;

/// Lapsed leases after which a job runs alone, so that it cannot take others down with it.
const CRASHES_BEFORE_ISOLATION: u32 = 2;

/// Does the work of a leased job. Benchmarks put their own in place of [`REAL_STAGES`].
pub type Stages = for<'a> fn(&'a Context, &'a Lease) -> BoxFuture<'a, Result<Outcome>>;
pub const REAL_STAGES: Stages = |context, lease| stages::run(context, lease).boxed();

/// A stage's run, as it was committed.
pub struct Committed<'a> {
    pub id: JobId,
    pub stage: Stage,
    pub outcome: &'a Outcome,
    /// The job afterwards.
    pub job: &'a Job,
}

#[derive(Clone)]
pub struct Runner {
    pub context: Arc<Context>,
    pub observer: Arc<dyn Fn(Committed) + Send + Sync>,
    /// Once cancelled, no further message is taken.
    pub draining: CancellationToken,
    /// Once cancelled, running stages stop and hand their jobs back.
    pub stopping: CancellationToken,
    work: Stages,
    /// Running jobs hold it for reading. One that may have killed its worker writes, to run alone.
    isolation: Arc<RwLock<()>>,
    /// Why the runner stopped itself.
    denial: Arc<OnceLock<Fault>>,
}

impl Runner {
    pub fn new(
        context: Arc<Context>,
        observer: impl Fn(Committed) + Send + Sync + 'static,
    ) -> Self {
        let stopping = CancellationToken::new();
        Self {
            context,
            observer: Arc::new(observer),
            draining: stopping.child_token(),
            stopping,
            work: REAL_STAGES,
            isolation: Arc::default(),
            denial: Arc::default(),
        }
    }

    pub fn doing(self, work: Stages) -> Self {
        Self { work, ..self }
    }

    /// Works until drained or stopped. `concurrency` is the number of sandbox stages at once; other
    /// stages have slots of their own, so that they never wait behind a test run.
    pub async fn run(&self, stages: &[Stage], concurrency: usize) -> Result<()> {
        let pool = |belongs: fn(Stage) -> bool, slots| {
            // Later stages come first: finishing a task beats starting another.
            let mut own: Vec<Stage> =
                stages.iter().copied().filter(|stage| belongs(*stage)).collect();
            own.sort_by(|a, b| b.cmp(a));
            self.serve(own, slots)
        };
        let is_light = |stage: Stage| {
            !stage.uses_sandbox() && ![Stage::Author, Stage::Dispatch].contains(&stage)
        };
        let pools = [
            pool(Stage::uses_sandbox, concurrency),
            pool(|stage| stage == Stage::Author, concurrency * AUTHORS_PER_SLOT),
            pool(|stage| stage == Stage::Dispatch, 1),
            pool(is_light, concurrency),
        ];
        try_join_all(pools).await?;
        self.denial.get().cloned().map_or(Ok(()), Err)
    }

    async fn serve(&self, stages: Vec<Stage>, slots: usize) -> Result<()> {
        if stages.is_empty() {
            return Ok(());
        }
        let mut consumer = self.context.machine.broker().consume(&stages, slots).await?;
        let mut running = JoinSet::new();
        loop {
            tokio::select! {
                biased;
                () = self.draining.cancelled() => break,
                Some(_) = running.join_next() => {}
                delivery = consumer.next(), if running.len() < slots => {
                    running.spawn(self.clone().receive(delivery));
                }
            }
        }
        drop(consumer);
        while running.join_next().await.is_some() {}
        Ok(())
    }

    async fn receive(self, delivery: Box<dyn Delivery>) {
        let handled = match Message::decode(delivery.body()) {
            Ok(message) => self.handle(&message).await,
            Err(Unreadable::Newer(_)) => Err(Fault::Newer("a message".into())),
            Err(unreadable) => Err(Fault::Permanent(unreadable.to_string())),
        };
        // A delivery that is dropped unsettled goes back to its queue.
        let machine = &self.context.machine;
        match handled {
            Ok(()) => delivery.ack().await,
            Err(Fault::Permanent(reason)) => {
                tracing::warn!(stage = %delivery.stage(), reason, "a message is set aside");
                let _ = delivery.set_aside(&reason).await;
            }
            Err(fault) => {
                tracing::warn!(%fault, "a message is left for later");
                let (body, wait) = (delivery.body().to_vec(), machine.timing().lease);
                if machine.broker().send(delivery.stage(), body, wait).await.is_ok() {
                    delivery.ack().await;
                }
            }
        }
    }

    /// Does what a message asks, if the ledger still wants it done.
    pub async fn handle(&self, message: &Message) -> Result<()> {
        let machine = &self.context.machine;
        if message.stage == Stage::Dispatch {
            return self
                .through_outage(|| machine.scheduler(&message.campaign).dispatch_or_give_way())
                .await;
        }
        let Claim::Granted(lease) = self.through_outage(|| machine.claim(message)).await? else {
            return Ok(());
        };
        // At this level the span's fields reach every line, whatever `SLIPWAY_LOG` says.
        let span = tracing::error_span!(
            "job",
            campaign = lease.campaign,
            repo = tracing::field::Empty,
            pr = lease.job.candidate.as_ref().map(|candidate| candidate.pr),
            stage = %lease.stage(),
            attempt = lease.job.attempts + 1,
        );
        self.work(&lease).instrument(span).await
    }

    async fn work(&self, lease: &Lease) -> Result<()> {
        let run = process::Run::start(lease.stage());
        let outcome = tokio::select! {
            ran = AssertUnwindSafe(self.run_stage(lease)).catch_unwind() => {
                let panicked = |_| Err(Fault::Permanent("Slipway panicked; see the worker's log".into()));
                ran.unwrap_or_else(panicked).unwrap_or_else(Outcome::Faulted)
            }
            () = self.stopping.cancelled() => Outcome::Deferred(Duration::ZERO),
            () = self.renew_until_lost(lease) => {
                tracing::info!("the lease was lost, so the stage stops");
                return Ok(());
            }
        };
        if let Outcome::Faulted(denial @ Fault::Denied(_)) = &outcome {
            let _ = self.denial.set(denial.clone());
            self.stopping.cancel();
        }
        match self.through_outage(|| lease.commit(&outcome)).await? {
            Some(job) => {
                run.committed(&outcome, &job);
                let (id, stage) = (lease.id, lease.stage());
                (self.observer)(Committed { id, stage, outcome: &outcome, job: &job });
            }
            None => tracing::info!("the lease was lost, so the result was refused"),
        }
        Ok(())
    }

    async fn run_stage(&self, lease: &Lease) -> Result<Outcome> {
        // Waiting here would make this job a suspect too, should the one running alone kill us.
        let Ok(shared) = self.isolation.try_read() else {
            return Ok(Outcome::Deferred(retry::jittered(
                self.context.machine.timing().lease / 10,
            )));
        };
        if lease.job.crashes < CRASHES_BEFORE_ISOLATION {
            return (self.work)(&self.context, lease).await;
        }
        drop(shared);
        let _alone = self.isolation.write().await;
        (self.work)(&self.context, lease).await
    }

    async fn renew_until_lost(&self, lease: &Lease) {
        loop {
            tokio::time::sleep(self.context.machine.timing().lease / 4).await;
            match lease.renew().await {
                Ok(Held::Yes) => {}
                Ok(Held::Lost) => return,
                Err(fault) => tracing::warn!(%fault, "the lease could not be renewed"),
            }
        }
    }

    /// Waits out an outage of the ledger, unless the worker is stopping.
    async fn through_outage<T, F: Future<Output = Result<T>>>(
        &self,
        operation: impl Fn() -> F,
    ) -> Result<T> {
        match self.stopping.run_until_cancelled(retry::through_outage(&operation)).await {
            Some(settled) => settled,
            None => operation().await,
        }
    }
}
