//! A loopback stand-in for a self-hosted GitLab, written from its API documentation for projects,
//! merge requests, pagination and rate limits. It serves one private project, `top/team/calc`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::Request;

use super::forge::{Reply, answer_with, git, header, reply};

pub const TOKEN: &str = "glpat-planted0123456789";
/// `oauth2:` and the token, as git sends them.
const GIT_LOGIN: &str = "b2F1dGgyOmdscGF0LXBsYW50ZWQwMTIzNDU2Nzg5";
pub const PROJECT: &str = "top/team/calc";

#[derive(Clone, Default)]
pub struct MergeRequest {
    pub is_merged: bool,
    pub description: String,
    pub head: String,
    pub merge_commit: Option<String>,
    pub squash_commit: Option<String>,
    /// Oldest first.
    pub commits: Vec<String>,
    /// Each issue's title, and whether it is confidential.
    pub closes: Vec<(&'static str, bool)>,
}

#[derive(Default)]
pub struct State {
    pub requests: BTreeMap<u64, MergeRequest>,
    /// How many of the next even-numbered API requests are throttled.
    pub throttled: usize,
    pub api_requests: usize,
    /// The lists whose path ends so are answered with a 403, and this body.
    pub forbidden: Option<(&'static str, Value)>,
}

pub struct GitLab {
    server: Arc<tiny_http::Server>,
    pub state: Arc<Mutex<State>>,
}

impl GitLab {
    pub fn serve(repository: PathBuf, state: State) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let gitlab = Self { server: server.clone(), state: Arc::new(Mutex::new(state)) };
        let state = gitlab.state.clone();
        answer_with(server, move |request| state.lock().unwrap().answer(&repository, request));
        gitlab
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }
}

impl Drop for GitLab {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

impl State {
    fn answer(&mut self, repository: &Path, request: &mut Request) -> Reply {
        let (url, mut body) = (request.url().to_owned(), Vec::new());
        request.as_reader().read_to_end(&mut body).unwrap();
        let login = header(request, "authorization") + &header(request, "private-token");
        let is_known = [format!("Bearer {TOKEN}"), format!("Basic {GIT_LOGIN}"), TOKEN.into()]
            .contains(&login);
        let in_git =
            url.strip_prefix(&format!("/{PROJECT}")).map(|path| path.trim_start_matches(".git"));
        match (is_known, in_git) {
            (true, Some(path)) => return git(repository, request, path, &body),
            (true, None) => self.api_requests += 1,
            (false, None) if login.is_empty() => {
                return reply(404, &[], json!({"message": "404 Project Not Found"}));
            }
            (false, _) => return reply(401, &[], json!({"message": "401 Unauthorized"})),
        }
        if self.throttled > 0 && self.api_requests.is_multiple_of(2) {
            self.throttled -= 1;
            return (429, vec![("Retry-After".into(), "1".into())], "Retry later\n".into());
        }
        let (path, query) = url.split_once('?').unwrap_or((&url, ""));
        let query = query.replace("%5B%5D", "[]");
        let values = |name: &str| {
            Vec::from_iter(
                query.split('&').filter_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')),
            )
        };
        let path = path.strip_prefix(&format!("/api/v4/projects/{}", PROJECT.replace('/', "%2F")));
        let path =
            path.or(url.split('?').next().and_then(|path| path.strip_prefix("/api/v4/projects/7")));
        if let Some((_, body)) =
            self.forbidden.as_ref().filter(|(end, _)| path.is_some_and(|path| path.ends_with(end)))
        {
            return reply(403, &[], body.clone());
        }
        let one = |iid: &str| self.requests.get(&iid.parse().ok()?);
        let list: Option<Vec<Value>> = match Vec::from_iter(path.unwrap_or("/none").split('/'))[1..] {
            [] => return reply(200, &[("Content-Type", "application/json")], json!({"id": 7, "path_with_namespace": PROJECT})),
            ["merge_requests"] => {
                let chosen = self.requests.iter().rev().filter(|(iid, request)| {
                    (values("iids[]").is_empty() || values("iids[]").contains(&&*iid.to_string()))
                        && (request.is_merged || values("state") != ["merged"])
                });
                Some(chosen.map(shown).collect())
            }
            ["merge_requests", iid, "commits"] => one(iid).map(|r| r.commits.iter().rev().map(|id| commit(repository, id)).collect()),
            ["merge_requests", iid, "closes_issues"] => one(iid).map(|request| {
                let issue = |(title, confidential): &(&str, bool)| {
                    json!({"id": 76, "iid": 6, "project_id": 7, "title": title, "description": null, "confidential": confidential})
                };
                request.closes.iter().map(issue).collect()
            }),
            _ => None,
        };
        let Some(list) = list else { return reply(404, &[], json!({"message": "404 Not found"})) };
        let number = |name, default: usize| {
            values(name).last().map_or(default, |text| text.parse().unwrap())
        };
        let (page, size) = (number("page", 1), number("per_page", 20).min(100));
        let next = if page * size < list.len() { (page + 1).to_string() } else { String::new() };
        let others = query
            .split('&')
            .filter(|pair| !pair.starts_with("page="))
            .collect::<Vec<_>>()
            .join("&");
        let own = format!("http://{}{}", header(request, "host"), url.split('?').next().unwrap());
        let link = format!("<{own}?{others}&page={next}>; rel=\"next\"");
        let (page_text, total) = (page.to_string(), list.len().to_string());
        let mut headers = vec![
            ("Content-Type", "application/json"),
            ("x-page", &page_text),
            ("x-next-page", &next),
            ("x-total", &total),
        ];
        headers.extend((!next.is_empty()).then_some(("Link", &*link)));
        reply(200, &headers, list.into_iter().skip((page - 1) * size).take(size).collect())
    }
}

fn commit(repository: &Path, id: &str) -> Value {
    let shown = super::repo::Repo(repository.into(), "2026-06-01").git(&[
        "show",
        "-s",
        "--format=%aI %B",
        id,
    ]);
    let (authored, message) = shown.split_once(' ').unwrap();
    json!({"id": id, "authored_date": authored, "message": format!("{message}\n")})
}

fn shown((iid, request): (&u64, &MergeRequest)) -> Value {
    json!({
        "id": iid + 1000, "iid": iid, "project_id": 7, "title": super::repo::TITLE, "description": request.description,
        "state": if request.is_merged { "merged" } else { "closed" }, "sha": request.head,
        "merge_commit_sha": request.merge_commit, "squash_commit_sha": request.squash_commit,
    })
}
