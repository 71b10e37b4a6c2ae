//! What only GitHub knows: where rebased pull requests landed, and what people wrote about each.
//!
//! With a token this is GraphQL, in batches; without one, REST. Answers are cached on disk, so work
//! that was stopped by a limit goes on from where it was.

pub mod account;
mod client;
mod links;
mod search;

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use slipway_recipes::author::Issue;
use slipway_recipes::digest::Digest;

use super::answers::{Answer, Answers, commit_id, items, words_of};
use super::seam::{About, Forge, Landing};
use crate::data::{Location, Repo, Settings};
use crate::support::fault::Result;
use client::{Client, Found};
pub use search::{Matches, Query, Search};

pub(crate) const SERVICE: &str = "github";
const PAGE: usize = 100;
/// Small enough for GitHub to answer within its ten seconds.
const BATCH: usize = 50;

const HEADER: &str = "query($owner: String!, $name: String!";
const REPOSITORY: &str = "repository(owner: $owner, name: $name)";
const LANDING: &str = "number merged mergeCommit { oid } headRefOid commits { totalCount }";
const WORDS: &str = "title body closingIssuesReferences(first: 50) { nodes { title body } }";

/// A merged pull request.
#[derive(Serialize, Deserialize)]
struct Pull {
    landing: Landing,
    about: About,
}

impl Answer for Pull {
    /// One from REST's list has no count of commits, and never had issues.
    fn is_blank(&self) -> bool {
        self.about.issues.is_empty() && self.landing.commits.is_some()
    }
}

type Page = (Vec<Landing>, Option<String>);

pub(crate) struct GitHub {
    client: Client,
    server: String,
    name: String,
    answers: Answers,
}

#[async_trait]
impl Forge for GitHub {
    fn service(&self) -> &'static str {
        SERVICE
    }

    fn refresh_older_than(&mut self, time: std::time::SystemTime) {
        self.answers.fresh_since = time;
    }

    async fn check(&self) -> Result<()> {
        let ask = async {
            let repository = self.client.get(&format!("/repos/{}", self.name), None).await?;
            Ok(repository.map(|found| found.body["size"].as_u64().unwrap_or(0)))
        };
        self.answers.check_size(&self.name, 1 << 10, ask).await
    }

    async fn landings(&self, repo: &Repo, tip: &str, max_prs: usize) -> Result<Vec<Landing>> {
        if !repo.pr_numbers.is_empty() {
            let pulls = self.pulls(&repo.pr_numbers).await?;
            return Ok(pulls.into_values().map(|pull| pull.landing).collect());
        }
        let (mut landings, mut cursor) = (Vec::new(), None::<String>);
        // REST lists unmerged ones too, and they must not use up the limit without end.
        for page in 1..=max_prs.div_ceil(PAGE) * 2 {
            let key = format!("page-{tip}-{}-{page}", self.client.has_token);
            let ask = async {
                match self.client.has_token {
                    true => self.graphql_page(cursor).await.map(Some),
                    false => self.rest_page(page).await,
                }
            };
            let found = self.answers.get_or(&key, ask).await?;
            landings.extend(found.0);
            cursor = found.1;
            if cursor.is_none() || landings.len() >= max_prs {
                break;
            }
        }
        Ok(landings)
    }

    async fn about(&self, landed: &BTreeMap<u64, String>) -> Result<BTreeMap<u64, About>> {
        let mut pulls = self.pulls(&Vec::from_iter(landed.keys().copied())).await?;
        pulls.retain(|number, pull| landed.get(number) == Some(&pull.landing.merge));
        // Without a token each issue costs a request, so it waits until its pull request has a contrast.
        if self.client.has_token {
            self.fetch_issues(&Vec::from_iter(
                pulls.values().flat_map(|pull| pull.about.unread_issues.clone()),
            ))
            .await?;
            for pull in pulls.values_mut() {
                self.read_issues(&mut pull.about).await?;
            }
        }
        Ok(pulls.into_iter().map(|(number, pull)| (number, pull.about)).collect())
    }

    async fn read_issues(&self, about: &mut About) -> Result<()> {
        let numbers = std::mem::take(&mut about.unread_issues);
        let mut issues = self.fetch_issues(&numbers).await?;
        about.issues.extend(numbers.iter().filter_map(|number| issues.remove(number)));
        Ok(())
    }
}

impl GitHub {
    /// `None` for a local clone, and for a URL on any other host.
    pub fn of(repo: &Repo, settings: &Settings) -> Result<Option<Self>> {
        let Location::Url(url) = &repo.location else { return Ok(None) };
        let Some(name) = account::repository_at(settings, url) else { return Ok(None) };
        let server = settings.github_url.clone();
        let answers = Answers::of(settings, SERVICE, &format!("{server}/{name}"));
        Ok(Some(Self { client: Client::new(settings)?, server, name, answers }))
    }

    async fn graphql_page(&self, cursor: Option<String>) -> Result<Page> {
        let list = format!(
            "pullRequests(states: MERGED, first: {PAGE}, after: $after, orderBy: {{field: CREATED_AT, direction: DESC}})"
        );
        let query = format!(
            "{HEADER}, $after: String) {{ {REPOSITORY} {{ {list} {{ pageInfo {{ hasNextPage endCursor }} nodes {{ {LANDING} }} }} }} }}"
        );
        let mut variables = self.variables();
        variables["after"] = json!(cursor);
        let page = self.client.query(&query, variables).await?.repository["pullRequests"].take();
        let next = page["pageInfo"]["endCursor"]
            .as_str()
            .filter(|_| page["pageInfo"]["hasNextPage"] == true);
        Ok((
            items(&page["nodes"]).filter_map(|node| Some(self.pull(node)?.landing)).collect(),
            next.map(String::from),
        ))
    }

