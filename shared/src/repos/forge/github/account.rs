//! Which GitHub there is, and the token for it. The token goes to that host alone.

use std::process::{Command, Stdio};
use std::sync::OnceLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::data::settings::{PUBLIC_GITHUB, Settings};

pub const PUBLIC: &str = PUBLIC_GITHUB;
const TOKEN_VARIABLES: [&str; 3] = ["GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN"];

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
pub fn api_roots(settings: &Settings) -> (String, String) {
    let rest =
        settings.github_api_url.clone().unwrap_or_else(|| match settings.github_url.as_str() {
            PUBLIC => "https://api.github.com".into(),
            enterprise => format!("{enterprise}/api/v3"),
        });
    let rest = rest.trim_end_matches('/');
    (rest.into(), rest.trim_end_matches("/v3").into())
}

pub fn token(settings: &Settings) -> Option<&'static str> {
    static TOKEN: OnceLock<Option<String>> = OnceLock::new();
    let from_gh = || {
        let host = settings.github_url.split("://").last()?;
        let output = Command::new("gh")
            .args(["auth", "token", "--hostname", host])
            .stdin(Stdio::null())
            .output()
            .ok()?;
        String::from_utf8(output.stdout).ok().filter(|_| output.status.success())
    };
    let usable = |token: String| Some(token.trim().to_owned()).filter(|token| !token.is_empty());
    let find = || {
        TOKEN_VARIABLES
            .iter()
            .find_map(|name| usable(std::env::var(name).ok()?))
            .or_else(|| usable(from_gh()?))
    };
    TOKEN.get_or_init(find).as_deref()
}

/// A git setting that lets a fetch from `url` see a private repository.
pub fn git_login(settings: &Settings, url: &str) -> Option<(String, String)> {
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

    #[test]
    fn only_the_configured_host_is_github() {
        let public = Settings { github_url: PUBLIC.into(), ..Settings::default() };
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
