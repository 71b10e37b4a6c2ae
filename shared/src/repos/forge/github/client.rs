//! Requests to GitHub, and what its refusals mean. The only user of `octocrab`.
//!
//! It is used below its typed calls, which drop the headers and the partial data that are needed here.

use std::time::Duration;

use octocrab::{Octocrab, OctocrabBuilder, ReqwestClientConfig};
use reqwest::header::{ETAG, IF_NONE_MATCH};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use slipway_recipes::text::head;

use super::super::answers::Answer;
use super::account;
use crate::data::Settings;
use crate::metrics::process;
use crate::support::fault::{Fault, OrFault, Result};

const TIMEOUT: Duration = Duration::from_secs(60);
/// What GitHub asks for when a secondary limit names no time.
const DEFAULT_WAIT_SEC: i64 = 60;

pub struct Client {
    rest: Octocrab,
    graphql: Octocrab,
    pub has_token: bool,
    /// The variables that may hold the token, for advice.
    variables: String,
}

/// An answer, with the `ETag` that it came with.
#[derive(Serialize, Deserialize)]
pub struct Tagged {
    tag: Option<String>,
    pub body: Value,
}

impl Answer for Tagged {
    fn is_blank(&self) -> bool {
        false
    }
}

/// The `repository` of a query's answer. What was not found is null in it.
pub struct Found {
    pub repository: Value,
    /// Its fields that link something which the token may not see, such as another owner's issue.
    pub incomplete: Vec<String>,
}

struct Reply {
    status: u16,
    tag: Option<String>,
    /// How long a limit asks us to wait, if one has been reached.
    wait_sec: Option<i64>,
    body: Value,
}

impl Client {
    pub fn new(settings: &Settings) -> Result<Self> {
        crate::support::tls::install();
        let token = account::token(settings);
        let client = |root: String| {
            let builder = OctocrabBuilder::default()
                .set_connect_timeout(Some(TIMEOUT))
                .set_read_timeout(Some(TIMEOUT))
                .base_uri(root)?;
            let builder = token.into_iter().fold(builder, OctocrabBuilder::personal_token);
            // Its own client would ignore HTTPS_PROXY, which git and `gh` obey.
            builder.build_with_reqwest(ReqwestClientConfig::Default)
        };
        let variables = account::token_variables(settings).join(" or ");
        let (rest, graphql) = account::api_roots(settings);
        let client = |root| {
            client(root).map_err(|_| Fault::Permanent("GitHub's URL or token is not valid".into()))
        };
        Ok(Self {
            rest: client(rest)?,
            graphql: client(graphql)?,
            has_token: token.is_some(),
            variables,
        })
    }

    /// `None` if there is no such thing, or we may not see it. If an answer is `known`, this asks
    /// only whether it still holds.
    pub async fn get(&self, path: &str, known: Option<Tagged>) -> Result<Option<Tagged>> {
        let tag = known.as_ref().and_then(|known| known.tag.as_deref());
        let mut reply = self.exchange(&self.rest, path, None, tag).await?;
        match reply.status {
            304 if known.is_some() => Ok(known),
            404 | 410 => Ok(None),
            _ => Ok(Some(Tagged { tag: reply.tag.take(), body: self.accept(reply)? })),
        }
    }

