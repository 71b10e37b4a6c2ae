//! A campaign as the command line gives it.

use std::path::{Path, PathBuf};

use clap::Args;
use slipway_shared::campaign_file::{CampaignFile, Draft, split_pull_request};
use slipway_shared::data::{Location, Repo, Settings};
use slipway_shared::repos::forge::github::account;

use crate::exit::usage;

/// A campaign: a file, or a repository with the defaults. Flags override the file.
#[derive(Args)]
pub struct CampaignArguments {
    /// A local clone, a git URL or OWNER/NAME; or pull requests, as URLs, OWNER/NAME#12 or a file of them
    #[arg(required_unless_present = "config", conflicts_with = "config")]
    repo: Vec<String>,
    /// The campaign file
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
    /// swe_next or swe_gen
    #[arg(long)]
    recipe: Option<String>,
    /// strict, or wide for more tasks, graded by the whole suite
    #[arg(long, value_name = "RULES")]
    accept: Option<String>,
    /// How many tasks to export, or `all`
    #[arg(long, value_name = "N")]
    target: Option<String>,
    /// Try only these pull requests
    #[arg(long, value_name = "N", value_delimiter = ',')]
    pr: Vec<u64>,
    /// Only what was merged on this day (UTC) or later
    #[arg(long, value_name = "DATE")]
    since: Option<String>,
    /// Only what was merged on this day (UTC) or earlier
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
    /// Also try commits that belong to no pull request
    #[arg(long)]
    commits: bool,
    /// Where the tasks go
    #[arg(long, value_name = "DIR")]
    out: Option<String>,
}

impl CampaignArguments {
    pub fn load(&self, settings: &Settings) -> anyhow::Result<CampaignFile> {
        let mut draft =
            self.config.as_deref().map_or(Ok(Draft::default()), Draft::read).map_err(usage)?;
        for (key, value) in [
            ("pipeline.recipe", &self.recipe),
            ("pipeline.options.accept", &self.accept),
            ("pipeline.options.target", &self.target),
            ("pipeline.options.since", &self.since),
            ("pipeline.options.until", &self.until),
            ("pipeline.options.commits", &self.commits.then(|| "true".into())),
            ("output.destination", &self.out),
        ] {
            value.iter().for_each(|value| draft.set(key, value));
        }
        match &self.repo[..] {
            [] => {}
            [first, ..] if split_pull_request(first).is_some() || Path::new(first).is_file() => {
                draft.set_list("source.urls", &self.repo)
            }
            [only] => draft.set("source.repo.url", only),
            several => draft.set_list("source.repos", several),
        }
        if !self.pr.is_empty() {
            draft.set_list("pipeline.options.pr_numbers", &self.pr);
        }
        let file = check(&draft, settings)?;
        file.notices.iter().for_each(|notice| eprintln!("notice: {notice}"));
        let is_on_github = |repo: &Repo| match &repo.location {
            Location::Url(url) => account::repository_at(settings, url).is_some(),
            _ => false,
        };
        if file.campaign.repos.iter().any(is_on_github) && account::token(settings).is_none() {
            eprintln!(
                "notice: there is no GitHub token here, so Slipway gets 60 requests an hour and waits when they are spent; set GITHUB_TOKEN"
            );
        }
        Ok(file)
    }
}

pub fn check(draft: &Draft, settings: &Settings) -> anyhow::Result<CampaignFile> {
    draft.check(&std::env::current_dir()?, settings).map_err(usage)
}
