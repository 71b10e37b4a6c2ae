//! Writing a destination's lists again, while others may be doing the same.

use std::collections::HashSet;

use serde_json::json;
use slipway_recipes::dataset::ManifestLine;
use slipway_recipes::vocabulary::{Recipe, SkipReason};
use slipway_shared::support::fault::Result;

use super::drafts::Lists;
use super::lines::{NoTask, Rejection};
use super::list::List;
use super::listing::Listing;
use super::root::{Destination, FAILURES, MANIFEST, REJECTED, SKIPS};

impl Destination {
    /// Starts empty lists, and gives what is listed now. With no `name`, the dataset keeps its own.
    pub async fn draft_lists(&self, name: Option<String>) -> Result<(Lists<'_>, Listing)> {
        self.adopt().await?;
        Ok((Lists::start(self, name).await?, self.listing().await?))
    }

    /// Its skips, and then its failures.
    pub async fn others(&self) -> Result<impl Iterator<Item = Result<NoTask>> + Send + use<>> {
        Ok(self.lines(SKIPS).await?.chain(self.lines(FAILURES).await?))
    }

    /// Writes the lists again, with each line as `edit` leaves it; one that it says no to is set
    /// aside. `newer` skips and failures take the place of older ones of their pull requests.
    pub async fn relist(
        &self,
        name: Option<String>,
        edit: impl Fn(&mut ManifestLine) -> bool,
        newer: &[NoTask],
    ) -> Result<()> {
        let task_of = |line: &NoTask| line.task(Recipe::SweNext);
        let replaced = HashSet::<String>::from_iter(newer.iter().map(task_of));
        loop {
            let (mut lists, listing) = self.draft_lists(name.clone()).await?;
            for line in listing.lines() {
                let mut line = line?;
                match edit(&mut line) {
                    true => lists.add_task(&line).await?,
                    false => self.set_aside(line.task()).await?,
                }
            }
            let is_undone = |old: &NoTask| {
                old.reason.parse() == Ok(SkipReason::Rejected)
                    && listing.get(&task_of(old)).is_some()
            };
            lists
                .carry_over(self, |old| !replaced.contains(&task_of(old)) && !is_undone(old))
                .await?;
            newer.iter().try_for_each(|line| lists.add_other(line))?;
            if lists.finish()?.publish(self).await? {
                return self.refresh_tables().await;
            }
        }
    }

    /// Edits lines of the manifest in a way that no other list shows, and leaves the rest as it is.
    pub async fn amend_manifest(&self, edit: impl Fn(&mut ManifestLine)) -> Result<()> {
        self.adopt().await?;
        loop {
            let (version, mut list) = (self.version(MANIFEST).await?, List::start(self, MANIFEST)?);
            for text in self.texts(MANIFEST).await? {
                let text = text?;
                let old = serde_json::from_str::<ManifestLine>(&text).unwrap_or_default();
                let mut new = old.clone();
                edit(&mut new);
                list.add_line(&if new == old { text } else { new.to_string() })?;
            }
            list.close()?;
            if self.with_receipt(MANIFEST, self.publish_over(MANIFEST, version)).await? {
                return Ok(());
            }
        }
    }

    /// Keeps tasks out for good. The lists must then be written again. A rejection is only ever
    /// added, so the last of a task's lines gives the reason.
    pub async fn reject(&self, rejections: &[&Rejection]) -> Result<()> {
        self.adopt().await?;
        while !rejections.is_empty() {
            let (version, mut list) = (self.version(REJECTED).await?, List::start(self, REJECTED)?);
            self.texts(REJECTED).await?.try_for_each(|line| list.add_line(&line?))?;
            rejections.iter().try_for_each(|new| list.add(&json!(new)))?;
            list.close()?;
            if self.publish_over(REJECTED, version).await? {
                break;
            }
        }
        for rejection in rejections {
            self.set_aside(&rejection.task).await?;
        }
        Ok(())
    }
}
