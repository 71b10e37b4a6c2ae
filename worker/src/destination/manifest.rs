//! A line of the manifest.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use slipway_recipes::change_id::ChangeId;
use slipway_recipes::contrast::{Cut, LeftOut};
use slipway_recipes::environment::EnvironmentSpec;
use slipway_recipes::labels::Labels;
use slipway_recipes::language::Language;
use slipway_recipes::rules::{Accept, Recipe, Reward};
use slipway_recipes::verdict::SkipReason;
use slipway_shared::data::campaign::SandboxKind;
use slipway_shared::data::shape::Shape;

/// A line of `manifest.jsonl`. Part of the output contract: fields may be added, never removed.
#[derive(Debug, Serialize, Deserialize)]
pub struct ManifestEntry {
    pub task: String,
    pub repo: String,
    #[serde(with = "ChangeId")]
    pub pr: u64,
    pub recipe: Recipe,
    pub fail_to_pass: Vec<String>,
    pub pass_to_pass: Vec<String>,
    pub digest: String,
    pub base_commit: String,
    pub solved_commit: String,
    pub merge_commit: String,
    #[serde(default)]
    pub merged_at: Option<DateTime<Utc>>,
    pub author: String,
    pub sandbox: SandboxKind,
    pub dockerfile_built: bool,
    #[serde(default)]
    pub licence: String,
    /// The hash by which Harbor's registry knows the task.
    #[serde(default)]
    pub harbor_digest: String,
    pub language: Language,
    pub accept: Accept,
    pub base_image: String,
    pub dependencies_as_of: Option<NaiveDate>,
    pub fell_back_from: Vec<Fallback>,
    pub left_out: BTreeMap<String, LeftOut>,
    pub cut: Option<Cut>,
    #[serde(default)]
    pub environment: Option<EnvironmentSpec>,
    /// Each change that was made to the first guess of the spec, and why.
    #[serde(default)]
    pub repairs: Vec<String>,
    #[serde(default)]
    pub labels: Option<Labels>,
    #[serde(default)]
    pub reward: Reward,
    /// The options that shaped it, where they differ from their defaults. The first release gave none.
    #[serde(default)]
    pub options: Option<Shape>,
}

/// An environment that was tried before the task's own.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fallback {
    pub environment: String,
    pub reason: SkipReason,
}

/// A task's digest as the manifest gives it.
pub fn manifest_digest(task: &slipway_recipes::tree::FileTree) -> String {
    format!("sha256:{}", task.digest())
}
