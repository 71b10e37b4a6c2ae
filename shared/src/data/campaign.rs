//! A campaign: which pull requests to try, by which rules, and where the tasks go.

use std::path::PathBuf;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use slipway_recipes::digest::Digest;
use slipway_recipes::task::task_name;
use slipway_recipes::vocabulary::{ChangeId, Rules};

use super::job_id::JobId;
use super::stage::Stage;

pub const DEFAULT_ORG: &str = "slipway";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Campaign {
    pub run_id: String,
    /// A hash of what the user wrote, whatever its formatting.
    pub fingerprint: Digest,
    pub repos: Vec<Repo>,
    pub selection: Selection,
    pub rules: Rules,
    /// Only releases from before this day are installed.
    pub dependency_cutoff: NaiveDate,
    /// The image that the sandbox has at hand. Fixed when the campaign is created, so that
    /// every worker and every later run makes the same choices.
    #[serde(default)]
    pub default_image: Option<String>,
    pub llm: Llm,
    pub sandbox: SandboxKind,
    #[serde(default)]
    pub budget: Option<Budget>,
    pub output: Output,
}

/// The most that a campaign may spend on sandboxes and models together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Budget {
    pub micro_usd: u64,
    /// It is kept with the budget, so that workers with other settings still agree.
    pub core_hour_micro_usd: u64,
}

impl Budget {
    pub fn new(usd: f64, core_hour_usd: f64) -> Self {
        Self { micro_usd: micro_usd(usd), core_hour_micro_usd: micro_usd(core_hour_usd) }
    }

    pub fn usd(self) -> f64 {
        self.micro_usd as f64 / 1e6
    }

    pub fn core_hour_usd(self) -> f64 {
        self.core_hour_micro_usd as f64 / 1e6
    }
}

pub fn micro_usd(dollars: f64) -> u64 {
    (dollars * 1e6).round() as u64
}

impl Campaign {
    /// The name that a job's task has, or would have.
    pub fn task_name(&self, job: JobId, change: ChangeId) -> String {
        task_name(&self.repos[job.repo() as usize].name, change.0, self.rules.recipe)
    }

    /// What each of its pull requests goes through before it may be exported.
    pub fn stages(&self) -> impl Iterator<Item = Stage> + use<> {
        Stage::pipeline(self.rules.audit.is_some())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repo {
    /// `OWNER/NAME` where that is known; otherwise the folder's name.
    pub name: String,
    pub location: Location,
    pub git_ref: String,
    /// Empty means the history.
    pub pr_numbers: Vec<u64>,
    /// For a clone, the page of the repository that it was cloned from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
}

impl Repo {
    /// Where a browser finds it.
    pub fn page(&self) -> Option<String> {
        match &self.location {
            Location::Url(url) => page_of(url),
            _ => self.origin.clone(),
        }
    }
}

/// The page that a git URL stands for, without any credentials that the URL holds.
pub(crate) fn page_of(git_url: &str) -> Option<String> {
    let url = match git_url.contains("://") {
        true => url::Url::parse(git_url),
        false => url::Url::parse(&format!("ssh://{}", git_url.replacen(':', "/", 1))),
    };
    let url = url.ok().filter(|_| git_url.contains(':'))?;
    let server = match url.scheme() {
        "http" | "https" => url.origin().ascii_serialization(),
        "ssh" | "git" => format!("https://{}", url.host_str()?),
        _ => return None,
    };
    Some(server + url.path().trim_end_matches('/').trim_end_matches(".git"))
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Location {
    /// An absolute path.
    Clone(PathBuf),
    Url(String),
    /// A clone that was uploaded to the artifact store, for a fleet.
    Upload(Digest),
    /// A clone that could not be uploaded, and why.
    Unreadable(String),
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Clone(path) => path.display().fmt(f),
            Self::Url(url) => url.fmt(f),
            Self::Upload(artifact) => artifact.fmt(f),
            Self::Unreadable(_) => "an unreadable clone".fmt(f),
        }
    }
}

/// `target` counts across the campaign; the other limits apply to each repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    /// `None` means all.
    pub target: Option<u64>,
    pub max_candidates: usize,
    pub history_limit: usize,
    pub max_prs: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Llm {
    pub provider: Provider,
    pub model: String,
    pub endpoint: Option<String>,
    pub timeout_sec: u64,
    pub max_tokens: u32,
    /// Whether `max_tokens` is only the default, so that a reply which is cut off may get more.
    #[serde(default)]
    pub may_raise_max_tokens: bool,
    pub api_key_env: Option<String>,
    /// Calls at once, across the fleet.
    pub max_concurrent: Option<u32>,
    pub budget_usd: Option<f64>,
    /// Dollars for a million tokens, in and out.
    pub prices: Option<(f64, f64)>,
    /// The text that replaces the recipe's prompt.
    pub prompt: Option<String>,
    /// The model to ask when this one is down or overloaded.
    #[serde(default)]
    pub fallback: Option<Box<Llm>>,
}

impl Llm {
    /// Slipway keeps no price list, which would go stale. A high guess stops a budget early, not late.
    pub const ASSUMED_PRICES: (f64, f64) = (15.0, 75.0);

    pub fn micro_usd(&self, input_tokens: u64, output_tokens: u64) -> u64 {
        let (input, output) = self.prices.unwrap_or(Self::ASSUMED_PRICES);
        (input_tokens as f64 * input + output_tokens as f64 * output).ceil() as u64
    }

    /// This model, then each fallback.
    pub fn chain(&self) -> impl Iterator<Item = &Llm> {
        std::iter::successors(Some(self), |llm| llm.fallback.as_deref())
    }

    /// How the manifest names the author.
    pub fn author(&self) -> String {
        match self.provider {
            Provider::None => "none".into(),
            provider => format!("{provider}/{}", self.model),
        }
    }
}

slipway_recipes::words! {
    pub enum Provider {
        None,
        Openai,
        Anthropic,
    }

    #[strum(ascii_case_insensitive)]
    pub enum SandboxKind {
        Local,
        Docker,
        Modal,
        Daytona,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// An absolute path, or an `s3://` URL.
    pub destination: String,
    /// The destination as it was written, if that was a relative path.
    #[serde(default)]
    pub relative: Option<String>,
    pub org: String,
    pub dataset_name: String,
}

/// A run id names a folder and a part of the ledger. The same rule holds for other names.
pub fn check_run_id(text: &str) -> Result<String, String> {
    let is_valid = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && !text.contains("..")
        && text.len() <= 80;
    let expected = "a name of up to 80 letters, digits, `-`, `_` and `.`";
    if is_valid { Ok(text.into()) } else { Err(format!("expected {expected}, not `{text}`")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_holds_no_secret_and_a_local_path_has_none() {
        for url in ["https://me:secret@host/a/b.git/", "git@host:a/b.git", "ssh://git@host:22/a/b"]
        {
            assert_eq!(page_of(url).as_deref(), Some("https://host/a/b"), "{url}");
        }
        for url in ["/srv/a/b", "../b", "file:///srv/b", "javascript://a/b"] {
            assert_eq!(page_of(url), None, "{url}");
        }
    }
}
