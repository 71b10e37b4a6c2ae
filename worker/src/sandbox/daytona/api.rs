//! Daytona's v2 HTTP API: credentials, and what its error responses mean.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use slipway_recipes::text::head;
use slipway_shared::support::fault::{Fault, OrFault, Result};
use slipway_shared::support::retry;

use crate::sandbox::remote::{require_tls, with_retries};
use slipway_shared::data::variable;

const DEFAULT_URL: &str = "https://api.daytona.com";
const KEY_VARIABLE: &str = "DAYTONA_API_KEY";
/// Longer than the longest poll, which takes a minute.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(90);
/// The wait when too much runs at once. Room frees up only as other sandboxes end.
const QUOTA_WAIT: Duration = Duration::from_secs(10);
pub const REGION_ADVICE: &str = "set SLIPWAY_DAYTONA_REGION to a region from `daytona region list` \
                                 that takes build contexts, and is not a group such as `us`";
pub const TIER_ADVICE: &str = "have the Daytona account raised to Tier 3";

#[derive(Clone)]
pub struct Api {
    pub http: reqwest::Client,
    /// `None` leaves the choice to the project's default.
    pub region: Option<String>,
    url: String,
    key: String,
}

/// An error response that the caller may want to handle itself, such as a 404.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Refusal {
    #[serde(skip)]
    pub status: StatusCode,
    pub code: String,
    message: String,
    #[serde(rename = "retryAfterMs")]
    retry_after_ms: Option<f64>,
    retry_after_seconds: Option<f64>,
    /// The name of the limit that was reached, and what it allows.
    limit: Option<String>,
    max: Option<f64>,
}

pub type Answer = std::result::Result<Response, Refusal>;

impl Api {
    pub fn new(region: Option<String>) -> Result<Self> {
        let key = variable(KEY_VARIABLE)
            .ok_or_else(|| Fault::Denied(format!("the daytona sandbox needs {KEY_VARIABLE}")))?;
        let url = variable("DAYTONA_V2_API_URL");
        // Ignoring `DAYTONA_API_URL` would send a self-hosted server's key to the public service.
        if url.is_none() && variable("DAYTONA_API_URL").is_some() {
            return Err(Fault::Denied(
                "DAYTONA_API_URL is for Daytona's older API; set DAYTONA_V2_API_URL, or unset it"
                    .into(),
            ));
        }
        let url = url.unwrap_or(DEFAULT_URL.into());
        require_tls(&url)?;
        Ok(Self {
            http: slipway_shared::support::http::client()?,
            url: url.trim_end_matches('/').into(),
            key,
            region,
        })
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.request_at(method, &format!("{}{path}", self.url))
    }

    /// For a URL that the API gave, and that needs the account's key too.
    pub fn request_at(&self, method: Method, url: &str) -> RequestBuilder {
        self.http.request(method, url).bearer_auth(&self.key).timeout(REQUEST_TIMEOUT)
    }

    /// Sends a request that is safe to repeat, with the account's key.
    pub async fn ask(&self, request: RequestBuilder) -> Result<Answer> {
        let problem = match repeat(request).await {
            Ok(Err(refusal)) if [401, 403].contains(&refusal.status.as_u16()) => format!(
                "Daytona refused {KEY_VARIABLE} ({}); create a key that may write sandboxes and images",
                refusal.describe()
            ),
            Err(Fault::Denied(problem)) => problem,
            answer => return answer,
        };
        Err(Fault::Denied(problem.replace(&self.key, "[key]")))
    }

    /// Posts a request to make something, which Daytona is to do in the chosen region.
    pub fn create(&self, path: &str, mut body: Value) -> RequestBuilder {
        let mut request = self.request(Method::POST, path);
        if let Some(region) = &self.region {
            body["region_id"] = region.as_str().into();
            request = request.header("x-daytona-region", region);
        }
        request.json(&body)
    }

    pub async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        read(self.ask(request).await?).await
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.json(self.request(Method::GET, path)).await
    }
}

