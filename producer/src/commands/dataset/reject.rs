//! `producer dataset reject`: keeps a task out of its destination for good, or takes it back.

use std::path::Path;

use serde_json::json;
use slipway_shared::support::disk::{read_tree, remove_folder};

use slipway_shared::data::Settings;
use slipway_worker::destination::{Destination, Listing, REJECTED, SET_ASIDE, places_aside};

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
    let RejectArguments { task, why, place, .. } = arguments;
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
    let Some(why) = why else { return undo(&destination, &place, &task, &listing, style).await };
    let task = match listing.find(&task) {
        Some(slot) => slot.task.clone(),
        None if listing.rejected.contains_key(&task) => task,
        None => refuse!("{place} has no task {task}"),
    };
    destination.withdraw(&[(task.clone(), why)].into()).await?;
    style.emit(
        format!("{task} has left {place}, and stays out while {REJECTED} names it. Its files are in {SET_ASIDE}."),
        json!({"event": "rejected", "task": task, "destination": place}),
    );
    Ok(Exit::Success)
}

async fn undo(
    destination: &Destination,
    place: &str,
    task: &str,
    listing: &Listing,
    style: Style,
) -> anyhow::Result<Exit> {
    let Some(rejection) = listing.rejected.get(task) else {
        refuse!("{REJECTED} in {place} does not name {task}")
    };
    let folders = places_aside(task).map(|aside| Path::new(place).join(aside));
    let (Some(line), Some(folder)) =
        (&rejection.line, folders.take_while(|folder| folder.is_dir()).last())
    else {
        refuse!(
            "{task} cannot be put back from {place}/{SET_ASIDE}; delete its line from {REJECTED}, and an update makes it again"
        );
    };
    destination.take_back(line, read_tree(&folder)?).await?;
    remove_folder(&folder)?;
    style.emit(
        format!("{task} is back in {place}."),
        json!({"event": "restored", "task": task, "destination": place}),
    );
    Ok(Exit::Success)
}
