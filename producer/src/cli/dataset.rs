//! The arguments of the commands that keep a dataset, its images and the cache.

use std::path::PathBuf;

use chrono::NaiveDate;
use clap::{Args, Subcommand};
use slipway_recipes::dataset::{Filter, SplitBy, Splits};

use super::common::{Concurrency, Keeping, Sandboxes};

#[derive(Subcommand)]
pub enum Dataset {
    /// Count tasks by repository, language, label and split
    Stats(Choice),
    /// Merge exports into one, without duplicates, filtered and split
    Build(BuildArguments),
    /// Verify every task again, list those that have rotted, and accept edits that pass
    Check(CheckArguments),
    /// Take a task out of its destination, and keep it out
    Reject(RejectArguments),
    /// Send a dataset to the Hugging Face Hub, with the `hf` command
    Push(HubArguments),
    /// Turn a download from the Hub into the export that was sent
    Unpack(UnpackArguments),
}

/// Exports, and which of their tasks are wanted.
#[derive(Args)]
pub struct Choice {
    /// The exports
    #[arg(value_name = "DIR", default_value = "out")]
    pub exports: Vec<PathBuf>,
    /// Only tasks whose line of the manifest meets this, such as kind=bug or solve_rate<0.5
    #[arg(long = "where", visible_alias = "filter", value_name = "CONDITION")]
    conditions: Vec<Filter>,
    /// Only tasks in these languages
    #[arg(long, value_name = "NAMES")]
    language: Option<String>,
    /// Only what was merged on this day (UTC) or later
    #[arg(long, value_name = "DATE")]
    since: Option<NaiveDate>,
    /// Only what was merged on this day (UTC) or earlier
    #[arg(long, value_name = "DATE")]
    until: Option<NaiveDate>,
}

impl Choice {
    pub fn filters(&self) -> Result<Vec<Filter>, String> {
        let shorthands = [
            self.language.as_ref().map(|names| format!("language={names}")),
            self.since.map(|day| format!("merged_at>={day}")),
            self.until.map(|day| format!("merged_at<={day}")),
        ];
        let shorthands = shorthands.into_iter().flatten().map(|text| text.parse());
        self.conditions.iter().cloned().map(Ok).chain(shorthands).collect()
    }
}

#[derive(Args)]
pub struct BuildArguments {
    #[command(flatten)]
    pub choice: Choice,
    /// A new folder, or one that an earlier build wrote
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// Leave out these tasks and their duplicates: ids such as OWNER__NAME-123, or a file of them
    #[arg(long, value_name = "IDS")]
    pub exclude: Vec<String>,
    /// Keep duplicates, each in the split of its original
    #[arg(long)]
    pub keep_duplicates: bool,
    /// Shares, as in train=0.9,test=0.1, or first days, as in test=2026-06-01 [default: as the folder was last built, or train=1]
    #[arg(long, value_name = "SPLITS")]
    pub split: Option<Splits>,
    /// What the shares divide: repo, or date
    #[arg(long, value_name = "WHAT")]
    pub split_by: Option<SplitBy>,
    /// Another seed gives the splits other repositories [default: as the folder was last built, or 0]
    #[arg(long)]
    pub seed: Option<u64>,
    /// Its name in Harbor's registry [default: slipway/ and the folder's name]
    #[arg(long, value_name = "ORG/NAME")]
    pub name: Option<String>,
}

#[derive(Args)]
pub struct CheckArguments {
    /// An export, or one task by its name or its folder
    #[arg(value_name = "DIR", default_value = "out")]
    pub place: String,
    /// Check only the tasks that have been edited
    #[arg(long)]
    pub edited: bool,
    #[command(flatten)]
    pub keeping: Keeping,
    #[command(flatten)]
    pub on: Sandboxes,
}

#[derive(Args)]
pub struct RejectArguments {
    /// Its name, or its folder
    pub task: String,
    /// What is wrong with it
    #[arg(long, value_name = "TEXT", required_unless_present = "undo")]
    pub why: Option<String>,
    /// Put back a task that was rejected, or set aside for failing a check
    #[arg(long, conflicts_with = "why")]
    pub undo: bool,
    /// Its destination [default: that of the newest campaign that has it, or `out`]
    #[arg(long = "in", visible_alias = "out", value_name = "DIR")]
    pub place: Option<String>,
}

#[derive(Args)]
pub struct HubArguments {
    /// An export
    #[arg(value_name = "DIR")]
    pub export: PathBuf,
    /// The dataset's name on the Hub
    #[arg(long, value_name = "OWNER/NAME")]
    pub repo: String,
    /// Let anyone read it
    #[arg(long)]
    pub public: bool,
}

#[derive(Args)]
pub struct UnpackArguments {
    /// What `hf download` wrote
    #[arg(value_name = "DIR")]
    pub download: PathBuf,
    /// A new folder [default: the download's own]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Images {
    /// Build, verify and push each task's two images, and write a copy of the export that names them
    Push(ImageArguments),
}

#[derive(Args)]
pub struct ImageArguments {
    /// An export
    #[arg(value_name = "DIR")]
    pub export: PathBuf,
    /// What the images' names start with, such as registry.example.com/team
    #[arg(long, value_name = "HOST/PATH")]
    pub registry: String,
    /// Where the copy goes
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// Push even if anyone can pull the images, and so read the private tests
    #[arg(long)]
    pub public: bool,
    #[command(flatten)]
    pub concurrency: Concurrency,
}

#[derive(Args)]
pub struct CacheArguments {
    #[command(subcommand)]
    pub command: Option<CacheCommand>,
}

#[derive(Subcommand)]
pub enum CacheCommand {
    /// Remove what is not in use, the least recently used first
    Prune {
        /// Until so many gigabytes are left [default: the setting cache_limit_gb]
        #[arg(long, value_name = "GB", value_parser = super::common::amount)]
        max_gb: Option<f64>,
        /// And whatever has not been used for so many days
        #[arg(long, value_name = "DAYS")]
        older_than: Option<u32>,
        /// Everything
        #[arg(long, conflicts_with_all = ["max_gb", "older_than"])]
        all: bool,
    },
}
