//! Reading exports, and choosing among their tasks.

pub mod choose;
pub mod copy;
pub mod exclusions;
pub mod history;
pub mod hub;

use std::path::{Path, PathBuf};

use slipway_recipes::audit::Audit;
use slipway_recipes::dataset::{Filter, ManifestLine};
use slipway_shared::support::disk::real_path;
use slipway_worker::destination::{AUDITS, Destination, Listing, MANIFEST, Slot, audit_file};

use crate::audit_file::read_audit;
use crate::exit::{refuse, usage};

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
        if !folder.join(MANIFEST).exists() {
            refuse!("{} is not an export: it has no {MANIFEST}", folder.display());
        }
        Self::at(folder).await
    }

    /// A folder that need not hold anything yet.
    pub async fn at(folder: &Path) -> anyhow::Result<Self> {
        let destination = Destination::folder(folder);
        destination.check_lists().await?;
        let (listing, has_audits) = (destination.listing().await?, folder.join(AUDITS).is_dir());
        Ok(Self { folder: folder.into(), destination, listing, has_audits })
    }

    pub fn audit(&self, task: &str) -> anyhow::Result<Option<Audit>> {
        if self.has_audits { read_audit(&self.folder.join(audit_file(task))) } else { Ok(None) }
    }

    pub async fn open_all(folders: &[PathBuf]) -> anyhow::Result<Vec<Self>> {
        futures::future::try_join_all(folders.iter().map(|folder| Self::open(folder))).await
    }

    /// The task's line, with `audit` and `solve_rate` from the audit of these very files.
    pub fn line(&self, slot: &Slot) -> anyhow::Result<ManifestLine> {
        let mut line = self.listing.line(slot)?;
        line.add_audit(self.audit(&slot.task)?);
        Ok(line)
    }

    /// Each task of the exports, in their order.
    pub fn slots_of(exports: &[Self]) -> impl Iterator<Item = (&Self, &Slot)> {
        exports
            .iter()
            .flat_map(|export| export.listing.slots().iter().map(move |slot| (export, slot)))
    }
}

/// Refuses an `--out` that is one of `inputs`, or lies among its tasks, or has it among its own.
pub fn refuse_overlap(out: &Path, inputs: &[PathBuf]) -> anyhow::Result<()> {
    let (real, shown) = (real_path(out), out.display());
    for input in inputs.iter().map(|input| real_path(input)) {
        let tasks = |folder: &Path| real_path(&folder.join("tasks"));
        if tasks(&input) == tasks(&real)
            || real.starts_with(tasks(&input))
            || input.starts_with(tasks(&real))
        {
            refuse!(
                "{shown} is also one of the exports to read, or a part of one; give another --out"
            );
        }
    }
    Ok(())
}

pub fn admits(filters: &[Filter], line: &ManifestLine) -> anyhow::Result<bool> {
    filters.iter().try_fold(true, |all, filter| Ok(filter.admits(line).map_err(usage)? && all))
}

/// Refuses a filter on a field that no task has, which would silently match all of them or none.
pub fn check_fields(filters: &[Filter], exports: &[Export]) -> anyhow::Result<()> {
    let lines = || Export::slots_of(exports).flat_map(|(export, slot)| export.line(slot));
    for filter in filters {
        let name = &filter.field;
        let is_optional = OPTIONAL_FIELDS.contains(&name.as_str()) || name.starts_with("options.");
        if !is_optional
            && lines().next().is_some()
            && !lines().any(|line| line.field(name).is_some())
        {
            refuse!("no task has a field `{name}`; see a line of {MANIFEST} for those there are");
        }
        let mut unseen: Option<Vec<String>> = None;
        for line in lines() {
            let lacking = Vec::from_iter(filter.not_in(&line).map(String::from));
            let unseen = unseen.get_or_insert(lacking.clone());
            unseen.retain(|value| lacking.contains(value));
            if unseen.is_empty() {
                break;
            }
        }
        for value in unseen.into_iter().flatten() {
            eprintln!("notice: no task's `{name}` is `{value}`");
        }
    }
    Ok(())
}

/// Why a task is not in a dataset.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dropped {
    Excluded,
    Rejected,
    Filtered,
    Rotted,
    AuditFailed,
    Duplicate,
    /// Its files are not those that were verified.
    Edited,
    Missing,
}

impl Dropped {
    pub fn for_a_finding_in(line: &ManifestLine) -> Option<Self> {
        line.rotted()
            .map(|_| Self::Rotted)
            .or((line.audit() == "failed").then_some(Self::AuditFailed))
    }
}
