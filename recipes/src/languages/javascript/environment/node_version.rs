//! Which release of Node a commit gets: the project's, or its CI's, or else the one of its time.

use chrono::{Datelike, NaiveDate};

use crate::base::tree::FileTree;
use crate::base::yaml_file;
use crate::languages::javascript::manifests::Package;
use crate::languages::javascript::tools::{NEWEST_NODE, OLDEST_NODE};
use crate::pattern;

fn majors(text: &str) -> impl Iterator<Item = u32> {
    pattern!(r"(?:^|[^\d.])(\d{1,2})\b")
        .captures_iter(text)
        .filter_map(|found| found[1].parse().ok())
}

/// The newest release with long-term support. One has come each October.
fn current_on(day: NaiveDate) -> u32 {
    2 * (day.year() - 2013 - i32::from(day.month() < 11)).max(0).unsigned_abs()
}

/// `least` is what the tools need. Only even releases have images that last.
pub fn chosen(tree: &FileTree, top: &Package, committed: NaiveDate, least: u32) -> u32 {
    let text = |name: &str| tree.text(&top.path(name)).or(tree.text(name)).unwrap_or_default();
    let tools = text(".tool-versions");
    let tools = tools.lines().find(|line| line.starts_with("node")).unwrap_or("");
    let engines = top.json["engines"]["node"].as_str().unwrap_or("");
    let only = Some(engines).filter(|own| !own.contains(['>', '|', '*'])).unwrap_or("");
    let named = [
        &text(".nvmrc"),
        &text(".node-version"),
        tools,
        top.json["volta"]["node"].as_str().unwrap_or(""),
        only,
    ];
    let named = named.into_iter().find_map(|own| majors(own).next());

    let workflows =
        tree.iter().filter(|(path, _)| path.starts_with(".github/") || *path == ".travis.yml");
    let values = workflows
        .filter(|(path, _)| path.ends_with("ml"))
        .flat_map(|(_, file)| yaml_file::values(&file.text()));
    let values = values.filter(|(key, value)| {
        pattern!(r"(?i)^node([-_]?(js|versions?))?$").is_match(key) && !value.contains('$')
    });
    let tested = Vec::from_iter(values.filter_map(|(_, value)| majors(&value).next()));
    let current = current_on(committed);
    let by_ci = tested.iter().filter(|own| **own <= current).max().or(tested.iter().min()).copied();

    let least = majors(engines).min().unwrap_or(0).max(least).clamp(OLDEST_NODE, NEWEST_NODE);
    named.or(by_ci).unwrap_or(current).clamp(least, NEWEST_NODE).next_multiple_of(2)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;

    #[test]
    fn the_project_goes_before_its_ci_and_that_before_the_date() {
        let ci = (".github/workflows/ci.yml", "matrix: {node: [16.x, 18.20.1, 23]}");
        for (files, expected) in [
            (&[][..], 20),
            (&[ci], 18),
            (&[ci, (".nvmrc", "v21.7.3\n")], 22),
            (&[ci, (".nvmrc", "lts/*")], 18),
            (&[ci, ("package.json", r#"{"engines": {"node": ">=22.12.0"}}"#)], 22),
            (&[(".travis.yml", "node_js: ['0.10', '8']")], 16),
        ] {
            let tree = tree_of(files);
            assert_eq!(
                chosen(&tree, &Package::at(&tree, "."), "2024-06-01".parse().unwrap(), 0),
                expected,
                "{files:?}"
            );
        }
    }
}
