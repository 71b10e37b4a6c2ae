//! The tasks that were used last, with their images built.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use slipway_recipes::task::dataset::manifest_digest;
use slipway_recipes::task::repository::with_repository;
use slipway_shared::metrics::rollouts as metrics;
use slipway_shared::support::disk::read_tree;
use slipway_shared::support::fault::{OrFault, blocking};
use slipway_shared::support::retry::{self, Timing};
use tokio::sync::{OnceCell, Semaphore};

use super::catalogue::Catalogue;
use super::refusal::{Answer, Refusal};
use crate::grading::learner::Examiner;
use crate::sandbox::{Provider, Tenant};

pub(super) struct Ready {
    pub examiner: Examiner,
    pub instruction: String,
}

type Entry = Arc<OnceCell<Answer<Arc<Ready>>>>;

pub(super) struct Warm {
    pub catalogue: Catalogue,
    pub provider: Arc<dyn Provider>,
    pub tenant: Tenant,
    pub timing: Timing,
    pub capacity: usize,
    pub builds: Semaphore,
    /// The last used first.
    pub entries: Mutex<VecDeque<(String, Entry)>>,
}

impl Warm {
    /// Retries `work` after a fault, on images that are built again: a provider may have dropped them.
    pub async fn with<T, F>(
        self: &Arc<Self>,
        task: &str,
        work: impl Fn(Arc<Ready>) -> F,
    ) -> Answer<T>
    where
        F: Future<Output = Answer<T>>,
    {
        self.catalogue.find(task)?;
        let attempt = || async {
            let done = async { work(self.ready(task).await?).await }.await;
            if let Err(Refusal::Fault(fault)) = done {
                self.entries().retain(|(name, _)| name != task);
                return Err(fault);
            }
            Ok(done)
        };
        retry::for_a_while(self.timing, attempt).await?
    }

    async fn ready(self: &Arc<Self>, task: &str) -> Answer<Arc<Ready>> {
        let (entry, evicted) = {
            let mut entries = self.entries();
            let known =
                entries.iter().position(|(name, _)| name == task).and_then(|at| entries.remove(at));
            let (name, entry) = known.unwrap_or((task.into(), Entry::default()));
            entries.push_front((name, entry.clone()));
            let evicted = if entries.len() > self.capacity { entries.pop_back() } else { None };
            metrics::warm_tasks(entries.len());
            (entry, evicted)
        };
        if let Some(ready) = entry.get() {
            return ready.clone();
        }
        // Spawned, so that a client which gives up waiting finds it built when it asks again.
        let (warm, task) = (self.clone(), task.to_owned());
        let build = tokio::spawn(async move {
            drop(evicted);
            entry.get_or_init(|| warm.build(&task)).await.clone()
        });
        build.await.or_permanent("build a task")?
    }

    async fn build(&self, task: &str) -> Answer<Arc<Ready>> {
        let (_turn, listed) = (self.builds.acquire().await, self.catalogue.find(task)?);
        let (folder, _timer) = (listed.folder.clone(), metrics::time(metrics::Step::Build));
        let (digest, files) = blocking(move || {
            let files =
                read_tree(&folder).or_transient(format_args!("read {}", folder.display()))?;
            Ok((manifest_digest(&files), with_repository(&files)))
        })
        .await?;
        if listed.digest.as_ref().is_some_and(|listed| *listed != digest) {
            return Err(Refusal::BadTask("its files are not those that were verified; `producer dataset check` accepts an edit".into()));
        }
        let examiner = Examiner::new(&*self.provider, &self.tenant, &files).await?;
        Ok(Arc::new(Ready {
            examiner,
            instruction: files.text("instruction.md").unwrap_or_default().into(),
        }))
    }

    fn entries(&self) -> MutexGuard<'_, VecDeque<(String, Entry)>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
