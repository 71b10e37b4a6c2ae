//! The tasks of a folder, as they are offered to agents.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;
use slipway_recipes::dataset::{ManifestLine, row};
use slipway_worker::destination::export_of;
use slipway_worker::rollouts::{Catalogue, Listed};

use crate::dataset::{Dropped, Export};
use crate::exit::refuse;
use crate::tasks;

/// Leaves out the tasks that are known to have failed a check, and those of any other `split`.
pub async fn read(folder: &Path, split: Option<&str>) -> anyhow::Result<Catalogue> {
    let found = tasks::find(folder).await?;
    let export = match found.keys().next().and_then(|task| export_of(task)) {
        Some(export) => Some(Export::at(&export).await?),
        None => None,
    };
    let mut tasks = BTreeMap::new();
    for folder in found.into_keys() {
        let name = tasks::name_of(&folder);
        let slot = export.as_ref().and_then(|export| Some((export, export.listing.get(&name)?)));
        let line = slot.map(|(export, slot)| export.line(slot)).transpose()?;
        let is_doubtful = match &line {
            Some(line) => Dropped::for_a_finding_in(line).is_some(),
            None => export.is_some(),
        };
        if is_doubtful {
            eprintln!(
                "notice: {name} is left out, since it failed a check or is not in the manifest"
            );
        } else if split
            .is_none_or(|split| line.as_ref().and_then(ManifestLine::split) == Some(split))
        {
            let digest = slot.map(|(_, slot)| slot.digest.clone());
            let summary = json!({
                "name": name, "digest": digest, "split": line.as_ref().and_then(ManifestLine::split),
                "repo": line.as_ref().map(ManifestLine::repo), "language": line.as_ref().map(ManifestLine::language),
                "labels": line.as_ref().map(row::labels_of).unwrap_or_default(),
                "solve_rate": line.as_ref().and_then(ManifestLine::solve_rate),
            });
            tasks.insert(name, Listed { folder, digest, summary });
        }
    }
    if tasks.is_empty() {
        refuse!(
            "{} holds no sound task{}",
            folder.display(),
            split.map_or(String::new(), |split| format!(" in the split {split}"))
        );
    }
    Ok(Catalogue::new(tasks, export.map(|export| export.destination)))
}
