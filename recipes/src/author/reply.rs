//! Reading a model author's reply.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::brief::{Brief, Instruction};
use crate::base::text::{head, printable};
use crate::vocabulary::SkipReason::{BadAuthorReply, NotSubstantial};
use crate::vocabulary::{Recipe, Soundness, Verdict};

#[derive(Deserialize)]
struct NextReply {
    #[serde(rename = "analysis")]
    _analysis: String,
    instruction: String,
}

#[derive(Deserialize)]
struct GenReply {
    is_substantial: bool,
    reason: String,
    instruction: String,
    tags: [String; 3],
}

impl Brief<'_> {
    pub fn read_reply(&self, reply: &str) -> Verdict<Instruction> {
        let (instruction, tags) = match self.rules.recipe {
            Recipe::SweNext => (parse::<NextReply>(reply)?.instruction, Vec::new()),
            Recipe::SweGen => {
                let reply: GenReply = parse(reply)?;
                if !reply.is_substantial && !self.rules.force_generate_instruction {
                    return Err(NotSubstantial.because(reply.reason));
                }
                let tags = reply.tags.map(|tag| head(tag.trim(), 40).to_lowercase());
                (reply.instruction, tags.into())
            }
        };
        let text =
            self.description.history.without_references(&printable(&instruction)).trim().to_owned();
        if text.split_whitespace().count() < 2 {
            return Err(BadAuthorReply.because("the reply holds no instruction"));
        }
        self.finish(text, tags, Soundness::Sound)
    }
}

pub(super) fn parse<T: DeserializeOwned>(reply: &str) -> Verdict<T> {
    // Servers that do not enforce the schema let a model fence its answer.
    let json = reply.trim().trim_start_matches("```json").trim_matches('`');
    serde_json::from_str(json).map_err(|error| {
        BadAuthorReply.because(format!("the reply is not the JSON asked for: {error}"))
    })
}
