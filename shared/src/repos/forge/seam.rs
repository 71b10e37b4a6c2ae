//! What Slipway asks of a forge, and the shape of the answers.

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use slipway_recipes::author::Issue;
use slipway_recipes::credentials;
use slipway_recipes::digest::Digest;

use crate::data::Repo;
use crate::support::fault::Result;

/// One repository on a site that hosts pull requests.
#[async_trait]
pub trait Forge: Send + Sync {
    /// The name under which the fleet limits its requests: one of `settings::SERVICES`.
    fn service(&self) -> &'static str;

    /// Has it ask again for whatever it was told before `time`.
    fn refresh_older_than(&mut self, time: std::time::SystemTime);

    /// Refuses a repository that is missing or huge, before any of it is fetched.
    async fn check(&self) -> Result<()>;

    /// Where the repository's pull requests landed: those that it names, or else its newest.
    /// `tip` is the branch's commit. An answer holds for as long as that stays the same.
    async fn landings(&self, repo: &Repo, tip: &str, max_prs: usize) -> Result<Vec<Landing>>;

    /// What was written about each pull request, given by its number and merge commit. One that
    /// landed at another commit is left out, since a subject's `(#12)` may name an issue.
    async fn about(&self, landed: &BTreeMap<u64, String>) -> Result<BTreeMap<u64, About>>;

    /// Fetches [`About::unread_issues`].
    async fn read_issues(&self, about: &mut About) -> Result<()>;
}

/// Where a forge says that a pull request landed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Landing {
    pub pr: u64,
    /// The merge commit, the squash commit, or the last of a rebased series.
    pub merge: String,
    pub head: String,
    /// How many commits it has, if that is known.
    pub commits: Option<u64>,
    /// Known only for a fast-forward on a forge that may have rebased it.
    #[serde(default)]
    pub originals: Option<Originals>,
}

impl Landing {
    pub fn is_fast_forward(&self) -> bool {
        self.merge == self.head
    }
}

/// A pull request's own commits, by what a rebase keeps of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Originals {
    /// Newest first.
    pub marks: Vec<Digest>,
    /// Seconds since 1970.
    pub merged_at: Option<i64>,
}

impl Originals {
    pub fn mark(authored: i64, message: &str) -> Digest {
        Digest::of_parts([authored.to_string().as_str(), message.replace('\r', "").trim()])
    }
}

/// What a pull request says, as it was when it was first read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct About {
    #[serde(deserialize_with = "credentials::read")]
    pub title: String,
    #[serde(deserialize_with = "credentials::read")]
    pub body: String,
    pub issues: Vec<Issue>,
    /// Linked issues that have not been read yet. On GitLab, the merge request that links them.
    pub unread_issues: Vec<u64>,
}
