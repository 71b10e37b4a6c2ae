//! `producer dataset build`: one export from several. It never writes to those that it reads, so
//! after a kill the same command finishes the work.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use anyhow::ensure;
use serde_json::json;
use slipway_recipes::dataset::{ManifestLine, SplitBy};
use slipway_recipes::digest::Digest;
use slipway_recipes::task::dataset::manifest_digest;
use slipway_recipes::vocabulary::Recipe;
use slipway_shared::data::{DEFAULT_ORG, check_run_id};
use slipway_shared::support::disk::{read_tree, remove_folder};
use slipway_worker::destination::{
    Condition, Destination, List, Listing, NoTask, SET_ASIDE, Tables, audit_file,
};

use crate::cli::BuildArguments;
use crate::dataset::choose::{Considered, Dropped, Wishes, consider};
use crate::dataset::{Export, check_fields, copy, exclusions};
use crate::exit::{Exit, refuse, usage};
use crate::store::is_same_place;
use crate::ui::Style;

/// Marks a folder as a build's, and says how it was split.
const BUILD: &str = "build.json";
const DROPPED: &str = "dropped.jsonl";

pub async fn run(arguments: BuildArguments, style: Style) -> anyhow::Result<Exit> {
    let BuildArguments { choice, out, split, seed, keep_duplicates, .. } = &arguments;
    let by = match (arguments.split_by, split.has_dates()) {
        (Some(SplitBy::Repo), true) => {
            refuse!("--split gives dates, so it cannot split by repository")
        }
        (by, has_dates) => by.unwrap_or(if has_dates { SplitBy::Date } else { SplitBy::Repo }),
    };
    let (filters, exclusions) =
        (choice.filters().map_err(usage)?, exclusions::read(&arguments.exclude)?);
    let (exports, destination) =
        (Export::open_all(&choice.exports).await?, Destination::folder(out));
    check_fields(&filters, &exports)?;
    let name = name_of(&arguments, &destination).await?;
    claim(out, &exports, &destination).await?;

    let earlier = destination.listing().await?;
    let listings = exports.iter().map(|export| &export.listing).chain([&earlier]);
    let rejected = listings.flat_map(|listing| listing.rejected.keys()).collect();
    let wishes = Wishes {
        filters: &filters,
        exclusions: &exclusions,
        rejected: &rejected,
        keep_duplicates: *keep_duplicates,
    };
    let tasks = consider(&exports, &wishes)?;

    let how = json!({"split": split.to_string(), "split_by": by.to_string(), "seed": seed})
        .to_string()
        + "\n";
    let is_split_alike = destination.text(BUILD).await?.is_some_and(|last| last == how);
    let settled = if is_split_alike { splits_of_repos(&earlier)? } else { HashMap::new() };
    let splits =
        split.assign(&Vec::from_iter(tasks.iter().map(Considered::member)), (by, *seed), &settled);
    let chosen = || {
        tasks
            .iter()
            .zip(splits.iter().map(|at| &split.names[*at]))
            .filter(|(task, _)| task.dropped.is_none())
    };

    write(&destination, name, chosen(), &exports).await?;
    remove_others(
        out,
        &destination,
        &earlier,
        &chosen().map(|(task, _)| &*task.slot.task).collect(),
    )
    .await?;
    let dropped = list_dropped(&destination, &tasks).await?;
    destination.put_file(BUILD, how).await?;

    let mut sizes = BTreeMap::from_iter(split.names.iter().map(|name| (name, 0)));
    chosen().for_each(|(_, split)| *sizes.entry(split).or_default() += 1);
    Ok(tell(out, &sizes, &dropped, style))
}

async fn name_of(arguments: &BuildArguments, destination: &Destination) -> anyhow::Result<String> {
    let Some(name) = &arguments.name else {
        let folder = std::path::absolute(&arguments.out)?
            .file_name()
            .map(|name| name.to_string_lossy().into_owned());
        let own = folder.and_then(|name| check_run_id(&name).ok()).unwrap_or("tasks".into());
        return Ok(destination.dataset_name().await?.unwrap_or(format!("{DEFAULT_ORG}/{own}")));
    };
    let (org, own) = name.split_once('/').unwrap_or((DEFAULT_ORG, name));
    let checked = check_run_id(org).and_then(|org| Ok(format!("{org}/{}", check_run_id(own)?)));
    checked.map_err(|problem| usage(format!("--name: {problem}")))
}

/// A build removes tasks, so it takes only a folder that has none but its own.
async fn claim(out: &Path, exports: &[Export], destination: &Destination) -> anyhow::Result<()> {
    let shown = out.display();
    if exports
        .iter()
        .any(|export| is_same_place(&export.folder.to_string_lossy(), &out.to_string_lossy()))
    {
        refuse!("{shown} is also one of the exports to read; give another --out");
    }
    if out.join(BUILD).exists() {
        return Ok(());
    }
    if !destination.files_in("tasks").await?.is_empty()
        || !destination.listing().await?.slots().is_empty()
    {
        refuse!("{shown} holds tasks that no build put there; give another --out");
    }
    destination.put_file(BUILD, "{}\n".into()).await.map_err(usage)
}

fn splits_of_repos(listing: &Listing) -> anyhow::Result<HashMap<String, String>> {
    let mut splits = HashMap::new();
    for line in listing.lines() {
        let line = line?;
        splits.extend(line.split().map(|split| (line.repo().into(), split.into())));
    }
    Ok(splits)
}

