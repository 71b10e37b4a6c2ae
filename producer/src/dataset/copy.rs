//! Copying tasks from one destination into another, which may hold tasks of its own.

use slipway_recipes::dataset::ManifestLine;
use slipway_recipes::task::dataset::manifest_digest;
use slipway_recipes::tree::FileTree;
use slipway_worker::destination::{
    Condition, Destination, FAILURES, Listing, NoTask, SKIPS, Slot, audit_file,
};

/// Returns how many could not be copied. The skips and failures go too, if the copy `is_whole`.
pub async fn tasks(
    (from, listing): (&Destination, &Listing),
    slots: &[&Slot],
    to: &Destination,
    is_whole: bool,
) -> anyhow::Result<u64> {
    let (there, mut lost) = (to.listing().await?, 0);
    for slot in slots {
        if there.get(&slot.task).is_some_and(|own| own.digest == slot.digest)
            && to.has_task(&slot.task).await?
        {
            continue;
        }
        let Some((line, files)) = from.task(listing, &slot.task).await? else {
            lost += 1;
            continue;
        };
        let audit = audit_file(&slot.task);
        if let Some(evidence) = from.text(&audit).await? {
            to.put_file(&audit, evidence).await?;
        }
        put(to, &there, &line, files).await?;
    }
    let verdicts = if is_whole { verdicts((from, listing), to).await? } else { Vec::new() };
    to.relist(from.dataset_name().await?, |_| true, &verdicts).await?;
    Ok(lost)
}

/// Leaves a rejected task out, and an edited one as it is. The lists must then be written again.
pub async fn put(
    to: &Destination,
    there: &Listing,
    line: &ManifestLine,
    files: FileTree,
) -> anyhow::Result<()> {
    let name = line.task();
    if there.rejected.contains_key(name) {
        return Ok(());
    }
    if is_edited(to, there, name, &manifest_digest(&files)).await? {
        eprintln!("warning: the copy of {name} has been edited, and is left as it is");
        return Ok(());
    }
    to.announce(line).await?;
    Ok(to.put_task(name, files).await?)
}

/// Whether writing the task that `digest` names would undo someone's edit.
pub async fn is_edited(
    destination: &Destination,
    listing: &Listing,
    name: &str,
    digest: &str,
) -> anyhow::Result<bool> {
    if destination.condition(name, digest).await? != Condition::Changed {
        return Ok(false);
    }
    let Some(listed) = listing.get(name).filter(|listed| listed.edited_from.is_none()) else {
        return Ok(true);
    };
    Ok(destination.condition(name, &listed.digest).await? == Condition::Changed)
}

/// Rejects in `to` what `from` has rejected, and gives the skips and failures to list there.
pub async fn verdicts(
    (from, listing): (&Destination, &Listing),
    to: &Destination,
) -> anyhow::Result<Vec<NoTask>> {
    for rejection in listing.rejected.values() {
        to.reject(rejection).await?;
    }
    Ok(from.lines(SKIPS).await?.chain(from.lines(FAILURES).await?).collect())
}
