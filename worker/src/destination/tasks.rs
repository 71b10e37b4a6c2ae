//! Putting tasks into a destination and taking them out, without ever losing an edit.

use slipway_recipes::dataset::ManifestLine;
use slipway_recipes::tree::FileTree;
use slipway_shared::support::fault::Result;

use super::listing::{Listing, Slot, announcement};
use super::root::{Destination, audit_file};
use super::store::Condition;

/// What lies under a task's name.
#[derive(Clone, Copy, PartialEq)]
pub enum Occupant {
    Nothing,
    TheTask,
    /// Another version, with no edit that the task itself lacks.
    OtherVersion,
    Edit,
}

impl Destination {
    pub async fn occupant(&self, listing: &Listing, line: &ManifestLine) -> Result<Occupant> {
        let (name, digest) = (line.task(), line.digest());
        let is_outdone =
            |own: &Slot| own.edited_from.is_none() || line.earlier_edits().contains(&&*own.digest);
        Ok(
            match (
                self.condition(name, digest).await?,
                listing.get(name).filter(|own| own.digest != digest),
            ) {
                (Condition::Absent, _) => Occupant::Nothing,
                (Condition::Whole, _) | (Condition::Unknown, None) => Occupant::TheTask,
                (_, Some(other))
                    if is_outdone(other)
                        && self.condition(name, &other.digest).await? != Condition::Changed =>
                {
                    Occupant::OtherVersion
                }
                _ => Occupant::Edit,
            },
        )
    }

    /// Writes a task where no edit is in its way. The lists must then be written again. Another
    /// version of the same change is replaced, and anything else is set aside.
    pub async fn install(
        &self,
        listing: &Listing,
        line: &ManifestLine,
        files: FileTree,
    ) -> Result<()> {
        self.adopt().await?;
        let (name, listed) = (line.task(), listing.get(line.task()));
        let replacing = match listed {
            Some(slot) if listing.line(slot)?.merge_commit() == line.merge_commit() => {
                Some(&*slot.digest)
            }
            _ => None,
        };
        self.announce(line).await?;
        let aside = self.replace_task(name, Some(files), replacing).await?;
        aside.iter().for_each(|aside| self.tell_of(&format!("tasks/{name}"), aside));
        Ok(())
    }

    /// Deletes a task that is a plain copy of one kept elsewhere, and sets any other aside.
    pub async fn remove_copy(&self, listing: &Listing, name: &str) -> Result<()> {
        self.adopt().await?;
        let plain = listing.get(name).filter(|slot| slot.edited_from.is_none());
        let aside = self.replace_task(name, None, plain.map(|slot| &*slot.digest)).await?;
        aside.iter().for_each(|aside| self.tell_of(&format!("tasks/{name}"), aside));
        if listing.get(name).is_some() {
            self.put_audit(&audit_file(name), None).await?;
        }
        self.remove_file(&announcement(name)).await
    }

    pub async fn set_aside(&self, name: &str) -> Result<()> {
        self.adopt().await?;
        self.replace_task(name, None, None).await.map(drop)
    }
}
