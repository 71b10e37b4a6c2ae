//! `worker`: does a fleet's stages.

use clap::Parser;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use slipway_shared::data::{SandboxKind, Stage};

use crate::queue::runner::REAL_STAGES;
use crate::queue::service;

const AFTER_HELP: &str = "\
The services come from SLIPWAY_AMQP_URL, SLIPWAY_REDIS_URL and SLIPWAY_ARTIFACTS_URL.

Examples:
  worker
  worker --stages source,author --metrics-addr 0.0.0.0:9464
  worker --stages bootstrap,contrast,verify,audit --sandboxes modal --concurrency 32";

/// Builds and tests pull requests for a Slipway fleet. It keeps nothing but caches.
#[derive(Parser)]
#[command(name = "worker", version)]
#[command(after_help = AFTER_HELP)]
struct Cli {
    /// The stages to do; `source` also expands campaigns [default: all]
    #[arg(long, value_delimiter = ',', env = "SLIPWAY_STAGES", value_parser = stage_parser())]
    stages: Vec<Stage>,
    /// The sandboxes to offer [default: all that work here]
    #[arg(long, value_delimiter = ',', env = "SLIPWAY_SANDBOXES")]
    sandboxes: Vec<SandboxKind>,
    #[command(flatten)]
    options: service::Options,
}

fn stage_parser() -> impl TypedValueParser<Value = Stage> {
    PossibleValuesParser::new(Stage::PIPELINE.map(<&str>::from)).try_map(|name| name.parse())
}

#[tokio::main]
pub async fn run() {
    let cli: Cli = super::parse(["worker", "slipway-worker"]);
    let is_wanted = |stage: &Stage| cli.stages.is_empty() || cli.stages.contains(stage);
    let mut stages: Vec<Stage> = Stage::PIPELINE.into_iter().filter(is_wanted).collect();
    if stages.contains(&Stage::Source) {
        stages.insert(0, Stage::Expand);
    }
    service::main(REAL_STAGES, stages, cli.sandboxes, cli.options).await
}
