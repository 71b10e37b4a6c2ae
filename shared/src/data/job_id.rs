//! The number by which messages and the ledger name a job.

use serde::{Deserialize, Serialize};

const POSITION_BITS: u32 = 24;

/// A job's place in candidate order: its repository's position, then its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JobId(pub(crate) u64);

impl JobId {
    /// Work for the campaign as a whole.
    pub const CAMPAIGN: Self = Self(1 << 52);
    pub(crate) const MAX_PER_REPO: usize = (1 << POSITION_BITS) - 2;

    pub fn expansion(repo: u32) -> Self {
        Self(u64::from(repo) << POSITION_BITS)
    }

    pub fn pull_request(repo: u32, position: u32) -> Self {
        Self(Self::expansion(repo).0 + 1 + u64::from(position))
    }

    /// The position of the job's repository in the campaign.
    pub fn repo(self) -> u32 {
        (self.0 >> POSITION_BITS) as u32
    }

    pub(crate) fn onward(self) -> impl Iterator<Item = Self> {
        (self.0..).map(Self)
    }

    pub(crate) fn score(self) -> i64 {
        self.0 as i64
    }

    pub(crate) fn key(&self) -> String {
        self.0.to_string()
    }
}
