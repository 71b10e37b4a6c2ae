//! Logs, on standard error. `SLIPWAY_LOG` sets the level, such as `debug`, and
//! `SLIPWAY_LOG_FORMAT` is `text` or `json`.

use tracing_subscriber::EnvFilter;

pub fn start_logging(default_level: &str) {
    let filter = EnvFilter::try_from_env("SLIPWAY_LOG").unwrap_or_else(|_| default_level.into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    match std::env::var("SLIPWAY_LOG_FORMAT").unwrap_or_default().as_str() {
        "json" => logs.json().flatten_event(true).with_span_list(false).init(),
        "text" | "" => logs.init(),
        other => {
            logs.init();
            tracing::warn!("SLIPWAY_LOG_FORMAT is {other:?}; choose text or json");
        }
    }
}
