//! The command line. Commands and flags are part of the contract: they may be added, never removed.

mod campaign;
mod common;
mod dataset;
mod examples;
mod rollouts;
mod source;
mod tasks;

use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use slipway_shared::data::SandboxKind;

pub use campaign::{CampaignArguments, check, set_source, with_repos};
use common::amount;
pub use common::{Concurrency, Keeping};
pub use dataset::{
    BuildArguments, CacheArguments, CacheCommand, CheckArguments, Choice, Dataset, HubArguments,
    ImageArguments, Images, RejectArguments, UnpackArguments,
};
pub use rollouts::{ServeArguments, SolveArguments};
use source::SourceArguments;
pub use tasks::{AuditArguments, GradeArguments, ShellArguments, VerifyArguments};

/// Turns merged pull requests into verified Harbor tasks.
#[derive(Parser)]
#[command(name = "producer", version)]
#[command(after_help = "Exit status: 0, nothing failed (skips are normal); 1, something failed; \
                        2, bad usage or a bad campaign file.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print JSON lines
    #[arg(long, global = true)]
    pub json: bool,
    /// Print plain lines, even on a terminal
    #[arg(long, global = true)]
    pub no_ui: bool,
}

/// The command line, with its examples.
pub fn command(name: &'static str) -> clap::Command {
    examples::add_to(Cli::command().name(name))
}

/// Exits on bad usage, and after `--help`.
pub fn parse(name: &'static str) -> Cli {
    Cli::from_arg_matches(&command(name).get_matches()).unwrap_or_else(|error| error.exit())
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a campaign file with the recommended settings
    Init(InitArguments),
    /// Run a whole campaign in this process. Run it again to resume
    Run(RunArguments),
    /// Hand a campaign to the fleet. Given twice, it adds nothing
    Enqueue(EnqueueArguments),
    /// Show what would be tried and skipped, and estimate the cost. It starts no sandbox
    Plan(CampaignArguments),
    /// Show the counts of a campaign or a destination, by stage, reason and repository
    Status(StatusArguments),
    /// Tell one pull request's story, with its logs and its prompt
    Explain(ExplainArguments),
    /// Write one HTML page on a destination or a campaign: its funnel, skips, costs and pull requests
    Report(ReportArguments),
    /// Start no more of a campaign's stages
    Pause(Selector),
    /// Go on with a paused campaign
    Resume(ResumeArguments),
    /// End a campaign, and keep what it has exported
    Cancel(Selector),
    /// Requeue a campaign's failed pull requests
    Retry(Selector),
    /// List the campaigns
    List(ListArguments),
    /// Delete a finished campaign's records and artifacts. Its exported tasks stay
    Remove(Selector),
    /// Download the tasks and lists of a campaign or a destination
    Export(ExportArguments),
    /// Check each configured service, and say how to mend it
    Doctor(DoctorArguments),
    /// Check that tasks score 0 untouched, and 1 with their solution
    Verify(VerifyArguments),
    /// Check tasks for leaks, shortcuts, and weak, unfair or unsteady tests
    Audit(AuditArguments),
    /// Score your own fix of a task, or a model's predictions for an export
    Grade(GradeArguments),
    /// Open a task's workspace, as an agent gets it
    Shell(ShellArguments),
    /// Serve rollouts and their rewards over HTTP, for a trainer
    Serve(ServeArguments),
    /// Have an agent try each task blind, and list those that need a look
    Solve(SolveArguments),
    /// Merge, filter, split, check and publish exports
    #[command(subcommand)]
    Dataset(Dataset),
    /// Build the tasks' images once, and keep them in a registry
    #[command(subcommand)]
    Images(Images),
    /// Show what this machine keeps between campaigns, or prune it
    Cache(CacheArguments),
    /// Print a script that completes commands and flags in a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn may_fill_the_cache(&self) -> bool {
        matches!(
            self,
            Self::Run(_)
                | Self::Enqueue(_)
                | Self::Plan(_)
                | Self::Doctor(_)
                | Self::Verify(_)
                | Self::Audit(_)
                | Self::Grade(_)
                | Self::Shell(_)
                | Self::Serve(_)
                | Self::Solve(_)
                | Self::Images(_)
                | Self::Dataset(Dataset::Check(_))
        )
    }
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("campaign").args(SourceArguments::CHOICES).required(true))]
pub struct InitArguments {
    #[command(flatten)]
    pub source: SourceArguments,
    /// The file to write. It must not exist yet
    #[arg(
        long,
        short,
        visible_alias = "out",
        value_name = "FILE",
        default_value = "campaign.yaml"
    )]
    pub config: PathBuf,
    /// The model that writes, reviews and strengthens each task, within a budget, or `none`
    /// [default: one whose key is in the environment]
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub model: Option<String>,
}

