//! Which files a Go module's source is built from, and which only its tests are.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use super::modules::is_in_own_package;
use super::syntax::{imports, parse};
use crate::base::text::words;
use crate::base::tree::{File, FileTree, ancestors, below, file_name, folder_of, is_within};
use crate::language::layout::{Layout, Packaged, Role, Usage, is_named_for_tests};
use crate::pattern;

pub fn read(layout: &Layout, tree: &FileTree) -> Usage {
    let mut test_helpers = helping_packages(layout, tree);
    test_helpers.extend(helping_files(layout, tree));
    Usage { test_helpers, needed_by_source: embedded(layout, tree), tooling: Vec::new() }
}

fn code(tree: &FileTree) -> impl Iterator<Item = (&str, &File)> {
    tree.iter().filter(|(path, _)| path.ends_with(".go") && is_in_own_package(path))
}

/// Those that only other packages' tests import.
fn helping_packages(layout: &Layout, tree: &FileTree) -> Vec<(String, Packaged)> {
    let is_internal = |folder: &str| folder.split('/').any(|part| part == "internal");
    let folders = code(tree).map(|(path, _)| folder_of(path));
    let suspects =
        folders.filter(|folder| is_internal(folder) || is_named_for_tests(file_name(folder)));
    let suspects = BTreeSet::from_iter(suspects);
    let (mut by_source, mut by_tests) = (BTreeSet::new(), BTreeSet::new());
    for (path, file) in code(tree).filter(|_| !suspects.is_empty()) {
        let text = file.text();
        let imports = imports(&text);
        let is_imported = |folder: &&&str| {
            **folder != folder_of(path)
                && imports.iter().any(|package| package.ends_with(&format!("/{folder}")))
        };
        let users = if layout.role(path) == Role::Test { &mut by_tests } else { &mut by_source };
        users.extend(suspects.iter().filter(is_imported).copied());
    }
    let has_used_part = |folder: &str| by_source.iter().any(|used| is_within(used, folder));
    let helper = |folder: &str| {
        (folder.into(), if is_internal(folder) { Packaged::No } else { Packaged::Yes })
    };

    by_tests.into_iter().filter(|folder| !has_used_part(folder)).map(helper).collect()
}

/// Those that import `testing`, and whose names only tests use.
fn helping_files(layout: &Layout, tree: &FileTree) -> Vec<(String, Packaged)> {
    let is_suspect = |(path, file): &(&str, &File)| {
        let text = file.text();
        layout.role(path) == Role::Source
            && text.contains("\"testing\"")
            && imports(&text).contains(&"testing")
    };
    let helper = |(path, file): (&str, &File)| {
        let text = file.text();
        let names =
            BTreeSet::from_iter(parse(&text).named_parts().into_iter().map(|part| part.name));
        let is_used_by = |role| {
            let mut others =
                code(tree).filter(|(other, _)| *other != path && layout.role(other) == role);
            others.any(|(_, other)| words(&other.text()).any(|word| names.contains(word)))
        };
        let is_exported = names.iter().any(|name| name.starts_with(char::is_uppercase));
        let packaged = if is_exported { Packaged::Yes } else { Packaged::No };
        (is_used_by(Role::Test) && !is_used_by(Role::Source)).then(|| (path.to_owned(), packaged))
    };
    code(tree).filter(is_suspect).filter_map(helper).collect()
}

/// The files that the source embeds, and whose paths do not show them to be source.
fn embedded(layout: &Layout, tree: &FileTree) -> Vec<String> {
    let mut found = BTreeSet::new();
    for (path, file) in code(tree).filter(|(path, _)| layout.role(path) == Role::Source) {
        for line in pattern!(r"(?m)^\s*//go:embed (.*)").captures_iter(&file.text()) {
            for given in shlex::split(&line[1].replace('`', "'")).unwrap_or_default() {
                let given = given.trim_start_matches("all:");
                let matches = |place: &str| {
                    WildMatch::new(given).matches(place)
                        && place.matches('/').count() == given.matches('/').count()
                };
                found.extend(tree.paths().filter(|other| {
                    below(folder_of(path), other)
                        .is_some_and(|own| ancestors(own).chain([own]).any(matches))
                }));
            }
        }
    }
    let is_misjudged = |path: &&str| {
        layout.role(path) != Role::Source && !layout.is_code(path) && !layout.is_settings(path)
    };
    found.into_iter().filter(is_misjudged).map(String::from).collect()
}
