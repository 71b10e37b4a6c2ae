//! Logs, on standard error. `SLIPWAY_LOG` sets the level, such as `debug`.

use tracing_subscriber::EnvFilter;

pub fn start_logging(default_level: &str) {
    let filter = EnvFilter::try_from_env("SLIPWAY_LOG").unwrap_or_else(|_| default_level.into());
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).init();
}
