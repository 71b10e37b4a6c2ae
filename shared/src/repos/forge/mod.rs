//! The forge seam: what git does not know about pull requests, and their host does.

mod answers;
pub mod github;
mod gitlab;
mod seam;

use crate::data::{Repo, Settings};
use crate::support::fault::Result;
pub use seam::{About, Forge, Landing, Originals};

/// The forge that hosts the repository. With none, its merge messages are all that is known.
pub fn of(repo: &Repo, settings: &Settings) -> Result<Option<Box<dyn Forge>>> {
    Ok(match github::GitHub::of(repo, settings)? {
        Some(github) => Some(Box::new(github)),
        None => gitlab::GitLab::of(repo, settings)?.map(|gitlab| Box::new(gitlab) as _),
    })
}

/// A git setting that lets a fetch from `url` see a private repository.
pub(super) fn git_login(settings: &Settings, url: &str) -> Option<(String, String)> {
    github::account::git_login(settings, url).or_else(|| gitlab::git_login(settings, url))
}
