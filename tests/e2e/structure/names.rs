//! Nothing outside a language's folder names the language, its runners or its package managers.

use std::collections::BTreeSet;

use regex::Regex;
use slipway_recipes::languages;

use super::source::{CRATES, files, tokens};

const FOLDER: &str = "recipes/src/languages";
const LIST: &str = "recipes/src/languages/mod.rs";
/// Keys that users type, in a campaign or in the settings, and names that other tools chose.
const KEYS: [&str; 5] =
    ["pytest_args", r#"rename = "python""#, "parse_log_jest_json", "*_unittest", "Error::custom"];
/// Languages whose name is also a plain word, or the ending of a file that others compile too.
const PLAIN: [&str; 3] = ["go", "custom", "cpp"];
/// Files that may name one more language, since it is not that of the project under test.
const OTHERS: [(&str, &str); 4] = [
    // Slipway's own scripts are written in it.
    ("recipes/src/builds/runtime.rs", "python"),
    ("worker/src/sandbox/local/runtime.rs", "python"),
    // An extension module is written in it.
    ("recipes/src/languages/python/native.rs", "rust"),
    ("recipes/src/languages/python/modules.rs", "rust"),
];

/// Matches the language's name, and each word of the `names.txt` in its folder.
fn pattern(language: &str) -> Regex {
    let listed = files(&format!("{FOLDER}/{language}"), "names.txt");
    let (_, names) = listed.first().unwrap_or_else(|| panic!("{language} needs a names.txt"));
    let is_plain = PLAIN.contains(&language);
    let forms = names.split_whitespace().chain((!is_plain).then_some(language)).map(|name| match name.starts_with('.') {
        // On its own, and not as the end of the name of one of our files.
        true => format!(r#"["'`*]{}\b"#, regex::escape(name)),
        false => {
            let (lower, upper) = (regex::escape(name), regex::escape(&name.to_uppercase()));
            let capital = upper[..1].to_owned() + &lower[1..];
            format!("(?:^|[^a-zA-Z]){lower}(?:$|[^a-z])|{capital}(?:$|[^a-z])|(?:^|[^A-Z]){upper}(?:$|[^A-Z])")
        }
    });
    // A name that is also a plain word counts in a string or a path, or capitalised within a sentence.
    let capital = language[..1].to_uppercase() + &language[1..];
    let plain = format!(r#"["`]{language}[ "`]|^{language}$|^{capital}$|[a-z,] {capital}\b"#);
    Regex::new(&Vec::from_iter(forms.chain([plain])).join("|")).unwrap()
}

/// A Rust file's words, strings and comments, or another file's lines.
fn pieces(path: &str, text: &str) -> Vec<String> {
    // As one word, it does not name Java.
    let text = text.replace("JavaScript", "Javascript");
    let text = KEYS
        .iter()
        .fold(text.replace("env!(\"CARGO_PKG", "env!(\""), |text, key| text.replace(key, ""));
    let distinct = match path.ends_with(".rs") {
        true => BTreeSet::from_iter(tokens(&text).iter().map(|token| token.text)),
        false => text.lines().collect(),
    };
    distinct.into_iter().map(String::from).collect()
}

#[test]
fn a_language_is_named_only_in_its_own_folder() {
    let folders = CRATES.map(|name| (format!("{name}/src"), ".rs")).into_iter();
    let folders =
        folders.chain([("recipes/prompts".into(), ".md"), ("producer/src".into(), ".js")]);
    let all = Vec::from_iter(folders.flat_map(|(folder, ending)| {
        files(&folder, ending)
            .into_iter()
            .map(move |(path, text)| (format!("{folder}/{path}"), pieces(&path, &text)))
    }));
    let mut found = Vec::new();
    for language in languages::names() {
        let (pattern, own) = (pattern(language), format!("{FOLDER}/{language}/"));
        for (path, pieces) in &all {
            if !path.starts_with(&own) && path != LIST && !OTHERS.contains(&(path, language)) {
                found.extend(
                    pieces
                        .iter()
                        .find(|piece| pattern.is_match(piece))
                        .map(|word| format!("{path} names {language}: {word}")),
                );
            }
        }
    }
    assert!(all.len() > 200 && found.is_empty(), "{found:#?}");
}

#[test]
fn a_name_is_found_however_it_is_written() {
    let patterns = Vec::from_iter(languages::names().into_iter().map(pattern));
    let is_found = |text: &str| {
        pieces("a.rs", text).iter().any(|piece| patterns.iter().any(|own| own.is_match(piece)))
    };
    for text in [
        "fn is_python() {}",
        "struct RunsPytest;",
        "const A: &str = \"PIP_INDEX_URL\";",
        "const A: &str = \"Cargo.toml\";",
        "const A: &str = \"go test\";",
        "const A: bool = path.ends_with(\".rs\");",
        "// Only in Go.",
        "use crate::languages::go::Thing;",
    ] {
        assert!(is_found(text), "{text}");
    }
    for text in [
        "/// Go on, and let go of the pipe that we trust.\nfn go_on(pytest_args: Pipeline) {}",
        "const A: &str = include_str!(\"scan.py\");",
        "#[cfg(test)]\nmod tests { fn python() {} }",
    ] {
        assert!(!is_found(text), "{text}");
    }
}
