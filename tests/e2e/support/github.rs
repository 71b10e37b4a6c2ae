//! A loopback stand-in for GitHub Enterprise: REST, GraphQL and git, with paging, limits and redirects.
//!
//! It serves `team/calc`, which used to be `team/old`.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use slipway_recipes::digest::Digest;
use tiny_http::Request;

use super::forge::{Reply, answer_with, git, header, reply};

pub const TOKEN: &str = "ghp_planted0123456789";
/// `x-access-token:` and the token, as git sends them.
pub const GIT_LOGIN: &str = "eC1hY2Nlc3MtdG9rZW46Z2hwX3BsYW50ZWQwMTIzNDU2Nzg5";

#[derive(Clone, Default)]
pub struct Pull {
    pub title: String,
    pub body: String,
    /// `None` if it was closed unmerged.
    pub merge: Option<String>,
    pub head: String,
    pub commits: u64,
    /// The issues that GitHub has recorded it as closing.
    pub closes: Vec<u64>,
}

#[derive(Clone, Copy, Debug)]
pub enum Trouble {
    PrimaryLimit,
    SecondaryLimit,
    BadGateway,
    /// A proxy's page, with status 200.
    Html,
}

#[derive(Default)]
pub struct State {
    pub pulls: BTreeMap<u64, Pull>,
    pub issues: BTreeMap<u64, (&'static str, &'static str)>,
    /// What a search finds, and what `team` owns: each name with its stars. One named `…fork` is a fork.
    pub repositories: Vec<(String, u64)>,
    pub is_private: bool,
    /// Whether the token lacks the permission to read issues.
    pub forbids_issues: bool,
    /// Each strikes one API request, and spares the next.
    pub troubles: VecDeque<Trouble>,
    pub api_requests: usize,
    /// The requests that were answered with 304.
    pub unchanged: usize,
}

pub struct GitHub {
    server: Arc<tiny_http::Server>,
    pub state: Arc<Mutex<State>>,
}

