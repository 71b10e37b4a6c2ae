//! A text file that lists repositories or pull requests, one on each line.

use std::path::Path;

use slipway_recipes::pattern;

use super::repo::{absolute, split_pull_request};
use super::values::read_text;

/// Reads each entry of the file that `name` is, or else `name` itself as the only entry.
pub fn entries<T>(
    name: &str,
    base: &Path,
    read: impl Fn(&str) -> Result<T, String>,
) -> Result<Vec<T>, String> {
    let path = absolute(name, base);
    if !path.is_file() {
        return read(name).map(|only| vec![only]);
    }
    let text = read_text(&path).map_err(|problem| format!("{name} {problem}"))?;
    let read = |(entry, line)| read(entry).map_err(|why| format!("{name}, line {line}: {why}"));
    entries_in(&text, &path, base).map(read).collect()
}

pub fn lists_pull_requests(path: &Path) -> bool {
    let text = read_text(path).unwrap_or_default();
    let first = entries_in(&text, path, Path::new("")).next();
    first.is_some_and(|(entry, _)| split_pull_request(entry).is_some())
}

/// Each with the number of its line.
fn entries_in<'a>(
    text: &'a str,
    path: &Path,
    base: &Path,
) -> impl Iterator<Item = (&'a str, usize)> {
    let is_table = pattern!(r"(?i)\.[ct]sv$").is_match(&path.to_string_lossy());
    let lines = text.lines().map(str::trim).zip(1..);
    let lines = lines.filter(|(line, _)| !pattern!(r"^(#|[\s,;]*$)").is_match(line));
    lines.filter_map(move |(line, number)| match entry_in(line, base) {
        None if is_table && number == 1 => None,
        entry => Some((entry.unwrap_or(line), number)),
    })
}

/// A line may be a row of a table, as a spreadsheet or `gh repo list` writes one, or end in a remark.
fn entry_in<'a>(line: &'a str, base: &Path) -> Option<&'a str> {
    let is_folder = |text: &str| !text.is_empty() && absolute(text, base).is_dir();
    let cells = pattern!(r"[\t,;]|\s+#(?:\s.*|\D.*|)$").split(line);
    let mut cells = cells.map(|cell| cell.trim().trim_matches('"'));
    let names_one = |cell: &&str| cell.contains('/') || is_folder(cell);
    if is_folder(line) { Some(line) } else { cells.find(names_one) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(name: &str, text: &str) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("one, two")).unwrap();
        std::fs::write(folder.path().join(name), text).unwrap();
        entries(name, folder.path(), |entry| Ok(entry.to_owned())).unwrap()
    }

    #[test]
    fn a_list_is_read_as_people_save_it() {
        for (name, text) in [
            ("repos.txt", "\u{feff}# Mine\r\na/b  # small, and/or slow\r\n\r\n  c/d"),
            ("repos", "a/b\tA parser, and/or lexer\tpublic\nc/d\t\tpublic\n"),
            ("repos.csv", "rank,repo,stars\n1,\"a/b\",10\n2,c/d,5\n"),
            ("repos.csv", "a/b;10\nc/d;5\n"),
            ("REPOS.CSV", "repo,stars\na/b,10\n,\nc/d,5\n"),
        ] {
            assert_eq!(listed(name, text), ["a/b", "c/d"], "{text}");
        }
        assert_eq!(
            listed("all.txt", "one, two\nword\na/b#12 #old"),
            ["one, two", "word", "a/b#12"]
        );
    }
}
