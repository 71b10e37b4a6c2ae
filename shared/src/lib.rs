//! What the producer, the workers and the collector have in common: the campaign, the seams that
//! they talk through, and the state machine that is written over those seams.

pub mod archive;
pub mod artifacts;
pub mod broker;
pub mod campaign;
pub mod codec;
pub mod disk;
pub mod fault;
pub mod fleet;
pub mod git;
pub mod github;
pub mod ledger;
pub mod machine;
pub mod message;
pub mod metrics;
pub mod mining;
pub mod objects;
pub mod retry;
pub mod settings;
pub mod stage;
pub mod telemetry;
pub mod tls;
