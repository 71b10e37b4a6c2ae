//! What a dataset's folder remembers from build to build, also of tasks that it no longer has.

use std::collections::BTreeMap;
use std::path::Path;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;
use slipway_recipes::dataset::{ManifestLine, SplitBy, Splits, TRAIN};
use slipway_recipes::digest::Digest;
use slipway_worker::destination::{BUILD, Destination};

use super::{Dropped, Export};
use crate::cli::BuildArguments;
use crate::exit::{refuse, usage};

const HISTORY: &str = ".history.json";

/// How a dataset is split.
pub struct Method {
    pub splits: Splits,
    pub by: SplitBy,
    pub seed: u64,
}

impl Method {
    /// That of the folder's last build, if it has had one.
    pub async fn last(folder: &Destination) -> anyhow::Result<Option<Self>> {
        let read = |text: String| {
            let last: serde_json::Value = serde_json::from_str(&text).ok()?;
            let (splits, by) =
                (last["split"].as_str()?.parse().ok()?, last["split_by"].as_str()?.parse().ok()?);
            Some(Self { splits, by, seed: last["seed"].as_u64()? })
        };
        Ok(folder.text(BUILD).await?.and_then(read))
    }

    /// A flag that is left out stays as it was, so that forgetting it moves no task.
    pub fn of(arguments: &BuildArguments, last: Option<&Self>) -> anyhow::Result<Self> {
        let (splits, by) = match (&arguments.split, last) {
            (Some(given), _) => (given.clone(), arguments.split_by),
            (None, Some(last)) => (last.splits.clone(), arguments.split_by.or(Some(last.by))),
            (None, None) => (format!("{TRAIN}=1").parse().map_err(usage)?, arguments.split_by),
        };
        let by = by.unwrap_or(if splits.has_dates() { SplitBy::Date } else { SplitBy::Repo });
        if by == SplitBy::Repo && splits.has_dates() {
            refuse!("--split gives dates, so it cannot split by repository");
        }
        Ok(Self { splits, by, seed: arguments.seed.or(last.map(|last| last.seed)).unwrap_or(0) })
    }

    pub fn to_json(&self) -> String {
        let Self { splits, by, seed } = self;
        json!({"split": splits.to_string(), "split_by": by.to_string(), "seed": seed}).to_string()
            + "\n"
    }
}

/// It holds hashes and no names, since a later build may be meant to leave a repository out.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History {
    /// The method that `splits` and `starts` last served.
    method: String,
    /// Of each repository and each commit that was split by repository.
    splits: BTreeMap<String, String>,
    /// The time of the oldest task that each split has had.
    pub starts: BTreeMap<String, DateTime<Utc>>,
    /// What was found wrong with a task here, by its digest.
    pub unfit: BTreeMap<String, Dropped>,
}

impl History {
    /// With what the folder's manifest adds, and without what `method` sets free.
    pub async fn read(
        dataset: &Export,
        last: Option<&Method>,
        method: &Method,
    ) -> anyhow::Result<Self> {
        let path = dataset.folder.join(HISTORY);
        let mut history: Self = match dataset.destination.text(HISTORY).await? {
            Some(text) => serde_json::from_str(&text)
                .map_err(|error| usage(format!("{}: {error}", path.display())))?,
            None => {
                Self { method: last.map(Method::to_json).unwrap_or_default(), ..Self::default() }
            }
        };
        // After a kill, the manifest may be a build behind.
        let last = last.filter(|last| last.to_json() == history.method);
        for slot in dataset.listing.slots() {
            let line = dataset.line(slot)?;
            history.unfit.remove(&slot.digest);
            history
                .unfit
                .extend(Dropped::for_a_finding_in(&line).map(|why| (slot.digest.clone(), why)));
            if let Some((last, split)) = last.zip(line.split()) {
                history.note(last.by, &line, split);
            }
        }
        if history.method != method.to_json() {
            history.splits.retain(|_, split| split != TRAIN);
            (history.method, history.starts) = (method.to_json(), BTreeMap::new());
        }
        let mut earlier = history.splits.values().filter(|_| method.by == SplitBy::Repo);
        if let Some(gone) = earlier.find(|split| !method.splits.names.contains(split)) {
            refuse!(
                "{} holds repositories out in `{gone}`, which --split no longer names; name it, or give a new --out",
                dataset.folder.display()
            );
        }
        Ok(history)
    }

    pub fn is_in(folder: &Path) -> bool {
        folder.join(HISTORY).exists()
    }

    /// The splits that a task's repository and its commit have had.
    pub fn splits_of(&self, line: &ManifestLine) -> [Option<&str>; 2] {
        keys(line).map(|key| self.splits.get(&key?).map(String::as_str))
    }

    pub fn note(&mut self, by: SplitBy, line: &ManifestLine, split: &str) {
        if by == SplitBy::Repo {
            for key in keys(line).into_iter().flatten() {
                self.splits.entry(key).or_insert(split.into());
            }
        } else if let Some(time) = line.merged_at().and_then(|time| time.parse().ok()) {
            let start = self.starts.entry(split.into()).or_insert(time);
            *start = time.min(*start);
        }
    }

    pub async fn write(&self, folder: &Destination) -> anyhow::Result<()> {
        Ok(folder.put_own(HISTORY, &format!("{}\n", json!(self))).await?)
    }
}

fn keys(line: &ManifestLine) -> [Option<String>; 2] {
    let key = |text: &str| Digest::of(text.to_lowercase()).to_string()[..20].into();
    [Some(line.repo()), line.merge_commit()].map(|text| text.map(key))
}
