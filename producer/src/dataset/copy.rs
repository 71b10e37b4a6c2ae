//! Copying tasks from one destination into another, which may hold tasks of its own.

use slipway_recipes::dataset::{Amendment, ManifestLine};

use slipway_recipes::tree::FileTree;
use slipway_worker::destination::{Destination, Listing, NoTask, Occupant, Slot, audit_file};

/// Returns how many could not be copied. The skips and failures go too, if the copy `is_whole`.
pub async fn tasks(
    (from, listing): (&Destination, &Listing),
    slots: &[&Slot],
    to: &Destination,
    is_whole: bool,
) -> anyhow::Result<u64> {
    to.check_lists().await?;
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
        if let Some(evidence) =
            from.text(&audit).await?.and_then(|text| serde_json::from_str(&text).ok())
        {
            to.put_audit(&audit, Some(&evidence)).await?;
        }
        put(to, &there, &line, files).await?;
    }
    let verdicts = if is_whole { verdicts((from, listing), to).await? } else { Vec::new() };
    let follow = |line: &mut ManifestLine| {
        let same = listing.get(line.task()).filter(|slot| slot.digest == line.digest());
        if let Some(original) =
            same.and_then(|slot| listing.line(slot).ok()).filter(|own| own.rotted().is_some())
        {
            line.amend(&Amendment::rotted(original.rotted()));
        }
        true
    };
    to.relist(from.dataset_name().await?, follow, &verdicts).await?;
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
    if to.occupant(there, line).await? == Occupant::Edit {
        eprintln!("warning: the copy of {name} has been edited, and is left as it is");
        return Ok(());
    }
    Ok(to.install(there, line, files).await?)
}

/// Rejects in `to` what `from` has rejected, and gives the skips and failures to list there.
pub async fn verdicts(
    (from, listing): (&Destination, &Listing),
    to: &Destination,
) -> anyhow::Result<Vec<NoTask>> {
    let known = to.listing().await?.rejected;
    let mut new =
        Vec::from_iter(listing.rejected.values().filter(|own| !known.contains_key(&own.task)));
    new.sort_by_key(|rejection| &rejection.task);
    to.reject(&new).await?;
    Ok(from.others().await?.collect::<Result<_, _>>()?)
}
