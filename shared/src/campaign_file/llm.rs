//! The `llm` section of a campaign file.

use std::path::Path;

use super::keys::section;
use super::repo::absolute;
use super::section::{Field, Read, Section};
use super::values::{endpoint, key_variable, read_text};
use crate::data::{Llm, Provider};

pub fn llm(llm: &Section, base: &Path) -> Read<Llm> {
    let provider = llm.read("provider", Field::choice)?;
    if provider.is_none()
        && let Some(stray) = llm.get("model").or(llm.get("endpoint"))
    {
        return Err(stray.error("`provider` is missing"));
    }
    let provider = provider.unwrap_or(Provider::None);
    let prices = match (llm.get("input_usd_per_mtok"), llm.get("output_usd_per_mtok")) {
        (None, None) => None,
        _ => Some((
            llm.require("input_usd_per_mtok")?.dollars()?,
            llm.require("output_usd_per_mtok")?.dollars()?,
        )),
    };
    let fallback = llm.get("fallback").filter(|field| !field.is_empty());
    let fallback = fallback.map(|field| fallback_model(&field, provider, base)).transpose()?;
    Ok(Llm {
        fallback: fallback.map(Box::new),
        provider,
        prices,
        api_key_env: llm.parsed("api_key_env", key_variable)?,
        max_concurrent: llm.read("max_concurrent", |field| field.number(1..=100_000))?,
        budget_usd: llm.read("budget_usd", Field::dollars)?,
        prompt: llm.parsed("prompt", |path| {
            read_text(&absolute(path, base)).map_err(|problem| format!("{path} {problem}"))
        })?,
        model: if provider == Provider::None {
            String::new()
        } else {
            llm.require("model")?.text()?.into()
        },
        endpoint: llm.parsed("endpoint", endpoint)?,
        timeout_sec: llm.number("timeout_sec", 1..=86_400, 600)?,
        max_tokens: llm.number("max_tokens", 1..=1_000_000, 4096)?,
        may_raise_max_tokens: llm.get("max_tokens").is_none(),
    })
}

fn fallback_model(field: &Field, first: Provider, base: &Path) -> Read<Llm> {
    let keys = section(field, "llm")?;
    if let Some(shared) = ["prompt", "budget_usd"].into_iter().find_map(|key| keys.get(key)) {
        return Err(shared.error("it holds for every model, so it belongs directly under `llm`"));
    }
    match llm(&keys, base)? {
        fallback if first != Provider::None && fallback.provider != Provider::None => Ok(fallback),
        _ => Err(field.error("it needs a `provider` and a `model`, and so does `llm` itself")),
    }
}
