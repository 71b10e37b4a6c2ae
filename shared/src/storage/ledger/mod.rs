//! The ledger seam: a few bounded, atomic operations that know nothing of jobs or stages.
//!
//! A *scope* (one campaign) holds records, counters and ordered indexes. The state machine reads
//! records, decides, and applies a [`Batch`] that takes effect only if they are unchanged.

mod redis;
mod seam;
mod sqlite;

pub use self::redis::RedisLedger;
pub use seam::{Batch, Ledger, MAX_SCORE, Record, Revision, Snapshot, Time};
pub use sqlite::SqliteLedger;
