//! Plumbing that knows nothing of campaigns.

pub mod archive;
pub mod cache;
pub mod codec;
pub mod disk;
pub mod fault;
pub mod http;
pub mod retry;
pub mod telemetry;
pub mod tls;
