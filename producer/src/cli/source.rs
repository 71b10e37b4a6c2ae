//! A campaign's repositories or pull requests, as the command line gives them.

use std::path::Path;

use clap::Args;
use serde_json::{Value, json};
use slipway_shared::campaign_file::{lists_pull_requests, owner_on_github, split_pull_request};
use slipway_shared::data::Settings;

#[derive(Args)]
pub struct SourceArguments {
    /// Local clones, git URLs or OWNER/NAME; or pull requests, as URLs or OWNER/NAME#12; or a file
    /// with one of either kind on each line
    #[arg(conflicts_with_all = ["search", "owner"])]
    repo: Vec<String>,
    /// The repositories that a search of GitHub finds, the most starred first
    #[arg(long, value_name = "QUERY", conflicts_with = "owner")]
    search: Option<String>,
    /// The repositories of a GitHub organisation or user, but for forks
    #[arg(long, visible_alias = "org", value_name = "NAME")]
    owner: Option<String>,
    /// The most to take of those [default: 100 of a search, and all of an owner's]
    #[arg(long, value_name = "N")]
    max_repos: Option<u32>,
}

impl SourceArguments {
    /// Of which one is needed, unless a campaign file is.
    pub const CHOICES: [&str; 3] = ["repo", "search", "owner"];

    /// Each key below `source` that they give, with its text or its list.
    pub fn keys(&self, settings: &Settings) -> Vec<(&'static str, Value)> {
        let is_file = |text: &str| Path::new(text).is_file();
        let names_pull_requests = |text: &str| match is_file(text) {
            true => lists_pull_requests(Path::new(text)),
            false => split_pull_request(text).is_some(),
        };
        let named = match &self.repo[..] {
            [] => None,
            [first, ..] if names_pull_requests(first) => Some(("urls", json!(self.repo))),
            [only] if owner_on_github(only, &settings.github_url).is_some() => {
                Some(("owner", json!(only)))
            }
            [only] if !is_file(only) => Some(("repo.url", json!(only))),
            several => Some(("repos", json!(several))),
        };
        let flags = [
            ("search", self.search.clone()),
            ("owner", self.owner.clone()),
            ("max_repos", self.max_repos.map(|most| most.to_string())),
        ];
        let flags = flags.into_iter().filter_map(|(key, value)| Some((key, value?.into())));
        named.into_iter().chain(flags).collect()
    }
}
