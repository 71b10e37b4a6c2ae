//! The user's `docker login`, from Docker's configuration or the credential helper that it names.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use slipway_shared::data::variable;
use slipway_shared::support::fault::{Fault, Result};
use tokio::io::AsyncWriteExt;

use super::name::{DOCKER_HUB, host_of};

/// A helper may wait for a keychain that nobody is there to unlock.
const HELPER_TIMEOUT: Duration = Duration::from_secs(60);
/// With this name, a registry that gives out identity tokens takes one as a password.
const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

/// It has no `Debug`, because it holds a secret.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Login {
    pub host: String,
    pub username: String,
    pub secret: String,
    pub is_identity_token: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    auths: BTreeMap<String, Entry>,
    creds_store: String,
    cred_helpers: BTreeMap<String, String>,
}

/// A login as the file has it, or as a helper prints it.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Entry {
    auth: String,
    #[serde(alias = "Username")]
    username: String,
    #[serde(alias = "Secret")]
    password: String,
    identitytoken: String,
}

impl Login {
    /// The registry as Docker's engine and its helpers know it.
    pub fn server(&self) -> &str {
        server_of(&self.host)
    }
}

fn server_of(host: &str) -> &str {
    if host == DOCKER_HUB { "https://index.docker.io/v1/" } else { host }
}

fn for_host<'a, T>(entries: &'a BTreeMap<String, T>, host: &str) -> Option<&'a T> {
    let spelled_otherwise = || entries.iter().find(|(server, _)| host_of(server) == host);
    entries.get(server_of(host)).or_else(|| Some(spelled_otherwise()?.1))
}

impl Config {
    /// Those in use, in the order that Docker asks them. One that cannot be read holds no login.
    pub fn all() -> Vec<Self> {
        let folder = variable("DOCKER_CONFIG").map(PathBuf::from);
        let folder = folder.or_else(|| Some(std::env::home_dir()?.join(".docker")));
        let file = folder.and_then(|at| std::fs::read_to_string(at.join("config.json")).ok());
        let read = |text: String| {
            // The parser's message could quote a secret.
            let unreadable = |_: &_| tracing::warn!("Docker's configuration is not valid JSON");
            serde_json::from_str(&text).inspect_err(unreadable).ok()
        };
        [variable("DOCKER_AUTH_CONFIG"), file].into_iter().flatten().filter_map(read).collect()
    }

    /// Whether it is worth asking for a [`Self::login`]. This runs no helper.
    pub fn may_know(&self, host: &str) -> bool {
        self.helper(host).is_some() || for_host(&self.auths, host).is_some()
    }

    fn helper(&self, host: &str) -> Option<&String> {
        for_host(&self.cred_helpers, host).or(Some(&self.creds_store)).filter(|it| !it.is_empty())
    }

    pub async fn login(&self, host: &str) -> Result<Option<Login>> {
        let entry = match self.helper(host) {
            Some(helper) => ask(&format!("docker-credential-{helper}"), server_of(host)).await?,
            None => for_host(&self.auths, host).cloned(),
        };
        Ok(entry.and_then(|entry| entry.login(host)))
    }
}

impl Entry {
    fn login(&self, host: &str) -> Option<Login> {
        let pair = String::from_utf8(BASE64_STANDARD.decode(&self.auth).ok()?).ok()?;
        let (username, secret, is_identity_token) =
            match pair.split_once(':').unwrap_or((&self.username, &self.password)) {
                _ if !self.identitytoken.is_empty() => (TOKEN_USER, &*self.identitytoken, true),
                ("<token>", token) => (TOKEN_USER, token, true),
                (username, password) => (username, password, false),
            };
        let (host, username, secret) = (host.into(), username.into(), String::from(secret));
        (!secret.is_empty()).then_some(Login { host, username, secret, is_identity_token })
    }
}

/// Nothing that a helper prints is passed on in a fault, since it may be a secret.
async fn ask(helper: &str, server: &str) -> Result<Option<Entry>> {
    let run = async {
        let mut command = tokio::process::Command::new(helper);
        command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.kill_on_drop(true).spawn().ok()?;
        // One that does not read its input may still answer.
        let _ = child.stdin.take()?.write_all(server.as_bytes()).await;
        child.wait_with_output().await.ok()
    };
    let output = tokio::time::timeout(HELPER_TIMEOUT, run).await.ok().flatten();
    let answer = output.and_then(|output| match output.status.success() {
        true => serde_json::from_slice(&output.stdout).ok().map(Some),
        false => output.stdout.starts_with(b"credentials not found").then_some(None),
    });
    answer.ok_or_else(|| {
        Fault::Denied(format!(
            "`{helper} get` is missing or fails for {server}; check `docker login`"
        ))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_login_is_found_for_its_own_registry_alone() {
        let auth = |pair: &str| BASE64_STANDARD.encode(pair);
        let config = json!({
            "auths": {
                "https://index.docker.io/v1/": {"auth": auth("hub:a:b")},
                "https://a.example/v2/": {"username": "plain", "password": "c"},
                "a.example:5000": {"auth": auth("someone:"), "identitytoken": "d"},
                "empty.example": {},
                "helped.example": {"auth": auth("stale:e")},
            },
            "credHelpers": {"helped.example": "that-is-not-installed"},
        });
        let config: Config = serde_json::from_value(config).unwrap();
        for (host, expected) in [
            (DOCKER_HUB, Some(("hub", "a:b", false))),
            ("a.example", Some(("plain", "c", false))),
            ("a.example:5000", Some((TOKEN_USER, "d", true))),
            ("a.example.net", None),
            ("empty.example", None),
        ] {
            let login = config.login(host).await.unwrap();
            let found = login.as_ref().map(|it| (&*it.username, &*it.secret, it.is_identity_token));
            assert_eq!(found, expected, "{host}");
        }
        assert!(matches!(config.login("helped.example").await, Err(Fault::Denied(_))));
    }
}
