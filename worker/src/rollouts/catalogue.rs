//! The tasks that a service offers, and the attempts at them that are yet to be written down.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;
use slipway_recipes::audit::solving::Attempt;
use slipway_shared::support::fault::Result;

use super::refusal::{Answer, Refusal};
use crate::destination::Destination;

pub struct Listed {
    pub folder: PathBuf,
    /// If a manifest lists it.
    pub digest: Option<String>,
    /// What a client is told of it.
    pub summary: Value,
}

pub struct Catalogue {
    pub tasks: BTreeMap<String, Listed>,
    /// The export that they belong to.
    pub export: Option<Destination>,
    unwritten: Mutex<BTreeMap<String, Vec<Attempt>>>,
    /// By digest. The lock is held for the whole of a write.
    rates: tokio::sync::Mutex<BTreeMap<String, f64>>,
}

impl Catalogue {
    pub fn new(tasks: BTreeMap<String, Listed>, export: Option<Destination>) -> Self {
        Self { tasks, export, unwritten: Mutex::default(), rates: Default::default() }
    }

    /// A task that is rejected while the service runs leaves its folder, and is served no more.
    pub fn find(&self, name: &str) -> Answer<&Listed> {
        let listed = self.tasks.get(name).filter(|listed| listed.folder.exists());
        listed.ok_or_else(|| Refusal::UnknownTask(name.into()))
    }

    pub fn note(&self, task: &str, attempt: Attempt) {
        self.unwritten().entry(task.into()).or_default().push(attempt);
    }

    /// Adds what has been noted to the tasks' audits. Attempts that cannot be written are dropped.
    pub async fn write_attempts(&self) -> Result<()> {
        let (mut rates, mut written) = (self.rates.lock().await, Ok(()));
        let unwritten = std::mem::take(&mut *self.unwritten());
        for (task, attempts) in unwritten {
            let digest = self.tasks.get(&task).and_then(|listed| listed.digest.as_ref());
            if let Some((export, digest)) = self.export.as_ref().zip(digest) {
                let audit = export.add_attempts(&task, digest, &attempts).await;
                written =
                    written.and(audit.map(|audit| {
                        rates.extend(audit.solve_rate.map(|rate| (audit.digest, rate)))
                    }));
            }
        }
        written
    }

    /// Also brings the manifest up to date, which costs too much to do for each attempt.
    pub async fn finish(&self) -> Result<()> {
        self.write_attempts().await?;
        match &self.export {
            Some(export) => export.label_by_solve_rates(&*self.rates.lock().await).await,
            None => Ok(()),
        }
    }

    fn unwritten(&self) -> MutexGuard<'_, BTreeMap<String, Vec<Attempt>>> {
        self.unwritten.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
