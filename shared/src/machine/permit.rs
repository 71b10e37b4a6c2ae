//! Leased permits, for limits that must hold across all workers.

use tokio::sync::oneshot;

use super::Machine;
use crate::fault::Result;

/// Renews itself while it lives, and is given back when dropped. If its worker dies, it lapses.
pub struct Permit {
    _alive: oneshot::Sender<()>,
}

impl Machine {
    /// Takes one of `limit` permits of this name, if one is free.
    pub async fn try_permit(&self, name: String, limit: u32) -> Result<Option<Permit>> {
        let (ledger, holder, ttl) = (self.ledger.clone(), fastrand::u64(..), self.timing.lease);
        if !ledger.acquire(&name, holder, limit, ttl).await? {
            return Ok(None);
        }
        let (alive, mut dropped) = oneshot::channel();
        tokio::spawn(async move {
            while tokio::time::timeout(ttl / 3, &mut dropped).await.is_err() {
                if ledger.acquire(&name, holder, limit, ttl).await != Ok(true) {
                    tracing::warn!(permit = name, "a permit could not be renewed");
                }
            }
            let _ = ledger.release(&name, holder).await;
        });
        Ok(Some(Permit { _alive: alive }))
    }
}
