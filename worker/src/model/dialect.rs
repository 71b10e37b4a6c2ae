//! What differs between providers' APIs.

use reqwest::RequestBuilder;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use slipway_recipes::author::Prompt;
use slipway_shared::data::Llm;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Complete(String),
    /// The model reached its limit of tokens.
    CutOff(String),
    Refused(String),
}

/// How one provider's API is spoken.
pub struct Dialect {
    pub endpoint: &'static str,
    pub path: &'static str,
    pub key_variable: &'static str,
    pub sign: fn(RequestBuilder, Option<&str>) -> RequestBuilder,
    pub request: fn(&Llm, &Prompt) -> Value,
    /// The reply and the tokens in and out, or `None` if the body holds no finished reply.
    pub read: fn(&Value) -> Option<(Reply, u64, u64)>,
}

/// A reply that ended for a reason that we do not know. Unless it is whole, a server broke it off.
pub fn if_whole(text: String) -> Option<Reply> {
    let json = text.trim().trim_start_matches("```json").trim_matches('`');
    serde_json::from_str::<Value>(json).is_ok().then_some(Reply::Complete(text))
}
