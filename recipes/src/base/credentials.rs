//! Removing the credentials that people paste into what they write.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::pattern;

const TABLE: &str = include_str!("../../assets/tables/credentials.txt");
const MARK: &str = "[redacted]";
/// A word also starts after an escape, as in a quoted log or a URL.
const WORD_START: &str = r"(?:\b|_|\\[nrt]|%[0-9A-F]{2})";
const ASSIGNMENT: &str = r#"\\?["']?\]?[ \t]*(?:=>|:=|[=:])[ \t]*\\?["'`]?"#;
const VALUE_CHARACTER: &str = r"[\w+/=.~!@#$%^*-]";

fn rows() -> impl Iterator<Item = (&'static str, &'static str)> {
    TABLE.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '))
}

static PATTERNS: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    let compile = |(kind, form): (&'static str, &str)| {
        let form = form.replace("{=}", ASSIGNMENT).replace("{v}", VALUE_CHARACTER);
        let form = if kind == "token" { format!("{WORD_START}({form})") } else { form };
        (kind, RegexBuilder::new(&form).unicode(false).build().expect("it is built in"))
    };
    rows().filter(|(kind, _)| !["words", "hints"].contains(kind)).map(compile).collect()
});

/// `text` with a mark in place of each credential. A second pass changes nothing.
pub fn redact(text: &str) -> String {
    let bytes = text.as_bytes();
    let public = PATTERNS.iter().filter(|(kind, _)| *kind == "public");
    let public = Vec::from_iter(public.flat_map(|(_, form)| form.find_iter(bytes)));
    let mut spans: Vec<Range<usize>> = Vec::new();
    for (kind, form) in PATTERNS.iter() {
        for found in form.captures_iter(bytes).filter_map(|all| all.get(1).or(all.get(0))) {
            // A full stop after it is the sentence's.
            let value = text[found.range()].trim_end_matches('.');
            let is_value = || {
                !text[found.end()..].starts_with(['(', '['])
                    && !is_placeholder(value)
                    && !public.iter().any(|span| span.range().contains(&found.start()))
            };
            let is_credential = match *kind {
                "token" | "always" => true,
                "random" => is_value() && looks_generated(value),
                "mixed" => {
                    is_value() && (looks_generated(value) || value.contains(char::is_numeric))
                }
                "literal" => is_value(),
                _ => false,
            };
            spans.extend(is_credential.then(|| found.start()..found.start() + value.len()));
        }
    }
    spans.sort_by_key(|span| span.start);
    let (mut redacted, mut done) = (String::new(), 0);
    for span in spans {
        if span.start >= done {
            redacted.extend([&text[done..span.start], MARK]);
        }
        done = done.max(span.end);
    }
    redacted + &text[done..]
}

/// Names are made of long runs of one case, and hold few digits.
fn looks_generated(value: &str) -> bool {
    let runs = Vec::from_iter(
        pattern!("[A-Z]?[a-z]+|[A-Z]+|[0-9]+").find_iter(value).map(|run| run.len()),
    );
    let digits = value.matches(char::is_numeric).count();
    value.contains(char::is_alphabetic)
        && (digits >= 4 || runs.iter().sum::<usize>() * 10 < runs.len() * 28)
}

/// Whether it stands for a credential: a variable, a path, a field, a row of stars or a stock word.
fn is_placeholder(value: &str) -> bool {
    let variable = r"^(?:[<{\[*]|\$[{(]|\$[A-Za-z_]+$|%[(s]|%\w+%$|[A-Z]+(?:_[A-Z]+)+$)";
    let others = r"|^(?:[.~]{0,2}/[a-z.]+(?:/|$)|[A-Za-z_]+[0-9]{0,2}(?:\.[A-Za-z_]+[0-9]{0,3})+$|[xX*.#_-]+$)";
    let lower = value.to_lowercase().replace("%40", "a").replace('@', "a");
    let mut parts = lower.split(['-', '_', '.', ':']);
    let is_listed = |list: &str, word: &str| {
        rows().any(|(kind, words)| kind == list && words.split(' ').any(|known| known == word))
    };
    pattern!(format!("{variable}{others}")).is_match(value)
        || parts.clone().all(|part| is_listed("words", part))
        || parts.any(|part| is_listed("hints", part))
}

/// Redacts each string of a JSON text, and of any JSON within one, so that it stays valid. Other
/// text is redacted as it is.
pub fn redact_json(text: &str) -> String {
    fn walk(value: &mut Value) {
        match value {
            Value::String(text) => *text = redact_json(text),
            Value::Array(items) => items.iter_mut().for_each(walk),
            Value::Object(fields) => fields.values_mut().for_each(walk),
            _ => {}
        }
    }
    let json = text.trim().trim_start_matches("```json").trim_matches('`');
    let Ok(original) = serde_json::from_str::<Value>(json) else { return redact(text) };
    let mut value = original.clone();
    walk(&mut value);
    if value == original { text.into() } else { value.to_string() }
}

