//! The tasks that a destination knows of. A line can be long, so only its place is kept in memory.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;

use serde::Deserialize;
use slipway_recipes::dataset::ManifestLine;
use slipway_recipes::digest::Digest;
use slipway_recipes::text::decode;
use slipway_recipes::tree::FileTree;
use slipway_shared::support::fault::{OrFault, Result};

use super::lines::{NoTask, Rejection, folder_name};
use super::root::{Destination, FAILURES, MANIFEST, REJECTED, SKIPS, parse_line};
use super::store::Condition;

/// Holds a task's line from before the task is written until the manifest has it.
const PENDING: &str = ".pending";

#[derive(Default)]
pub struct Listing {
    manifest: Option<File>,
    /// In the manifest's order.
    slots: Vec<Slot>,
    positions: HashMap<u64, usize>,
    pub rejected: HashMap<String, Rejection>,
}

/// As much of a line as is kept in memory.
#[derive(Deserialize)]
pub struct Slot {
    #[serde(deserialize_with = "folder_name")]
    pub task: String,
    pub digest: String,
    /// The digest that it was made with, if an edit has been accepted since.
    pub edited_from: Option<String>,
    /// Those of the accepted edits that came before its last.
    #[serde(default)]
    pub earlier_edits: Vec<String>,
    #[serde(skip)]
    place: Place,
}

enum Place {
    Manifest { start: u64, length: usize },
    Announced(String),
}

impl Default for Place {
    fn default() -> Self {
        Self::Announced(String::new())
    }
}

impl Destination {
    /// What the manifest lists, and what has been written since. Rejected tasks are left out.
    pub async fn listing(&self) -> Result<Listing> {
        // First, since an announcement is removed only once the manifest has its line.
        let announced = self.announced().await?;
        let mut listing = self.published().await?;
        for slot in announced {
            let listed = listing.get(&slot.task).map(|listed| &listed.digest);
            let is_news = match self.condition(&slot.task, &slot.digest).await? {
                Condition::Whole => listed != Some(&slot.digest),
                Condition::Changed | Condition::Unknown => listed.is_none(),
                Condition::Absent => false,
            };
            if is_news {
                listing.insert(slot);
            }
        }
        Ok(listing)
    }

    /// Reads every list, so that one which cannot be read is refused before any work.
    pub async fn check_lists(&self) -> Result<()> {
        for list in [SKIPS, FAILURES] {
            self.lines::<NoTask>(list).await?.try_for_each(|line| line.map(drop))?;
        }
        self.published().await.map(drop)
    }

    /// A task with its line, if it is listed and there.
    pub async fn task(
        &self,
        listing: &Listing,
        name: &str,
    ) -> Result<Option<(ManifestLine, FileTree)>> {
        match listing.get(name) {
            Some(slot) if self.has_task(name).await? => {
                Ok(Some((listing.line(slot)?, self.read_task(name).await?)))
            }
            _ => Ok(None),
        }
    }

    /// Call before a task is written, so that a campaign which is stopped leaves none that is not known.
    pub(super) async fn announce(&self, line: &ManifestLine) -> Result<()> {
        self.put_file(&announcement(line.task()), line.to_string().into()).await
    }

    /// Removes the announcements that the manifest has taken in.
    pub async fn forget_announcements(&self) -> Result<()> {
        let announced = self.announced().await?;
        let listing =
            if announced.is_empty() { Listing::default() } else { self.published().await? };
        for slot in announced.iter().filter(|slot| listing.covers(slot)) {
            self.remove_file(&announcement(&slot.task)).await?;
        }
        Ok(())
    }

    async fn announced(&self) -> Result<Vec<Slot>> {
        let mut slots = Vec::new();
        for path in self.files_in(PENDING).await? {
            let line = self.text(&path).await?.unwrap_or_default();
            let slot = serde_json::from_str::<Slot>(&line)
                .ok()
                .filter(|slot| announcement(&slot.task) == path);
            slots.extend(slot.map(|slot| Slot { place: Place::Announced(line), ..slot }));
        }
        slots.sort_by(|a, b| a.task.cmp(&b.task));
        Ok(slots)
    }

    async fn published(&self) -> Result<Listing> {
        let rejected = self.lines::<Rejection>(REJECTED).await?;
        let rejected = rejected.map(|line| line.map(|own| (own.task.clone(), own)));
        self.manifest_without(rejected.collect::<Result<_>>()?).await
    }

    pub(super) async fn manifest_without(
        &self,
        rejected: HashMap<String, Rejection>,
    ) -> Result<Listing> {
        let mut listing = Listing { rejected, ..Listing::default() };
        if let Some(manifest) = self.open(MANIFEST).await? {
            listing.read(&manifest, &format!("{}/{MANIFEST}", self.place))?;
            listing.manifest = Some(manifest);
        }
        Ok(listing)
    }
}

pub(super) fn announcement(task: &str) -> String {
    format!("{PENDING}/{task}.json")
}

impl Listing {
    fn read(&mut self, manifest: &File, path: &str) -> Result<()> {
        let mut start = 0;
        for (line, number) in BufReader::new(manifest).split(b'\n').zip(1..) {
            let line = line.or_transient("read the manifest")?;
            let (place, text) = (Place::Manifest { start, length: line.len() }, decode(&line));
            start += line.len() as u64 + 1;
            if !text.trim().is_empty() {
                self.insert(Slot { place, ..parse_line(text.trim(), path, number)? });
            }
        }
        Ok(())
    }

    fn covers(&self, announced: &Slot) -> bool {
        let is_same = |listed: &Slot| {
            listed.digest == announced.digest
                || listed.edited_from.as_ref() == Some(&announced.digest)
        };
        self.rejected.contains_key(&announced.task)
            || self.get(&announced.task).is_some_and(is_same)
    }

    fn insert(&mut self, slot: Slot) {
        if self.rejected.contains_key(&slot.task) {
            return;
        }
        match *self.positions.entry(Digest::of(&slot.task).as_number()).or_insert(self.slots.len())
        {
            known if known < self.slots.len() => self.slots[known] = slot,
            _ => self.slots.push(slot),
        }
    }

    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    pub fn get(&self, task: &str) -> Option<&Slot> {
        self.positions.get(&Digest::of(task).as_number()).map(|at| &self.slots[*at])
    }

    /// A task by its name, which may lack the repository's owner if that leaves no doubt.
    pub fn find(&self, name: &str) -> Option<&Slot> {
        let ending = format!("__{name}");
        let mut matches = self.slots.iter().filter(|slot| slot.task.ends_with(&ending));
        self.get(name).or_else(|| matches.next().filter(|_| matches.next().is_none()))
    }

    /// Every line, in the manifest's order.
    pub fn lines(&self) -> impl Iterator<Item = Result<ManifestLine>> {
        self.slots.iter().map(|slot| self.line(slot))
    }

    pub fn line(&self, slot: &Slot) -> Result<ManifestLine> {
        let line = match &slot.place {
            Place::Announced(line) => line.clone(),
            Place::Manifest { start, length } => {
                let mut line = vec![0; *length];
                let read =
                    self.manifest.iter().try_for_each(|file| file.read_exact_at(&mut line, *start));
                read.or_transient("read the manifest")?;
                decode(&line).into()
            }
        };
        serde_json::from_str(line.trim()).or_transient("read the manifest")
    }
}
