//! The arguments of the commands that work on exported tasks.

use std::path::PathBuf;

use clap::Args;
use clap::builder::PossibleValuesParser;
use slipway_recipes::audit::{Check, Effort};
use slipway_shared::data::SandboxKind;

use super::common::{Keeping, Sandboxes};

#[derive(Args)]
pub struct VerifyArguments {
    /// A task, a folder of tasks, or an export
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    #[command(flatten)]
    pub keeping: Keeping,
    #[command(flatten)]
    pub on: Sandboxes,
}

#[derive(Args)]
pub struct AuditArguments {
    #[command(flatten)]
    pub tasks: VerifyArguments,
    /// Run only these. What an earlier audit of the same files found in the others is kept
    #[arg(long, value_delimiter = ',', value_parser = check_names())]
    checks: Vec<String>,
    /// How many plain runs the reference must pass
    #[arg(long, value_name = "N", default_value_t = Effort::default().runs, value_parser = clap::value_parser!(u32).range(1..=100))]
    pub runs: u32,
    /// The time for leaving out one task's hunks
    #[arg(long, value_name = "SECONDS", default_value_t = Effort::default().budget_sec)]
    pub budget_sec: u64,
    /// A jobs folder of `harbor run`, from which to record each task's solve rate
    #[arg(long, value_name = "DIR")]
    pub harbor_results: Vec<PathBuf>,
    /// Where the evidence goes [default: `audits` in the tasks' export, or else here]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

impl AuditArguments {
    pub fn checks(&self) -> Vec<Check> {
        match &self.checks[..] {
            [] => Check::ALL.into(),
            names => names.iter().filter_map(|name| name.parse().ok()).collect(),
        }
    }
}

fn check_names() -> PossibleValuesParser {
    PossibleValuesParser::new(Check::ALL.iter().map(<&str>::from).chain(["none"]))
}

#[derive(Args)]
pub struct GradeArguments {
    /// A task; with --predictions, an export or a folder of tasks
    pub task: PathBuf,
    #[command(flatten)]
    pub fix: GivenFix,
    /// Whose attempt this is, in the task's solve rate. `oracle` and `nop` do not count
    /// [default: a prediction's model, or else `grade`]
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    #[command(flatten)]
    pub on: Sandboxes,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct GivenFix {
    /// A unified diff against the workspace
    #[arg(long, value_name = "FILE")]
    pub patch: Option<PathBuf>,
    /// An edited copy of the workspace
    #[arg(long, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// Patches for many tasks, in SWE-bench's format
    #[arg(long, value_name = "FILE")]
    pub predictions: Option<PathBuf>,
}

#[derive(Args)]
pub struct ShellArguments {
    /// A task's folder
    pub task: PathBuf,
    /// Start with the files in this edited copy of the workspace
    #[arg(long, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// Keep the workspace in this new folder [default: TASK-edits, if you change anything]
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,
    /// local or docker [default: SLIPWAY_SANDBOX, else local]
    #[arg(long)]
    pub sandbox: Option<SandboxKind>,
    /// What to run in place of a shell
    #[arg(last = true)]
    pub command: Vec<String>,
}
