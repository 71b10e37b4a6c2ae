//! Where a repository's submodules may be fetched from. The repository names them, so it must not
//! be able to point a worker at any host or folder that it likes.

use url::Url;

use super::forge;
use super::git::Git;
use crate::data::{Location, Settings};
use crate::support::fault::{Fault, Result};

#[derive(Clone)]
pub struct Submodules {
    settings: Settings,
    /// The URL of the repository that holds them, if that is known.
    parent: Option<Url>,
    /// Whether that repository itself comes over the network.
    is_online: bool,
    other_hosts: Vec<String>,
}

/// A submodule's repository, and where its own submodules come from; or why it cannot be had.
pub(crate) type Opened = std::result::Result<(Git, Submodules), String>;

impl Submodules {
    pub fn of(location: &Location, git: &Git, other_hosts: &[String], settings: &Settings) -> Self {
        let own = match location {
            Location::Url(url) => Some(url.clone()),
            Location::Clone(_) => git.origin_url().or(Some(location.to_string())),
            Location::Upload(_) | Location::Unreadable(_) => None,
        };
        Self {
            settings: settings.clone(),
            parent: own.as_deref().and_then(as_url),
            is_online: matches!(location, Location::Url(_)),
            other_hosts: other_hosts.into(),
        }
    }

    pub(super) fn open(&self, git: &Git, tree: &str, path: &str, commit: &str) -> Result<Opened> {
        let written = git.submodule_url(tree, path)?.ok_or("`.gitmodules` gives no URL".to_owned());
        let url = written.and_then(|written| self.allowed(&written));
        let inner = Self { parent: url.clone().ok(), ..self.clone() };
        let url = match (git.checked_out(path, commit), url) {
            (Some(git), _) => return Ok(Ok((git, inner))),
            (None, Ok(url)) => url,
            (None, Err(why)) => return Ok(Err(why)),
        };
        let login = forge::git_login(&self.settings, url.as_str());
        match Git::snapshot(url.as_str(), commit, &self.settings.cache_dir, login) {
            Ok(git) => Ok(Ok((git, inner))),
            // An outage must not decide what a task holds. A clone, though, may be used offline.
            Err(fault @ Fault::Transient(_)) if self.is_online => Err(fault),
            Err(fault) => Ok(Err(fault.to_string())),
        }
    }

    fn allowed(&self, written: &str) -> std::result::Result<Url, String> {
        let parent = self.parent.as_ref();
        let beside = |parent: &Url| {
            Url::parse(&format!("{}/", parent.as_str().trim_end_matches('/')))?.join(written)
        };
        let url = if written.starts_with('.') {
            parent.and_then(|parent| beside(parent).ok())
        } else {
            as_url(written)
        };
        let url = url.ok_or("its URL cannot be resolved")?;
        let host = url.host_str().map(str::to_lowercase);
        match parent.filter(|parent| parent.host_str() == host.as_deref()) {
            // The repository's own protocol and port are the ones known to work, and to be allowed.
            Some(parent) => {
                let mut own = parent.clone();
                own.set_path(url.path());
                Ok(own)
            }
            None => match host {
                Some(host)
                    if self.other_hosts.contains(&host) && url.scheme().starts_with("http") =>
                {
                    Ok(url)
                }
                Some(host) if self.other_hosts.contains(&host) => {
                    Url::parse(&format!("https://{host}{}", url.path()))
                        .map_err(|error| error.to_string())
                }
                Some(host) => Err(format!("{host} is not in submodule_hosts")),
                None => Err("its URL names a folder".into()),
            },
        }
    }
}

/// Git also takes a path, and `user@host:path`.
fn as_url(text: &str) -> Option<Url> {
    let url = match text.split_once(':') {
        _ if text.starts_with('/') => Url::from_file_path(text).ok()?,
        Some((host, path)) if !path.starts_with("//") => {
            Url::parse(&format!("ssh://{host}/{path}")).ok()?
        }
        _ => Url::parse(text).ok()?,
    };
    let is_local = url.scheme() == "file" && !url.has_host();
    (is_local || ["http", "https", "ssh", "git"].contains(&url.scheme()) && url.has_host())
        .then_some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_own_host_and_the_listed_ones_are_asked() {
        let submodules = Submodules {
            settings: Settings::default(),
            parent: as_url("https://own.example/a/b.git"),
            is_online: true,
            other_hosts: vec!["listed.example".into()],
        };
        for (written, expected) in [
            ("../c.git", Some("https://own.example/a/c.git")),
            ("git@own.example:d/e.git", Some("https://own.example/d/e.git")),
            ("http://OWN.example:8080/d/e", Some("https://own.example/d/e")),
            ("git://listed.example/d/e", Some("https://listed.example/d/e")),
            ("https://own.example@other.example/d/e", None),
            ("https://own.example.other.example/d/e", None),
            ("/srv/git/e", None),
            ("file:///srv/git/e", None),
            ("ext::true", None),
        ] {
            assert_eq!(
                submodules.allowed(written).ok().as_ref().map(Url::as_str),
                expected,
                "{written}"
            );
        }
    }
}
