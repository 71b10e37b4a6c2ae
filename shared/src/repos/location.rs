//! Opening a campaign's repository, wherever it is.

use std::path::Path;

use super::forge;
use super::git::{Freshness, Git};
use crate::data::{Location, Settings};
use crate::storage::artifacts::Artifacts;
use crate::support::fault::{self, blocking};

impl Location {
    /// Whether opening it would ask a git host for anything.
    pub fn needs_fetch(&self, cache: &Path, freshness: &Freshness) -> bool {
        matches!(self, Self::Url(url) if !Git::mirror_suffices(url, cache, freshness))
    }

    /// The commit that `git_ref` is at now, or its start if that is all that `git_ref` gives.
    pub async fn tip(&self, git_ref: &str, settings: &Settings) -> fault::Result<String> {
        let (location, git_ref) = (self.clone(), git_ref.to_owned());
        let login = forge::git_login(settings, &self.to_string());
        blocking(move || match location {
            Self::Clone(folder) => Git::open_clone(&folder)?.resolve(&git_ref),
            Self::Url(url) => Git::remote_tip(&url, &git_ref, login),
            Self::Upload(_) => Err(fault::Fault::Permanent("an upload never moves".into())),
        })
        .await
    }

    /// `uploads` is the artifact store and the campaign's name, if it has been enqueued.
    pub async fn open(
        &self,
        settings: &Settings,
        freshness: Freshness,
        uploads: Option<(&Artifacts, &str)>,
    ) -> fault::Result<Git> {
        let cache = settings.cache_dir.clone();
        match (self.clone(), uploads) {
            (Self::Clone(folder), _) => blocking(move || Git::open_clone(&folder)).await,
            (Self::Url(url), _) => {
                let login = forge::git_login(settings, &url);
                blocking(move || Git::mirror(&url, &cache, freshness, login)).await
            }
            (Self::Upload(upload), Some((artifacts, campaign))) => {
                Git::download(upload, artifacts, campaign, &cache).await
            }
            (Self::Upload(_), None) => {
                Err(fault::Fault::Permanent("an upload needs its artifact store".into()))
            }
        }
    }
}
