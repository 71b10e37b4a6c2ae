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

pub mod campaign_file;
pub mod data;
pub mod fleet;
pub mod metrics;
pub mod queue;
pub mod repos;
pub mod storage;
pub mod support;
