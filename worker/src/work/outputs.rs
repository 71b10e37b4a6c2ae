//! What each stage leaves in the artifact store.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use slipway_recipes::author::Instruction;
use slipway_recipes::contrast::Contrast;
use slipway_recipes::digest::Digest;
use slipway_recipes::environment::Environment;
use slipway_recipes::repair::{Failure, Repairs};
use slipway_recipes::verdict::Skip;
use slipway_shared::data::log::Log;
use slipway_shared::data::stage::Stage;
use slipway_shared::queue::machine::Job;
use slipway_shared::storage::artifacts::Artifacts;
use slipway_shared::support::fault::Result;

use crate::destination::ManifestEntry;
use crate::model::Exchange;

// The titles of the logs that the report shows as parts of their own.
pub const DIFF_LOG: &str = "source change";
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

impl<T: DeserializeOwned + Send + 'static> Output<T> {
    /// What the stage has left for this job, which may be nothing.
    pub async fn read(
        artifacts: &Artifacts,
        run_id: &str,
        job: &Job,
        stage: Stage,
    ) -> Result<Self> {
        match job.outputs.get(&stage) {
            Some(artifact) => artifacts.get(run_id, *artifact).await,
            None => Ok(Self { value: None, logs: Vec::new() }),
        }
    }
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
    pub entry: ManifestEntry,
}
