//! Which of a task's files Harbor's packager takes.

use std::collections::{BTreeMap, BTreeSet};

use super::ignore::{Dialect, Rules, ignored_part};
use crate::base::tree::{FileTree, ancestors, file_name, folder_of};

const FILES: [&str; 4] = ["task.toml", "instruction.md", "README.md", "trajectory.json"];
const FOLDERS: [&str; 4] = ["environment", "tests", "solution", "steps"];
const OWN_RULES: &str = ".harborignore";

/// A link to a file becomes a copy of it. Any other link is left out.
pub fn packaged(task: &FileTree) -> FileTree {
    let mut files = task.with_links_copied();
    let by_default = include_str!("../../assets/tables/harbor_ignores.txt");
    let ignored =
        Rules::read(&files.text(".gitignore").unwrap_or(by_default.into()), Dialect::Plain);
    let own = files.iter().filter(|(path, _)| file_name(path) == OWN_RULES && is_in_scope(path));
    let own = BTreeMap::from_iter(own.map(|(path, file)| {
        (format!("{}/", folder_of(path)), Rules::read(&file.text(), Dialect::Ranked))
    }));
    let folders: BTreeSet<&str> = task.paths().flat_map(ancestors).collect();
    let is_collected = |path: &str| {
        let mut above = ancestors(path);
        above.next().is_some_and(|top| FOLDERS.contains(&top))
            // The packager enters no link, unless that is one of the folders that it starts from.
            && above.all(|folder| task.get(folder).is_none() && file_name(folder) != OWN_RULES)
            && !is_excluded(&own, path)
            && !task.resolve(path, &folders).is_some_and(|target| is_excluded(&own, &target))
    };
    files.retain(|path| {
        (FILES.contains(&path) || is_collected(path)) && ignored.ignores(path) != Some(true)
    });
    files
}

/// Only tests and solutions can have rules of their own.
fn is_in_scope(path: &str) -> bool {
    matches!(
        Vec::from_iter(path.splitn(4, '/'))[..],
        ["tests" | "solution", _, ..] | ["steps", _, "tests" | "solution", _]
    )
}

fn is_excluded(rules_by_folder: &BTreeMap<String, Rules>, file: &str) -> bool {
    file_name(file) == OWN_RULES || ignored_part(rules_by_folder, file).is_some()
}
