//! What every ledger does, and the data that it takes and gives.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use async_trait::async_trait;

use crate::support::fault::Result;

/// Milliseconds since 1970, always by the ledger's clock, so that hosts need not agree.
pub type Time = i64;

/// Scores are exact up to here, because Redis keeps them as doubles.
pub const MAX_SCORE: i64 = 1 << 53;

/// Names one write of a record. It is random, so that it never comes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revision(pub i64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub revision: Revision,
    pub value: Vec<u8>,
}

#[derive(Debug)]
pub struct Snapshot {
    pub now: Time,
    /// In the order of the keys asked for.
    pub records: Vec<Option<Record>>,
}

#[derive(Clone, Debug)]
pub struct Batch {
    /// What every record written by this batch gets.
    pub revision: Revision,
    /// Records that must have this revision, or be absent.
    pub expect: Vec<(String, Option<Revision>)>,
    pub put: Vec<(String, Vec<u8>)>,
    pub count: BTreeMap<String, i64>,
    /// `(index, member)` to its new score, or to `None` to remove it.
    pub index: BTreeMap<(&'static str, u64), Option<i64>>,
}

impl Default for Batch {
    fn default() -> Self {
        Self {
            revision: Revision(fastrand::i64(1..)),
            expect: Vec::new(),
            put: Vec::new(),
            count: BTreeMap::new(),
            index: BTreeMap::new(),
        }
    }
}

#[async_trait]
pub trait Ledger: Send + Sync {
    async fn read(&self, scope: &str, keys: &[String]) -> Result<Snapshot>;

    /// Applies all of the batch, or none if an expectation fails. Applying a batch again changes
    /// nothing and is true while its first record still has its revision, so a lost reply is safe.
    async fn apply(&self, scope: &str, batch: &Batch) -> Result<bool>;

    /// The first `limit` members whose score is in `scores`, lowest first.
    async fn range(
        &self,
        scope: &str,
        index: &str,
        scores: RangeInclusive<i64>,
        limit: usize,
    ) -> Result<Vec<u64>>;

    /// One consistent view of the scope's counters. Those at zero are left out.
    async fn counters(&self, scope: &str) -> Result<BTreeMap<String, i64>>;

    /// Every scope that holds a record, sorted.
    async fn scopes(&self) -> Result<Vec<String>>;

    /// Deletes a scope, whose indexes are among `indexes`.
    async fn remove(&self, scope: &str, indexes: &[&str]) -> Result<()>;

    /// Takes or renews one of `limit` permits, which lapses after `ttl`.
    async fn acquire(&self, name: &str, holder: u64, limit: u32, ttl: Duration) -> Result<bool>;

    async fn release(&self, name: &str, holder: u64) -> Result<()>;

    /// How many permits of this name are held.
    async fn holders(&self, name: &str) -> Result<u32>;
}
