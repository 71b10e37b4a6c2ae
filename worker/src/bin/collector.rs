//! `collector`: writes a fleet's tasks and lists.

use clap::{CommandFactory, Parser};
use slipway_shared::stage::Stage;
use slipway_worker::service;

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
async fn main() {
    let Cli { options } = Cli::parse();
    options.offer_completions(Cli::command());
    service::main(Stage::COLLECTING.into(), Vec::new(), options).await
}
