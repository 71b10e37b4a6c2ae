//! `producer dataset build`: one export from several. It never writes to those that it reads, so
//! after a kill the same command finishes the work.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::ensure;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use slipway_recipes::dataset::{ManifestLine, TRAIN};
use slipway_recipes::digest::Digest;
use slipway_recipes::task::dataset::manifest_digest;
use slipway_recipes::vocabulary::Recipe;
use slipway_shared::data::{DEFAULT_ORG, check_run_id};
use slipway_shared::support::disk::real_path;
use slipway_worker::destination::{
    BUILD, Condition, DROPPED, Destination, FAILURES, List, MANIFEST, NoTask, Occupant, SKIPS,
    SWE_BENCH, Tables, audit_file,
};

use crate::cli::BuildArguments;
use crate::dataset::choose::{Considered, Wishes, consider};
use crate::dataset::history::{History, Method};
use crate::dataset::{Dropped, Export, check_fields, exclusions, refuse_overlap};
use crate::exit::{Exit, refuse, usage};
use crate::ui::Style;

/// Each waits for the disk, which commits their syncs together.
const COPIES_AT_ONCE: usize = 8;

/// A task with the name of its split.
type Chosen<'a> = (&'a Considered<'a>, &'a String);

pub async fn run(arguments: BuildArguments, style: Style) -> anyhow::Result<Exit> {
    let BuildArguments { choice, out, keep_duplicates, .. } = &arguments;
    let (filters, exclusions) =
        (choice.filters().map_err(usage)?, exclusions::read(&arguments.exclude)?);
    let exports = Export::open_all(&choice.exports).await?;
    check_fields(&filters, &exports)?;
    refuse_overlap(out, &choice.exports)?;
    let dataset = Export::at(&real_path(out)).await?;
    let (destination, last) = (&dataset.destination, Method::last(&dataset.destination).await?);
    let (name, method) =
        (name_of(&arguments, destination).await?, Method::of(&arguments, last.as_ref())?);
    refuse_what_is_in_the_way(&arguments, &dataset, last.is_some()).await?;

    let history = History::read(&dataset, last.as_ref(), &method).await?;
    let rejected =
        exports.iter().chain([&dataset]).flat_map(|own| own.listing.rejected.keys()).collect();
    let (filters, exclusions, keep_duplicates) = (&filters, &exclusions, *keep_duplicates);
    let wishes =
        Wishes { filters, exclusions, rejected: &rejected, history: &history, keep_duplicates };
    let mut tasks = consider(&exports, &wishes)?;
    let members = Vec::from_iter(tasks.iter().map(Considered::member));
    let splits = method.splits.assign(&members, (method.by, method.seed), &history.starts);
    for (task, _) in tasks.iter_mut().zip(&splits).filter(|(_, split)| split.is_none()) {
        task.dropped.get_or_insert(Dropped::Duplicate);
    }
    let chosen = tasks.iter().zip(splits).filter(|(task, _)| task.dropped.is_none());
    let chosen = Vec::from_iter(
        chosen.filter_map(|(task, split)| Some((task, &method.splits.names[split?]))),
    );

    destination.adopt().await?;
    remember(&dataset, history.clone(), &method, &chosen).await?;
    let is_whole = filters.is_empty() && arguments.exclude.is_empty();
    write(&dataset, name, &chosen, &exports, is_whole).await?;
    let dropped = list_dropped(destination, &tasks).await?;
    destination.put_own(BUILD, &method.to_json()).await?;

    let mut sizes = BTreeMap::from_iter(method.splits.names.iter().map(|name| (name, 0)));
    chosen.iter().for_each(|(_, split)| *sizes.entry(split).or_default() += 1);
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
async fn refuse_what_is_in_the_way(
    arguments: &BuildArguments,
    Export { folder, destination, listing, .. }: &Export,
    was_built: bool,
) -> anyhow::Result<()> {
    let shown = arguments.out.display();
    for given in &arguments.exclude {
        let is_it = |name: &&str| real_path(&folder.join(name)) == real_path(Path::new(given));
        if [SWE_BENCH, MANIFEST, SKIPS, FAILURES, DROPPED, BUILD].iter().any(is_it) {
            refuse!(
                "the build would write {given}, which --exclude names; move that file, or give another --out"
            );
        }
    }
    // An earlier release began its first build with this.
    let is_ours = was_built
        || History::is_in(folder)
        || destination.text(BUILD).await?.as_deref() == Some("{}\n");
    if !(is_ours || destination.files_in("tasks").await?.is_empty() && listing.slots().is_empty()) {
        refuse!("{shown} holds tasks that no build put there; give another --out");
    }
    Ok(())
}

/// Before any task is written, so that a kill loses nothing of it.
async fn remember(
    dataset: &Export,
    mut history: History,
    method: &Method,
    chosen: &[Chosen<'_>],
) -> anyhow::Result<()> {
    let mut moved = 0;
    for (Considered { export, slot, .. }, split) in chosen {
        history.note(method.by, &export.listing.line(slot)?, split);
        let earlier =
            dataset.listing.get(&slot.task).map(|own| dataset.listing.line(own)).transpose()?;
        moved += usize::from(
            *split == TRAIN
                && earlier.is_some_and(|own| own.split().is_some_and(|own| own != TRAIN)),
        );
    }
    if moved > 0 {
        eprintln!("warning: these split flags move {moved} tasks that were held out into {TRAIN}");
    }
    history.write(&dataset.destination).await
}

/// Unless it `is_whole`, a dataset tells only of its own repositories' skips, and quotes no log.
async fn write(
    dataset: &Export,
    name: String,
    chosen: &[Chosen<'_>],
    exports: &[Export],
    is_whole: bool,
) -> anyhow::Result<()> {
    let destination = &dataset.destination;
    let (mut lists, mut tables) =
        (destination.draft_lists(Some(name)).await?.0, Tables::start(destination)?);
    let (key, mut listed) = (|task: &str| Digest::of(task).as_number(), HashSet::new());
    let mut lines = stream::iter(chosen)
        .map(|(task, split)| place(dataset, task, split))
        .buffered(COPIES_AT_ONCE);
    while let Some(mut line) = lines.try_next().await? {
        let files = destination.read_task(line.task()).await?;
        line.hash_for_harbor(&files);
        lists.add_task(&line).await?;
        tables.add(&line, files).await?;
        listed.insert(key(line.task()));
    }
    // While the manifest still lists them, so that a kill leaves none that it cannot vouch for.
    for path in destination.files_in("tasks").await? {
        let name = path.trim_start_matches("tasks/");
        if !listed.contains(&key(name)) {
            destination.remove_copy(&dataset.listing, name).await?;
        }
    }
    let repos = HashSet::<&str>::from_iter(chosen.iter().map(|(task, _)| &*task.repo));
    for export in exports.iter().rev() {
        for line in export.destination.others().await? {
            let line = line?;
            if (is_whole || repos.contains(&*line.repo))
                && listed.insert(key(&line.task(Recipe::SweNext)))
            {
                lists.add_other(&if is_whole {
                    line
                } else {
                    NoTask { detail: String::new(), ..line }
                })?;
            }
        }
    }
    ensure!(
        lists.finish()?.publish(destination).await?,
        "something else has written the dataset's lists meanwhile; build it again"
    );
    Ok(tables.publish().await?)
}

/// Copies a task, unless it has been edited in the dataset. Gives the line for what is then there.
async fn place(
    dataset: &Export,
    task: &Considered<'_>,
    split: &str,
) -> anyhow::Result<ManifestLine> {
    let (Export { destination, listing, .. }, Considered { export, slot, .. }) = (dataset, task);
    let (name, mut line) = (&slot.task, export.line(slot)?);
    line.put_in_split(split, task.original);
    let occupant = destination.occupant(listing, &line).await?;
    if occupant == Occupant::Edit {
        if let Some(listed) = listing.get(name)
            && destination.condition(name, &listed.digest).await? == Condition::Whole
        {
            let mut line = listing.line(listed)?;
            line.put_in_split(split, task.original);
            return Ok(line);
        }
        refuse!(
            "the dataset's copy of {name} has been edited; accept that with `producer dataset check --edited`, or delete the copy"
        );
    }
    // What was measured in the dataset stays.
    let own = dataset.audit(name)?.filter(|own| own.digest == slot.digest);
    let audit = export.audit(name)?.map(|new| new.after(own.clone().unwrap_or_default()));
    if let Some(audit) = &audit {
        destination.put_audit(&audit_file(name), Some(audit)).await?;
    }
    line.add_audit(audit.or(own));
    if occupant != Occupant::TheTask {
        let files = export.destination.read_task(name).await?;
        ensure!(
            manifest_digest(&files) == slot.digest,
            "{name} changed while it was being read; build the dataset again"
        );
        destination.install(listing, &line, files).await?;
    }
    Ok(line)
}

/// A task that the conditions leave out is only counted.
async fn list_dropped(
    destination: &Destination,
    tasks: &[Considered<'_>],
) -> anyhow::Result<BTreeMap<Dropped, u64>> {
    let (mut list, mut counts) = (List::start(destination, DROPPED)?, BTreeMap::new());
    let wanted = HashSet::<&str>::from_iter(
        tasks.iter().filter(|task| task.is_wanted).map(|task| &*task.slot.task),
    );
    for (task, reason) in tasks.iter().filter_map(|task| Some((task, task.dropped?))) {
        *counts.entry(reason).or_default() += 1;
        if task.is_wanted {
            let original = task.original.filter(|original| wanted.contains(original));
            list.add(&json!({"task": task.slot.task, "reason": reason, "duplicate_of": original}))?;
        }
    }
    list.close()?;
    Ok(destination.publish_own(DROPPED).await.map(|()| counts)?)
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
        let listed = if dropped.contains_key(&Dropped::Filtered) {
            String::new()
        } else {
            format!(", and listed in {DROPPED}")
        };
        text += &format!("\nLeft out{listed}: {}.", Vec::from_iter(reasons).join(", "));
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
