//! A campaign: which pull requests to try, by which rules, and where the tasks go.

mod file;
mod foreign;
mod keys;
mod llm;
mod pipeline;
mod repo;
mod section;
mod source;
mod values;
mod yaml;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use slipway_recipes::digest::Digest;
use slipway_recipes::rules::Rules;
use strum::{Display, EnumString, VariantNames};

use crate::stage::Stage;
pub use file::{CampaignFile, DEFAULT_CAMPAIGN_DIR, Draft};
pub use repo::{Location, Repo, split_pull_request};
pub use values::check_run_id;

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
    /// The Python image that the sandbox has at hand. Fixed when the campaign is created, so that
    /// every worker and every later run makes the same choices.
    #[serde(default)]
    pub default_image: Option<String>,
    pub llm: Llm,
    pub sandbox: SandboxKind,
    pub output: Output,
}

impl Campaign {
    /// What each of its pull requests goes through before it may be exported.
    pub fn stages(&self) -> impl Iterator<Item = Stage> + use<> {
        Stage::pipeline(self.rules.audit.is_some())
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
    pub api_key_env: Option<String>,
    /// Calls at once, across the fleet.
    pub max_concurrent: Option<u32>,
    pub budget_usd: Option<f64>,
    /// Dollars for a million tokens, in and out.
    pub prices: Option<(f64, f64)>,
    /// The text that replaces the recipe's prompt.
    pub prompt: Option<String>,
}

impl Llm {
    /// Slipway keeps no price list, which would go stale. A dear guess makes a budget err low.
    pub const ASSUMED_PRICES: (f64, f64) = (15.0, 75.0);

    pub fn micro_usd(&self, input_tokens: u64, output_tokens: u64) -> u64 {
        let (input, output) = self.prices.unwrap_or(Self::ASSUMED_PRICES);
        (input_tokens as f64 * input + output_tokens as f64 * output).ceil() as u64
    }

    /// How the manifest names the author.
    pub fn author(&self) -> String {
        match self.provider {
            Provider::None => "none".into(),
            provider => format!("{provider}/{}", self.model),
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Provider {
    None,
    Openai,
    Anthropic,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantNames,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SandboxKind {
    Local,
    Docker,
    Modal,
    Daytona,
}

impl SandboxKind {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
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

/// Why a campaign was refused, and where in its file.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub struct CampaignError {
    pub file: Option<String>,
    pub line: Option<usize>,
    /// Dotted, or empty for the file as a whole.
    pub key: String,
    pub problem: String,
}

impl CampaignError {
    fn new(line: Option<usize>, key: &str, problem: impl Into<String>) -> Self {
        Self { file: None, line, key: key.into(), problem: problem.into() }
    }
}

impl std::fmt::Display for CampaignError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}, line {line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, _) => {}
        }
        if !self.key.is_empty() {
            write!(f, "{}: ", self.key)?;
        }
        f.write_str(&self.problem)
    }
}
