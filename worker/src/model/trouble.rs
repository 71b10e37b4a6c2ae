//! What an answer that holds no reply means.

use serde_json::Value;

/// How OpenAI, Anthropic, llama.cpp and vLLM say that a request does not fit.
const TOO_LONG: [&str; 5] = [
    "context_length_exceeded",
    "prompt is too long",
    "context size",
    "context length",
    "context limit",
];
/// How providers say, under a status that means something else, that the money has run out.
const EMPTY_ACCOUNT: [&str; 11] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    // Of an organization, a project or a key.
    "_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "enforced_spend_limit_reached",
    "billing_not_active",
    "billing_hard_limit_reached",
    "billing_error",
    "budget_exceeded",
    "credit balance is too low",
    "API usage limits",
];
/// How they say that the account, or the key's owner, may not use the service.
const BARRED_ACCOUNT: [&str; 6] = [
    "organization_on_hold",
    "organization has been disabled",
    "claude_code_key_creator_not_member",
    "account_deactivated",
    "access_terminated",
    "organization must be verified",
];

#[derive(Debug, PartialEq, Eq)]
pub enum Trouble {
    TooLong,
    Overloaded,
    /// An outage, or a proxy's page.
    Passing,
    // Every request would meet these four.
    RefusedKey,
    EmptyAccount,
    BarredAccount,
    NoSuchModel,
    /// This request alone may be at fault.
    BadRequest,
}

impl Trouble {
    /// `json` is the body `text`, or null.
    pub fn of(status: u16, json: &Value, text: &str) -> Self {
        if (200..300).contains(&status) {
            // A gateway that has already sent 200 gives the real status in the body.
            let errors = [&json["error"], &json["choices"][0]["error"]];
            let found = errors.into_iter().find_map(|error| {
                Some((error["code"].as_u64().filter(|code| (400..600).contains(code))?, error))
            });
            return found.map_or(Self::Passing, |(code, error)| {
                Self::of(code as u16, &Value::Null, &error.to_string())
            });
        }
        let says = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
        match status {
            402 => Self::EmptyAccount,
            400 | 403 | 429 if says(&EMPTY_ACCOUNT) => Self::EmptyAccount,
            400..500 if says(&BARRED_ACCOUNT) => Self::BarredAccount,
            413 => Self::TooLong,
            400 if says(&TOO_LONG) => Self::TooLong,
            400 if says(&["API key", "API_KEY_INVALID"]) => Self::RefusedKey,
            // A pause for one prompt that a filter dislikes could never be resumed.
            403 if says(&["moderation", "flagged"]) => Self::BadRequest,
            401 | 403 => Self::RefusedKey,
            404 => Self::NoSuchModel,
            429 | 503 | 529 => Self::Overloaded,
            408 | 409 | 500.. => Self::Passing,
            _ => Self::BadRequest,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Trouble::*;
    use super::*;

    #[test]
    fn what_every_request_would_meet_is_told_from_the_rest() {
        for (status, body, expected) in [
            (401, "", RefusedKey),
            (403, "", RefusedKey),
            (400, "API key not valid", RefusedKey),
            (402, "", EmptyAccount),
            (429, r#"{"error": {"code": "insufficient_quota"}}"#, EmptyAccount),
            (400, "Your credit balance is too low", EmptyAccount),
            (200, r#"{"error": {"code": 402}}"#, EmptyAccount),
            (
                429,
                r#"{"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}"#,
                EmptyAccount,
            ),
            (429, r#"{"error": {"code": "project_spend_limit_exceeded"}}"#, EmptyAccount),
            (429, r#"{"error": {"code": "billing_not_active"}}"#, EmptyAccount),
            (
                400,
                r#"{"error": {"details": {"error_code": "organization_on_hold"}}}"#,
                BarredAccount,
            ),
            (
                400,
                r#"{"error": {"details": {"error_code": "claude_code_key_creator_not_member"}}}"#,
                BarredAccount,
            ),
            (429, r#"{"error": {"code": "access_terminated"}}"#, BarredAccount),
            (429, r#"{"error": {"details": {"error_code": "ramp_limit_exceeded"}}}"#, Overloaded),
            (404, "", NoSuchModel),
            (403, "Your input was flagged", BadRequest),
            (400, "", BadRequest),
            (400, "prompt is too long", TooLong),
            (429, "", Overloaded),
            (200, r#"{"choices": [{"error": {"code": 502}}]}"#, Passing),
            (200, "<html>insufficient_quota", Passing),
        ] {
            let json = serde_json::from_str(body).unwrap_or_default();
            assert_eq!(Trouble::of(status, &json, body), expected, "{status} {body}");
        }
    }
}
