//! `collector`: writes a fleet's tasks and lists.

use clap::Parser;
use slipway_shared::stage::Stage;
use slipway_worker::service;

/// Exports a Slipway fleet's verified tasks. Several may run at once.
#[derive(Parser)]
#[command(name = "collector", version)]
#[command(
    after_help = "The services come from SLIPWAY_AMQP_URL, SLIPWAY_REDIS_URL and SLIPWAY_ARTIFACTS_URL.\n\
                        SLIPWAY_EXPORT_ROOT keeps every export inside one folder."
)]
struct Cli {
    #[command(flatten)]
    options: service::Options,
}

#[tokio::main]
async fn main() {
    service::main(Stage::COLLECTING.into(), Vec::new(), Cli::parse().options).await
}
