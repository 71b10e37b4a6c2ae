//! The life of a message: claim its job, run the stage under a renewed lease, commit, ack.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use slipway_recipes::vocabulary::ChangeId;
use slipway_shared::data::{JobId, Message, Stage, Unreadable};
use slipway_shared::metrics::process;
use slipway_shared::queue::broker::Delivery;
use slipway_shared::queue::machine::{Claim, Held, Job, Lease, Outcome};
use slipway_shared::support::fault::{Fault, OrFault, Result};
use slipway_shared::support::retry;
use tokio::sync::{RwLock, oneshot};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::stages;
use crate::work::context::Context;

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
    pauses_if_denied: bool,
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
            pauses_if_denied: true,
        }
    }

    pub fn doing(self, work: Stages) -> Self {
        Self { work, ..self }
    }

    /// For a process that only lends a hand. If its keys are refused, the workers' may still do.
    pub fn leaving_denied_jobs_to_others(self) -> Self {
        Self { pauses_if_denied: false, ..self }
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
        try_join_all(pools).await.map(drop)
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
        let change = lease.job.candidate.as_ref().map(|candidate| ChangeId(candidate.pr));
        let span = tracing::error_span!(
                   "job",
                   campaign = lease.campaign,
                   repo = tracing::field::Empty,
                   pr = change.and_then(ChangeId::number),
        commit = change.and_then(ChangeId::commit),
                   stage = %lease.stage(),
                   attempt = lease.job.attempts + 1,
               );
        self.work(&lease.into()).instrument(span).await
    }

    async fn work(&self, lease: &Arc<Lease>) -> Result<()> {
        let run = process::Run::start(lease.stage());
        let stop = self.stopping.child_token();
        let mut stage = pin!(self.run_on_own_thread(lease.clone(), stop.clone()));
        let outcome = tokio::select! {
            ran = &mut stage => ran.unwrap_or_else(Outcome::Faulted),
            () = self.renew_until_lost(lease) => {
                tracing::info!("the lease was lost, so the stage stops");
                stop.cancel();
                let _ = stage.await;
                return Ok(());
            }
        };
        // The pause comes first, so that nobody takes the job again.
        if let Outcome::Faulted(Fault::Denied(problem)) = &outcome
            && self.pauses_if_denied
        {
            self.through_outage(|| self.context.machine.control(&lease.campaign).deny(problem))
                .await?;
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

    /// Whatever a stage computes or waits for, it then holds up no lease, permit or heartbeat. The
    /// runtime's pool of blocking threads will not do: stages use it, and could fill it.
    async fn run_on_own_thread(
        &self,
        lease: Arc<Lease>,
        stop: CancellationToken,
    ) -> Result<Outcome> {
        let _stop_if_dropped = stop.clone().drop_guard();
        let (runner, runtime) = (self.clone(), tokio::runtime::Handle::current());
        let (span, (sender, ran)) = (tracing::Span::current(), oneshot::channel());
        let work = move || {
            let stage = stop.run_until_cancelled(runner.run_stage(&lease)).instrument(span);
            let handed_back = Ok(Outcome::Deferred(Duration::ZERO));
            let _ = sender.send(runtime.block_on(stage).unwrap_or(handed_back));
        };
        std::thread::Builder::new()
            .name("stage".into())
            .spawn(work)
            .or_transient("start a thread")?;
        let panicked = |_| Err(Fault::Permanent("Slipway panicked; see the worker's log".into()));
        ran.await.unwrap_or_else(panicked)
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

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use futures::TryStreamExt;
    use slipway_shared::campaign_file::Draft;
    use slipway_shared::data::Settings;
    use slipway_shared::queue::broker::MemoryBroker;
    use slipway_shared::queue::machine::{Machine, Reuse, Status};
    use slipway_shared::storage::artifacts::Artifacts;
    use slipway_shared::storage::ledger::SqliteLedger;
    use slipway_shared::storage::objects::BlobStore;

    use super::*;

    const RUN_ID: &str = "runner";

    /// A runner of `work`, and the message of a job that is due.
    async fn runner(folder: &std::path::Path, work: Stages) -> (Runner, Message) {
        let (mut draft, settings) =
            (Draft::default(), Settings { lease_sec: 0.1, ..Settings::default() });
        draft.set("source.repo", "https://forge.example.invalid/a/b");
        draft.set("execution.run_id", RUN_ID);
        let campaign = draft.check(folder, &settings).unwrap().campaign;
        let ledger = Arc::new(SqliteLedger::open(&folder.join("ledger")).unwrap());
        let machine = Machine::new(ledger, Arc::new(MemoryBroker::default()), settings.timing());
        machine.create(&campaign, campaign.fingerprint, Some(1), Reuse::Nothing).await.unwrap();
        machine.scheduler(RUN_ID).dispatch().await.unwrap();
        let artifacts = Artifacts(BlobStore::in_folder(folder).unwrap());
        let context = Arc::new(Context::new(machine, artifacts, settings).unwrap());
        let message = Message::new(RUN_ID, Stage::Expand, JobId::expansion(0));
        (Runner::new(context, |_| {}).doing(work), message)
    }

    async fn status(runner: &Runner) -> Status {
        let mut jobs = pin!(runner.context.machine.jobs_of(RUN_ID, 0));
        jobs.try_next().await.unwrap().unwrap().1.status
    }

    #[tokio::test]
    async fn a_stage_that_blocks_its_thread_keeps_its_lease() {
        static IS_RENEWED: std::sync::OnceLock<()> = std::sync::OnceLock::new();
        let block: Stages = |_, _| {
            let started = Instant::now();
            while IS_RENEWED.get().is_none() {
                assert!(started.elapsed().as_secs() < 20, "the lease is never renewed");
                std::thread::sleep(Duration::from_millis(5));
            }
            async { Ok(Outcome::Passed(None)) }.boxed()
        };
        let folder = tempfile::tempdir().unwrap();
        let (runner, message) = runner(folder.path(), block).await;
        let watch = async {
            let mut deadlines = std::collections::BTreeSet::new();
            while deadlines.len() < 2 {
                if let Status::Running { until, .. } = status(&runner).await {
                    deadlines.insert(until);
                }
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            IS_RENEWED.set(()).unwrap();
            std::future::pending().await
        };
        tokio::select! { handled = runner.handle(&message) => handled.unwrap(), () = watch => {} }
        assert_eq!(status(&runner).await, Status::Done);
    }

    #[tokio::test]
    async fn a_denial_pauses_the_campaign_and_keeps_the_job_and_the_worker() {
        let deny: Stages = |_, _| async { Err(Fault::Denied("no credit".into())) }.boxed();
        let folder = tempfile::tempdir().unwrap();
        let (runner, message) = runner(folder.path(), deny).await;
        let machine = &runner.context.machine;
        let state = async || {
            let record = machine.campaign(RUN_ID).await.unwrap().unwrap();
            (record.state(), record.denial)
        };
        runner.clone().leaving_denied_jobs_to_others().handle(&message).await.unwrap();
        assert_eq!(state().await, ("running", None));

        runner.handle(&message).await.unwrap();
        assert_eq!(state().await, ("paused", Some("no credit".into())));
        assert!(matches!(status(&runner).await, Status::Due { .. }));
        assert!(!runner.stopping.is_cancelled());
        machine.control(RUN_ID).resume().await.unwrap();
        assert_eq!(state().await, ("running", None));
    }
}
