//! New lists for a destination: the manifest, skips and failures, and what follows from the manifest.

use slipway_recipes::dataset::ManifestLine;
use slipway_recipes::task::dataset::{self, Card};
use slipway_shared::data::DEFAULT_ORG;
use slipway_shared::support::fault::Result;

use super::lines::{FAILURE, NoTask};
use super::list::List;
use super::listing::Listing;
use super::root::{DATASET, Destination, FAILURES, MANIFEST, SKIPS, parse_line};
use super::splits::Splits;

pub const CARD: &str = "README.md";
/// Others may be writing these too. The manifest goes last, so that it never names what the rest lack.
pub(super) const GUARDED: [&str; 3] = [SKIPS, FAILURES, MANIFEST];

/// New lists, while they are being drafted.
pub struct Lists<'a> {
    destination: &'a Destination,
    manifest: List,
    pub skips: List,
    pub failures: List,
    registry: String,
    drafted: Drafted,
}

/// Lists that are ready to be published.
pub struct Drafted {
    /// The versions that they are to replace.
    based_on: Vec<Option<String>>,
    pub(super) card: Card,
    pub(super) splits: Splits,
}

impl Destination {
    /// Its name in Harbor's registry.
    pub async fn dataset_name(&self) -> Result<Option<String>> {
        self.name_in(DATASET, "dataset").await
    }

    /// Writes the splits' folders alone, for a manifest that was put in place from elsewhere.
    pub async fn write_splits(&self) -> Result<()> {
        let Drafted { splits, card, .. } = self.draft_again(&self.listing().await?).await?;
        splits.publish(self, &card).await
    }

    /// Drafts all that follows from the manifest.
    pub(super) async fn draft_again(&self, listing: &Listing) -> Result<Drafted> {
        let mut lists = Lists::start(self, None).await?;
        for line in listing.lines() {
            lists.add_task(&line?).await?;
        }
        lists.finish()
    }

    /// The `name` in one table of a TOML file.
    async fn name_in(&self, path: &str, table: &str) -> Result<Option<String>> {
        let text = self.text(path).await?.unwrap_or_default();
        // The name comes first, and what follows may be long.
        let start = text.split("[[tasks]]").next().unwrap_or("").parse::<toml::Table>();
        Ok(start.ok().and_then(|file| Some(file.get(table)?.get("name")?.as_str()?.into())))
    }
}

impl<'a> Lists<'a> {
    /// With no `name`, the dataset keeps its own.
    pub(super) async fn start(destination: &'a Destination, name: Option<String>) -> Result<Self> {
        let mut based_on = Vec::new();
        for list in GUARDED {
            based_on.push(destination.version(list).await?);
        }
        let name = match name {
            Some(name) => name,
            None => destination.dataset_name().await?.unwrap_or(format!("{DEFAULT_ORG}/tasks")),
        };
        Ok(Self {
            destination,
            manifest: List::start(destination, MANIFEST)?,
            skips: List::start(destination, SKIPS)?,
            failures: List::start(destination, FAILURES)?,
            registry: String::new(),
            drafted: Drafted {
                based_on,
                card: Card { name, ..Card::default() },
                splits: Splits::default(),
            },
        })
    }

    /// The destination must hold its task.
    pub async fn add_task(&mut self, line: &ManifestLine) -> Result<()> {
        let (task, options) = (line.task(), line.options());
        let written = match options {
            Some(_) => None,
            None => self.destination.name_in(&format!("tasks/{task}/task.toml"), "task").await?,
        };
        let org = options.as_ref().and_then(|options| options.get("org")?.as_str());
        let name = written.unwrap_or(format!("{}/{task}", org.unwrap_or(DEFAULT_ORG)));
        let entry = dataset::manifest_entry(&name, line.harbor_digest()) + "\n";
        self.registry += &entry;

        let Drafted { card, splits, .. } = &mut self.drafted;
        *card.repositories.entry((line.repo().into(), line.licence().into())).or_default() += 1;
        card.authors.extend(line.author().map(String::from));
        card.may_show_examples |= !line.is_outdated();
        card.recipes.extend(line.recipe().filter(|own| !card.recipes.contains(own)));
        if let Some(split) = line.split() {
            *card.splits.entry(split.into()).or_default() += 1;
            splits.add(split, task, line.digest(), &entry);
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
            let path = format!("{}/{}", from.place, list.name);
            for (text, number) in from.texts(list.name).await?.zip(1..) {
                let text = text?;
                if !text.is_empty() && is_wanted(&parse_line(&text, &path, number)?) {
                    list.add_line(&text)?;
                }
            }
        }
        Ok(())
    }

    /// Adds a skip or a failure to its list.
    pub fn add_other(&mut self, line: &NoTask) -> Result<()> {
        if line.reason == FAILURE { &mut self.failures } else { &mut self.skips }.add(line)
    }

    pub fn finish(mut self) -> Result<Drafted> {
        let about = &mut self.drafted.card;
        about.recipes.sort_by_key(ToString::to_string);
        let (mut registry, mut card) =
            (List::start(self.destination, DATASET)?, List::start(self.destination, CARD)?);
        registry.add_line(&about.manifest_header(&about.name))?;
        registry.add_line(self.registry.trim_end())?;
        card.add_line(about.text().trim_end())?;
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
            destination.publish_merged(name).await?;
        }
        for (list, version) in GUARDED.into_iter().zip(self.based_on) {
            if !destination.with_receipt(list, destination.publish_over(list, version)).await? {
                return Ok(false);
            }
        }
        self.splits.publish(destination, &self.card).await?;
        destination.forget_announcements().await.map(|()| true)
    }
}
