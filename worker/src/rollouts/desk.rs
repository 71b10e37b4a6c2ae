//! Opens rollouts, keeps their number within a limit, and ends those that nobody comes back to.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use slipway_shared::metrics::rollouts::{self as metrics, Ending, Step};
use slipway_shared::support::retry::Timing;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::TaskTracker;

use super::catalogue::Catalogue;
use super::grader::{Grader, Submission};
use super::refusal::{Answer, Refusal};
use super::register::{Register, Rollout, secret};
use super::warm::{Ready, Warm};
use super::workspace::Workspace;
use crate::sandbox::{Provider, Tenant};

const TICK: Duration = Duration::from_millis(500);
/// So many rewards can be asked for again, by a client that lost its connection.
const MIN_REMEMBERED: usize = 256;

#[derive(Clone, Copy)]
pub struct Limits {
    pub rollouts: usize,
    /// Gradings at once, and builds too.
    pub gradings: usize,
    pub warm_tasks: usize,
    /// How long a request may wait for a place.
    pub wait: Duration,
    pub idle: Duration,
    pub lifetime: Duration,
    pub disk_mb: u64,
}

pub struct Desk {
    pub limits: Limits,
    grader: Grader,
    register: Register,
    /// A rollout holds its place until it has its reward, so slow grading slows the opening of others.
    places: Arc<Semaphore>,
    /// For submissions that come with no rollout.
    queue: Arc<Semaphore>,
    /// What goes on even if its client has gone.
    background: TaskTracker,
}

impl Desk {
    pub fn new(
        catalogue: Catalogue,
        provider: Arc<dyn Provider>,
        tenant: Tenant,
        timing: Timing,
        limits: Limits,
    ) -> Arc<Self> {
        let (capacity, builds, entries) =
            (limits.warm_tasks, Semaphore::new(limits.gradings), Default::default());
        let warm =
            Arc::new(Warm { catalogue, provider, tenant, timing, capacity, builds, entries });
        metrics::start(limits.rollouts);
        Arc::new(Self {
            grader: Grader { warm, turns: Semaphore::new(limits.gradings) },
            register: Register::remembering(MIN_REMEMBERED.max(4 * limits.rollouts)),
            places: Semaphore::new(limits.rollouts).into(),
            queue: Semaphore::new(limits.rollouts).into(),
            background: TaskTracker::new(),
            limits,
        })
    }

    pub fn catalogue(&self) -> &Catalogue {
        &self.grader.warm.catalogue
    }

    pub fn is_stopping(&self) -> bool {
        self.places.is_closed()
    }

    /// Gives the rollout's id, and the task's instruction.
    pub async fn open(&self, task: &str, agent: &str) -> Answer<(String, String)> {
        self.catalogue().find(task)?;
        let _place = self.wait_for(&self.places).await?;
        let open = |ready: Arc<Ready>| async move {
            let _timer = metrics::time(Step::Open);
            let workspace =
                Workspace::open(&ready.examiner.bench, self.limits.lifetime, self.limits.disk_mb);
            Ok((workspace.await?, ready.instruction.clone()))
        };
        let (id, (workspace, instruction)) = (secret()?, self.grader.warm.with(task, open).await?);
        if self.is_stopping() {
            workspace.delete().await;
            return Err(Refusal::Stopping);
        }
        self.register
            .add(&id, Rollout { task: task.into(), agent: agent.into(), workspace, _place });
        Ok((id, instruction))
    }

    /// Keeps a rollout from being taken for abandoned, and gives its task.
    pub fn touch(&self, id: &str) -> Answer<String> {
        Ok(self.register.find(id)?.task.clone())
    }

    /// A fault ends the rollout: nobody knows what became of its command, so no reward would be fair.
    pub async fn work<T>(
        &self,
        id: &str,
        work: impl AsyncFnOnce(&Workspace) -> Answer<T>,
    ) -> Answer<T> {
        let rollout = self.register.find(id)?;
        let done = work(&rollout.workspace).await;
        if let Err(Refusal::Fault(fault)) = &done {
            self.end(id, Ending::Broken, &fault.to_string());
            return Err(Refusal::Ended(fault.to_string()));
        }
        done
    }

    /// Asked again, it gives the same answer.
    pub async fn submit(self: &Arc<Self>, id: &str) -> Answer<Arc<Value>> {
        if let Some((rollout, reply)) = self.register.end(id, Ending::Submitted) {
            let desk = self.clone();
            self.background.spawn(async move {
                let graded = desk.grader.grade_rollout(&rollout).await;
                drop(rollout);
                reply.send_replace(Some(graded.map(Arc::new)));
            });
        }
        let mut reply = self.register.reply(id)?;
        let given = reply.wait_for(Option::is_some).await.ok().and_then(|given| given.clone());
        given.unwrap_or(Err(Refusal::Stopping))
    }

    /// `submission` is read only once there is a place for it.
    pub async fn grade(
        &self,
        task: &str,
        agent: &str,
        submission: impl Future<Output = Answer<Submission>>,
    ) -> Answer<Value> {
        self.catalogue().find(task)?;
        let (_place, _busy) = (self.wait_for(&self.queue).await?, self.background.token());
        self.grader.grade(task, agent, &submission.await?).await
    }

    /// One that has ended already stays as it is.
    pub fn close(&self, id: &str) -> Answer<()> {
        self.end(id, Ending::Closed, "it was closed");
        self.register.reply(id).map(drop)
    }

    /// Ends abandoned rollouts and writes attempts down, until [`Self::stop`].
    pub async fn tend(&self) {
        let (Limits { idle, lifetime, .. }, mut has_warned) = (self.limits, false);
        let reap = async {
            while !self.is_stopping() {
                tokio::time::sleep(TICK).await;
                for (id, age, unused) in self.register.ages() {
                    let why = if unused > idle {
                        format!("nobody used it for {} s", idle.as_secs())
                    } else if age > lifetime {
                        format!("it was open for {} s", lifetime.as_secs())
                    } else {
                        continue;
                    };
                    self.end(&id, Ending::Abandoned, &why);
                }
            }
        };
        let write = async {
            while !self.is_stopping() {
                tokio::time::sleep(TICK).await;
                if let Err(fault) = self.catalogue().write_attempts().await
                    && !std::mem::replace(&mut has_warned, true)
                {
                    tracing::warn!(%fault, "rewards are not being added to the solve rates");
                }
            }
        };
        tokio::join!(reap, write);
    }

    /// Closes every rollout, and gives the gradings that have begun so long to end.
    pub async fn stop(&self, grace: Duration) {
        self.places.close();
        self.queue.close();
        for (id, ..) in self.register.ages() {
            self.end(&id, Ending::Closed, "the service was stopped");
        }
        self.background.close();
        let _ = tokio::time::timeout(grace, self.background.wait()).await;
    }

    fn end(&self, id: &str, ending: Ending, why: &str) {
        if let Some((rollout, reply)) = self.register.end(id, ending) {
            reply.send_replace(Some(Err(Refusal::Ended(why.into()))));
            self.background.spawn(async move { rollout.workspace.delete().await });
        }
    }

    async fn wait_for(&self, places: &Arc<Semaphore>) -> Answer<OwnedSemaphorePermit> {
        let place = tokio::time::timeout(self.limits.wait, places.clone().acquire_owned()).await;
        place
            .map_err(|_| Refusal::Busy)
            .inspect_err(|_| metrics::refused())?
            .map_err(|_| Refusal::Stopping)
    }
}
