//! The forge seam: what git does not know about pull requests, and their host does.

pub mod github;
mod seam;

use crate::data::campaign::Repo;
use crate::data::settings::Settings;
use crate::support::fault::Result;
pub use seam::{About, Forge, Landing};

/// The forge that hosts the repository. With none, its merge messages are all that is known.
pub fn of(repo: &Repo, settings: &Settings) -> Result<Option<Box<dyn Forge>>> {
    Ok(github::GitHub::of(repo, settings)?.map(|github| Box::new(github) as _))
}

/// A git setting that lets a fetch from `url` see a private repository.
pub(super) fn git_login(settings: &Settings, url: &str) -> Option<(String, String)> {
    github::account::git_login(settings, url)
}
