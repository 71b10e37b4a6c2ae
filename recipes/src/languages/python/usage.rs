//! Who imports which of a Python project's modules.

use std::collections::{BTreeMap, BTreeSet};

use super::modules::{import_roots, is_code, name_below, top_modules};
use super::packaging::Packaging;
use crate::base::tree::{FileTree, ancestors, file_name, folder_of, is_within};
use crate::language::layout::{Layout, Packaged, Role, Usage, is_named_for_tests};
use crate::pattern;

/// One file, and the dotted names that it imports.
struct Importer<'a> {
    path: &'a str,
    role: Role,
    /// Anywhere, or by a string.
    names: BTreeSet<String>,
    /// In statements that run as soon as the file itself is imported.
    at_once: BTreeSet<String>,
}

pub fn read(layout: &Layout, tree: &FileTree) -> Usage {
    let roots = import_roots(layout, tree);
    let code = tree.iter().filter(|(path, _)| is_code(path));
    let files = code.map(|(path, file)| {
        Importer::new(path, layout.role(path), &name_below(&roots, path), &file.text())
    });
    let files = Vec::from_iter(files);
    let with_role = |role| files.iter().filter(move |file| file.role == role);
    let tests_import = |name: &str| with_role(Role::Test).any(|file| file.names.contains(name));

    let mut usage = Usage::default();
    for (name, place) in side_modules(layout, tree, &files) {
        match tests_import(&name) {
            true => usage.test_helpers.push((place, Packaged::No)),
            false => usage.tooling.push(place),
        }
    }
    let aside = usage.tooling.iter().chain(usage.test_helpers.iter().map(|(place, _)| place));
    let source = with_role(Role::Source)
        .filter(|file| !aside.clone().any(|place| is_within(file.path, place)));
    let source = Vec::from_iter(source);

    let helper_of = |file: &&Importer<'_>| {
        let mut places = ancestors(file.path).chain([file.path]);
        let place = places.find(|place| {
            name_below(&roots, place).contains('.') && is_named_for_tests(file_name(place))
        });
        place.map(String::from)
    };
    for place in BTreeSet::from_iter(source.iter().filter_map(helper_of)) {
        let name = name_below(&roots, &place);
        let mut others = source.iter().filter(|file| !is_within(file.path, &place));
        if tests_import(&name) && !others.any(|file| file.names.contains(&name)) {
            usage.test_helpers.push((place, Packaged::Yes));
        }
    }

    let is_helper = |path: &str| usage.test_helpers.iter().any(|(place, _)| is_within(path, place));
    let needed = source.iter().filter(|file| !is_helper(file.path)).flat_map(|file| &file.at_once);
    let needed = BTreeSet::from_iter(needed);
    let in_source = |path: &str| layout.source_roots.iter().any(|root| is_within(path, root));
    let misnamed = with_role(Role::Test)
        .filter(|file| in_source(file.path) && needed.contains(&name_below(&roots, file.path)));
    usage.needed_by_source = misnamed.map(|file| file.path.into()).collect();
    usage
}

/// The files that import any of `changed`, directly or through others, the nearest first. A file
/// that is not Python stands for the package that holds it.
pub fn importers_of(layout: &Layout, tree: &FileTree, changed: &[&str]) -> Vec<String> {
    let roots = import_roots(layout, tree);
    let module = |path: &str| match is_code(path) {
        true => name_below(&roots, path),
        false => name_below(&roots, folder_of(path)),
    };
    let code = tree.iter().filter(|(path, _)| is_code(path));
    let mut rest =
        Vec::from_iter(code.map(|(path, file)| {
            Importer::new(path, layout.role(path), &module(path), &file.text())
        }));
    let (mut found, mut reached) =
        (Vec::new(), BTreeSet::from_iter(changed.iter().map(|p| module(p))));
    while !reached.is_empty() {
        let next = Vec::from_iter(rest.extract_if(.., |file| !file.names.is_disjoint(&reached)));
        reached = next.iter().map(|file| module(file.path)).collect();
        found.extend(next.iter().map(|file| file.path.to_owned()));
    }
    found
}

/// The top-level modules that users do not get, and that no module of theirs imports.
fn side_modules(layout: &Layout, tree: &FileTree, files: &[Importer]) -> BTreeMap<String, String> {
    let packaging = Packaging::read(tree);
    let source_in = |place: String| {
        files.iter().filter(move |file| file.role == Role::Source && is_within(file.path, &place))
    };
    let tops = top_modules(layout, tree).into_iter();
    let tops = tops.filter(|(_, place)| source_in(place.clone()).next().is_some());
    let (mut own, mut aside): (BTreeMap<_, _>, _) = tops.partition(|(name, place)| {
        let needs_pytest = || source_in(place.clone()).any(|file| file.at_once.contains("pytest"));
        packaging.includes(name).unwrap_or_else(|| !is_named_for_tests(name) && !needs_pytest())
    });
    if own.is_empty() {
        return BTreeMap::new();
    }
    while let Some((_, place)) = own.pop_first() {
        for file in source_in(place) {
            own.extend(file.names.iter().filter_map(|name| aside.remove_entry(name)));
        }
    }
    aside
}

impl<'a> Importer<'a> {
    fn new(path: &'a str, role: Role, module: &str, text: &str) -> Self {
        let statement = r"^([ \t]*)(?:from +([\w.]+) +)?import +(\([^)]*\)|[\w., ]*)";
        let imports = pattern!(format!(r#"(?m){statement}|["']([\w.]+)(?::\w+)?["']"#));
        let (mut names, mut at_once) = (BTreeSet::new(), BTreeSet::new());
        for found in imports.captures_iter(text) {
            if let Some(quoted) = found.get(4).map(|quoted| quoted.as_str()) {
                // A bare word in quotes is a module's name only in a list of plugins.
                if quoted.contains('.') || file_name(path) == "conftest.py" {
                    names.extend(with_packages(quoted));
                }
                continue;
            }
            let from = found.get(2).map(|from| absolute(from.as_str(), module, path) + ".");
            let items =
                found[3].split(['(', ',', ')']).filter_map(|item| item.split_whitespace().next());
            for item in items.chain(["*"]) {
                let dotted = format!("{}{item}", from.as_deref().unwrap_or(""));
                names.extend(with_packages(&dotted));
                at_once.extend(with_packages(&dotted).filter(|_| found[1].is_empty()));
            }
        }
        Self { path, role, names, at_once }
    }
}

/// `a`, `a.b` and `a.b.c` for `a.b.c`.
fn with_packages(dotted: &str) -> impl Iterator<Item = String> {
    dotted.match_indices('.').map(|(at, _)| &dotted[..at]).chain([dotted]).map(String::from)
}

/// What `from`, which may begin with dots, means in the file `path`, whose own name is `module`.
fn absolute(from: &str, module: &str, path: &str) -> String {
    let rest = from.trim_start_matches('.');
    let dots = from.len() - rest.len();
    let mut parts = Vec::from_iter(module.split('.').filter(|_| dots > 0));
    let levels = dots.saturating_sub(usize::from(file_name(path).starts_with("__init__.")));
    parts.truncate(parts.len().saturating_sub(levels));
    parts.extend(Some(rest).filter(|rest| !rest.is_empty()));
    parts.join(".")
}
