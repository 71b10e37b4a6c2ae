//! Giving receipts to a destination that has none: one from an earlier release, or a copy that was
//! made without its hidden files. Each file is worked out again from the manifest and the tasks, and
//! that gets the receipt. So a file which someone has changed does not match its own.

use serde_json::Value;
use slipway_shared::support::fault::Result;

use super::drafts::{CARD, Drafted, GUARDED};
use super::listing::Listing;
use super::root::{BUILD, DATASET, DROPPED, Destination, MANIFEST, SWE_BENCH};
use super::store::Condition;
use super::tables::Tables;

impl Destination {
    /// Call before anything in it is changed.
    pub async fn adopt(&self) -> Result<()> {
        self.has_receipts.get_or_try_init(|| self.give_receipts()).await.copied()
    }

    async fn give_receipts(&self) -> Result<()> {
        if self.has_receipt(MANIFEST).await? || self.open(MANIFEST).await?.is_none() {
            return Ok(());
        }
        self.check_lists().await?;
        let listing = self.manifest_without(Default::default()).await?;
        let Drafted { splits, card, .. } = self.draft_again(&listing).await?;
        splits.adopt(self, &card).await?;
        for document in [DATASET, CARD] {
            self.give_base(document).await?;
        }
        self.adopt_tables(&listing).await?;
        // Only these fields are ever written, and one of the user's own would show.
        for (path, fields) in
            [(BUILD, "split split_by seed"), (DROPPED, "task reason duplicate_of")]
        {
            let mut lines = self.lines::<serde_json::Map<String, Value>>(path).await?;
            if lines.all(|line| line.is_ok_and(|line| line.keys().eq(fields.split(' '))))
                && let Some(file) = self.open(path).await?
            {
                self.give_receipt(path, file).await?;
            }
        }
        // The manifest is last, since its receipt says that this is done.
        for list in GUARDED {
            if let Some(file) = self.open(list).await? {
                self.give_receipt(list, file).await?;
            }
        }
        Ok(())
    }

    /// A table with a row of any other task is someone else's.
    async fn adopt_tables(&self, listing: &Listing) -> Result<()> {
        if self.open(SWE_BENCH).await?.is_none() {
            return Ok(());
        }
        let mut tables = Tables::start(self)?;
        for row in self.lines::<Value>(SWE_BENCH).await? {
            let row = row.unwrap_or_default();
            let Some(slot) = listing.get(row["instance_id"].as_str().unwrap_or("")) else {
                return Ok(());
            };
            let line = listing.line(slot)?;
            tables.imitate(&row);
            match self.condition(&slot.task, &slot.digest).await? {
                Condition::Whole => tables.add(&line, self.read_task(&slot.task).await?).await?,
                _ => tables.add_row(&line, row)?,
            }
        }
        for path in tables.close()? {
            self.give_receipt(&path, self.open_draft(&path)?).await?;
        }
        Ok(())
    }
}
