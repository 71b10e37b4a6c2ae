//! OpenAI's chat completions, and any server that speaks them.

use std::time::Duration;

use async_trait::async_trait;
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::json;
use slipway_recipes::author::Prompt;
use slipway_recipes::text::head;
use slipway_shared::campaign::Llm;
use slipway_shared::fault::{Fault, OrFault, Result};

use super::{Author, Reply};
use crate::http;

const DEFAULT_ENDPOINT: &str = "https://api.openai.com/v1";
const KEY_VARIABLE: &str = "OPENAI_API_KEY";
const MAX_RESPONSE_BYTES: usize = 4 << 20;

pub struct OpenAi {
    http: reqwest::Client,
    llm: Llm,
    url: String,
    key: Option<String>,
}

#[derive(Deserialize)]
struct Completion {
    choices: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    message: ChatMessage,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct ChatMessage {
    content: Option<String>,
    refusal: Option<String>,
}

impl OpenAi {
    pub fn new(llm: &Llm, http: reqwest::Client) -> Result<Self> {
        let key = std::env::var(KEY_VARIABLE).ok().map(|key| key.trim().to_owned());
        let key = key.filter(|key| !key.is_empty());
        if key.is_none() && llm.endpoint.is_none() {
            return Err(Fault::Permanent(format!(
                "set {KEY_VARIABLE}, or set llm.endpoint to a server that needs no key"
            )));
        }
        let endpoint = llm.endpoint.as_deref().unwrap_or(DEFAULT_ENDPOINT);
        let base = endpoint.trim_end_matches("/chat/completions");
        let has_path = url::Url::parse(base).is_ok_and(|url| url.path() != "/");
        let url = format!("{base}{}/chat/completions", if has_path { "" } else { "/v1" });
        Ok(Self { http, llm: llm.clone(), url, key })
    }

    fn refusal(&self, status: StatusCode, body: &[u8]) -> Fault {
        let mut body = String::from_utf8_lossy(body).into_owned();
        // Servers quote a wrong key back.
        if let Some(key) = &self.key {
            body = body.replace(key, "[key]");
        }
        let problem = format!("{} answered {status}: {}", self.url, head(body.trim(), 400));
        match status.as_u16() {
            408 | 409 | 429 | 500.. => Fault::Transient(problem),
            401 | 403 => Fault::Permanent(format!("{problem}; check {KEY_VARIABLE}")),
            _ => Fault::Permanent(format!("{problem}; check llm.endpoint and llm.model")),
        }
    }
}

#[async_trait]
impl Author for OpenAi {
    async fn write(&self, prompt: &Prompt) -> Result<Reply> {
        let mut request =
            self.http.post(&self.url).timeout(Duration::from_secs(self.llm.timeout_sec));
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        let request = request.json(&json!({
            "model": self.llm.model,
            "messages": [
                {"role": "system", "content": prompt.system},
                {"role": "user", "content": prompt.user},
            ],
            "max_completion_tokens": self.llm.max_tokens,
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "task", "strict": true, "schema": prompt.schema},
            },
        }));
        let response = request.send().await.or_transient("reach the model")?;
        let status = response.status();
        let body = http::body(response, MAX_RESPONSE_BYTES)
            .await
            .or_transient("read the model's reply")?;
        if !status.is_success() {
            return Err(self.refusal(status, &body));
        }
        // A page from a proxy is not something that the model wrote.
        let completion = serde_json::from_slice::<Completion>(&body).ok();
        let Some(Choice { message, finish_reason }) =
            completion.and_then(|c| c.choices.into_iter().next())
        else {
            return Err(Fault::Transient(format!(
                "{} did not answer with a chat completion",
                self.url
            )));
        };
        let content = message.content.unwrap_or_default();
        Ok(match (message.refusal.filter(|why| !why.is_empty()), finish_reason.as_deref()) {
            (Some(why), _) => Reply::Refused(why),
            (_, Some("content_filter")) => Reply::Refused("a content filter stopped it".into()),
            (_, Some("length")) => Reply::CutOff(content),
            _ => Reply::Complete(content),
        })
    }
}
