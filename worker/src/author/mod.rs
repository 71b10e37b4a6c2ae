//! The author seam: one request to a model, one reply.

mod openai;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use slipway_recipes::author::Prompt;
use slipway_shared::campaign::{Llm, Provider};
use slipway_shared::fault::Result;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Complete(String),
    /// The model reached its limit of tokens.
    CutOff(String),
    Refused(String),
}

#[async_trait]
pub trait Author: Send + Sync {
    async fn write(&self, prompt: &Prompt) -> Result<Reply>;
}

/// `None` is the `none` author, which needs no model.
pub fn connect(llm: &Llm, http: &reqwest::Client) -> Result<Option<Box<dyn Author>>> {
    Ok(match llm.provider {
        Provider::None => None,
        Provider::Openai => Some(Box::new(openai::OpenAi::new(llm, http.clone())?)),
    })
}
