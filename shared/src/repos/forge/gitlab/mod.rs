//! What only GitLab knows: where merge requests landed, and what people wrote about each.

mod account;
mod client;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use slipway_recipes::author::Issue;

use super::answers::{Answer, Answers, commit_id, items, words_of};
use super::seam::{About, Forge, Landing, Originals};
use crate::data::{Location, Repo, Settings};
use crate::support::fault::Result;
use account::Project;
pub use account::git_login;
use client::{Client, PAGE};

const SERVICE: &str = "gitlab";
const LIST: &str = "/merge_requests";

/// A merge request that was merged.
#[derive(Serialize, Deserialize)]
struct Merged {
    landing: Landing,
    about: About,
}

impl Answer for Merged {
    fn is_blank(&self) -> bool {
        self.landing.is_fast_forward() && self.landing.commits.is_none()
    }
}

pub struct GitLab {
    client: Client,
    url: String,
    answers: Answers,
    /// The fast-forwards that [`Forge::landings`] gave. GitLab may have rebased each, and then only
    /// git shows where it landed. No subject can claim the number of one.
    fast_forwards: OnceLock<BTreeSet<u64>>,
}

#[async_trait]
impl Forge for GitLab {
    fn service(&self) -> &'static str {
        SERVICE
    }

    fn refresh_older_than(&mut self, time: std::time::SystemTime) {
        self.answers.fresh_since = time;
    }

    async fn check(&self) -> Result<()> {
        let ask = async {
            let project = self.client.get("", &[("statistics", "true".into())]).await?;
            // Only a project's members are told.
            Ok(project.map(|own| own.body["statistics"]["repository_size"].as_u64().unwrap_or(0)))
        };
        self.answers.check_size(&self.url, 1, ask).await
    }

    async fn landings(&self, repo: &Repo, tip: &str, max_prs: usize) -> Result<Vec<Landing>> {
        let mut numbers = repo.pr_numbers.clone();
        for page in (1..=max_prs.div_ceil(PAGE)).filter(|_| repo.pr_numbers.is_empty()) {
            let ask = async {
                let query = [("state", "merged"), ("order_by", "created_at"), ("sort", "desc")];
                let query = query.map(|(key, value)| (key, value.into()));
                let Some(found) = self.client.page(LIST, &query, page).await? else {
                    return Ok(None);
                };
                let listed = Vec::from_iter(self.keep(items(&found.body)).await?.into_keys());
                Ok(Some((listed, found.has_next)))
            };
            let (listed, has_next) =
                self.answers.get_or(&format!("page-{tip}-{page}"), ask).await?;
            numbers.extend(listed);
            if !has_next {
                break;
            }
        }
        let all = Vec::from_iter(self.merged(&numbers).await?.into_values().map(|own| own.landing));
        let fast_forwards = all.iter().filter(|landing| landing.is_fast_forward());
        self.fast_forwards.get_or_init(|| fast_forwards.map(|landing| landing.pr).collect());
        Ok(all)
    }

    async fn about(&self, landed: &BTreeMap<u64, String>) -> Result<BTreeMap<u64, About>> {
        let mut all = self.merged(&Vec::from_iter(landed.keys().copied())).await?;
        all.retain(|number, merged| {
            landed.get(number) == Some(&merged.landing.merge)
                || self.fast_forwards.get().is_some_and(|listed| listed.contains(number))
        });
        Ok(all.into_iter().map(|(number, merged)| (number, merged.about)).collect())
    }

    async fn read_issues(&self, about: &mut About) -> Result<()> {
        for number in std::mem::take(&mut about.unread_issues) {
            let ask = async {
                let closed =
                    self.client.all(&format!("{LIST}/{number}/closes_issues"), &[]).await?;
                // A token may see a confidential issue, and a task must not. Another tracker's has no `iid`.
                let is_usable =
                    |issue: &&Value| issue["confidential"] != true && issue["iid"].is_u64();
                let words = |issue: &Value| words_of(issue, "description");
                Ok(closed.map(|all| Vec::from_iter(all.iter().filter(is_usable).map(words))))
            };
            about.issues.extend(self.answers.get_or(&format!("issues-{number}"), ask).await?);
        }
        Ok(())
    }
}

