pub mod control;
pub mod doctor;
pub mod enqueue;
pub mod explain;
pub mod export;
pub mod list;
pub mod plan;
pub mod run;
pub mod status;
pub mod verify;

use slipway_shared::campaign::Campaign;
use slipway_shared::fault::{self, Fault};
use slipway_shared::machine::Timing;
use slipway_shared::retry;
use slipway_shared::settings::Settings;
use slipway_worker::sandbox::default_base_image;

use crate::usage;

/// Fixed when the campaign is created, so that every worker and every later run uses the same.
fn settle_base_image(settings: &Settings, campaign: &mut Campaign) -> anyhow::Result<()> {
    if campaign.rules.profile.base_image.is_none() {
        campaign.rules.profile.base_image =
            Some(default_base_image(campaign.sandbox, settings).map_err(usage)?);
    }
    Ok(())
}

/// What the queue does for a stage, for work that has no queue.
async fn with_retries<T, F: Future<Output = fault::Result<T>>>(
    timing: Timing,
    work: impl Fn() -> F,
) -> fault::Result<T> {
    let mut failures = 0;
    loop {
        failures += 1;
        match work().await {
            Err(Fault::Busy(_, wait)) if failures < timing.max_attempts => {
                tokio::time::sleep(wait).await
            }
            Err(Fault::Transient(_)) if failures < timing.max_attempts => {
                tokio::time::sleep(retry::delay(timing.first_retry, failures)).await
            }
            settled => return settled,
        }
    }
}

fn name_taken(run_id: &str) -> anyhow::Error {
    usage(format!(
        "the campaign {run_id} was started from a different file; restore that, or choose another run_id"
    ))
}
