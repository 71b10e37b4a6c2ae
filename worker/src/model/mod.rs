//! The model seam: one request, one reply. Stages do not call it directly, but through
//! `work::model_service`, which minds the budget and never pays twice.

mod anthropic;
mod openai;

use std::time::Duration;

use reqwest::RequestBuilder;
use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use slipway_recipes::author::Prompt;
use slipway_recipes::text::head;
use slipway_shared::campaign::{Llm, Provider};
use slipway_shared::fault::{Fault, OrFault, Result};
use slipway_shared::retry;

use crate::http;

const MAX_RESPONSE_BYTES: usize = 4 << 20;
/// How OpenAI, Anthropic, llama.cpp and vLLM say that a request does not fit.
const TOO_LONG: [&str; 5] = [
    "context_length_exceeded",
    "prompt is too long",
    "context size",
    "context length",
    "context limit",
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Complete(String),
    /// The model reached its limit of tokens.
    CutOff(String),
    Refused(String),
}

/// A paid call: all that was sent, and all that came back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exchange {
    pub request: String,
    pub response: String,
    pub reply: Reply,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

/// How one provider's API is spoken.
struct Dialect {
    endpoint: &'static str,
    path: &'static str,
    key_variable: &'static str,
    sign: fn(RequestBuilder, Option<&str>) -> RequestBuilder,
    request: fn(&Llm, &Prompt) -> Value,
    /// The reply and the tokens in and out, or `None` if the body is not the API's.
    read: fn(&Value) -> Option<(Reply, u64, u64)>,
}

pub struct Model {
    dialect: Dialect,
    http: reqwest::Client,
    llm: Llm,
    url: String,
    key_variable: String,
    key: Option<String>,
}

/// `None` if the campaign uses no model.
pub fn connect(llm: &Llm, http: &reqwest::Client) -> Result<Option<Model>> {
    let dialect = match llm.provider {
        Provider::None => return Ok(None),
        Provider::Openai => openai::DIALECT,
        Provider::Anthropic => anthropic::DIALECT,
    };
    let key_variable = llm.api_key_env.clone().unwrap_or(dialect.key_variable.into());
    let key = std::env::var(&key_variable)
        .ok()
        .map(|key| key.trim().to_owned())
        .filter(|key| !key.is_empty());
    if key.is_none() && llm.endpoint.is_none() {
        return Err(Fault::Permanent(format!(
            "set {key_variable}, or set llm.endpoint to a server that needs no key"
        )));
    }
    let base = llm.endpoint.as_deref().unwrap_or(dialect.endpoint).trim_end_matches(dialect.path);
    let has_path = url::Url::parse(base).is_ok_and(|url| url.path() != "/");
    let url = format!("{base}{}{}", if has_path { "" } else { "/v1" }, dialect.path);
    Ok(Some(Model { dialect, http: http.clone(), llm: llm.clone(), url, key_variable, key }))
}

impl Model {
    /// `None` if the prompt is too long for the model, which costs nothing.
    pub async fn write(&self, prompt: &Prompt) -> Result<Option<Exchange>> {
        let request = (self.dialect.request)(&self.llm, prompt);
        let post = self
            .http
            .post(&self.url)
            .timeout(Duration::from_secs(self.llm.timeout_sec))
            .json(&request);
        let response = (self.dialect.sign)(post, self.key.as_deref())
            .send()
            .await
            .or_transient("reach the model")?;
        let (status, delay) = (response.status(), delay_in(response.headers()));
        let body = http::body(response, MAX_RESPONSE_BYTES)
            .await
            .or_transient("read the model's reply")?;
        let mut response = String::from_utf8_lossy(&body).into_owned();
        // Servers quote a key back. One as short as a word is a placeholder, and would match the text.
        if let Some(key) = self.key.as_ref().filter(|key| key.len() >= 8 || !status.is_success()) {
            response = response.replace(key, "[key]");
        }
        let problem = format!("{} answered {status}: {}", self.url, head(response.trim(), 400));
        match (status.as_u16(), delay) {
            (200..300, _) => {
                // A page from a proxy is not something that the model wrote.
                let read = serde_json::from_str(&response)
                    .ok()
                    .and_then(|body| (self.dialect.read)(&body));
                let (reply, input_tokens, output_tokens) = read.ok_or(Fault::Transient(problem))?;
                Ok(Some(Exchange {
                    request: request.to_string(),
                    response,
                    reply,
                    input_tokens,
                    output_tokens,
                }))
            }
            (413, _) => Ok(None),
            (400, _) if TOO_LONG.iter().any(|sign| response.contains(sign)) => Ok(None),
            (429, _) if response.contains("insufficient_quota") => Err(Fault::Permanent(problem)),
            (429 | 503 | 529, Some(delay)) => Err(Fault::Busy(problem, delay)),
            (408 | 409 | 429 | 500.., _) => Err(Fault::Transient(problem)),
            (401 | 403, _) => {
                Err(Fault::Permanent(format!("{problem}; check {}", self.key_variable)))
            }
            _ => Err(Fault::Permanent(format!("{problem}; check llm.endpoint and llm.model"))),
        }
    }
}

fn delay_in(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let until = |date| {
        Some(
            (chrono::DateTime::parse_from_rfc2822(date).ok()?.timestamp()
                - chrono::Utc::now().timestamp()) as f64,
        )
    };
    let precise =
        header("retry-after-ms").and_then(|ms| ms.parse::<f64>().ok()).map(|ms| ms / 1000.0);
    let seconds = precise.or_else(|| {
        header("retry-after").and_then(|text| text.parse().ok().or_else(|| until(text)))
    })?;
    retry::asked_for(seconds)
}
