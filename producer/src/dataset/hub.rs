//! An export in the form that it has on the Hugging Face Hub.
//!
//! The Hub keeps no links or modes, refuses some names, and wants few files. So the tasks travel in
//! archives, with their audits. A task's name decides its archive, and an update changes few of them.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::{self, BufWriter};
use std::path::Path;

use anyhow::{Context as _, ensure};
use slipway_recipes::audit::Audit;
use slipway_recipes::digest::Digest;
use slipway_recipes::task::dataset::manifest_digest;
use slipway_recipes::tree::{File, FileTree};
use slipway_shared::support::archive;
use slipway_shared::support::disk::read_tree;
use slipway_worker::destination::{
    BUILD, CARD, DATASET, Destination, List, MANIFEST, SET_ASIDE, Slot, Tables, audit_file,
};

use super::Export;

pub const ARCHIVES: &str = "archives";

/// Fills `parcel` with what was verified, and nothing else that the export's folder holds.
pub async fn pack(export: &Export, parcel: &Path) -> anyhow::Result<()> {
    let Export { folder, destination, listing, .. } = export;
    for path in destination.files_in("tasks").await? {
        let name = path.trim_start_matches("tasks/");
        ensure!(
            name.starts_with('.') || listing.get(name).is_some(),
            "the manifest does not list {path}; move it to {SET_ASIDE}"
        );
    }
    let drafts = Destination::folder(parcel);
    let (mut manifest, mut tables) = (List::start(&drafts, MANIFEST)?, Tables::start(&drafts)?);
    let mut archives = BTreeMap::<_, Vec<_>>::new();
    for slot in listing.slots() {
        let line = listing.line(slot)?;
        manifest.add(&line)?;
        tables.add(&line, verified(export, slot)?).await?;
        archives.entry(Digest::of(&slot.task).as_bytes()[0]).or_default().push(slot);
    }
    manifest.close()?;
    for path in tables.close()?.iter().map(String::as_str).chain([MANIFEST]) {
        drafts.publish(path).await?;
    }
    fs::create_dir_all(parcel.join(ARCHIVES))?;
    for (number, slots) in archives {
        let file = fs::File::create(parcel.join(format!("{ARCHIVES}/{number:02x}.tar.zst")))?;
        let trees =
            slots.into_iter().map(|slot| with_audit(export, slot).map_err(io::Error::other));
        archive::pack_into(BufWriter::new(file), trees)?;
    }
    for name in [CARD, DATASET, BUILD].into_iter().filter(|name| folder.join(name).exists()) {
        fs::copy(folder.join(name), parcel.join(name))?;
    }
    Ok(())
}

fn verified(export: &Export, Slot { task, digest, .. }: &Slot) -> anyhow::Result<FileTree> {
    let files = read_tree(&export.folder.join("tasks").join(task)).unwrap_or_default();
    ensure!(
        manifest_digest(&files) == *digest,
        "{task} is not as the manifest lists it; `producer dataset check` accepts an edit"
    );
    Ok(files)
}

fn with_audit(export: &Export, slot: &Slot) -> anyhow::Result<FileTree> {
    let mut tree = FileTree::default();
    tree.graft(&format!("tasks/{}", slot.task), &verified(export, slot)?);
    if let Some(audit) = export.audit(&slot.task)? {
        tree.insert(audit_file(&slot.task), File::regular(audit.to_json()));
    }
    Ok(tree)
}

/// Writes each task of a download's archives, if it is what the manifest lists. Gives their names.
pub async fn unpack(download: &Export, to: &Destination) -> anyhow::Result<HashSet<String>> {
    let mut written = HashSet::new();
    let mut paths = download.destination.files_in(ARCHIVES).await?;
    paths.retain(|path| path.ends_with(".tar.zst"));
    for path in paths.into_iter().map(|path| download.folder.join(path)) {
        let ((sender, mut parts), file) = (tokio::sync::mpsc::channel(1), fs::File::open(&path)?);
        let group = |path: &str| Vec::from_iter(path.split('/').take(2)).join("/");
        let send = move |part| sender.blocking_send(part).map_err(io::Error::other);
        let reader = tokio::task::spawn_blocking(move || archive::unpack_from(file, group, send));
        while let Some(part) = parts.recv().await {
            let first = part.paths().next().and_then(|path| path.split('/').nth(1)).unwrap_or("");
            let name = if part.subtree("tasks").is_empty() {
                first.trim_end_matches(".json")
            } else {
                first
            };
            let Some(slot) = download.listing.get(name) else { continue };
            if let Some(text) = part.text(&audit_file(name)) {
                to.put_audit(&audit_file(name), Some(&serde_json::from_str::<Audit>(&text)?))
                    .await?;
                continue;
            }
            let files = part.subtree(&format!("tasks/{name}"));
            ensure!(
                manifest_digest(&files) == slot.digest,
                "{name} in {} is not as the manifest lists it; download the dataset again",
                path.display()
            );
            let (line, listing) = (download.listing.line(slot)?, Default::default());
            super::copy::put(to, &listing, &line, files).await?;
            written.insert(name.into());
        }
        reader
            .await?
            .with_context(|| format!("cannot read {}; download it again", path.display()))?;
    }
    Ok(written)
}
