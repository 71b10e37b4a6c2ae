//! Opening a campaign's repository, wherever it is.

use std::path::Path;

use super::forge;
use super::git::{Freshness, Git};
use crate::data::{Location, Settings};
use crate::storage::artifacts::Artifacts;
use crate::support::fault::{self, blocking};

/// Whether opening it would ask a git host for anything.
pub fn needs_fetch(location: &Location, cache: &Path, freshness: &Freshness) -> bool {
    matches!(location, Location::Url(url) if !Git::mirror_suffices(url, cache, freshness))
}

/// The commit that `git_ref` is at now, or its start if that is all that `git_ref` gives.
pub async fn tip(location: &Location, git_ref: &str, settings: &Settings) -> fault::Result<String> {
    let (location, git_ref) = (location.clone(), git_ref.to_owned());
    let login = forge::git_login(settings, &location.to_string());
    blocking(move || match location {
        Location::Clone(folder) => Git::open_clone(&folder)?.resolve(&git_ref),
        Location::Url(url) => Git::remote_tip(&url, &git_ref, login),
        Location::Upload(_) => Err(fault::Fault::Permanent("an upload never moves".into())),
        Location::Unreadable(why) => Err(fault::Fault::Permanent(why)),
    })
    .await
}

/// `uploads` is the artifact store and the campaign's name, if it has been enqueued.
pub async fn open(
    location: &Location,
    settings: &Settings,
    freshness: Freshness,
    uploads: Option<(&Artifacts, &str)>,
) -> fault::Result<Git> {
    let cache = settings.cache_dir.clone();
    match (location.clone(), uploads) {
        (Location::Clone(folder), _) => blocking(move || Git::open_clone(&folder)).await,
        (Location::Url(url), _) => {
            let login = forge::git_login(settings, &url);
            blocking(move || Git::mirror(&url, &cache, freshness, login)).await
        }
        (Location::Upload(upload), Some((artifacts, campaign))) => {
            Git::download(upload, artifacts, campaign, &cache).await
        }
        (Location::Upload(_), None) => {
            Err(fault::Fault::Permanent("an upload needs its artifact store".into()))
        }
        (Location::Unreadable(why), _) => Err(fault::Fault::Permanent(format!(
            "the clone could not be uploaded: {why}. Mend it, and enqueue again with `--update`"
        ))),
    }
}