impl Refusal {
    pub fn describe(&self) -> String {
        format!("{} {} {}", self.status.as_u16(), self.code, head(&self.message, 300))
    }

    /// Whether the limit counts sandboxes or builds, which end by themselves.
    fn frees_up(&self) -> bool {
        let limit = self.limit.as_deref().unwrap_or_default();
        (limit.starts_with("max_concurrent_") || limit == "max_total_vms") && self.max != Some(0.0)
    }

    fn is_about_the_region(&self) -> bool {
        ["REGION_NOT_FOUND", "UNKNOWN_REGION", "REGION_REQUIRED"].contains(&&*self.code)
            || (self.status == StatusCode::BAD_REQUEST && self.says("region"))
    }

    fn says(&self, words: &str) -> bool {
        self.message.to_lowercase().contains(words)
    }

    pub fn into_fault(self) -> Fault {
        let problem = format!("Daytona answered {}", self.describe());
        match self.status.as_u16() {
            _ if self.is_about_the_region() => Fault::Denied(format!("{problem}; {REGION_ADVICE}")),
            _ if self.says("network access is restricted") => {
                Fault::Denied(format!("{problem}; {TIER_ADVICE}, or use another sandbox"))
            }
            // A sandbox that was lost or stopped answers with these.
            401 | 404 | 409 | 410 => Fault::Transient(problem),
            _ => Fault::Permanent(problem),
        }
    }
}

pub async fn repeat(request: RequestBuilder) -> Result<Answer> {
    with_retries(|| send(request.try_clone().expect("its body is in memory"))).await
}

/// Sends a request once. A temporary failure becomes a `Fault`; any other error response is
/// returned for the caller to handle.
pub async fn send(request: RequestBuilder) -> Result<Answer> {
    // A signed URL is a credential, so it is kept out of the error.
    let response =
        request.send().await.map_err(reqwest::Error::without_url).or_transient("reach Daytona")?;
    let status = response.status();
    if status.is_success() {
        return Ok(Ok(response));
    }
    let offers_a_context = response.url().path().ends_with("/build-contexts");
    let header =
        response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
    let body = slipway_shared::support::http::body(response, 64 << 10).await.unwrap_or_default();
    let refusal = Refusal { status, ..serde_json::from_slice(&body).unwrap_or_default() };
    let hint =
        refusal.retry_after_ms.map(|ms| ms / 1000.0).or(refusal.retry_after_seconds).or(header);
    let hint = hint.and_then(retry::asked_for);
    let problem = format!("Daytona answered {}", refusal.describe());
    match (status.as_u16(), hint) {
        (402, _) => {
            Err(Fault::Denied(format!("{problem}; check the account's billing and budget")))
        }
        (429, _) if refusal.code == "LIMIT_EXCEEDED" => match refusal.frees_up() {
            true => Err(Fault::Busy(problem, hint.unwrap_or(QUOTA_WAIT))),
            false => Err(Fault::Denied(format!(
                "{problem}; ask for less, or have Daytona raise {}",
                head(refusal.limit.as_deref().unwrap_or("the limit"), 100)
            ))),
        },
        // A region that takes no build contexts has no code of its own, and an outage has this status too.
        (503, _)
            if offers_a_context && (refusal.says("region") || refusal.says("build context")) =>
        {
            Err(Fault::Denied(format!("{problem}; {REGION_ADVICE}")))
        }
        (429, _) | (503, Some(_)) => {
            Err(Fault::Busy(problem, hint.unwrap_or(Duration::from_secs(1))))
        }
        (408 | 500 | 502.., _) => Err(Fault::Transient(problem)),
        _ => Ok(Err(refusal)),
    }
}

pub async fn read<T: DeserializeOwned>(answer: Answer) -> Result<T> {
    let body = answer.map_err(Refusal::into_fault)?.json().await;
    body.map_err(reqwest::Error::without_url).or_transient("read Daytona's answer")
}
