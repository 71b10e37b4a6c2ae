//! `task.toml`: written for Harbor, and read back by `verify`.

use serde::Deserialize;

pub use super::parts::Provenance;
use super::parts::{Parts, task_name};
use crate::builds::plan::{LEARNER, WORKSPACE};
use crate::vocabulary::{ChangeId, SetupNetwork};

/// The version of the task layout that this release writes.
const TASK_FORMAT: u32 = 1;
const AGENT_TIMEOUT_SEC: f64 = 3600.0;
const BUILD_TIMEOUT_SEC: f64 = 1800.0;
/// Time for the verifier to build the tree and clean up, on top of the tests' own.
pub const VERIFIER_OVERHEAD_SEC: u64 = 60;

pub(super) fn render(parts: &Parts, test_timeout_sec: u64) -> String {
    let Provenance { repo, pr, base_commit, solved_commit, author } = parts.provenance.clone();
    let (rules, limits) = (parts.rules, parts.rules.profile.limits);
    let name = format!("{}/{}", parts.org, task_name(&repo, pr, rules.recipe));
    let roots = parts.states.layout.source_roots.iter();
    let artifacts: Vec<String> = roots
        .map(|root| if root == "." { WORKSPACE.into() } else { format!("{WORKSPACE}/{root}") })
        .collect();
    let setup_network = match rules.agent_setup_network {
        SetupNetwork::Public => "public",
        SetupNetwork::None => "no-network",
    };
    let mut config = toml::toml! {
        schema_version = "1.4"
        artifacts = artifacts

        [task]
        name = name
        keywords = (parts.instruction.tags.clone())

        [metadata]
        slipway_format = TASK_FORMAT
        repo = repo
        base_commit = base_commit
        solved_commit = solved_commit
        language = (parts.states.layout.language().to_string())
        recipe = (rules.recipe.to_string())
        method = (rules.recipe.credit())
        instruction_author = author
        runs_per_side = (rules.reruns + 1)

        [environment]
        network_mode = setup_network
        build_timeout_sec = BUILD_TIMEOUT_SEC
        workdir = WORKSPACE
        cpus = (limits.cpus)
        memory_mb = (limits.memory_mb as i64)

        [agent]
        network_mode = "no-network"
        user = LEARNER
        timeout_sec = AGENT_TIMEOUT_SEC

        [verifier]
        environment_mode = "separate"
        timeout_sec = ((test_timeout_sec + VERIFIER_OVERHEAD_SEC) as f64)

        [verifier.environment]
        network_mode = "no-network"
        build_timeout_sec = BUILD_TIMEOUT_SEC
        cpus = (limits.cpus)
        memory_mb = (limits.memory_mb as i64)
    };
    let metadata = config["metadata"].as_table_mut().expect("it was just written");
    metadata.extend(ChangeId(pr).number().map(|number| ("pr".to_owned(), (number as i64).into())));
    let labels = parts
        .instruction
        .labels
        .map(|labels| toml::Value::try_from(labels).expect("labels are plain data"));
    metadata.extend(labels.map(|labels| ("labels".to_owned(), labels)));
    config.to_string()
}

/// The parts of `task.toml` that running a task needs.
#[derive(Debug, Deserialize)]
pub struct RunConfig {
    /// Absolute paths that move from the learner's sandbox to the verifier's.
    pub artifacts: Vec<String>,
    pub environment: Resources,
    pub agent: AgentPhase,
    pub verifier: VerifierPhase,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Resources {
    pub cpus: u32,
    pub memory_mb: u64,
}

#[derive(Debug, Deserialize)]
pub struct AgentPhase {
    pub timeout_sec: f64,
}

#[derive(Debug, Deserialize)]
pub struct VerifierPhase {
    pub timeout_sec: f64,
    pub environment: Resources,
}

impl RunConfig {
    pub fn parse(text: &str) -> Result<Self, String> {
        toml::from_str(text).map_err(|error| error.message().to_owned())
    }
}
