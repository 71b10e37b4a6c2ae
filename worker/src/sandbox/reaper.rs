//! Deletes abandoned sandboxes: those whose worker no longer holds the job's lease.
//!
//! A sandbox's labels name its campaign, job and lease. Only one whose campaign is in this ledger
//! is ever touched, since other fleets and other people may share the provider's account.

use std::collections::HashMap;

use slipway_shared::queue::machine::{Lease, Machine};
use slipway_shared::support::fault::Result;

use super::seam::Provider;

const CAMPAIGN: &str = "slipway-campaign";
const LEASE: &str = "slipway-lease";

pub(crate) fn labels_of(lease: &Lease) -> [(String, String); 2] {
    [(CAMPAIGN.into(), lease.record.identity()), (LEASE.into(), lease.name())]
}

/// Returns how many sandboxes it deleted.
pub async fn reap(machine: &Machine, provider: &dyn Provider) -> Result<usize> {
    // List first, and read the ledger second. A lease is taken before its sandbox is made, so in
    // this order a sandbox that has just started cannot look abandoned.
    let sandboxes = provider.list().await?;
    let mut campaigns = HashMap::new();
    for name in if sandboxes.is_empty() { Vec::new() } else { machine.campaigns().await? } {
        campaigns.extend(machine.campaign(&name).await?.map(|record| (record.identity(), name)));
    }
    let mut deleted = 0;
    for sandbox in sandboxes {
        let campaign = sandbox.labels.get(CAMPAIGN).and_then(|identity| campaigns.get(identity));
        if let (Some(campaign), Some(lease)) = (campaign, sandbox.labels.get(LEASE))
            && !machine.is_leased(campaign, lease).await?
        {
            provider.delete(&sandbox.id).await?;
            tracing::info!(campaign, sandbox = sandbox.id, "deleted a sandbox whose lease is gone");
            deleted += 1;
        }
    }
    provider.prune_images().await.map(|()| deleted)
}
