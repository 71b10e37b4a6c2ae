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
use slipway_worker::context::Context;

use crate::usage;

/// Fixed when the campaign is created, so that every worker and every later run uses the same.
async fn settle_base_image(context: &Context, campaign: &mut Campaign) -> anyhow::Result<()> {
    if campaign.rules.profile.base_image.is_none() {
        let image = async { context.provider(campaign.sandbox)?.default_base_image().await };
        campaign.rules.profile.base_image = Some(image.await.map_err(usage)?);
    }
    Ok(())
}

fn name_taken(run_id: &str) -> anyhow::Error {
    usage(format!(
        "the campaign {run_id} was started from a different file; restore that, or choose another run_id"
    ))
}
