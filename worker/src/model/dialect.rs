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

/// What a reply was billed for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    /// What writing the input to the provider's cache cost on top, counted in tokens of input.
    pub surcharge: u64,
}

/// Both providers bill a token that they cache for some minutes at 1.25 times the input's price.
pub fn cache_surcharge(written_tokens: u64) -> u64 {
    written_tokens.div_ceil(4)
}

/// How one provider's API is spoken.
pub struct Dialect {
    pub endpoint: &'static str,
    pub path: &'static str,
    pub key_variable: &'static str,
    /// What a new campaign file starts with.
    pub usual_model: &'static str,
    pub sign: fn(RequestBuilder, Option<&str>) -> RequestBuilder,
    pub request: fn(&Llm, &Prompt) -> Value,
    /// `None` if the body holds no finished reply.
    pub read: fn(&Value) -> Option<(Reply, Tokens)>,
}

/// A reply that ended for a reason that we do not know. Unless it is whole, a server broke it off.
pub fn if_whole(text: String) -> Option<Reply> {
    let json = text.trim().trim_start_matches("```json").trim_matches('`');
    serde_json::from_str::<Value>(json).is_ok().then_some(Reply::Complete(text))
}
