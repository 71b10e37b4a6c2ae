//! What belongs to a machine or a fleet, not to a campaign.
//!
//! Each key comes from the YAML file that `SLIPWAY_SETTINGS` names, or from `SLIPWAY_<KEY>`.
//! In a variable, `__` leads into a map: `SLIPWAY_MAX_SANDBOXES__LOCAL`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::campaign::{SandboxKind, check_run_id};
use crate::support::fault::{Fault, OrFault, Result};
use crate::support::retry::Timing;

pub(crate) const PUBLIC_GITHUB: &str = "https://github.com";
pub(crate) const PUBLIC_GITLAB: &str = "https://gitlab.com";

/// The outside services whose rate can be limited.
pub(crate) const SERVICES: [&str; 8] =
    ["git", "github", "gitlab", "openai", "anthropic", "docker", "modal", "daytona"];

/// It has no `Debug`, because its URLs may hold passwords.
#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// For campaigns that name no sandbox.
    pub sandbox: SandboxKind,
    /// Dependency layers and git mirrors. Safe to delete while nothing runs.
    pub cache_dir: PathBuf,
    /// The most gigabytes that the cache and its Docker images may keep.
    pub cache_limit_gb: f64,
    /// What an hour of one of a sandbox's cores costs, for the report and the dashboard.
    pub core_hour_usd: f64,
    /// An interpreter for the `local` sandbox to try before those that it finds.
    #[serde(rename = "python")]
    pub runtime: Option<PathBuf>,
    /// The Docker network that builds run on, such as `host`.
    pub docker_build_network: Option<String>,
    /// The version of Modal's own client that Slipway claims to be. Modal refuses old ones.
    pub modal_client_version: String,
    /// Where Daytona builds images and runs sandboxes, if not in the project's default region.
    pub daytona_region: Option<String>,
    /// Where `OWNER/NAME` is, and the only host that gets the GitHub token.
    pub github_url: String,
    /// For a server whose API is not where GitHub Enterprise has it.
    pub github_api_url: Option<String>,
    /// The GitLab server that gets `GITLAB_TOKEN`.
    pub gitlab_url: String,
    /// Further GitLab servers, by a name. Each gets `GITLAB_TOKEN_<NAME>`.
    pub gitlab_servers: BTreeMap<String, String>,
    pub amqp_url: Option<String>,
    pub redis_url: Option<String>,
    pub artifacts_url: Option<String>,
    /// Starts the name of every queue and key, so that fleets can share servers.
    pub namespace: String,
    /// The only folder that a collector may export into, if set.
    pub export_root: Option<PathBuf>,
    /// The most sandboxes at once on each provider, across the fleet.
    pub max_sandboxes: BTreeMap<String, u32>,
    /// The most requests a second to each of [`SERVICES`], across the fleet.
    pub requests_per_sec: BTreeMap<String, f64>,
    /// How long a silent worker keeps a job. Too short, and a busy worker loses its work.
    pub lease_sec: f64,
    /// Tries of one stage before its pull request counts as failed.
    pub max_attempts: u32,
    /// The wait before the second try. It doubles for each further one.
    pub retry_sec: f64,
}

impl Default for Settings {
    fn default() -> Self {
        let variable = |name| std::env::var_os(name).filter(|v| !v.is_empty()).map(PathBuf::from);
        let cache =
            variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
        Self {
            sandbox: SandboxKind::Local,
            cache_dir: cache.unwrap_or_else(std::env::temp_dir).join("slipway"),
            cache_limit_gb: 20.0,
            core_hour_usd: 0.05,
            runtime: None,
            github_url: std::env::var("GH_HOST")
                .map_or(PUBLIC_GITHUB.into(), |host| format!("https://{host}")),
            github_api_url: None,
            gitlab_url: match std::env::var("GITLAB_HOST").unwrap_or_default() {
                none if none.is_empty() => PUBLIC_GITLAB.into(),
                url if url.contains("://") => url,
                host => format!("https://{host}"),
            },
            gitlab_servers: BTreeMap::new(),
            docker_build_network: None,
            modal_client_version: "1.7.1".into(),
            daytona_region: None,
            amqp_url: None,
            redis_url: None,
            artifacts_url: None,
            namespace: "slipway".into(),
            export_root: None,
            max_sandboxes: BTreeMap::new(),
            requests_per_sec: BTreeMap::new(),
            lease_sec: 30.0,
            max_attempts: 5,
            retry_sec: 2.0,
        }
    }
}

impl Settings {
    pub fn load() -> Result<Self> {
        let mut sources = config::Config::builder();
        if let Ok(path) = std::env::var("SLIPWAY_SETTINGS") {
            sources = sources.add_source(config::File::new(&path, config::FileFormat::Yaml));
        }
        let environment = config::Environment::with_prefix("SLIPWAY")
            .prefix_separator("_")
            .separator("__")
            .ignore_empty(true);
        let loaded =
            sources.add_source(environment).build().and_then(config::Config::try_deserialize);
        let mut settings: Self = loaded.or_permanent("read the settings")?;
        settings.cache_dir =
            std::path::absolute(&settings.cache_dir).or_permanent("find cache_dir")?;
        settings.github_url.truncate(settings.github_url.trim_end_matches('/').len());
        settings
            .check()
            .map(|()| settings)
            .map_err(|problem| Fault::Permanent(format!("the setting {problem}")))
    }

    fn check(&self) -> std::result::Result<(), String> {
        let rates = self.requests_per_sec.values().map(|rate| ("requests_per_sec", *rate));
        for (key, value) in
            [("lease_sec", self.lease_sec), ("retry_sec", self.retry_sec)].into_iter().chain(rates)
        {
            if !(0.001..=86_400.0).contains(&value) {
                return Err(format!("{key} must be from 0.001 to 86400"));
            }
        }
        if !(0.0..1e9).contains(&self.cache_limit_gb) {
            return Err("cache_limit_gb must be a number of gigabytes, from 0".into());
        }
        if !(0.0..1e9).contains(&self.core_hour_usd) {
            return Err("core_hour_usd must be a number of dollars, from 0".into());
        }
        if let Some(service) =
            self.requests_per_sec.keys().find(|service| !SERVICES.contains(&service.as_str()))
        {
            return Err(format!(
                "requests_per_sec names {service}; choose from {}",
                SERVICES.join(", ")
            ));
        }
        if let Some((name, _)) = self
            .max_sandboxes
            .iter()
            .find(|(name, most)| **most == 0 || name.parse::<SandboxKind>().is_err())
        {
            return Err(format!("max_sandboxes.{name} must name a sandbox, and be 1 or more"));
        }
        let is_url =
            |text: &String| url::Url::parse(text).is_ok_and(|url| url.scheme().starts_with("http"));
        if !self.gitlab_servers.values().chain([&self.gitlab_url]).all(is_url) {
            return Err(
                "gitlab_url, and each of gitlab_servers, must be a URL such as https://gitlab.com"
                    .into(),
            );
        }
        let is_id = |id: &String| !id.is_empty() && id.chars().all(|c| c.is_ascii_graphic());
        if !self.daytona_region.iter().all(is_id) {
            return Err("daytona_region must be an id from `daytona region list`".into());
        }
        check_run_id(&self.namespace).map(drop).map_err(|problem| format!("namespace: {problem}"))
    }

    pub fn timing(&self) -> Timing {
        Timing {
            lease: Duration::from_secs_f64(self.lease_sec),
            first_retry: Duration::from_secs_f64(self.retry_sec),
            max_attempts: self.max_attempts.max(1),
        }
    }
}

/// An environment variable without the space around it. One that is blank counts as not set.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
