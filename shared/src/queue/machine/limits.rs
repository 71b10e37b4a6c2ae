//! Leased permits: limits that hold across all workers, and a count of the live workers.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::data::{SandboxKind, Stage};
use crate::storage::ledger::Ledger;
use crate::support::fault::Result;

/// Renews itself while it lives, and is given back when dropped. If its worker dies, it lapses.
pub struct Permit {
    alive: oneshot::Sender<()>,
    renewer: JoinHandle<()>,
}

impl Permit {
    /// For a process that is about to exit, and so cannot leave this to the background.
    pub async fn give_back(self) {
        drop(self.alive);
        let _ = self.renewer.await;
    }
}

/// What a live process can do.
#[derive(Clone, Copy, Debug)]
pub enum Offer {
    Stage(Stage),
    Sandbox(SandboxKind),
    /// Room for one sandbox stage.
    Slot,
}

impl Offer {
    fn name(self) -> String {
        match self {
            Self::Stage(stage) => format!("offer:stage:{stage}"),
            Self::Sandbox(kind) => format!("offer:sandbox:{kind}"),
            Self::Slot => "offer:slot".into(),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Limits<'a> {
    pub(super) ledger: &'a Arc<dyn Ledger>,
    /// How long a permit outlives its worker.
    pub(super) lease: Duration,
}

impl Limits<'_> {
    /// Takes one of `limit` permits of this name, if one is free.
    pub async fn try_permit(self, name: String, limit: u32) -> Result<Option<Permit>> {
        let (ledger, holder, ttl) = (self.ledger.clone(), fastrand::u64(..), self.lease);
        if !ledger.acquire(&name, holder, limit, ttl).await? {
            return Ok(None);
        }
        let (alive, mut dropped) = oneshot::channel();
        let renewer = tokio::spawn(async move {
            while tokio::time::timeout(ttl / 4, &mut dropped).await.is_err() {
                if ledger.acquire(&name, holder, limit, ttl).await != Ok(true) {
                    tracing::debug!(permit = name, "a permit could not be renewed");
                }
            }
            let _ = ledger.release(&name, holder).await;
        });
        Ok(Some(Permit { alive, renewer }))
    }

    /// How many permits of this name are held now.
    pub async fn taken(self, name: &str) -> Result<u32> {
        self.ledger.holders(name).await
    }

    /// Whether one more request keeps a service under `per_second`. Each request holds a permit
    /// until it lapses, which makes a sliding window.
    pub async fn try_request(self, service: &str, per_second: f64) -> Result<bool> {
        let burst = per_second.floor().max(1.0);
        let window = Duration::from_secs_f64(burst / per_second);
        self.ledger
            .acquire(&format!("rate:{service}"), fastrand::u64(..), burst as u32, window)
            .await
    }

    /// Has the whole fleet leave a service alone for a while.
    pub async fn hold_off(self, service: &str, wait: Duration) -> Result<()> {
        self.ledger
            .acquire(&format!("hold:{service}"), fastrand::u64(..), u32::MAX, wait)
            .await
            .map(drop)
    }

    pub async fn is_held_off(self, service: &str) -> Result<bool> {
        Ok(self.ledger.holders(&format!("hold:{service}")).await? > 0)
    }

    pub async fn offer(self, offer: Offer) -> Result<Option<Permit>> {
        self.try_permit(offer.name(), u32::MAX).await
    }

    /// How many live processes make this offer; for slots, how many there are.
    pub async fn offers(self, offer: Offer) -> Result<u32> {
        self.ledger.holders(&offer.name()).await
    }
}