/// Reads a stored text. Earlier releases stored it as it was written.
pub fn read<'de, D: Deserializer<'de>>(stored: D) -> Result<String, D::Error> {
    Ok(redact(&String::deserialize(stored)?))
}

pub fn read_each<'de, D: Deserializer<'de>>(stored: D) -> Result<Vec<String>, D::Error> {
    Ok(Vec::<String>::deserialize(stored)?.iter().map(|text| redact(text)).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Joined to its prefix only here, so that no scanner finds a token in this file.
    const BODY: &str = "Zq8xK2mVb7Tn4Rw9Lc3Hd6Jf5Gs1PyAe0UoB";

    #[test]
    fn each_kind_of_token_goes_wherever_it_stands() {
        let prefixes = "ghp_ ghs_ github_pat_11 glpat- gldt- AIza ya29. sk- sk-ant-api03- sk-proj- hf_ gsk_ \
                        pypi-AgEI npm_ dckr_pat_ xoxb-12- sk_live_ hvs. as- eyJhbGciOiJIUzI1NiJ9.eyJhIjoxfQ.";
        let tokens = prefixes.split(' ').map(|prefix| format!("{prefix}{BODY}"));
        for token in tokens.chain([format!("AKIA{}", BODY[..16].to_uppercase())]) {
            for place in ["Use @.", "`@`", "é@é", "a=\"@\", b", "https://x/?t=@&u"] {
                assert_eq!(redact(&place.replace('@', &token)), place.replace('@', MARK));
            }
        }
        assert_eq!(redact(&format!(r"log\nghp_{BODY}\n")), format!(r"log\n{MARK}\n"));
    }

    #[test]
    fn a_value_goes_by_its_place() {
        let key =
            format!("-----BEGIN RSA {0} KEY-----\nProc-Type: 4,X\n\n{BODY}\n{BODY}", "PRIVATE");
        for (place, secret) in [
            ("postgres://app:§@db/x", "tr0ub4dor@3"),
            ("redis://:§@db", "correcthorse"),
            ("https://§@host/a.git", BODY),
            ("-H 'Authorization: Bearer §'", "abc123def"),
            ("{\"Authorization\": \"Basic §\"}", "dXNlcjpwYXNz"),
            ("PRIVATE-TOKEN: §", BODY),
            ("export AWS_SECRET_ACCESS_KEY=§ && run", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYzq"),
            ("DB_PASSWORD=\"§\"", "correct&horse"),
            ("MY_SERVICE_KEY=§.", "9f86d081884c7d659a2feaa0c55ad015"),
            ("Client(api_key='§')", BODY),
            ("  password: §\n", "hunter2hunter"),
            ("//r/:_authToken=§", "0a1b2c3d-1111-2222-3333-444455556666"),
            ("curl -s -u me:§ https://x", "opensesame"),
            ("publish --token §", BODY),
            ("Key:\n§\n\nIt fails.", &format!("{key}\nAb==\n-----END RSA PRIVATE KEY-----")),
            ("Key:\n§\n\nIt fails.", &key),
        ] {
            let expected = place.replace('§', MARK);
            assert_eq!(redact(&place.replace('§', secret)), expected);
            assert_eq!(redact(&expected), expected);
        }
    }

    #[test]
    fn prose_hashes_code_and_placeholders_stay() {
        for text in [
            "Broken since 3f2a9bc1d3f2a9bc1d3f2a9bc1d3f2a9bc1d3f2a, id 0a1b2c3d-1111-2222-3333-444455556666.",
            "image@sha256:9f86d081884c7d659a2feaa0c55ad015 and CACHE_KEY=9f86d081884c7d659a2feaa0c55ad015",
            "A task-specific sk-learn-compatible-estimator calls hf_hub_download_with_retries.",
            "token = self.lexer.next_token2(); password = hash_sha256(password); token: OAuth2AccessToken",
            "SECRET_KEY=os.environ['KEY'] API_KEY=$API_KEY GH_TOKEN=${{ secrets.T }} PASSWORD=changeme",
            "API_KEY=<your key> API_KEY=your-api-key SECRET=******** EOS_TOKEN=endoftext max_token=100000000000",
            "PRIVATE_KEY=/etc/ssl/key.pem DEBUG=true password=form.password1",
            "https://user:pass@host, http://user:p%40ss@h, ssh://git@host:22/a, http://h:8080/a@b",
            "The Authorization: Bearer header is dropped, as is Authorization: Basic authentication.",
            "The password: required, and the token: unexpected_identifier.",
            "It starts with -----BEGIN PRIVATE KEY----- and ends with -----END PRIVATE KEY-----.",
        ] {
            assert_eq!(redact(text), text);
        }
    }

    #[test]
    fn json_within_json_stays_valid() {
        let reply = |secret: &str| {
            let content = json!({"instruction": format!("Set\nPASSWORD=\"{secret}\"\nand run.")});
            json!({"content": content.to_string(), "tokens": 3}).to_string()
        };
        assert_eq!(redact_json(&reply(BODY)), reply(MARK));
        assert_eq!(redact_json("{ \"a\": 1 }"), "{ \"a\": 1 }");
    }
}
