//! Finding repositories on GitHub: those that a search matches, or those of one owner.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::Value;
use slipway_recipes::pattern;

use super::super::answers::items;
use super::account;
use super::client::Client;
use crate::data::{Location, Repo, Settings};
use crate::support::fault::{Fault, Result};
use crate::support::retry::{self, Timing};

const PAGE: usize = 100;
/// GitHub gives no more of one search.
const MAX_PAGES: usize = 10;

#[derive(Clone, Debug)]
pub struct Search {
    pub query: Query,
    pub most: usize,
}

#[derive(Clone, Debug)]
pub enum Query {
    /// In the syntax of GitHub's search.
    Words(String),
    /// An organisation or a user. Its forks are left out, as a search leaves them out.
    Owner(String),
}

impl Query {
    pub fn text(&self) -> &str {
        let (Self::Words(text) | Self::Owner(text)) = self;
        text
    }
}

pub struct Matches {
    /// The most starred first.
    pub repos: Vec<Repo>,
    /// With those that were not taken.
    pub total: usize,
}

impl Search {
    pub async fn run(&self, settings: &Settings) -> Result<Matches> {
        let mut pages =
            Pages { client: Client::new(settings)?, timing: settings.timing(), stars: [].into() };
        let total = match &self.query {
            Query::Words(words) => pages.search(words, self.most).await?,
            Query::Owner(owner) => pages.owned_by(owner).await?,
        };
        let mut found = Vec::from_iter(pages.stars);
        found.sort_by_key(|(_, stars)| Reverse(*stars));
        let repo = |(name, _)| {
            let url = format!("{}/{name}", settings.github_url);
            Some(Repo {
                name: account::repository_at(settings, &url)?,
                location: Location::Url(url),
                git_ref: "HEAD".into(),
                pr_numbers: Vec::new(),
                origin: None,
            })
        };
        Ok(Matches { repos: found.into_iter().filter_map(repo).take(self.most).collect(), total })
    }
}

struct Pages {
    client: Client,
    timing: Timing,
    /// Of each repository that has been seen, by its name.
    stars: BTreeMap<String, u64>,
}

impl Pages {
    /// Past what one search gives, it searches again below the fewest stars that it has seen.
    async fn search(&mut self, words: &str, most: usize) -> Result<usize> {
        let (mut query, mut total) = (words.to_owned(), 0);
        loop {
            let before = self.stars.len();
            for page in 1..=MAX_PAGES {
                let text =
                    String::from_iter(url::form_urlencoded::byte_serialize(query.as_bytes()));
                let path = format!("/search/repositories?q={text}&sort=stars&order=desc");
                let answer = self.get(&path, page).await?.unwrap_or_default();
                total = total.max(answer["total_count"].as_u64().unwrap_or(0) as usize);
                self.add(items(&answer["items"]));
                if items(&answer["items"]).count() < PAGE || self.stars.len() >= most {
                    return Ok(total);
                }
            }
            match self.stars.values().min().filter(|_| self.stars.len() > before) {
                Some(fewest) => query = with_at_most(words, *fewest),
                None => return Ok(total),
            }
        }
    }

    async fn owned_by(&mut self, owner: &str) -> Result<usize> {
        // Only the first shows an organisation's private repositories.
        for kind in ["orgs", "users"] {
            let path = format!("/{kind}/{owner}/repos?sort=full_name");
            for page in 1.. {
                let Some(answer) = self.get(&path, page).await? else { break };
                self.add(items(&answer).filter(|repo| repo["fork"] != true));
                if items(&answer).count() < PAGE {
                    return Ok(self.stars.len());
                }
            }
        }
        Err(Fault::Permanent(format!("GitHub has no organisation or user {owner}")))
    }

    async fn get(&self, path: &str, page: usize) -> Result<Option<Value>> {
        let path = format!("{path}&per_page={PAGE}&page={page}");
        let ask = || async {
            match self.client.get(&path, None).await?.map(|answer| answer.body) {
                Some(answer) if answer["incomplete_results"] == true => {
                    Err(Fault::Transient("GitHub ran out of time for the search; narrow it".into()))
                }
                answer => Ok(answer),
            }
        };
        retry::for_a_while(self.timing, ask).await
    }

    fn add<'a>(&mut self, repos: impl Iterator<Item = &'a Value>) {
        self.stars.extend(repos.filter_map(|repo| {
            Some((repo["full_name"].as_str()?.into(), repo["stargazers_count"].as_u64()?))
        }));
    }
}

/// The search for those of its matches that have at most so many stars.
fn with_at_most(words: &str, most: u64) -> String {
    let own = pattern!(r"(?i)(?:^|\s)stars:(?:(>)?=?(\d+))?\S*");
    let least = own.captures(words).and_then(|bound| {
        Some(
            bound.get(2)?.as_str().parse::<u64>().ok()?
                + u64::from(bound.get(1).is_some() && !bound[0].contains('=')),
        )
    });
    format!("{} stars:{}..{most}", own.replace_all(words, "").trim(), least.unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_further_search_keeps_the_lower_bound_of_the_first() {
        for (own, least) in [
            ("", 0),
            (" stars:>500", 501),
            (" stars:>=500", 500),
            (" Stars:500..9000", 500),
            (" stars:<9000", 0),
            (" stars:*..9000", 0),
        ] {
            assert_eq!(with_at_most(&format!("a{own} b"), 700), format!("a b stars:{least}..700"));
        }
    }
}
