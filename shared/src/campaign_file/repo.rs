//! The ways to name a repository or a pull request.

use std::path::{Path, PathBuf};

use slipway_recipes::pattern;

use crate::data::{Location, Repo, page_of};
use crate::repos::git::Git;

/// Reads a local path, a git URL or `OWNER/NAME`, in that order of preference.
pub fn parse_repo(text: &str, base: &Path, github: &str) -> Result<Repo, String> {
    let path = absolute(text, base);
    let short = on_github(text, github).or_else(|| on_gitlab(text));
    let text = if path.is_dir() { text } else { short.as_deref().unwrap_or(text) };
    let mut origin = None;
    let (name, location) = if path.is_dir() {
        let path = path.canonicalize().map_err(|error| format!("cannot open {text}: {error}"))?;
        let git = Git::open_clone(&path).map_err(|fault| fault.to_string())?;
        origin = git.origin_url();
        let name = origin.as_deref().and_then(hosted_name);
        (name.unwrap_or_else(|| folder_name(&path.to_string_lossy())), Location::Clone(path))
    } else if is_git_url(text) {
        refuse_credentials(text)?;
        let name = hosted_name(text).unwrap_or_else(|| folder_name(text));
        (name, Location::Url(text.trim_end_matches('/').into()))
    } else if pattern!(r"^\w[\w-]*/[\w.-]+$").is_match(text) {
        let name = text.trim_end_matches(".git");
        (name.into(), Location::Url(format!("{github}/{name}")))
    } else {
        return Err(format!("`{text}` is not a folder, a git URL or OWNER/NAME"));
    };
    let origin = origin.as_deref().and_then(page_of);
    Ok(Repo { name, location, git_ref: "HEAD".into(), pr_numbers: Vec::new(), origin })
}

/// Reads a pull request's URL, or `OWNER/NAME#12`, as its repository with that one number.
pub(crate) fn parse_pull_request(text: &str, base: &Path, github: &str) -> Result<Repo, String> {
    refuse_credentials(text)?;
    let (repo, number) = split_pull_request(text).ok_or(format!(
        "`{text}` is not a pull request's URL, OWNER/NAME#NUMBER or a file of them"
    ))?;
    Ok(Repo { pr_numbers: vec![number], ..parse_repo(repo, base, github)? })
}

pub fn split_pull_request(text: &str) -> Option<(&str, u64)> {
    let form = pattern!(
        r"^(?:(\S+?/\S+?)(?:/pulls?|(?:/-)?/merge_requests)/|([\w-]+/[\w.-]+)#)([1-9]\d{0,8})(?:[/?#]\S*|\.diff|\.patch|\.git)?$"
    );
    let parts = form.captures(text)?;
    Some((parts.get(1).or(parts.get(2))?.as_str(), parts[3].parse().ok()?))
}

/// `OWNER/NAME` from any address of a repository's pages.
fn on_github(text: &str, github: &str) -> Option<String> {
    let parts = path_on(github, text)?;
    Some(format!("{}/{}", parts.first()?, parts.get(1)?))
}

/// The organisation or the user whose own page `text` is.
pub fn owner_on_github<'a>(text: &'a str, github: &str) -> Option<&'a str> {
    match path_on(github, text)?[..] {
        [owner] | ["orgs", owner, ..] => Some(owner),
        _ => None,
    }
}

/// The parts of an address on `server`, as a browser shows it or a person types it.
fn path_on<'a>(server: &str, text: &'a str) -> Option<Vec<&'a str>> {
    fn bare(url: &str) -> &str {
        url.trim_start_matches("https://").trim_start_matches("http://").trim_start_matches("www.")
    }
    let path = bare(text).strip_prefix(bare(server))?.strip_prefix('/')?;
    Some(path.split(['?', '#']).next()?.split_terminator('/').collect())
}

/// A project's URL, from any address of its pages. GitLab starts the rest of each with `/-/`.
fn on_gitlab(text: &str) -> Option<String> {
    let url = if text.starts_with("gitlab.com/") { format!("https://{text}") } else { text.into() };
    url.starts_with("http").then(|| url.split("/-/").next().unwrap_or(&url).into())
}

/// Resolves a path from a campaign file, in which no shell has expanded `~`.
pub fn absolute(text: &str, base: &Path) -> PathBuf {
    match (text.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => base.join(text),
    }
    .components()
    .collect()
}

/// A campaign is stored in the ledger, where no secret may go.
pub fn refuse_credentials(text: &str) -> Result<(), String> {
    match url::Url::parse(text) {
        Ok(url) if url.password().is_some() || (url.scheme().starts_with("http") && !url.username().is_empty()) => {
            Err("the URL holds credentials; give them through the environment or git's credential helper".into())
        }
        _ => Ok(()),
    }
}

fn is_git_url(text: &str) -> bool {
    pattern!(r"^(?:(?:https?|ssh|git|file)://.|\w[\w.-]*@\w[\w.-]*:)").is_match(text)
}

/// The last two parts of a URL's path, if it points to a host.
fn hosted_name(url: &str) -> Option<String> {
    let path = match url.split_once("://") {
        Some(("file", _)) => return None,
        Some((_, rest)) => rest.split_once('/')?.1,
        None => url.split_once(':').filter(|_| is_git_url(url))?.1,
    };
    let mut parts = path.trim_end_matches('/').trim_end_matches(".git").rsplit('/');
    let name = parts.next()?;
    Some(parts.next().map_or(name.into(), |owner| format!("{owner}/{name}")))
}

fn folder_name(path: &str) -> String {
    let path = path.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/');
    path.rsplit('/').next().unwrap_or(path).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::PUBLIC_GITHUB;

    #[test]
    fn every_spelling_gives_the_name() {
        for text in [
            "a/b",
            "github.com/a/b/tree/main?x#y",
            "https://github.com/a/b.git/",
            "git@host:a/b.git",
            "gitlab.com/top/a/b/-/tree/main",
            "ssh://git@host:22/x/a/b",
        ] {
            assert_eq!(
                parse_repo(text, Path::new("/nowhere"), PUBLIC_GITHUB).unwrap().name,
                "a/b",
                "{text}"
            );
        }
    }

    #[test]
    fn secrets_and_options_are_not_repositories() {
        for text in [
            "https://token@host/a/b",
            "ssh://a:secret@host/b",
            "--upload-pack=x",
            "ext::sh",
            "./gone",
        ] {
            let problem = parse_repo(text, Path::new("/nowhere"), PUBLIC_GITHUB).unwrap_err();
            assert!(!problem.contains("secret") && !problem.contains("token@"), "{problem}");
        }
    }
}
