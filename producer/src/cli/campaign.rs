//! A campaign as the command line gives it.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use serde_json::Value;
use slipway_shared::campaign_file::{CampaignFile, Draft};
use slipway_shared::data::{Location, Repo, Settings};
use slipway_shared::repos::forge::github::{Matches, account};

use super::source::SourceArguments;
use crate::exit::usage;

/// A campaign: a file, or repositories with the defaults. Flags override the file.
#[derive(Args)]
#[command(group = ArgGroup::new("campaign").args(SourceArguments::CHOICES).arg("config").required(true))]
pub struct CampaignArguments {
    #[command(flatten)]
    source: SourceArguments,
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
    /// The most tasks from any one repository
    #[arg(long, value_name = "N")]
    target_per_repo: Option<String>,
    /// Try only code under these licences, by their SPDX ids
    #[arg(long, visible_alias = "licenses", value_name = "ID", value_delimiter = ',')]
    licences: Vec<String>,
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
    pub async fn load(&self, settings: &Settings) -> anyhow::Result<CampaignFile> {
        let mut draft =
            self.config.as_deref().map_or(Ok(Draft::default()), Draft::read).map_err(usage)?;
        for (key, value) in [
            ("pipeline.recipe", &self.recipe),
            ("pipeline.options.accept", &self.accept),
            ("pipeline.options.target", &self.target),
            ("pipeline.options.target_per_repo", &self.target_per_repo),
            ("pipeline.options.since", &self.since),
            ("pipeline.options.until", &self.until),
            ("pipeline.options.commits", &self.commits.then(|| "true".into())),
            ("output.destination", &self.out),
        ] {
            value.iter().for_each(|value| draft.set(key, value));
        }
        set_source(&mut draft, &self.source.keys(settings));
        if !self.licences.is_empty() {
            draft.set_list("pipeline.options.licences", &self.licences);
        }
        if !self.pr.is_empty() {
            draft.set_list("pipeline.options.pr_numbers", &self.pr);
        }
        let file = with_repos(check(&draft, settings)?, settings).await?;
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

pub fn set_source(draft: &mut Draft, keys: &[(&str, Value)]) {
    for (key, value) in keys {
        let key = format!("source.{key}");
        match value.as_array() {
            Some(all) => draft.set_list(&key, &Vec::from_iter(all.iter().flat_map(Value::as_str))),
            None => draft.set(&key, value.as_str().unwrap_or("")),
        }
    }
}

/// Asks GitHub for the repositories, if the file leaves them to a search.
pub async fn with_repos(
    mut file: CampaignFile,
    settings: &Settings,
) -> anyhow::Result<CampaignFile> {
    let Some(search) = &file.search else { return Ok(file) };
    let (Matches { repos, total }, query) = (search.run(settings).await?, search.query.text());
    let more = match repos.len() {
        0 => return Err(usage(format!("GitHub has no repository for `{query}`"))),
        taken if taken == search.most => "raise `max_repos` for more",
        _ => "GitHub gives no more of one search",
    };
    file.notices.extend((repos.len() < total).then(|| {
        format!(
            "of {total} repositories, the {} with the most stars are taken; {more}",
            repos.len()
        )
    }));
    file.campaign.repos = repos;
    Ok(file)
}
