//! Reading `--exclude`: ids, or files of them as benchmarks publish them.

use std::path::Path;

use anyhow::ensure;
use serde_json::Value;
use slipway_recipes::dataset::Exclusions;
use slipway_recipes::text::decode;

use crate::exit::{refuse, usage};

const ID_KEYS: [&str; 3] = ["instance_id", "task", "id"];

pub fn read(given: &[String]) -> anyhow::Result<Exclusions> {
    let mut ids = Vec::new();
    for text in given {
        let own = match Path::new(text).is_file() {
            true => {
                in_file(Path::new(text)).map_err(|problem| usage(format!("{text}: {problem}")))?
            }
            false => words(text).map(String::from).collect(),
        };
        // An id that matches nothing would leave a benchmark's task in, and say nothing.
        match own.iter().find(|id| !Exclusions::is_task_id(id)) {
            Some(odd) if odd == text => {
                refuse!("`{odd}` is neither a file nor an id such as OWNER__NAME-123")
            }
            Some(odd) => refuse!("{text}: `{odd:.80}` is not an id such as OWNER__NAME-123"),
            None if own.is_empty() => refuse!("{text} holds no id"),
            None => ids.extend(own),
        }
    }
    Ok(Exclusions::new(ids.iter().map(String::as_str)))
}

/// JSON, JSON lines, or ids between line ends and commas.
fn in_file(path: &Path) -> anyhow::Result<Vec<String>> {
    let (bytes, mut ids) = (std::fs::read(path)?, Vec::new());
    let text = decode(&bytes);
    if text.trim_ascii_start().starts_with(['[', '{']) {
        for value in serde_json::Deserializer::from_str(&text).into_iter() {
            in_json(&value?, &mut ids);
        }
        return Ok(ids);
    }
    ensure!(str::from_utf8(&bytes).is_ok(), "it is not UTF-8 text; give text, JSON or JSON lines");
    for line in text.lines() {
        let line = line.split(" #").next().filter(|line| !line.trim_start().starts_with('#'));
        ids.extend(
            words(line.unwrap_or("")).filter(|word| !ID_KEYS.contains(word)).map(String::from),
        );
    }
    Ok(ids)
}

fn in_json(value: &Value, ids: &mut Vec<String>) {
    match value {
        Value::String(id) => ids.push(id.clone()),
        Value::Array(items) => items.iter().for_each(|item| in_json(item, ids)),
        Value::Object(fields) => match ID_KEYS.iter().find_map(|key| fields.get(*key)) {
            Some(id) => in_json(id, ids),
            None => ids.extend(fields.keys().cloned()),
        },
        _ => {}
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || ",;\"'".contains(c)).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_read_as_people_save_them_and_nothing_else_passes_for_one() {
        let folder = tempfile::tempdir().unwrap();
        let read = |content: &str| {
            std::fs::write(folder.path().join("ids"), content).unwrap();
            read(&[folder.path().join("ids").display().to_string()])
        };
        for content in [
            "\u{feff}# held out\r\nc__d-1\r\n\r\na__b-2 # this one\r\n",
            "instance_id\n\"a__b-2\",\n",
            "\u{feff} [\"a__b-2\"]",
            "{\"instance_id\": \"c__d-1\", \"patch\": \"x\"}\n{\"instance_id\": \"a__b-2\"}\n",
            "{\"a__b-2\": {}}",
        ] {
            assert!(read(content).unwrap().names_task("a__b-2"), "{content}");
        }
        for content in ["", "a__b-2\nnot an id", "[\"a__b-2\"", "{\"name\": \"a__b-2\"}"] {
            assert!(read(content).is_err(), "{content}");
        }
    }
}
