//! `producer export`: the tasks and lists of a campaign, a destination or one task, into a folder.

use std::path::{Path, PathBuf};

use serde_json::json;
use slipway_shared::data::Settings;
use slipway_worker::collector::Collector;
use slipway_worker::destination::{Destination, Tables};

use crate::cli::{ExportArguments, Format};
use crate::dataset::{copy, refuse_overlap};
use crate::exit::Exit;
use crate::store::{Finder, Found, is_same_place};
use crate::subject::Named;
use crate::ui::Style;

pub async fn run(
    arguments: ExportArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let ExportArguments { format, campaign, out } = arguments;
    let finder = Finder::new(campaign.into_flags(), settings)?;
    let named = match &finder.name {
        Some(name) => Named::require(&finder, name).await?,
        None => Named::Campaign(meant(&finder, out.as_deref()).await?.into()),
    };
    let (name, own) = match &named {
        Named::Campaign(found) => {
            (found.run_id.clone(), found.campaign().await?.output.destination.clone())
        }
        Named::Destination(place) | Named::Task { place, .. } => (place.clone(), place.clone()),
    };
    let folder = out.unwrap_or_else(|| {
        if own.starts_with("s3://") { "out".into() } else { PathBuf::from(&own) }
    });
    if !is_same_place(&own, &folder.to_string_lossy()) {
        refuse_overlap(&folder, &[PathBuf::from(&own)])?;
    }
    Destination::folder(&folder).check_lists().await?;
    let (run_id, (exported, lost)) = match &named {
        Named::Campaign(found) => (Some(&name), of_campaign(found, format, &folder).await?),
        Named::Destination(_) => {
            (None, of_destination(&finder, (&own, None), format, &folder).await?)
        }
        Named::Task { task, .. } => {
            (None, of_destination(&finder, (&own, Some(task)), format, &folder).await?)
        }
    };
    if lost > 0 {
        eprintln!(
            "error: {lost} of the tasks could not be written; the artifact store or the destination has lost what they need"
        );
    }
    style.emit(
        format!("{exported} tasks of {name} are in {}", folder.display()),
        json!({"event": "downloaded", "run_id": run_id, "exported": exported, "destination": folder}),
    );
    Ok(Exit::success_if(lost == 0))
}

/// With no name: the newest campaign of the folder that is written to, or else the newest of all.
async fn meant(finder: &Finder, out: Option<&Path>) -> anyhow::Result<Found> {
    if let Some(out) = out
        && let Some(own) = finder.writing_to(&out.to_string_lossy()).await?.into_iter().next()
    {
        return Ok(own);
    }
    let newest = finder.newest().await?;
    if finder.all().await?.len() > 1 {
        eprintln!(
            "notice: this is the newest campaign, {}; name a destination to get all of its tasks",
            newest.run_id
        );
    }
    Ok(newest)
}

/// How many tasks were written, and how many are lost.
async fn of_campaign(found: &Found, format: Format, folder: &Path) -> anyhow::Result<(u64, u64)> {
    let campaign = found.campaign().await?;
    let exported = found.context.machine.progress(&found.run_id).await?.exported();
    let collector = Collector::new(&found.context, &campaign, Some(folder))?;
    match format {
        Format::Harbor => collector.write_lists().await?,
        Format::SweBench => collector.write_swe_bench().await?,
    }
    Ok((exported.saturating_sub(collector.lost()), collector.lost()))
}

async fn of_destination(
    finder: &Finder,
    (place, task): (&str, Option<&String>),
    format: Format,
    folder: &Path,
) -> anyhow::Result<(u64, u64)> {
    let (from, to) = (Destination::at(place)?, Destination::folder(folder));
    let (listing, is_in_place) =
        (from.listing().await?, is_same_place(place, &folder.to_string_lossy()));
    // A collector's folder is out of reach, and a bucket keeps no file modes, but the artifacts are whole.
    let is_out_of_reach = listing.slots().is_empty() || place.starts_with("s3://");
    let mut lost = 0;
    if matches!(format, Format::Harbor) && task.is_none() && (is_in_place || is_out_of_reach) {
        for found in finder.writing_to(place).await?.iter().rev() {
            lost = of_campaign(found, format, folder).await?.1;
        }
    }
    let mut slots = Vec::from_iter(
        listing.slots().iter().filter(|slot| task.is_none_or(|task| *task == slot.task)),
    );
    match format {
        Format::Harbor if is_in_place => {}
        Format::Harbor => {
            lost += copy::tasks((&from, &listing), &slots, &to, task.is_none()).await?
        }
        Format::SweBench => {
            to.adopt().await?;
            let mut tables = Tables::start(&to)?;
            // One task's row must not take the place of all of them.
            slots = if is_in_place { listing.slots().iter().collect() } else { slots };
            for slot in &slots {
                match from.task(&listing, &slot.task).await? {
                    Some((line, files)) => tables.add(&line, files).await?,
                    None => lost += 1,
                }
            }
            return Ok(tables.publish().await.map(|()| (slots.len() as u64 - lost, lost))?);
        }
    }
    let written = match task {
        Some(_) => slots.len() as u64 - lost,
        None => to.listing().await?.slots().len() as u64,
    };
    Ok((written, lost))
}
