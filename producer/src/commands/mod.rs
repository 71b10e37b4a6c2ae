pub mod audit;
pub mod cache;

pub mod control;
pub mod dataset;
pub mod doctor;
pub mod enqueue;
pub mod explain;
pub mod export;
pub mod grade;
pub mod images;
pub mod init;
pub mod list;
pub mod plan;
mod rehearsal;
pub mod report;
pub mod run;
pub mod serve;
pub mod shell;
pub mod solve;
pub mod status;
pub mod verify;

use slipway_shared::data::{Budget, Campaign, Settings};
use slipway_shared::queue::machine::{CampaignRecord, Phase, Progress};
use slipway_worker::sandbox::default_base_image;
use slipway_worker::work::context::Context;

use crate::cli;
use crate::exit::usage;

fn settle_default_image(settings: &Settings, campaign: &mut Campaign) -> anyhow::Result<()> {
    if campaign.default_image.is_none() {
        let given = campaign.rules.profile.base_image.clone();
        let image = given.map_or_else(|| default_base_image(campaign.sandbox, settings), Ok);
        campaign.default_image = Some(image.map_err(usage)?);
    }
    Ok(())
}

async fn set_budgets(context: &Context, run_id: &str, given: cli::Budget) -> anyhow::Result<()> {
    let control = context.machine.control(run_id);
    if let Some(dollars) = given.budget_usd {
        control.set_budget(dollars).await?;
    }
    if let Some(dollars) = given.total_budget_usd {
        control.set_total_budget(Budget::new(dollars, context.settings.core_hour_usd)).await?;
    }
    Ok(())
}

/// Whether there is nothing more to wait for, until the user acts.
fn has_come_to_rest(record: &CampaignRecord, progress: &Progress) -> bool {
    record.phase == Phase::Finished
        || (record.out_of_budget && progress.has_used_what_it_paid_for())
        || (record.denial.is_some() && progress.is_at_a_standstill())
}

fn name_taken(run_id: &str) -> anyhow::Error {
    usage(format!(
        "the campaign {run_id} was started from a different file; restore that, choose another run_id, or give --update"
    ))
}
