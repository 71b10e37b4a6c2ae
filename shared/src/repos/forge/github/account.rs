//! Which GitHub there is, and the token for it. The token goes to that host alone.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::data::{Settings, variable};

/// In the order that `gh` tries them.
const CLOUD_TOKENS: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];
const SERVER_TOKENS: [&str; 2] = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];

/// `OWNER/NAME`, if `url` is a repository on the configured GitHub.
pub fn repository_at(settings: &Settings, url: &str) -> Option<String> {
    let server = &settings.github_url;
    let host = server.split("://").last()?;
    let prefixes = [format!("{server}/"), format!("git@{host}:"), format!("ssh://git@{host}/")];
    let name =
        prefixes.iter().find_map(|prefix| url.strip_prefix(prefix))?.trim_end_matches(".git");
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    (is_plain && name.split('/').count() == 2).then(|| name.into())
}

/// The REST API's root, and the root under which `/graphql` is.
pub(crate) fn api_roots(settings: &Settings) -> (String, String) {
    let rest = settings.github_api_url.clone().unwrap_or_else(|| match cloud_host(settings) {
        Some(host) => format!("https://api.{host}"),
        None => format!("{}/api/v3", settings.github_url),
    });
    let rest = rest.trim_end_matches('/');
    (rest.into(), rest.trim_end_matches("/v3").into())
}

/// The server's name if GitHub itself runs it, and `None` for a GitHub Enterprise Server.
fn cloud_host(settings: &Settings) -> Option<String> {
    let host = url::Url::parse(&settings.github_url).ok()?.host_str()?.to_owned();
    match host == "github.com" || host.ends_with(".github.com") {
        true => Some("github.com".into()),
        false => host.ends_with(".ghe.com").then_some(host),
    }
}

/// The variables that may hold a token for the configured server. The others are for another host.
pub(crate) fn token_variables(settings: &Settings) -> [&'static str; 2] {
    if cloud_host(settings).is_some() { CLOUD_TOKENS } else { SERVER_TOKENS }
}

pub fn token(settings: &Settings) -> Option<&'static str> {
    static BY_SERVER: Mutex<BTreeMap<String, Option<&str>>> = Mutex::new(BTreeMap::new());
    let mut known = BY_SERVER.lock().unwrap_or_else(PoisonError::into_inner);
    let find = || find_token(settings).map(|token| &*token.leak());
    *known.entry(settings.github_url.clone()).or_insert_with(find)
}

fn find_token(settings: &Settings) -> Option<String> {
    let from_gh = || {
        let host = settings.github_url.split("://").last()?;
        let output = Command::new("gh")
            .args(["auth", "token", "--hostname", host])
            .stdin(Stdio::null())
            .output()
            .ok()?;
        let token = String::from_utf8(output.stdout).ok()?.trim().to_owned();
        (output.status.success() && !token.is_empty()).then_some(token)
    };
    token_variables(settings).into_iter().find_map(variable).or_else(from_gh)
}

/// A git setting that lets a fetch from `url` see a private repository.
pub(crate) fn git_login(settings: &Settings, url: &str) -> Option<(String, String)> {
    repository_at(settings, url)?;
    let login = BASE64_STANDARD.encode(format!("x-access-token:{}", token(settings)?));
    Some((
        format!("http.{}/.extraHeader", settings.github_url),
        format!("Authorization: Basic {login}"),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::PUBLIC_GITHUB;

    #[test]
    fn each_kind_of_host_has_its_own_tokens_and_api() {
        for (server, variables, api) in [
            (PUBLIC_GITHUB, CLOUD_TOKENS, "https://api.github.com"),
            ("https://WWW.GitHub.com", CLOUD_TOKENS, "https://api.github.com"),
            ("https://team.ghe.com", CLOUD_TOKENS, "https://api.team.ghe.com"),
            ("https://github.com.example", SERVER_TOKENS, "https://github.com.example/api/v3"),
            ("https://notghe.com", SERVER_TOKENS, "https://notghe.com/api/v3"),
        ] {
            let settings = Settings { github_url: server.into(), ..Settings::default() };
            assert_eq!((token_variables(&settings), &*api_roots(&settings).0), (variables, api));
        }
    }

    #[test]
    fn only_the_configured_host_is_github() {
        let public = Settings { github_url: PUBLIC_GITHUB.into(), ..Settings::default() };
        for url in ["https://github.com/a/b", "git@github.com:a/b.git"] {
            assert_eq!(repository_at(&public, url).as_deref(), Some("a/b"));
        }
        for url in
            ["https://github.com.example/a/b", "http://github.com/a/b", "https://github.com/a"]
        {
            assert_eq!(repository_at(&public, url), None);
        }
        assert_eq!(
            api_roots(&public),
            ("https://api.github.com".into(), "https://api.github.com".into())
        );
        let enterprise = Settings { github_url: "https://git.example".into(), ..public };
        assert_eq!(
            api_roots(&enterprise),
            ("https://git.example/api/v3".into(), "https://git.example/api".into())
        );
    }
}
