//! Labels each sandbox with the job that owns it, and adds its running time to that job's total.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use slipway_recipes::digest::Digest;
use slipway_recipes::task::config::Resources;
use slipway_shared::queue::machine::Lease;
use slipway_shared::support::fault::Result;

use super::reaper;
use super::seam::{Image, OURS, Provider, Sandbox, StartOptions};

/// Added to the commands' own time, to allow for start-up, file transfers and slow machines.
const SPARE_LIFETIME: Duration = Duration::from_secs(600);

/// The job that owns a sandbox. The default value belongs to no campaign, so the reaper ignores its
/// sandboxes, and one that is abandoned is deleted only when its lifetime ends.
#[derive(Clone, Default)]
pub struct Tenant {
    labels: BTreeMap<String, String>,
    milliseconds: Arc<AtomicU64>,
}

impl Tenant {
    pub fn of(lease: &Lease) -> Self {
        Self { labels: reaper::labels_of(lease).into(), milliseconds: lease.sandbox_ms.clone() }
    }

    /// A service of rollouts. No other that is running may have the same `identity`.
    pub fn of_service(identity: Digest) -> Self {
        Self {
            labels: [("slipway-service".into(), format!("{:.32}", identity.to_string()))].into(),
            ..Self::default()
        }
    }

    /// `busy_for` is the longest that all of the sandbox's commands may take together.
    pub async fn start(
        &self,
        image: &dyn Image,
        resources: Resources,
        busy_for: Duration,
    ) -> Result<Rented> {
        self.rent(image.start(&self.options(resources, busy_for))).await
    }

    /// See [`Image::start_lasting`].
    pub async fn start_lasting(
        &self,
        image: &dyn Image,
        resources: Resources,
        busy_for: Duration,
        disk_mb: u64,
    ) -> Result<Rented> {
        self.rent(image.start_lasting(&self.options(resources, busy_for), disk_mb)).await
    }

    /// Deletes every sandbox that has this tenant's labels, as after a restart.
    pub async fn evict_all(&self, provider: &dyn Provider) -> Result<()> {
        for sandbox in provider.list().await? {
            if !self.labels.is_empty()
                && self.labels.iter().all(|(name, value)| sandbox.labels.get(name) == Some(value))
            {
                provider.delete(&sandbox.id).await?;
            }
        }
        Ok(())
    }

    fn options(&self, resources: Resources, busy_for: Duration) -> StartOptions {
        let mut labels = self.labels.clone();
        labels.insert(OURS.0.into(), OURS.1.into());
        StartOptions { resources, lifetime: busy_for + SPARE_LIFETIME, labels }
    }

    async fn rent(&self, start: impl Future<Output = Result<Box<dyn Sandbox>>>) -> Result<Rented> {
        let stopwatch =
            Stopwatch { since: Instant::now(), milliseconds: self.milliseconds.clone() };
        Ok(Rented { sandbox: start.await?, _stopwatch: stopwatch })
    }
}

/// A running sandbox. The time until this is dropped is added to its owner's sandbox time.
pub struct Rented {
    sandbox: Box<dyn Sandbox>,
    _stopwatch: Stopwatch,
}

impl Rented {
    /// Awaits `work`, deletes the sandbox, and then returns the result.
    pub async fn until<T>(&self, work: impl Future<Output = T>) -> T {
        let outcome = work.await;
        self.sandbox.delete().await;
        outcome
    }
}

impl Deref for Rented {
    type Target = dyn Sandbox;

    fn deref(&self) -> &Self::Target {
        &*self.sandbox
    }
}

struct Stopwatch {
    since: Instant,
    milliseconds: Arc<AtomicU64>,
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        self.milliseconds.fetch_add(self.since.elapsed().as_millis() as u64, Ordering::Relaxed);
    }
}
