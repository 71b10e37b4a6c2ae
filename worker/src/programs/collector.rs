//! `collector`: writes a fleet's tasks and lists.

use clap::Parser;
use slipway_shared::data::Stage;

use crate::queue::runner::REAL_STAGES;
use crate::queue::service;

const AFTER_HELP: &str = "\
The services come from SLIPWAY_AMQP_URL, SLIPWAY_REDIS_URL and SLIPWAY_ARTIFACTS_URL.
SLIPWAY_EXPORT_ROOT keeps every export inside one folder.

Examples:
  collector
  collector --metrics-addr 0.0.0.0:9464";

/// Exports a Slipway fleet's verified tasks. Several may run at once.
#[derive(Parser)]
#[command(name = "collector", version)]
#[command(after_help = AFTER_HELP)]
struct Cli {
    #[command(flatten)]
    options: service::Options,
}

#[tokio::main]
pub async fn run() {
    let Cli { options } = super::parse(["collector", "slipway-collector"]);
    service::main(REAL_STAGES, Stage::COLLECTING.into(), Vec::new(), options).await
}
