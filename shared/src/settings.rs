//! What belongs to a machine or a fleet, not to a campaign.
//!
//! Each key comes from the YAML file that `SLIPWAY_SETTINGS` names, or from `SLIPWAY_<KEY>`.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use crate::campaign::SandboxKind;
use crate::fault::{Fault, OrFault, Result};
use crate::machine::Timing;

#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// For campaigns that name no sandbox.
    pub sandbox: SandboxKind,
    /// Dependency layers and git mirrors. Safe to delete while nothing runs.
    pub cache_dir: PathBuf,
    /// An interpreter for the `local` sandbox to try before those that it finds.
    pub python: Option<PathBuf>,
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
            python: None,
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
        let environment = config::Environment::with_prefix("SLIPWAY").ignore_empty(true);
        let loaded =
            sources.add_source(environment).build().and_then(config::Config::try_deserialize);
        let mut settings: Self = loaded.or_permanent("read the settings")?;
        settings.cache_dir =
            std::path::absolute(&settings.cache_dir).or_permanent("find cache_dir")?;
        for (key, seconds) in [("lease_sec", settings.lease_sec), ("retry_sec", settings.retry_sec)]
        {
            if !(0.001..=86_400.0).contains(&seconds) {
                return Err(Fault::Permanent(format!(
                    "the setting {key} must be from 0.001 to 86400"
                )));
            }
        }
        Ok(settings)
    }

    pub fn timing(&self) -> Timing {
        Timing {
            lease: Duration::from_secs_f64(self.lease_sec),
            first_retry: Duration::from_secs_f64(self.retry_sec),
            max_attempts: self.max_attempts.max(1),
        }
    }
}
