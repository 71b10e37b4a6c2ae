//! The lines of a destination's lists, but for the manifest's. Fields may be added, never removed.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use slipway_recipes::dataset::ManifestLine;
use slipway_recipes::task::task_name;
use slipway_recipes::tree::is_plain_path;
use slipway_recipes::vocabulary::{ChangeId, Recipe, SkipReason};
use slipway_shared::data::Stage;

/// The `reason` of every failure.
pub const FAILURE: &str = "infrastructure";

/// A line of `skips.jsonl` or `failures.jsonl`.
#[derive(Clone, Serialize, Deserialize)]
pub struct NoTask {
    pub repo: String,
    /// `None` for a change that goes by its commit, and a repository that could not be read at all.
    pub pr: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    pub stage: Stage,
    pub reason: String,
    pub detail: String,
    /// The first release gave none.
    pub recipe: Option<Recipe>,
    /// What `Campaign::skip_mark` gave, for a skip that an update need not try again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tried_under: Option<String>,
}

impl NoTask {
    pub fn change(&self) -> ChangeId {
        self.commit.as_deref().map_or(ChangeId(self.pr.unwrap_or(0)), ChangeId::of_commit)
    }

    /// The name that its task would have had. `usual` stands in for a recipe that is not given.
    pub fn task(&self, usual: Recipe) -> String {
        task_name(&self.repo, self.change().0, self.recipe.unwrap_or(usual))
    }
}

/// A line of `rejected.jsonl`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rejection {
    #[serde(deserialize_with = "folder_name")]
    pub task: String,
    #[serde(default)]
    pub why: String,
    /// What the manifest said of it, so that it can be taken back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<ManifestLine>,
}

impl Rejection {
    /// Its line of `skips.jsonl`.
    pub fn skip(&self, repo: &str, change: ChangeId, recipe: Recipe) -> NoTask {
        let skip = SkipReason::Rejected.because(&self.why);
        NoTask {
            repo: repo.into(),
            pr: change.number(),
            commit: change.commit(),
            stage: Stage::Source,
            reason: skip.reason.to_string(),
            detail: skip.detail,
            recipe: Some(recipe),
            tried_under: None,
        }
    }
}

pub(super) fn folder_name<'de, D: Deserializer<'de>>(
    from: D,
) -> std::result::Result<String, D::Error> {
    let name = String::deserialize(from)?;
    let is_name = is_plain_path(&name) && !name.contains('/');
    if is_name { Ok(name) } else { Err(D::Error::custom("`task` is not the name of a folder")) }
}
