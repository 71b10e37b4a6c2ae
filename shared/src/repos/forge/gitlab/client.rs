//! Requests to GitLab's REST API, and what its refusals mean.

use std::time::Duration;

use serde_json::Value;
use slipway_recipes::text::head;

use super::account::Project;
use crate::support::fault::{Fault, OrFault, Result};

const TIMEOUT: Duration = Duration::from_secs(60);
/// GitLab's limits count by the minute.
const DEFAULT_WAIT_SEC: i64 = 60;
/// The most that GitLab gives at once.
pub const PAGE: usize = 100;

pub struct Client {
    http: reqwest::Client,
    root: String,
    token: Option<String>,
    /// Where the token comes from, for advice.
    variable: String,
}

pub struct Page {
    pub body: Value,
    pub has_next: bool,
}

impl Client {
    pub fn new(project: &Project) -> Result<Self> {
        crate::support::tls::install();
        let http = reqwest::Client::builder().timeout(TIMEOUT);
        let http = http.user_agent(concat!("slipway/", env!("CARGO_PKG_VERSION")));
        Ok(Self {
            http: http.build().or_permanent("set up HTTP")?,
            root: format!(
                "{}/api/v4/projects/{}",
                project.server,
                project.path.replace('/', "%2F")
            ),
            token: project.token(),
            variable: project.token_variable.clone().unwrap_or("a token for this server".into()),
        })
    }

    /// `path` is below the project. `None` if there is no such thing, or we may not see it.
    pub async fn get(&self, path: &str, query: &[(&str, String)]) -> Result<Option<Page>> {
        let request = self.http.get(format!("{}{path}", self.root)).query(query);
        // Unlike GitLab's own header, this one is dropped if a redirect leads to another host.
        let request = self.token.iter().fold(request, |request, token| request.bearer_auth(token));
        let response = request.send().await.or_transient("reach GitLab")?;
        let number = |name: &str| response.headers().get(name)?.to_str().ok()?.parse::<i64>().ok();
        let reset = number("ratelimit-reset").map(|at| at - chrono::Utc::now().timestamp() + 1);
        let (wait_sec, has_next) =
            (number("retry-after").or(reset), number("x-next-page").is_some());
        let status = response.status().as_u16();
        let text = response.text().await.or_transient("read GitLab's answer")?;
        let body: Value = serde_json::from_str(&text).unwrap_or_default();
        let message = ["message", "error_description", "error"]
            .into_iter()
            .find_map(|key| body[key].as_str());
        let problem = format!("GitLab answered {status} {}", head(message.unwrap_or(""), 300));
        match status {
            200 if !body.is_null() => Ok(Some(Page { body, has_next })),
            404 => Ok(None),
            429 => {
                let seconds = wait_sec.unwrap_or(DEFAULT_WAIT_SEC).clamp(1, 3700) as u64;
                let problem = format!("GitLab's rate limit asks for a wait of {seconds} s");
                Err(Fault::Busy(problem, Duration::from_secs(seconds)))
            }
            401 => Err(Fault::Denied(format!("{problem}; check {}", self.variable))),
            403 if body["error"] == "insufficient_scope" => {
                Err(Fault::Denied(format!("{problem}; {} needs the scope read_api", self.variable)))
            }
            // GitLab gives a reason only if the token or its account is at fault.
            403 if body["error"].is_string()
                || message.is_some_and(|text| text.contains(" - ")) =>
            {
                Err(Fault::Denied(format!("{problem}; check {}", self.variable)))
            }
            // The project keeps its merge requests or its issues from us.
            403 if !path.is_empty() && !body.is_null() => Ok(None),
            // A page that is not JSON is a proxy's, or an outage's.
            200 | 408 | 500.. => Err(Fault::Transient(problem)),
            _ => Err(Fault::Permanent(problem)),
        }
    }

    /// One page of a list, counted from 1.
    pub async fn page(
        &self,
        path: &str,
        query: &[(&str, String)],
        page: usize,
    ) -> Result<Option<Page>> {
        let paging = [("per_page", PAGE.to_string()), ("page", page.to_string())];
        self.get(path, &[query, &paging].concat()).await
    }

    /// `None` if we may not see every page.
    pub async fn all(&self, path: &str, query: &[(&str, String)]) -> Result<Option<Vec<Value>>> {
        let mut all = Vec::new();
        for page in 1.. {
            let Some(Page { body, has_next }) = self.page(path, query, page).await? else {
                return Ok(None);
            };
            let items = body.as_array().cloned().unwrap_or_default();
            let is_last = !has_next || items.is_empty();
            all.extend(items);
            if is_last {
                break;
            }
        }
        Ok(Some(all))
    }
}