impl GitHub {
    pub fn serve(repository: PathBuf, state: State) -> Self {
        let github = Self {
            server: Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap()),
            state: Arc::new(Mutex::new(state)),
        };
        let (server, state) = (github.server.clone(), github.state.clone());
        answer_with(server, move |request| state.lock().unwrap().answer(&repository, request));
        github
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    /// The API requests since this was last asked.
    pub fn take_requests(&self) -> usize {
        std::mem::take(&mut self.state.lock().unwrap().api_requests)
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

impl State {
    fn answer(&mut self, repository: &std::path::Path, request: &mut Request) -> Reply {
        let (url, login, mut body) =
            (request.url().to_owned(), header(request, "authorization"), Vec::new());
        request.as_reader().read_to_end(&mut body).unwrap();
        let is_known = login == format!("Bearer {TOKEN}") || login == format!("Basic {GIT_LOGIN}");
        if !is_known && (!login.is_empty() || url == "/api/graphql") {
            return reply(401, &[], json!({"message": "Bad credentials"}));
        }
        if url.contains("/team/old") {
            return reply(301, &[("Location", &url.replace("/team/old", "/team/calc"))], json!({}));
        }
        if self.is_private && !is_known {
            return reply(404, &[], json!({"message": "Not Found"}));
        }
        if let Some(path) = url.strip_prefix("/team/calc") {
            return git(repository, request, path, &body);
        }
        self.api_requests += 1;
        let trouble = if self.api_requests % 2 == 1 { self.troubles.pop_front() } else { None };
        let reset = (std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 1).to_string();
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", &reset)];
        let left = 5000_usize.saturating_sub(self.api_requests).to_string();
        let allowed = [("x-ratelimit-remaining", left.as_str())];
        match (trouble, url.strip_prefix("/api/v3/repos/team/calc")) {
            (Some(Trouble::PrimaryLimit), None) => {
                reply(200, &spent, json!({"errors": [{"type": "RATE_LIMITED"}]}))
            }
            (Some(Trouble::PrimaryLimit), _) => {
                reply(403, &spent, json!({"message": "API rate limit exceeded"}))
            }
            (Some(Trouble::SecondaryLimit), _) => {
                reply(403, &[("retry-after", "1")], json!({"message": "secondary rate limit"}))
            }
            (Some(Trouble::BadGateway), _) => reply(502, &[], Value::Null),
            (Some(Trouble::Html), _) => (200, Vec::new(), "<html>Sign in</html>".into()),
            (None, None) if url == "/api/graphql" => {
                reply(200, &allowed, self.graphql(&serde_json::from_slice(&body).unwrap()))
            }
            (None, None) if !url.starts_with("/api/v3/repos/") => self.listing(&url),
            (None, path) => {
                let Some(found) = path.and_then(|path| self.rest(path)) else {
                    return reply(404, &[], json!({}));
                };
                let tag = format!("W/\"{}\"", Digest::of(found.to_string()));
                if header(request, "if-none-match") == tag {
                    self.unchanged += 1;
                    return (304, Vec::new(), Vec::new());
                }
                reply(200, &[allowed[0], ("etag", &tag)], found)
            }
        }
    }

    /// As GitHub's REST reference has its search and its lists of an owner's repositories.
    fn listing(&self, url: &str) -> Reply {
        let url = url::Url::parse(&format!("http://host{url}")).unwrap();
        let query = BTreeMap::from_iter(url.query_pairs());
        let number = |name| query[name].parse::<usize>().unwrap();
        let (start, size) =
            ((number("page") - 1) * number("per_page"), number("per_page").min(100));
        let all = self.repositories.iter().map(|(name, stars)| {
            json!({"full_name": name, "stargazers_count": stars, "fork": name.ends_with("fork")})
        });
        match url.path() {
            "/api/v3/users/team/repos" => reply(200, &[], all.skip(start).take(size).collect()),
            "/api/v3/search/repositories" if start >= 1000 => reply(
                422,
                &[],
                json!({"message": "Only the first 1000 search results are available"}),
            ),
            "/api/v3/search/repositories" => {
                let most =
                    query["q"].split_once("..").map_or(u64::MAX, |(_, most)| most.parse().unwrap());
                let stars = |repo: &Value| repo["stargazers_count"].as_u64().unwrap();
                let mut found =
                    Vec::from_iter(all.filter(|repo| repo["fork"] == false && stars(repo) <= most));
                found.sort_by_key(|repo| std::cmp::Reverse(stars(repo)));
                let items = Vec::from_iter(found.iter().skip(start).take(size));
                reply(
                    200,
                    &[],
                    json!({"total_count": found.len(), "incomplete_results": false, "items": items}),
                )
            }
            _ => reply(404, &[], json!({"message": "Not Found"})),
        }
    }

    fn rest(&self, path: &str) -> Option<Value> {
        let shown = |(number, pull): (&u64, &Pull)| {
            json!({
                "number": number, "title": pull.title, "body": pull.body, "head": {"sha": pull.head, "repo": null},
                "merged_at": pull.merge.as_ref().map(|_| "2026-06-01T00:00:00Z"),
                // Before a merge this is a trial one.
                "merge_commit_sha": pull.merge.as_ref().unwrap_or(&pull.head),
            })
        };
        let number = path.rsplit(['/', '=']).next()?.parse::<u64>().unwrap_or(0);
        match path.split(['/', '?']).nth(1) {
            None => Some(json!({"size": 100})),
            Some("pulls") if path.contains('?') => Some(
                self.pulls
                    .iter()
                    .rev()
                    .skip((number as usize - 1) * 100)
                    .take(100)
                    .map(shown)
                    .collect(),
            ),
            Some("pulls") => self.pulls.get_key_value(&number).map(shown),
            _ => self.issue(number),
        }
    }

    fn issue(&self, number: u64) -> Option<Value> {
        self.issues.get(&number).map(|(title, body)| json!({"title": title, "body": body}))
    }

    fn graphql(&self, request: &Value) -> Value {
        let query = request["query"].as_str().unwrap();

        let node = |(number, pull): (&u64, &Pull)| {
            json!({
                "number": number, "merged": pull.merge.is_some(), "mergeCommit": pull.merge.as_ref().map(|oid| json!({"oid": oid})),
                "headRefOid": pull.head, "commits": {"totalCount": pull.commits}, "title": pull.title, "body": pull.body,
                "closingIssuesReferences": {"nodes": Vec::from_iter(pull.closes.iter().map(|number| self.issue(*number)))},
            })
        };
        let (mut repository, mut errors) = (json!({}), Vec::new());
        if query.contains("pullRequests(") {
            let from: usize =
                request["variables"]["after"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
            let merged = Vec::from_iter(
                self.pulls
                    .iter()
                    .rev()
                    .filter(|(_, pull)| pull.merge.is_some())
                    .skip(from)
                    .map(node),
            );
            let page =
                json!({"hasNextPage": merged.len() > 100, "endCursor": (from + 100).to_string()});
            repository["pullRequests"] =
                json!({"pageInfo": page, "nodes": merged[..merged.len().min(100)]});
        }
        let words = Vec::from_iter(query.split_whitespace());
        for call in words.windows(3).filter(|call| call[1].ends_with("(number:")) {
            let number = call[2].trim_end_matches(')').parse().unwrap();
            let field = call[0].trim_end_matches(':');
            let mut found = if call[1].starts_with("issue") {
                self.issue(number)
            } else {
                self.pulls.get_key_value(&number).map(node)
            };
            errors.extend(found.is_none().then(|| json!({"type": "NOT_FOUND"})));
            let forbidden = |path| json!({"type": "FORBIDDEN", "path": path, "message": "Resource not accessible by personal access token"});
            match found
                .as_mut()
                .filter(|_| self.forbids_issues)
                .map(|found| found.pointer_mut("/closingIssuesReferences/nodes/0"))
            {
                Some(_) if call[1].starts_with("issue") => {
                    found = None;
                    errors.push(forbidden(json!(["repository", field])));
                }
                Some(Some(issue)) => {
                    *issue = Value::Null;
                    errors.push(forbidden(json!([
                        "repository",
                        field,
                        "closingIssuesReferences",
                        "nodes",
                        0
                    ])));
                }
                _ => {}
            }
            repository[field] = json!(found);
        }
        json!({"data": {"repository": repository}, "errors": errors})
    }
}
