//! The model seam: one request, one reply. Stages do not call it directly, but through
//! `work::model_service`, which minds the budget and never pays twice.

mod anthropic;
mod dialect;
mod openai;
mod trouble;

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use slipway_recipes::author::Prompt;
use slipway_recipes::credentials::redact_json;
use slipway_recipes::text::head;
use slipway_shared::data::{Llm, Provider, variable};
use slipway_shared::support::fault::{Fault, OrFault, Result};
use slipway_shared::support::{http, retry};

use dialect::Dialect;
pub use dialect::{Reply, cache_surcharge};
use trouble::Trouble;

const MAX_RESPONSE_BYTES: usize = 4 << 20;

/// A paid call: all that was sent, and all that came back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exchange {
    pub request: String,
    pub response: String,
    pub reply: Reply,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// What the provider's cache cost on top, counted in tokens of input.
    #[serde(default)]
    pub surcharge_tokens: u64,
}

pub struct Model {
    dialect: Dialect,
    http: reqwest::Client,
    llm: Llm,
    url: String,
    key_variable: String,
    key: Option<String>,
}

/// The first variable that holds a provider's key, and that provider's usual model as PROVIDER/NAME.
pub fn found_in_environment() -> Option<(&'static str, String)> {
    let mut all = [("anthropic", anthropic::DIALECT), ("openai", openai::DIALECT)].into_iter();
    let (provider, dialect) = all.find(|(_, dialect)| variable(dialect.key_variable).is_some())?;
    Some((dialect.key_variable, format!("{provider}/{}", dialect.usual_model)))
}

/// `None` if the campaign uses no model.
pub fn connect(llm: &Llm, http: &reqwest::Client) -> Result<Option<Model>> {
    let dialect = match llm.provider {
        Provider::None => return Ok(None),
        Provider::Openai => openai::DIALECT,
        Provider::Anthropic => anthropic::DIALECT,
    };
    let key_variable = llm.api_key_env.clone().unwrap_or(dialect.key_variable.into());
    let key = variable(&key_variable);
    if key.is_none() && llm.endpoint.is_none() {
        return Err(Fault::Denied(format!(
            "set {key_variable}, or set llm.endpoint to a server that needs no key"
        )));
    }
    let base = llm.endpoint.as_deref().unwrap_or(dialect.endpoint).trim_end_matches(dialect.path);
    let has_path = url::Url::parse(base).is_ok_and(|url| url.path() != "/");
    let url = format!("{base}{}{}", if has_path { "" } else { "/v1" }, dialect.path);
    Ok(Some(Model { dialect, http: http.clone(), llm: llm.clone(), url, key_variable, key }))
}

impl Model {
    /// `None` if the prompt is too long for the model, which costs nothing, or if `max_tokens` is
    /// raised above what it allows.
    pub(crate) async fn write(&self, max_tokens: u32, prompt: &Prompt) -> Result<Option<Exchange>> {
        let request = (self.dialect.request)(&Llm { max_tokens, ..self.llm.clone() }, prompt);
        let post = self
            .http
            .post(&self.url)
            .timeout(Duration::from_secs(self.llm.timeout_sec))
            .json(&request);
        let sent = (self.dialect.sign)(post, self.key.as_deref()).send().await;
        let response = self.in_time(sent, "reach the model")?;
        let (status, delay) = (response.status(), delay_in(response.headers()));
        let body = http::body(response, MAX_RESPONSE_BYTES).await;
        let body = self.in_time(body, "read the model's reply")?;
        let mut response = String::from_utf8_lossy(&body).into_owned();
        // Servers quote a key back. One as short as a word is a placeholder, and would match the text.
        if let Some(key) = self.key.as_ref().filter(|key| key.len() >= 8 || !status.is_success()) {
            response = response.replace(key, "[key]");
        }
        // A model may repeat a credential that it saw in the code or in a log.
        let response = redact_json(&response);
        let json: Value = serde_json::from_str(&response).unwrap_or_default();
        if status.is_success()
            && let Some((reply, tokens)) = (self.dialect.read)(&json)
        {
            return Ok(Some(Exchange {
                request: request.to_string(),
                response,
                reply,
                input_tokens: tokens.input,
                output_tokens: tokens.output,
                surcharge_tokens: tokens.surcharge,
            }));
        }
        let problem = format!("{} answered {status}: {}", self.url, head(response.trim(), 400));
        let advised = |advice: &str| format!("{problem}; check {advice}");
        Err(match (Trouble::of(status.as_u16(), &json, &response), delay) {
            (Trouble::TooLong, _) => return Ok(None),
            (Trouble::BadRequest, _)
                if max_tokens > self.llm.max_tokens && response.contains("token") =>
            {
                return Ok(None);
            }
            (Trouble::Overloaded, Some(delay)) => Fault::Busy(problem, delay),
            (Trouble::Overloaded | Trouble::Passing, _) => Fault::Transient(problem),
            (Trouble::RefusedKey, _) => Fault::Denied(advised(&self.key_variable)),
            (Trouble::EmptyAccount, _) => Fault::Denied(advised("the account's credit and quota")),
            (Trouble::BarredAccount, _) => Fault::Denied(advised("the account with its provider")),
            (Trouble::NoSuchModel, _) => Fault::Denied(advised("llm.endpoint and llm.model")),
            (Trouble::BadRequest, _) => Fault::Permanent(advised("llm.endpoint and llm.model")),
        })
    }

    fn in_time<T>(&self, outcome: reqwest::Result<T>, doing: &str) -> Result<T> {
        match outcome {
            Err(error) if error.is_timeout() && !error.is_connect() => {
                Err(Fault::Transient(format!(
                    "the model did not answer in {} s; raise llm.timeout_sec",
                    self.llm.timeout_sec
                )))
            }
            outcome => outcome.or_transient(doing),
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