impl GitLab {
    /// `None` for a local clone, and for a URL on any other host.
    pub fn of(repo: &Repo, settings: &Settings) -> Result<Option<Self>> {
        let Location::Url(url) = &repo.location else { return Ok(None) };
        let Some(project) = Project::at(settings, url) else { return Ok(None) };
        let url = format!("{}/{}", project.server, project.path);
        Ok(Some(Self {
            client: Client::new(&project)?,
            answers: Answers::of(settings, SERVICE, &url),
            fast_forwards: OnceLock::new(),
            url,
        }))
    }

    /// Those of `numbers` that were merged. One that was not may yet be, so that answer is not kept.
    async fn merged(&self, numbers: &[u64]) -> Result<BTreeMap<u64, Merged>> {
        let kept = |number: &u64| Some((*number, self.answers.get(&format!("merged-{number}"))?));
        let mut known = BTreeMap::from_iter(numbers.iter().filter_map(kept));
        let unknown = Vec::from_iter(numbers.iter().filter(|number| !known.contains_key(*number)));
        for batch in unknown.chunks(PAGE) {
            let query = Vec::from_iter(batch.iter().map(|number| ("iids[]", number.to_string())));
            known.extend(
                self.keep(self.client.all(LIST, &query).await?.unwrap_or_default().iter()).await?,
            );
        }
        Ok(known)
    }

    /// Reads and saves those of a list that were merged.
    async fn keep(&self, listed: impl Iterator<Item = &Value>) -> Result<BTreeMap<u64, Merged>> {
        let mut all = BTreeMap::new();
        for (request, mut merged) in
            Vec::from_iter(listed.filter_map(|own| Some((own, read(own)?))))
        {
            let (number, landing) = (merged.landing.pr, &mut merged.landing);
            let key = format!("merged-{number}");
            // After a fast-forward, only its commits show where it began.
            if landing.is_fast_forward() {
                let known = self.answers.however_old::<Merged>(&key).map(|known| known.landing);
                if let Some(known) = known.filter(|known| known.originals.is_some()) {
                    *landing = known;
                } else if let Some(commits) =
                    self.client.all(&format!("{LIST}/{number}/commits"), &[]).await?
                {
                    landing.commits = Some(commits.len() as u64).filter(|count| *count > 0);
                    landing.originals = Some(originals(request, &commits));
                }
            }
            if !landing.is_fast_forward() || landing.originals.is_some() {
                self.answers.save(&key, &merged);
            }
            all.insert(number, merged);
        }
        Ok(all)
    }
}

/// GitLab lists a request's commits newest first.
fn originals(request: &Value, commits: &[Value]) -> Originals {
    let time =
        |text: &Value| Some(chrono::DateTime::parse_from_rfc3339(text.as_str()?).ok()?.timestamp());
    let mark = |commit: &Value| {
        Some(Originals::mark(time(&commit["authored_date"])?, commit["message"].as_str()?))
    };
    Originals {
        marks: commits.iter().filter_map(mark).collect(),
        merged_at: time(&request["merged_at"]),
    }
}

fn read(request: &Value) -> Option<Merged> {
    let (pr, head) = (
        request["iid"].as_u64().filter(|_| request["state"] == "merged")?,
        commit_id(&request["sha"])?,
    );
    let squash = commit_id(&request["squash_commit_sha"]);
    let commits = squash.as_ref().map(|_| 1);
    let merge = commit_id(&request["merge_commit_sha"]).or(squash).unwrap_or_else(|| head.clone());
    let Issue { title, body } = words_of(request, "description");
    // Its issues cost a request, so they wait until it has a contrast.
    let about = About { title, body, issues: Vec::new(), unread_issues: vec![pr] };
    Some(Merged { landing: Landing { pr, merge, head, commits, originals: None }, about })
}
