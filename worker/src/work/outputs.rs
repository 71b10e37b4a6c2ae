//! What each stage leaves in the artifact store.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use slipway_recipes::audit::Check;
use slipway_recipes::author::Instruction;
use slipway_recipes::contrast::{Contrast, Cut, DecoyRecord, LeftOut};
use slipway_recipes::digest::Digest;
use slipway_recipes::repair::{Failure, Repairs};
use slipway_recipes::spec::EnvironmentSpec;
use slipway_recipes::toolchain::Environment;
use slipway_recipes::vocabulary::{
    Accept, ChangeId, Labels, Language, Recipe, Reward, Skip, SkipReason,
};
use slipway_shared::data::{Log, SandboxKind, Shape};

use crate::model::Exchange;

// The titles of the logs that the report shows as parts of their own.
pub const DIFF_LOG: &str = "source change";
pub const TESTS_DIFF_LOG: &str = "test change";
pub const OWN_TESTS_LOG: &str = "graded tests that it adds or alters";
pub const FAIL_TO_PASS_LOG: &str = "fail to pass";
pub const INSTRUCTION_LOG: &str = "instruction";
pub const LABELS_LOG: &str = "labels and review";
pub const AUDIT_LOG: &str = "findings";

/// A stage's result, which a skip lacks, and the logs that `explain` shows.
#[derive(Debug, Serialize, Deserialize)]
pub struct Output<T> {
    pub value: Option<T>,
    pub logs: Vec<Log>,
}

/// An environment whose layer builds, and those that were tried before it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Bootstrapped {
    pub environment: Environment,
    pub passed_over: Vec<PassedOver>,
    /// How its spec came about. The first release stored none.
    #[serde(default)]
    pub repairs: Option<Repairs>,
}

impl Bootstrapped {
    pub fn repairs(&self) -> Repairs {
        self.repairs.clone().unwrap_or_else(|| Repairs::of_guess(self.passed_over.len()))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PassedOver {
    pub label: String,
    /// The environment's key, if the tests ran in it and gave no verdict.
    pub layer: Option<Digest>,
    pub skip: Skip,
    /// Its place in the search, and how it failed. The first release stored neither.
    #[serde(default)]
    pub attempt: Option<(Repairs, Failure)>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Contrasted {
    /// The evidence of a revise: every environment that has been given up so far.
    FellBack(Vec<PassedOver>),
    Found {
        bootstrapped: Box<Bootstrapped>,
        contrast: Box<Contrast>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Authored {
    /// Only read. The first release kept a reply here until the stage had finished.
    Replied(Exchange),
    Written(Instruction),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Verified {
    /// The artifact that holds the task's files.
    pub files: Digest,
    pub entry: TaskRecord,
}

/// What a task is known by when it is made. Its line of the manifest starts with these fields.
#[derive(Debug, Serialize, Deserialize)]
pub struct TaskRecord {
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
    /// Those that its verification ran. Before release 0.3 none was recorded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    /// The format of its verifier. Before release 0.3 neither this nor what follows was recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verifier: Option<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fix_tests: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decoys: Option<DecoyRecord>,
    /// Whether it is of the weaker tier, which a campaign must ask for by the option `decoys`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub without_decoys: bool,
    /// The tests that a model added.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stated_tests: Vec<String>,
}

/// An environment that was tried before the task's own.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fallback {
    pub environment: String,
    pub reason: SkipReason,
}
