//! `producer dataset reject`: keeps a task out of its destination for good.

use serde_json::json;
use slipway_recipes::vocabulary::Recipe;
use slipway_shared::data::Settings;
use slipway_worker::destination::{Destination, REJECTED, Rejection, SET_ASIDE};

use crate::cli::RejectArguments;
use crate::exit::{Exit, refuse, usage};
use crate::store::Finder;
use crate::subject::Named;
use crate::ui::Style;

pub async fn run(
    arguments: RejectArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let RejectArguments { task, why, place } = arguments;
    let (place, task) = match place {
        Some(place) => (place, task),
        None => match Named::find(&Finder::everywhere(settings), &task).await? {
            Some(Named::Task { place, task }) => (place, task),
            _ => {
                refuse!("no destination here has a task {task}; name one with --in");
            }
        },
    };
    let destination = Destination::at(&place).map_err(usage)?;
    destination.check_lists().await?;
    let listing = destination.listing().await?;
    let line = listing.find(&task).map(|slot| listing.line(slot)).transpose()?;
    let task = match &line {
        Some(line) => line.task().into(),
        None if listing.rejected.contains_key(&task) => task,
        None => refuse!("{place} has no task {task}"),
    };
    let rejection = Rejection { task, why };
    let skip = line.map(|line| {
        rejection.skip(line.repo(), line.change(), line.recipe().unwrap_or(Recipe::SweNext))
    });
    if listing.rejected.get(&rejection.task).is_none_or(|known| known.why != rejection.why) {
        destination.reject(&[&rejection]).await?;
    }
    // A kill may have come between the two.
    destination.set_aside(&rejection.task).await?;
    destination.relist(None, |_| true, skip.as_slice()).await?;
    let task = &rejection.task;
    style.emit(
        format!("{task} has left {place}, and stays out while {REJECTED} names it. Its files are in {SET_ASIDE}."),
        json!({"event": "rejected", "task": task, "destination": place}),
    );
    Ok(Exit::Success)
}
