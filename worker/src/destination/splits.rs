//! `splits/<split>/`: each split as a Harbor dataset of its own, for a tool that takes every subfolder.
//!
//! Its tasks are real folders, since some tools follow no link. Their files are hard links to those
//! under `tasks/`, and take no room.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use slipway_recipes::task::dataset::{Card, manifest_digest};
use slipway_shared::support::disk::{link_folder, read_tree, remove_folder};
use slipway_shared::support::fault::{OrFault, Result, blocking};

use super::root::{DATASET, Destination, SPLITS};
use super::store::{SET_ASIDE, places_aside};

/// The digest that each folder was made with, by its path.
const RECEIPT: &str = ".written/splits.json";

type Digests = BTreeMap<String, String>;

#[derive(Default)]
pub(super) struct Splits {
    digests: Digests,
    /// What each split's `dataset.toml` says of its tasks.
    entries: BTreeMap<String, String>,
}

impl Splits {
    pub fn add(&mut self, split: &str, task: &str, digest: &str, entry: &str) {
        // A user may have edited the manifest.
        if !split.is_empty() && !split.contains('/') && !split.starts_with('.') {
            self.digests.insert(format!("{SPLITS}/{split}/{task}"), digest.into());
            *self.entries.entry(split.into()).or_default() += entry;
        }
    }

    /// Takes these for what Slipway wrote, in a copy that has lost its receipts.
    pub async fn adopt(&self, destination: &Destination, card: &Card) -> Result<()> {
        if destination.files_in(SPLITS).await?.is_empty() {
            return Ok(());
        }
        for split in self.entries.keys() {
            let path = format!("{SPLITS}/{split}/{DATASET}");
            let text = self.manifest_of(split, card).unwrap_or_default();
            fs::write(destination.draft(&path)?, text)
                .or_transient(format_args!("draft {path}"))?;
            destination.give_receipt(&path, destination.open_draft(&path)?).await?;
        }
        write_receipt(destination, &self.digests).await
    }

    pub async fn publish(self, destination: &Destination, card: &Card) -> Result<()> {
        let Some(top) = destination.local_path().map(PathBuf::from) else { return Ok(()) };
        let made = destination.text(RECEIPT).await?;
        if made.is_none() && self.digests.is_empty() {
            return Ok(());
        }
        let made: Digests = serde_json::from_str(&made.unwrap_or_default()).unwrap_or_default();
        // A kill must leave no folder that the receipt does not name.
        let either = Digests::from_iter(
            self.digests.keys().map(|path| (path.clone(), String::new())).chain(made),
        );
        write_receipt(destination, &either).await?;

        let (wanted, draft, place) =
            (self.digests.clone(), destination.draft("split")?, top.clone());
        let arrange = move || {
            Folders { top: place, draft }
                .arrange(&either, &wanted)
                .or_transient("write the splits' folders")
        };
        for (path, aside) in blocking(arrange).await? {
            destination.tell_of(&path, &aside);
        }
        for folder in
            destination.files_in(SPLITS).await?.into_iter().filter(|own| top.join(own).is_dir())
        {
            let (split, path) = (&folder[SPLITS.len() + 1..], format!("{folder}/{DATASET}"));
            match self.manifest_of(split, card) {
                Some(text) => destination.put_own(&path, &text).await?,
                None => destination.retire(&path).await?,
            }
        }
        let _ = fs::remove_dir(top.join(SPLITS));
        write_receipt(destination, &self.digests).await
    }

    fn manifest_of(&self, split: &str, card: &Card) -> Option<String> {
        let header = card.manifest_header(&format!("{}-{split}", card.name));
        self.entries.get(split).map(|entries| format!("{header}\n{entries}"))
    }
}

async fn write_receipt(destination: &Destination, digests: &Digests) -> Result<()> {
    destination.put_file(RECEIPT, serde_json::json!(digests).to_string().into()).await
}

struct Folders {
    top: PathBuf,
    draft: PathBuf,
}

impl Folders {
    /// Gives each folder that held an edit, with the place that it was moved to.
    fn arrange(&self, made: &Digests, wanted: &Digests) -> io::Result<Vec<(String, String)>> {
        let mut moved = Vec::new();
        // These go first, so that no task is ever in two splits.
        for (path, digest) in made.iter().filter(|(path, digest)| wanted.get(*path) != Some(digest))
        {
            let place = self.top.join(path);
            if place.symlink_metadata().is_err() {
                continue;
            }
            let found = read_tree(&place).map(|files| manifest_digest(&files)).ok();
            if found.is_some() && found.as_ref() == wanted.get(path) {
                continue;
            }
            if found.as_ref() == Some(digest) {
                fs::rename(&place, &self.draft).and_then(|()| remove_folder(&self.draft))?;
            } else {
                moved.push((path.clone(), self.set_aside(path)?));
            }
        }
        for path in wanted.keys().filter(|path| !self.top.join(path).exists()) {
            let place = self.top.join(path);
            let task = self.top.join("tasks").join(place.file_name().unwrap_or_default());
            if task.is_dir() {
                link_folder(&task, &self.draft)?;
                fs::create_dir_all(place.parent().unwrap_or(Path::new(".")))?;
                fs::rename(&self.draft, &place)?;
            }
        }
        Ok(moved)
    }

    fn set_aside(&self, path: &str) -> io::Result<String> {
        let mut places = places_aside(&path.replace('/', "+"));
        let aside =
            places.find(|own| self.top.join(own).symlink_metadata().is_err()).unwrap_or_default();
        fs::create_dir_all(self.top.join(SET_ASIDE))?;
        fs::rename(self.top.join(path), self.top.join(&aside)).map(|()| aside)
    }
}
