//! What the producer, the workers and the collector have in common.
//!
//! The crate is in layers, and each may use only those above it in this list:
//!
//! | folder | holds |
//! |---|---|
//! | `support` | Errors, retries, files, encoding, logs |
//! | `data` | The plain data that all parts exchange: campaigns, settings, stages, messages |
//! | `storage` | The ledger and the artifact store |
//! | `queue` | The broker, and the state machine that moves jobs from stage to stage |
//! | `metrics` | What Prometheus scrapes |
//! | `repos` | Git, forges, and finding pull requests in them |
//! | `campaign_file` | Reading and checking a campaign file |
//! | `fleet` | Connecting to a fleet's servers |
//!
//! Other crates name a module without its layer, as in `slipway_shared::ledger`.

mod campaign_file;
mod data;
pub mod fleet;
pub mod metrics;
mod queue;
mod repos;
mod storage;
mod support;

pub use data::{message, settings, stage};
pub use queue::{broker, machine};
pub use repos::forge::github;
pub use repos::{forge, git, mining};
pub use storage::{artifacts, ledger, objects};
pub use support::{archive, cache, codec, disk, fault, retry, telemetry, tls};

/// A campaign, and the file that it is read from.
pub mod campaign {
    pub use crate::campaign_file::{
        CampaignError, CampaignFile, DEFAULT_CAMPAIGN_DIR, Draft, read_text, split_pull_request,
    };
    pub use crate::data::campaign::*;
    pub use crate::data::shape::Shape;
}