    async fn rest_page(&self, page: usize) -> Result<Option<Page>> {
        let path = format!(
            "/repos/{}/pulls?state=closed&sort=created&direction=desc&per_page={PAGE}&page={page}",
            self.name
        );
        let Some(listed) = self.rest(&path).await? else { return Ok(None) };
        let pulls: Vec<Pull> = items(&listed).filter_map(|item| self.pull(item)).collect();
        pulls.iter().for_each(|pull| self.answers.save(&self.pull_key(pull.landing.pr), pull));
        let next = (items(&listed).count() == PAGE).then(String::new);
        Ok(Some((pulls.into_iter().map(|pull| pull.landing).collect(), next)))
    }

    /// Asks only whether the last answer still holds, if there is one. GitHub's GraphQL has no such request.
    async fn rest(&self, path: &str) -> Result<Option<Value>> {
        let key = format!("tagged-{}", Digest::of(path));
        let answer = self.client.get(path, self.answers.however_old(&key)).await?;
        answer.iter().for_each(|answer| self.answers.save(&key, answer));
        Ok(answer.map(|answer| answer.body))
    }

    /// One that is not merged may yet be, so that answer is not kept.
    async fn pulls(&self, numbers: &[u64]) -> Result<BTreeMap<u64, Pull>> {
        let key = |number| self.pull_key(number);
        self.fetch(numbers, key, "pullRequest", &format!("{LANDING} {WORDS}"), "pulls", |node| {
            self.pull(node).map(Some)
        })
        .await
    }

    async fn fetch_issues(&self, numbers: &[u64]) -> Result<BTreeMap<u64, Issue>> {
        // REST counts a pull request as an issue, and it would describe a fix.
        let read = |node: &Value| {
            Some(
                (node.is_object() && node["pull_request"].is_null())
                    .then(|| words_of(node, "body")),
            )
        };
        self.fetch(
            numbers,
            |number| format!("issue-{number}"),
            "issue",
            "title body",
            "issues",
            read,
        )
        .await
    }

    /// Gets numbered things from the cache, or else from GitHub. `read` gives what to keep, if anything.
    async fn fetch<T: Answer>(
        &self,
        numbers: &[u64],
        key: impl Fn(u64) -> String,
        field: &str,
        selection: &str,
        collection: &str,
        read: impl Fn(&Value) -> Option<Option<T>>,
    ) -> Result<BTreeMap<u64, T>> {
        let mut known: BTreeMap<u64, Option<T>> =
            numbers.iter().filter_map(|n| Some((*n, self.answers.get(&key(*n))?))).collect();
        let mut unknown: Vec<u64> =
            numbers.iter().copied().filter(|number| !known.contains_key(number)).collect();
        unknown.sort_unstable();
        unknown.dedup();
        for batch in unknown.chunks(if self.client.has_token { BATCH } else { 1 }) {
            let Found { repository: answers, incomplete } = if self.client.has_token {
                let fields: String = batch
                    .iter()
                    .map(|n| format!("n{n}: {field}(number: {n}) {{ {selection} }} "))
                    .collect();
                self.client
                    .query(&format!("{HEADER}) {{ {REPOSITORY} {{ {fields}}} }}"), self.variables())
                    .await?
            } else {
                let found =
                    self.rest(&format!("/repos/{}/{collection}/{}", self.name, batch[0])).await?;
                // REST says the same of what is missing and of what needs a token.
                let field = format!("n{}", batch[0]);
                let incomplete = Vec::from_iter(found.is_none().then(|| field.clone()));
                Found { repository: json!({field: found}), incomplete }
            };
            for (number, answer) in batch
                .iter()
                .filter_map(|number| Some((*number, read(&answers[format!("n{number}")])?)))
            {
                if !incomplete.contains(&format!("n{number}")) {
                    self.answers.save(&key(number), &answer);
                }
                known.insert(number, answer);
            }
        }
        Ok(known.into_iter().filter_map(|(number, answer)| Some((number, answer?))).collect())
    }

    /// Reads a merged pull request in either API's shape.
    fn pull(&self, node: &Value) -> Option<Pull> {
        let either = |graphql: &str, rest: &str| {
            node.pointer(graphql).or(node.pointer(rest)).cloned().unwrap_or_default()
        };
        (node["merged"] == true || node["merged_at"].is_string()).then_some(())?;
        let landing = Landing {
            pr: node["number"].as_u64()?,
            merge: commit_id(&either("/mergeCommit/oid", "/merge_commit_sha"))?,
            head: commit_id(&either("/headRefOid", "/head/sha"))?,
            commits: either("/commits/totalCount", "/commits").as_u64(),
            originals: None,
        };
        let Issue { title, body } = words_of(node, "body");
        let issues: Vec<Issue> = items(&node["closingIssuesReferences"]["nodes"])
            .filter(|node| node.is_object())
            .map(|node| words_of(node, "body"))
            .collect();
        let in_text = || links::closed_in(&format!("{title}\n{body}"), &self.server, &self.name);
        let unread_issues = if issues.is_empty() { in_text() } else { Vec::new() };
        Some(Pull { landing, about: About { title, body, issues, unread_issues } })
    }

    /// REST's answer lacks the closing references, so it does not stand in for GraphQL's.
    fn pull_key(&self, number: u64) -> String {
        format!("pull-{}-{number}", self.client.has_token)
    }

    fn variables(&self) -> Value {
        let (owner, name) = self.name.split_once('/').unwrap_or_default();
        json!({"owner": owner, "name": name})
    }
}
