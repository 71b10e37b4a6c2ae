//! `producer pause`, `resume`, `cancel`, `retry` and `remove`.

use anyhow::Context as _;
use serde_json::json;
use slipway_shared::data::Settings;
use slipway_shared::queue::machine::Phase;

use crate::cli::{Budget, Selector};
use crate::exit::{Exit, refuse};
use crate::store::{self, Finder};
use crate::ui::Style;

#[derive(Clone, Copy)]
pub enum Action {
    Pause,
    Resume(Budget),
    Cancel,
    Retry,
}

pub async fn steer(
    action: Action,
    selector: Selector,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let found = Finder::new(selector.into_flags(), settings)?.only().await?;
    let (machine, run_id) = (&found.context.machine, &found.run_id);
    let mut retried = None;
    match action {
        Action::Pause => machine.control(run_id).pause().await?,
        Action::Resume(budget) => {
            super::set_budgets(&found.context, run_id, budget).await?;
            machine.control(run_id).resume().await?;
        }
        Action::Cancel => machine.control(run_id).cancel().await?,
        Action::Retry if machine.progress(run_id).await?.failed() == 0 => retried = Some(0),
        Action::Retry => retried = Some(machine.control(run_id).retry().await?),
    }
    let record = machine.campaign(run_id).await?.context("the campaign has been removed")?;
    let mut text = retried.map(|count| format!("Requeued {count}. ")).unwrap_or_default();
    text += &format!("The campaign {run_id} is {}.", record.state());
    if found.folder.is_some() && record.phase != Phase::Finished && !record.paused {
        text += " It moves only while `producer run` does.";
    }
    style.emit(
        text,
        json!({"event": "steered", "run_id": run_id, "state": record.state(), "retried": retried}),
    );
    Ok(Exit::Success)
}

pub async fn remove(selector: Selector, settings: Settings, style: Style) -> anyhow::Result<Exit> {
    let found = Finder::new(selector.into_flags(), settings)?.only().await?;
    let run_id = &found.run_id.clone();
    match found.folder.clone() {
        Some(folder) => store::remove(found, &folder).await?,
        None if found.record.phase != Phase::Finished => {
            let state = found.record.state();
            refuse!("the campaign {run_id} is {state}; cancel it, and let a collector finish it");
        }
        // The ledger goes last, so that an interrupted removal can be repeated.
        None => {
            found.context.artifacts.remove(run_id).await?;
            found.context.machine.control(run_id).remove().await?;
        }
    }
    style.emit(
        format!("Removed {run_id}. Its exported tasks stay."),
        json!({"event": "removed", "run_id": run_id}),
    );
    Ok(Exit::Success)
}
