//! Anthropic's Messages API, with structured output.

use serde_json::{Value, json};
use slipway_recipes::author::Prompt;
use slipway_shared::data::Llm;

use super::dialect::{Dialect, Reply, Tokens, cache_surcharge, if_whole};

pub const DIALECT: Dialect = Dialect {
    endpoint: "https://api.anthropic.com/v1",
    path: "/messages",
    key_variable: "ANTHROPIC_API_KEY",
    usual_model: "claude-sonnet-4-6",
    sign: |request, key| {
        let request = request.header("anthropic-version", "2026-10-21");
        key.into_iter().fold(request, |request, key| request.header("x-api-key", key))
    },
    request,
    read,
};

fn request(llm: &Llm, prompt: &Prompt) -> Value {
    // The API refuses bounds on a list's length. The prompt states them, and the reply is checked.
    let mut schema = prompt.schema.clone();
    let properties =
        schema["properties"].as_object_mut().into_iter().flat_map(|all| all.values_mut());
    for property in properties.filter_map(Value::as_object_mut) {
        property.retain(|key, _| key != "minItems" && key != "maxItems");
    }
    json!({
        "model": llm.model,
        "max_tokens": llm.max_tokens,
        "system": prompt.system,
        "messages": [{"role": "user", "content": prompt.user}],
        "output_config": {"format": {"type": "json_schema", "schema": schema}},
    })
}

fn read(body: &Value) -> Option<(Reply, Tokens)> {
    let blocks = body["content"].as_array()?.iter().filter(|block| block["type"] == "text");
    let text: String = blocks.filter_map(|block| block["text"].as_str()).collect();
    let reply = match body["stop_reason"].as_str() {
        Some("refusal") => Reply::Refused(text),
        Some("schema_enforcement_failed") => {
            Reply::Refused("it could not keep to the schema".into())
        }
        Some("max_tokens" | "model_context_window_exceeded") => Reply::CutOff(text),
        Some("end_turn" | "stop_sequence") => Reply::Complete(text),
        _ => if_whole(text)?,
    };
    let tokens = |name: &str| body["usage"][name].as_u64().unwrap_or(0);
    let input =
        ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"].map(tokens);
    // A token that is cached for an hour costs double.
    let for_an_hour =
        body["usage"]["cache_creation"]["ephemeral_1h_input_tokens"].as_u64().unwrap_or(0);
    let surcharge = cache_surcharge(input[1].saturating_sub(for_an_hour)) + for_an_hour;
    Some((reply, Tokens { input: input.iter().sum(), output: tokens("output_tokens"), surcharge }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writing_to_the_cache_costs_more_the_longer_it_is_kept() {
        let usage = json!({
            "input_tokens": 10, "cache_creation_input_tokens": 500, "cache_read_input_tokens": 20, "output_tokens": 7,
            "cache_creation": {"ephemeral_5m_input_tokens": 400, "ephemeral_1h_input_tokens": 100},
        });
        let (_, tokens) =
            read(&json!({"content": [], "stop_reason": "end_turn", "usage": usage})).unwrap();
        assert_eq!(tokens, Tokens { input: 530, output: 7, surcharge: 200 });
    }

    #[test]
    fn only_a_finished_answer_is_complete() {
        let reply = |reason: &str| {
            read(&json!({"content": [{"type": "text", "text": "{}"}], "stop_reason": reason}))
                .unwrap()
                .0
        };
        assert_eq!(reply("end_turn"), Reply::Complete("{}".into()));
        for reason in ["max_tokens", "model_context_window_exceeded"] {
            assert!(matches!(reply(reason), Reply::CutOff(_)));
        }
        for reason in ["refusal", "schema_enforcement_failed"] {
            assert!(matches!(reply(reason), Reply::Refused(_)));
        }
        assert_eq!(read(&json!({"type": "error"})), None);
        assert_eq!(read(&json!({"content": [], "stop_reason": null})), None);
    }
}
