//! Tasks as rows in SWE-bench's format: in `swe-bench.jsonl`, and in a Parquet file for each split.

use std::collections::HashSet;
use std::collections::btree_map::{BTreeMap, Entry};

use serde_json::Value;
use slipway_recipes::dataset::row::{self, COLUMNS, FIRST_COLUMNS, Texts};
use slipway_recipes::dataset::{Edit, ManifestLine, Patches};
use slipway_recipes::task::dataset::split_file;
use slipway_recipes::task::problem_statement;
use slipway_recipes::tree::FileTree;
use slipway_shared::repos::git::Git;
use slipway_shared::support::fault::{Result, blocking};

use super::list::List;
use super::parquet_file::ParquetFile;
use super::root::{Destination, SWE_BENCH};

/// The split of a task that has none.
const WHOLE: &str = "train";

pub struct Tables<'a> {
    destination: &'a Destination,
    columns: &'static [&'static str],
    lines: List,
    /// By their paths.
    files: BTreeMap<String, ParquetFile>,
}

impl<'a> Tables<'a> {
    /// The destination must have been [adopted](Destination::adopt).
    pub fn start(destination: &'a Destination) -> Result<Self> {
        Ok(Self {
            destination,
            columns: &COLUMNS,
            lines: List::start(destination, SWE_BENCH)?,
            files: BTreeMap::new(),
        })
    }

    /// From here on it writes rows as release 0.2 did, if `found` is one of those.
    pub(super) fn imitate(&mut self, found: &Value) {
        if found.get(COLUMNS[FIRST_COLUMNS]).is_none() {
            self.columns = &COLUMNS[..FIRST_COLUMNS];
        }
    }

    pub async fn add(&mut self, line: &ManifestLine, task: FileTree) -> Result<()> {
        let statement = problem_statement(&task);
        let (patch, test_patch) = blocking(move || {
            let Patches { fix, tests, context } = Patches::of(&task);
            let patch = |Edit { old, new }| Git::patch(&old, &new, context);
            Ok((patch(fix)?, patch(tests)?))
        })
        .await?;
        self.add_row(
            line,
            row::of(line, Texts { patch: &patch, test_patch: &test_patch, statement: &statement }),
        )
    }

    pub(super) fn add_row(&mut self, line: &ManifestLine, row: Value) -> Result<()> {
        let mut row = row::following(line, row);
        if let Some(fields) = row.as_object_mut() {
            fields.retain(|name, _| !COLUMNS[self.columns.len()..].contains(&&**name));
        }
        let file = match self.files.entry(split_file(line.split().unwrap_or(WHOLE))) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let file = ParquetFile::create(&self.destination.draft(new.key())?, self.columns)?;
                new.insert(file)
            }
        };
        file.add(self.columns.iter().map(|column| row[column].as_str().unwrap_or("")))?;
        self.lines.add(&row)
    }

    /// Gives the paths of its drafts.
    pub fn close(self) -> Result<Vec<String>> {
        let paths = self.files.keys().cloned().chain([SWE_BENCH.into()]).collect();
        self.files.into_values().try_for_each(ParquetFile::close)?;
        self.lines.close().map(|()| paths)
    }

    pub async fn publish(self) -> Result<()> {
        let (destination, paths) = (self.destination, self.close()?);
        for stale in destination.files_in("data").await?.iter().filter(|path| !paths.contains(path))
        {
            destination.retire(stale).await?;
        }
        for path in &paths {
            destination.publish_own(path).await?;
        }
        Ok(())
    }
}

impl Destination {
    /// A file of that name which Slipway never wrote does not count.
    pub async fn has_tables(&self) -> Result<bool> {
        Ok(self.open(SWE_BENCH).await?.is_some() && self.has_receipt(SWE_BENCH).await?)
    }

    /// Brings the tables in line with the manifest, if there are any. Rows that still hold are kept.
    pub async fn refresh_tables(&self) -> Result<()> {
        if !self.has_tables().await? {
            return Ok(());
        }
        let (listing, mut tables, mut kept) =
            (self.listing().await?, Tables::start(self)?, HashSet::new());
        for row in self.lines::<Value>(SWE_BENCH).await?.flatten() {
            let slot = listing.get(row["instance_id"].as_str().unwrap_or(""));
            if let Some(slot) =
                slot.filter(|slot| row["digest"] == *slot.digest && kept.insert(&slot.task))
            {
                tables.add_row(&listing.line(slot)?, row)?;
            }
        }
        for slot in listing.slots().iter().filter(|slot| !kept.contains(&slot.task)) {
            if let Some((line, files)) = self.task(&listing, &slot.task).await? {
                tables.add(&line, files).await?;
            }
        }
        tables.publish().await
    }
}