async fn write<'a>(
    destination: &Destination,
    name: String,
    chosen: impl Iterator<Item = (&'a Considered<'a>, &'a String)>,
    exports: &[Export],
) -> anyhow::Result<()> {
    let ((mut lists, earlier), mut tables) =
        (destination.draft_lists(Some(name)).await?, Tables::start(destination)?);
    let mut listed = HashSet::new();
    for (task, split) in chosen {
        let mut line = place(destination, &earlier, task).await?;
        line.put_in_split(split, task.original);
        lists.add_task(&line).await?;
        tables.add(&line, destination.read_task(&task.slot.task).await?).await?;
        listed.insert(Digest::of(&task.slot.task).as_number());
    }
    for export in exports.iter().rev() {
        let is_new =
            |line: &_| listed.insert(Digest::of(NoTask::task(line, Recipe::SweNext)).as_number());
        lists.carry_over(&export.destination, is_new).await?;
    }
    ensure!(
        lists.finish()?.publish(destination).await?,
        "something else has written the dataset's lists meanwhile; build it again"
    );
    Ok(tables.publish().await?)
}

/// Copies a task, unless it has been edited in the dataset. Gives the line for what is then there.
async fn place(
    destination: &Destination,
    earlier: &Listing,
    task: &Considered<'_>,
) -> anyhow::Result<ManifestLine> {
    let Considered { export, slot, .. } = task;
    let (name, listed) = (&slot.task, earlier.get(&slot.task));
    if copy::is_edited(destination, earlier, name, &slot.digest).await? {
        if let Some(listed) = listed
            && destination.condition(name, &listed.digest).await? == Condition::Whole
        {
            return Ok(earlier.line(listed)?);
        }
        refuse!(
            "the dataset's copy of {name} has been edited; accept that with `producer dataset check --edited`, or delete the copy"
        );
    }
    let files = export.destination.read_task(name).await?;
    ensure!(
        manifest_digest(&files) == slot.digest,
        "{name} changed while it was being read; build the dataset again"
    );
    if let Ok(evidence) = std::fs::read_to_string(export.folder.join(audit_file(name))) {
        destination.put_file(&audit_file(name), evidence).await?;
    }
    destination.put_task(name, files).await?;
    export.line(slot)
}

/// A plain copy is deleted. One that may hold an edit is set aside.
async fn remove_others(
    out: &Path,
    destination: &Destination,
    earlier: &Listing,
    chosen: &HashSet<&str>,
) -> anyhow::Result<()> {
    for path in destination.files_in("tasks").await? {
        let name = path.trim_start_matches("tasks/");
        if chosen.contains(name) {
            continue;
        }
        let digest = read_tree(&out.join(&path)).map(|files| manifest_digest(&files)).ok();
        if earlier.get(name).is_some_and(|listed| {
            listed.edited_from.is_none() && Some(&listed.digest) == digest.as_ref()
        }) {
            let bin = destination.draft(&path)?;
            std::fs::rename(out.join(&path), &bin).and_then(|()| remove_folder(&bin))?;
        } else {
            destination.move_task(name, SET_ASIDE).await?;
        }
        destination.remove_file(&audit_file(name)).await?;
    }
    Ok(())
}

async fn list_dropped(
    destination: &Destination,
    tasks: &[Considered<'_>],
) -> anyhow::Result<BTreeMap<Dropped, u64>> {
    let (mut list, mut counts) = (List::start(destination, DROPPED)?, BTreeMap::new());
    for (task, reason) in tasks.iter().filter_map(|task| Some((task, task.dropped?))) {
        list.add(
            &json!({"task": task.slot.task, "reason": reason, "duplicate_of": task.original}),
        )?;
        *counts.entry(reason).or_default() += 1;
    }
    list.close()?;
    Ok(destination.publish(DROPPED).await.map(|()| counts)?)
}

fn tell(
    out: &Path,
    sizes: &BTreeMap<&String, u64>,
    dropped: &BTreeMap<Dropped, u64>,
    style: Style,
) -> Exit {
    let tasks: u64 = sizes.values().sum();
    let splits = Vec::from_iter(sizes.iter().map(|(split, size)| format!("{size} in {split}")));
    let reasons = dropped
        .iter()
        .map(|(reason, count)| format!("{count} {}", json!(reason).as_str().unwrap_or("")));
    let mut text = format!("{tasks} tasks are in {}: {}.", out.display(), splits.join(", "));
    if !dropped.is_empty() {
        text += &format!(
            "\nLeft out, and listed in {DROPPED}: {}.",
            Vec::from_iter(reasons).join(", ")
        );
    }
    style.emit(
        text,
        json!({"event": "built", "out": out, "tasks": tasks, "splits": sizes, "dropped": dropped}),
    );
    for (split, _) in sizes.iter().filter(|(_, size)| **size == 0) {
        eprintln!("warning: the split {split} got no task, so the dataset does not have it");
    }
    if [Dropped::Edited, Dropped::Missing].iter().any(|reason| dropped.contains_key(reason)) {
        eprintln!(
            "error: some tasks are not as their manifest lists them; `producer dataset check` accepts an edit"
        );
        return Exit::SomethingFailed;
    }
    Exit::Success
}
