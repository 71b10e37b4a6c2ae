//! A merged pull request that may become a task.

use serde::{Deserialize, Serialize};
use slipway_recipes::digest::Digest;
use slipway_recipes::vocabulary::Skip;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Candidate {
    /// A [`ChangeId`](slipway_recipes::vocabulary::ChangeId).
    pub pr: u64,
    pub title: String,
    /// Kept only for a pull request that will be tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commits: Option<Commits>,
    /// The artifact that holds what its forge says of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub about: Option<Digest>,
}

/// `base` and `solved` belong together: all that differs between them is the pull request's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commits {
    pub base: String,
    pub solved: String,
    /// Where the pull request landed on the branch.
    pub merge: String,
    /// The last of its own commits, if git still has them.
    pub head: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Screening {
    Try,
    Skip(Skip),
    /// It passed, but `max_candidates` others did first.
    BeyondLimit,
}
