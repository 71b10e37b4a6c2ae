//! Reading exports, and choosing among their tasks.

pub mod choose;
pub mod copy;
pub mod exclusions;

use std::path::{Path, PathBuf};

use slipway_recipes::dataset::{Filter, ManifestLine};
use slipway_worker::destination::{AUDITS, Destination, Listing, MANIFEST, Slot, audit_file};

use crate::audit_file::read_audit;
use crate::exit::refuse;

/// Fields that a line may well lack, so that a filter on one is never a slip of the pen.
const OPTIONAL_FIELDS: [&str; 12] = [
    "date",
    "merged_at",
    "labels",
    "kind",
    "size",
    "difficulty",
    "instruction",
    "split",
    "rotted",
    "edited_from",
    "duplicate_of",
    "options",
];

pub struct Export {
    pub folder: PathBuf,
    pub destination: Destination,
    pub listing: Listing,
    has_audits: bool,
}

impl Export {
    pub async fn open(folder: &Path) -> anyhow::Result<Self> {
        let (destination, manifest) = (Destination::folder(folder), folder.join(MANIFEST));
        if !manifest.exists() {
            refuse!("{} is not an export: it has no {MANIFEST}", folder.display());
        }
        let listing = destination.listing().await?;
        if let Some(number) = listing.unreadable.first() {
            refuse!(
                "{}, line {number}: expected a JSON object with a `task` and a `digest`",
                manifest.display()
            );
        }
        Ok(Self {
            folder: folder.into(),
            destination,
            listing,
            has_audits: folder.join(AUDITS).is_dir(),
        })
    }

    pub async fn open_all(folders: &[PathBuf]) -> anyhow::Result<Vec<Self>> {
        futures::future::try_join_all(folders.iter().map(|folder| Self::open(folder))).await
    }

    /// The task's line, with `audit` and `solve_rate` from the audit of these very files.
    pub fn line(&self, slot: &Slot) -> anyhow::Result<ManifestLine> {
        let mut line = self.listing.line(slot)?;
        let audit = self.has_audits.then(|| read_audit(&self.folder.join(audit_file(&slot.task))));
        line.add_audit(audit.transpose()?.flatten());
        Ok(line)
    }

    /// Each task of the exports, in their order.
    pub fn slots_of(exports: &[Self]) -> impl Iterator<Item = (&Self, &Slot)> {
        exports
            .iter()
            .flat_map(|export| export.listing.slots().iter().map(move |slot| (export, slot)))
    }
}

/// Refuses a filter on a field that no task has, which would silently match all of them or none.
pub fn check_fields(filters: &[Filter], exports: &[Export]) -> anyhow::Result<()> {
    let lines = || Export::slots_of(exports).flat_map(|(export, slot)| export.line(slot));
    for name in filters.iter().map(|filter| &filter.field) {
        let is_optional = OPTIONAL_FIELDS.contains(&name.as_str()) || name.starts_with("options.");
        if !is_optional
            && lines().next().is_some()
            && !lines().any(|line| line.field(name).is_some())
        {
            refuse!("no task has a field `{name}`; see a line of {MANIFEST} for those there are");
        }
    }
    Ok(())
}