#[derive(Args)]
pub struct RunArguments {
    #[command(flatten)]
    pub budget: Budget,
    #[command(flatten)]
    pub campaign: CampaignArguments,
    #[command(flatten)]
    pub concurrency: Concurrency,
    /// Fetch the repositories, and try only what the destination has not settled
    #[arg(long)]
    pub update: bool,
    /// First make again the tasks that have an earlier release's verifier, with the instructions that they have
    #[arg(long, requires = "update")]
    pub remake: bool,
}

#[derive(Args, Clone, Copy)]
pub struct Budget {
    /// Replace the campaign's `llm.budget_usd`
    #[arg(long, value_name = "DOLLARS", value_parser = amount)]
    pub budget_usd: Option<f64>,
    /// Replace the campaign's `execution.total_budget_usd`, which counts sandboxes too
    #[arg(long, value_name = "DOLLARS", value_parser = amount)]
    pub total_budget_usd: Option<f64>,
}

#[derive(Args)]
pub struct ResumeArguments {
    #[command(flatten)]
    pub campaign: Selector,
    #[command(flatten)]
    pub budget: Budget,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// Task folders, with their lists
    Harbor,
    /// swe-bench.jsonl, and the same as Parquet
    SweBench,
}

#[derive(Args)]
pub struct EnqueueArguments {
    #[command(flatten)]
    pub campaign: CampaignArguments,
    /// Show progress until the campaign ends
    #[arg(long)]
    pub wait: bool,
    /// Fetch the repositories, and try only what the destination has not settled
    #[arg(long)]
    pub update: bool,
}

#[derive(Args)]
pub struct StatusArguments {
    #[command(flatten)]
    pub campaign: Selector,
    /// Give each repository's row even for a campaign so large that this takes a while
    #[arg(long)]
    pub repos: bool,
}

#[derive(Args)]
pub struct ListArguments {
    /// Where `run` keeps its campaigns [default: .slipway]
    #[arg(long, value_name = "DIR")]
    pub campaign_dir: Option<PathBuf>,
}

#[derive(Args)]
pub struct ExportArguments {
    #[arg(long, default_value = "harbor")]
    pub format: Format,
    #[command(flatten)]
    pub campaign: Selector,
    /// The folder to write to [default: the campaign's destination, or `out` if that is on S3]
    #[arg(long, visible_alias = "destination", value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub struct DoctorArguments {
    /// The sandbox to try a tiny job on [default: the campaign's, else SLIPWAY_SANDBOX]
    #[arg(long)]
    pub sandbox: Option<SandboxKind>,
    /// Also check what this campaign needs, and build its newest candidate's environment
    #[arg(long, short, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

/// Picks a campaign that exists. With nothing given, it is the newest; a command that changes a
/// campaign then needs there to be only one.
#[derive(Args)]
pub struct Selector {
    /// The campaign's run_id, its destination, or one of its tasks
    #[arg(value_name = "NAME", conflicts_with_all = ["config", "run_id"])]
    pub name: Option<String>,
    #[command(flatten)]
    pub flags: SelectorFlags,
}

#[derive(Args)]
pub struct SelectorFlags {
    /// The campaign file
    #[arg(long, short, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The campaign's run_id
    #[arg(long, conflicts_with = "config")]
    pub run_id: Option<String>,
    /// Where `run` keeps its campaigns [default: .slipway]
    #[arg(long, value_name = "DIR", conflicts_with = "config")]
    pub campaign_dir: Option<PathBuf>,
}

impl Selector {
    pub fn into_flags(self) -> SelectorFlags {
        SelectorFlags { run_id: self.name.or(self.flags.run_id), ..self.flags }
    }
}

#[derive(Args)]
pub struct ExplainArguments {
    /// A number, OWNER/NAME#NUMBER, a commit or a task's name
    #[arg(value_name = "PR", required_unless_present = "pr")]
    pub pull_request: Option<String>,
    /// The destination or the run_id to look in [default: every campaign, the newest first]
    #[arg(value_name = "WHERE", conflicts_with_all = ["config", "run_id"])]
    pub place: Option<String>,
    /// The pull request, as a flag
    #[arg(long, conflicts_with = "pull_request")]
    pub pr: Option<String>,
    #[command(flatten)]
    pub campaign: SelectorFlags,
}

#[derive(Args)]
pub struct ReportArguments {
    #[command(flatten)]
    pub campaign: Selector,
    /// The file to write
    #[arg(long, value_name = "FILE", default_value = "report.html")]
    pub out: PathBuf,
    /// The most that is kept of each log, diff, instruction and list of tests
    #[arg(long, value_name = "KB", default_value = "64")]
    pub max_log_kb: NonZeroU32,
    /// The most that all of those may add to the file. Later pull requests are listed without them
    #[arg(long, value_name = "MB", default_value = "32")]
    pub max_details_mb: u32,
}