    pub async fn query(&self, query: &str, variables: Value) -> Result<Found> {
        let mut reply = self
            .exchange(
                &self.graphql,
                "/graphql",
                Some(json!({"query": query, "variables": variables})),
                None,
            )
            .await?;
        let errors = reply.body["errors"].as_array().cloned().unwrap_or_default();
        let kind = |error: &Value| error["type"].as_str().unwrap_or("").to_owned();
        // An exhausted limit comes with status 200.
        if errors.iter().any(|error| kind(error).starts_with("RATE_LIMIT")) {
            reply.status = 429;
        }
        let mut body = self.accept(reply)?;
        let refusals = errors
            .iter()
            .filter(|error| ["FORBIDDEN", "INSUFFICIENT_SCOPES"].contains(&&*kind(error)));
        let mut incomplete = Vec::new();
        for refusal in refusals {
            match (refusal["path"][1].as_str(), refusal["path"][2].as_str()) {
                (Some(field), Some("closingIssuesReferences")) => incomplete.push(field.into()),
                _ => {
                    let message = head(refusal["message"].as_str().unwrap_or(""), 300);
                    return Err(Fault::Denied(format!(
                        "GitHub refused: {message}; check {}",
                        self.variables
                    )));
                }
            }
        }
        match errors
            .iter()
            .find(|error| !["NOT_FOUND", "FORBIDDEN"].contains(&kind(error).as_str()))
        {
            None if body["data"]["repository"].is_object() => {
                Ok(Found { repository: body["data"]["repository"].take(), incomplete })
            }
            error => {
                let message = error
                    .or(errors.first())
                    .and_then(|error| error["message"].as_str())
                    .unwrap_or("no data");
                Err(Fault::Transient(format!("GitHub's GraphQL answered: {}", head(message, 300))))
            }
        }
    }

    async fn exchange(
        &self,
        client: &Octocrab,
        path: &str,
        body: Option<Value>,
        tag: Option<&str>,
    ) -> Result<Reply> {
        // The library's own message carries a backtrace, so only its cause is kept.
        let cause = |error: octocrab::Error| {
            let causes =
                std::iter::successors(std::error::Error::source(&error), |cause| cause.source());
            std::io::Error::other(causes.last().map_or("no answer".into(), ToString::to_string))
        };
        let response = match &body {
            Some(body) => client._post(path, Some(body)).await,
            None => {
                let condition = tag.and_then(|tag| Some((IF_NONE_MATCH, tag.parse().ok()?)));
                client._get_with_headers(path, Some(condition.into_iter().collect())).await
            }
        };
        let response = response.map_err(cause).or_transient("reach GitHub")?;
        let number = |name: &str| {
            response.headers().get(name).and_then(|value| value.to_str().ok()?.parse::<i64>().ok())
        };
        let remaining = number("x-ratelimit-remaining");
        if let Some(requests) = remaining {
            process::github_has_left(if body.is_some() { "graphql" } else { "rest" }, requests);
        }
        let reset = number("x-ratelimit-reset").filter(|_| remaining == Some(0));
        let wait_sec =
            number("retry-after").or(reset.map(|at| at - chrono::Utc::now().timestamp() + 1));
        let tag = response.headers().get(ETAG).and_then(|tag| Some(tag.to_str().ok()?.to_owned()));
        let status = response.status().as_u16();
        let text = client
            .body_to_string(response)
            .await
            .map_err(cause)
            .or_transient("read GitHub's answer")?;
        Ok(Reply { status, tag, wait_sec, body: serde_json::from_str(&text).unwrap_or_default() })
    }

    fn accept(&self, reply: Reply) -> Result<Value> {
        let message = head(reply.body["message"].as_str().unwrap_or(""), 300);
        let problem = format!("GitHub answered {} {message}", reply.status);
        match reply.status {
            200 if !reply.body.is_null() => Ok(reply.body),
            status
                if status == 429
                    || (status == 403
                        && (reply.wait_sec.is_some() || message.contains("rate limit"))) =>
            {
                let seconds = reply.wait_sec.unwrap_or(DEFAULT_WAIT_SEC).clamp(1, 3700);
                let advice = match self.has_token {
                    true => String::new(),
                    false => format!("; set {} for a higher one", self.variables),
                };
                Err(Fault::Busy(
                    format!("GitHub's rate limit asks for a wait of {seconds} s{advice}"),
                    Duration::from_secs(seconds as u64),
                ))
            }
            401 => Err(Fault::Denied(format!(
                "{problem}; check {}, or `gh auth status`",
                self.variables
            ))),
            // A page that is not JSON is a proxy's, or an outage's.
            200 | 408 | 500.. => Err(Fault::Transient(problem)),
            _ => Err(Fault::Permanent(problem)),
        }
    }
}
