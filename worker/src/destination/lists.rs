//! Writing a destination's lists: the manifest, skips and failures, and what follows from the manifest.

use std::collections::HashSet;

use serde_json::json;
use slipway_recipes::dataset::ManifestLine;
use slipway_recipes::task::dataset::{self, Card};
use slipway_recipes::vocabulary::Recipe;
use slipway_shared::data::DEFAULT_ORG;
use slipway_shared::support::fault::Result;

use super::lines::{FAILURE, NoTask, Rejection};
use super::list::List;
use super::listing::Listing;
use super::root::{Destination, FAILURES, MANIFEST, REJECTED, SET_ASIDE, SKIPS};

const DATASET: &str = "dataset.toml";
const CARD: &str = "README.md";
/// Others may be writing these too. The manifest goes last, so that it never names what the rest lack.
const GUARDED: [&str; 3] = [SKIPS, FAILURES, MANIFEST];

/// New lists, while they are being drafted.
pub struct Lists<'a> {
    destination: &'a Destination,
    manifest: List,
    pub skips: List,
    pub failures: List,
    registry: String,
    card: Card,
    drafted: Drafted,
}

/// Lists that are ready to be published.
pub struct Drafted {
    /// The versions that they are to replace.
    based_on: Vec<Option<String>>,
}

impl Destination {
    /// Starts empty lists, and gives what is listed now. With no `name`, the dataset keeps its own.
    pub async fn draft_lists(&self, name: Option<String>) -> Result<(Lists<'_>, Listing)> {
        let mut based_on = Vec::new();
        for list in GUARDED {
            based_on.push(self.version(list).await?);
        }
        let name = match name {
            Some(name) => name,
            None => self.dataset_name().await?.unwrap_or(format!("{DEFAULT_ORG}/tasks")),
        };
        let listing = self.listing().await?;
        let lists = Lists {
            destination: self,
            manifest: List::start(self, MANIFEST)?,
            skips: List::start(self, SKIPS)?,
            failures: List::start(self, FAILURES)?,
            registry: String::new(),
            card: Card { name, ..Card::default() },
            drafted: Drafted { based_on },
        };
        Ok((lists, listing))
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
                    false => self.move_task(line.task(), SET_ASIDE).await?,
                }
            }
            lists.carry_over(self, |old| !replaced.contains(&task_of(old))).await?;
            for line in newer {
                if line.reason == FAILURE { &mut lists.failures } else { &mut lists.skips }
                    .add(line)?;
            }
            if lists.finish()?.publish(self).await? {
                return self.refresh_tables().await;
            }
        }
    }

    /// Edits lines of the manifest in a way that no other list shows, and leaves the rest as it is.
    pub async fn amend_manifest(&self, edit: impl Fn(&mut ManifestLine)) -> Result<()> {
        let amended = |text: String| {
            let Ok(old) = serde_json::from_str::<ManifestLine>(&text) else { return Some(text) };
            let mut new = old.clone();
            edit(&mut new);
            Some(if new == old { text } else { new.to_string() })
        };
        self.rewrite(MANIFEST, amended, None).await
    }

    /// Keeps a task out for good. The lists must then be written again.
    pub async fn reject(&self, rejection: &Rejection) -> Result<()> {
        let is_other = |own: Rejection| own.task != rejection.task;
        let others = |text: String| serde_json::from_str(&text).is_ok_and(is_other).then_some(text);
        self.rewrite(REJECTED, others, Some(json!(rejection).to_string())).await?;
        self.move_task(&rejection.task, SET_ASIDE).await
    }

    /// Writes one list again, with what `edit` leaves of each line and then `last`. It starts over
    /// if someone else publishes that list in the meantime.
    async fn rewrite(
        &self,
        name: &'static str,
        edit: impl Fn(String) -> Option<String>,
        last: Option<String>,
    ) -> Result<()> {
        loop {
            let (version, mut list) = (self.version(name).await?, List::start(self, name)?);
            let mut lines = self.texts(name).await?.filter_map(&edit).chain(last.clone());
            lines.try_for_each(|line| list.add_line(&line))?;
            list.close()?;
            if self.publish_over(name, version).await? {
                return Ok(());
            }
        }
    }

    /// Its name in Harbor's registry.
    pub async fn dataset_name(&self) -> Result<Option<String>> {
        self.name_in(DATASET, "dataset").await
    }

    /// The `name` in one table of a TOML file.
    async fn name_in(&self, path: &str, table: &str) -> Result<Option<String>> {
        let text = self.text(path).await?.unwrap_or_default();
        // The name comes first, and what follows may be long.
        let start = text.split("[[tasks]]").next().unwrap_or("").parse::<toml::Table>();
        Ok(start.ok().and_then(|file| Some(file.get(table)?.get("name")?.as_str()?.into())))
    }
}

impl Lists<'_> {
    /// The destination must hold its task.
    pub async fn add_task(&mut self, line: &ManifestLine) -> Result<()> {
        let (task, options) = (line.task(), line.options());
        let written = match options {
            Some(_) => None,
            None => self.destination.name_in(&format!("tasks/{task}/task.toml"), "task").await?,
        };
        let org = options.as_ref().and_then(|options| options.get("org")?.as_str());
        let name = written.unwrap_or(format!("{}/{task}", org.unwrap_or(DEFAULT_ORG)));
        self.registry += &(dataset::manifest_entry(&name, line.harbor_digest()) + "\n");

        let card = &mut self.card;
        *card.repositories.entry((line.repo().into(), line.licence().into())).or_default() += 1;
        card.authors.extend(line.author().map(String::from));
        card.recipes.extend(line.recipe().filter(|own| !card.recipes.contains(own)));
        if let Some(split) = line.split() {
            *card.splits.entry(split.into()).or_default() += 1;
        }
        self.manifest.add(line)
    }

    /// Adds those of a destination's published skips and failures that `is_wanted`.
    pub async fn carry_over(
        &mut self,
        from: &Destination,
        mut is_wanted: impl FnMut(&NoTask) -> bool,
    ) -> Result<()> {
        for list in [&mut self.skips, &mut self.failures] {
            for text in from.texts(list.name).await? {
                if serde_json::from_str(&text).is_ok_and(|line| is_wanted(&line)) {
                    list.add_line(&text)?;
                }
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Drafted> {
        self.card.recipes.sort_by_key(ToString::to_string);
        let (mut registry, mut card) =
            (List::start(self.destination, DATASET)?, List::start(self.destination, CARD)?);
        registry.add_line(&self.card.manifest_header())?;
        registry.add_line(self.registry.trim_end())?;
        card.add_line(self.card.text().trim_end())?;
        [self.manifest, self.skips, self.failures, registry, card]
            .into_iter()
            .try_for_each(List::close)?;
        Ok(self.drafted)
    }
}

impl Drafted {
    /// False if someone else has published lists in the meantime. They must then be drafted again.
    pub async fn publish(self, destination: &Destination) -> Result<bool> {
        for name in [DATASET, CARD] {
            let is_ours =
                |text: String| text.lines().take(2).any(|line| line.contains(dataset::MARK));
            if destination.text(name).await?.is_none_or(is_ours) {
                destination.publish(name).await?;
            }
        }
        for (list, version) in GUARDED.into_iter().zip(self.based_on) {
            if !destination.publish_over(list, version).await? {
                return Ok(false);
            }
        }
        destination.forget_announcements().await.map(|()| true)
    }
}
