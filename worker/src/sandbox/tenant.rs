//! Who a sandbox belongs to, and how long it ran for them.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use slipway_recipes::task::config::Resources;
use slipway_shared::fault::Result;
use slipway_shared::machine::Lease;

use super::{Image, OURS, Sandbox, Spec, reaper};

/// For starting up, moving files and being slow, on top of the commands' own time.
const SPARE_LIFETIME: Duration = Duration::from_secs(600);

/// The default belongs to no campaign, so only its lifetime guards a sandbox of it.
#[derive(Default)]
pub struct Tenant {
    labels: BTreeMap<String, String>,
    milliseconds: Arc<AtomicU64>,
}

impl Tenant {
    pub fn of(lease: &Lease) -> Self {
        Self { labels: reaper::labels_of(lease).into(), milliseconds: lease.sandbox_ms.clone() }
    }

    /// `busy_for` is the longest that all of the sandbox's commands may take together.
    pub async fn start(
        &self,
        image: &dyn Image,
        resources: Resources,
        busy_for: Duration,
    ) -> Result<Rented> {
        let mut labels = self.labels.clone();
        labels.insert(OURS.0.into(), OURS.1.into());
        let meter = Meter { since: Instant::now(), milliseconds: self.milliseconds.clone() };
        let sandbox =
            image.start(&Spec { resources, lifetime: busy_for + SPARE_LIFETIME, labels }).await?;
        Ok(Rented { sandbox, _meter: meter })
    }
}

/// A running sandbox, whose time is being counted.
pub struct Rented {
    sandbox: Box<dyn Sandbox>,
    _meter: Meter,
}

impl Rented {
    /// Runs `work`, and has deleted the sandbox by the time that it returns.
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

struct Meter {
    since: Instant,
    milliseconds: Arc<AtomicU64>,
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.milliseconds.fetch_add(self.since.elapsed().as_millis() as u64, Ordering::Relaxed);
    }
}
