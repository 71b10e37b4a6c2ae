//! Writing a destination's lists: the manifest, skips and failures, and what follows from the manifest.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufWriter, Write};

use serde::Serialize;
use serde_json::Value;
use slipway_recipes::rules::Recipe;
use slipway_recipes::task::dataset::{self, Card};
use slipway_shared::data::campaign::DEFAULT_ORG;
use slipway_shared::support::fault::{OrFault, Result};

use super::{
    Destination, FAILURE, FAILURES, Listing, MANIFEST, NoTask, REJECTED, Rejection, SET_ASIDE,
    SKIPS,
};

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

    /// Writes the lists again, with each entry as `edit` leaves it; one that it says no to is set
    /// aside. `newer` skips and failures take the place of older ones of their pull requests.
    pub async fn relist(
        &self,
        name: Option<String>,
        edit: impl Fn(&mut Value) -> bool,
        newer: &[NoTask],
    ) -> Result<()> {
        let task_of = |line: &NoTask| line.task(Recipe::SweNext);
        let replaced = HashSet::<String>::from_iter(newer.iter().map(task_of));
        loop {
            let (mut lists, listing) = self.draft_lists(name.clone()).await?;
            for slot in listing.slots() {
                let mut entry = listing.entry(slot)?;
                match edit(&mut entry) {
                    true => lists.add_task(&entry).await?,
                    false => self.move_task(&slot.task, SET_ASIDE).await?,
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

    /// Keeps a task out for good. The lists must then be written again.
    pub async fn reject(&self, rejection: &Rejection) -> Result<()> {
        loop {
            let (version, mut list) = (self.version(REJECTED).await?, List::start(self, REJECTED)?);
            let others = self
                .lines::<Rejection>(REJECTED)
                .await?
                .filter(|(own, _)| own.task != rejection.task);
            others.map(|(_, line)| line).try_for_each(|line| list.add_line(&line))?;
            list.add(rejection)?;
            list.close()?;
            if self.publish_over(REJECTED, version).await? {
                return self.move_task(&rejection.task, SET_ASIDE).await;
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
    pub async fn add_task(&mut self, entry: &Value) -> Result<()> {
        let text = |key: &str| entry[key].as_str().unwrap_or("").to_owned();
        let (task, options) = (text("task"), &entry["options"]);
        let written = match options.is_object() {
            true => None,
            false => self.destination.name_in(&format!("tasks/{task}/task.toml"), "task").await?,
        };
        let name =
            written.unwrap_or(format!("{}/{task}", options["org"].as_str().unwrap_or(DEFAULT_ORG)));
        self.registry += &(dataset::manifest_entry(&name, &text("harbor_digest")) + "\n");

        let card = &mut self.card;
        *card.repositories.entry((text("repo"), text("licence"))).or_default() += 1;
        card.authors.extend(entry["author"].as_str().map(String::from));
        card.recipes.extend(text("recipe").parse().ok().filter(|own| !card.recipes.contains(own)));
        if let Some(split) = entry["split"].as_str() {
            *card.splits.entry(split.into()).or_default() += 1;
        }
        self.manifest.add(entry)
    }

    /// Adds those of a destination's published skips and failures that `is_wanted`.
    pub async fn carry_over(
        &mut self,
        from: &Destination,
        mut is_wanted: impl FnMut(&NoTask) -> bool,
    ) -> Result<()> {
        for list in [&mut self.skips, &mut self.failures] {
            for (_, line) in from.lines(list.name).await?.filter(|(line, _)| is_wanted(line)) {
                list.add_line(&line)?;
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

/// The draft of one file.
pub struct List {
    name: &'static str,
    file: BufWriter<File>,
}

impl List {
    pub fn start(destination: &Destination, name: &'static str) -> Result<Self> {
        let file =
            File::create(destination.draft(name)?).or_transient(format_args!("write {name}"))?;
        Ok(Self { name, file: BufWriter::new(file) })
    }

    pub fn add(&mut self, entry: &impl Serialize) -> Result<()> {
        self.add_line(&serde_json::to_string(entry).or_permanent("write JSON")?)
    }

    pub fn add_line(&mut self, line: &str) -> Result<()> {
        writeln!(self.file, "{line}").or_transient(format_args!("write {}", self.name))
    }

    pub fn close(mut self) -> Result<()> {
        self.file
            .flush()
            .and_then(|()| self.file.get_ref().sync_all())
            .or_transient(format_args!("write {}", self.name))
    }
}
