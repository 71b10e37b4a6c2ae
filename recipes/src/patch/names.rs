//! The names in a patch's headers, and the files that they stand for.

use encoding_rs::mem::encode_latin1_lossy;

use crate::base::tree::{FileTree, is_plain_path};
use crate::pattern;

/// The name in a header, without its date. `None` for `/dev/null`.
pub fn read(text: &str) -> Option<String> {
    let text = text.trim_ascii_start();
    let name = match pattern!(r#"^"((?:[^"\\]|\\.)*)""#).captures(text) {
        Some(quoted) => unescaped(&quoted[1]),
        None => pattern!(r"\t.*| +\d{4}-\d\d-\d\d \d\d:.*").replace(text, "").into_owned(),
    };
    let name = String::from_utf8_lossy(&encode_latin1_lossy(name.trim_ascii_end())).into_owned();
    (name != "/dev/null").then_some(name)
}

fn unescaped(quoted: &str) -> String {
    let character = |escape: &regex::Captures| match &escape[1] {
        "t" => "\t".to_owned(),
        "n" => "\n".to_owned(),
        "r" => "\r".to_owned(),
        other => u8::from_str_radix(other, 8).map_or(other.into(), |byte| char::from(byte).into()),
    };
    pattern!(r"\\([0-3][0-7][0-7]|.)").replace_all(quoted, character).into_owned()
}

/// The two names after `diff --git`. They may hold spaces, but are alike unless the file moves.
pub fn read_pair(text: &str) -> [Option<String>; 2] {
    let pairs = || text.match_indices(' ').map(|(at, _)| [&text[..at], &text[at..]].map(read));
    let is_alike = |pair: &[Option<String>; 2]| match pair {
        [Some(old), Some(new)] => old == new || is_prefixed(old, new),
        _ => false,
    };
    pairs().find(is_alike).or_else(|| pairs().next()).unwrap_or_default()
}

fn without_prefix(name: &str) -> &str {
    name.split_once('/').map_or(name, |(_, rest)| rest.trim_start_matches('/'))
}

fn is_prefixed(old: &str, new: &str) -> bool {
    old != new && old.contains('/') && without_prefix(old) == without_prefix(new)
}

/// The path that a section's names mean, with or without a prefix such as `b/`.
pub fn resolve(names: &[Option<String>; 2], is_new: bool, tree: &FileTree) -> Option<String> {
    let has_top_folder = |path: &str| {
        let top = path.find('/').map(|at| &path[..=at]);
        top.is_some_and(|top| tree.paths().any(|other| other.starts_with(top)))
    };
    let written = || names.iter().rev().flatten().map(String::as_str);
    let name = written().next()?;
    let has_prefix = match names {
        [Some(old), Some(new)] if is_prefixed(old, new) => true,
        _ if !is_plain_path(name) => true,
        _ if has_top_folder(name) => false,
        _ => {
            name.starts_with("a/") || name.starts_with("b/") || has_top_folder(without_prefix(name))
        }
    };
    let readings = written().flat_map(|name| match has_prefix {
        true => [without_prefix(name), name],
        false => [name, without_prefix(name)],
    });
    let readings = Vec::from_iter(readings);
    let existing = readings.iter().find(|path| !is_new && tree.get(path).is_some());
    existing.or(readings.first()).map(|path| path.to_string())
}
