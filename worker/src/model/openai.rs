//! OpenAI's chat completions, and any server that speaks them.

use serde_json::{Value, json};
use slipway_recipes::author::Prompt;
use slipway_shared::data::Llm;

use super::dialect::{Dialect, Reply, Tokens, cache_surcharge, if_whole};

pub const DIALECT: Dialect = Dialect {
    endpoint: "https://api.openai.com/v1",
    path: "/chat/completions",
    key_variable: "OPENAI_API_KEY",
    usual_model: "gpt-5",
    sign: |request, key| key.into_iter().fold(request, |request, key| request.bearer_auth(key)),
    request,
    read,
};

fn request(llm: &Llm, prompt: &Prompt) -> Value {
    json!({
        "model": llm.model,
        "messages": [{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.user}],
        "max_completion_tokens": llm.max_tokens,
        "response_format": {"type": "json_schema", "json_schema": {"name": "task", "strict": true, "schema": prompt.schema}},
    })
}

fn read(body: &Value) -> Option<(Reply, Tokens)> {
    let choice = &body["choices"][0];
    let message = choice.get("message").filter(|_| choice["error"].is_null())?;
    let content = message["content"].as_str().unwrap_or("").to_owned();
    let reply = match (
        message["refusal"].as_str().filter(|why| !why.is_empty()),
        choice["finish_reason"].as_str(),
    ) {
        (Some(why), _) => Reply::Refused(why.into()),
        (_, Some("content_filter")) => Reply::Refused("a content filter stopped it".into()),
        (_, Some("length" | "model_length" | "max_tokens")) => Reply::CutOff(content),
        (_, Some("error")) => return None,
        (_, Some("stop")) => Reply::Complete(content),
        _ => if_whole(content)?,
    };
    let tokens = |place: &str| body["usage"].pointer(place).and_then(Value::as_u64).unwrap_or(0);
    // These are among the prompt's tokens. A gateway to Anthropic uses the second name.
    let written = tokens("/prompt_tokens_details/cache_write_tokens")
        .max(tokens("/cache_creation_input_tokens"));
    let (input, output) = (tokens("/prompt_tokens"), tokens("/completion_tokens"));
    Some((reply, Tokens { input, output, surcharge: cache_surcharge(written) }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_that_a_server_broke_off_is_no_reply() {
        let reply = |content: &str, reason: Option<&str>| {
            let choice = json!({"message": {"content": content}, "finish_reason": reason});
            read(&json!({"choices": [choice]})).map(|(reply, ..)| reply)
        };
        for reason in [Some("error"), Some("abort"), Some("insufficient_system_resource"), None] {
            assert_eq!(reply("{\"instr", reason), None, "{reason:?}");
        }
        assert_eq!(reply("{}", Some("error")), None);
        assert_eq!(reply("{}", Some("eos")), Some(Reply::Complete("{}".into())));
        assert_eq!(reply("Prose.", Some("stop")), Some(Reply::Complete("Prose.".into())));
    }
}
