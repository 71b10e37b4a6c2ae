//! The modules of a repository, and what their packages import.

use std::collections::{BTreeMap, BTreeSet};

use super::syntax::imports;
use crate::base::tree::{
    File, FileTree, ancestors, below, beside, file_name, folder_of, is_within, join,
};
use crate::pattern;

/// The repository's modules, with their folders.
fn modules(tree: &FileTree) -> BTreeMap<String, String> {
    let manifests =
        tree.iter().filter(|(path, _)| file_name(path) == "go.mod" && is_in_own_package(path));
    let named = |(path, file): (&str, &File)| {
        let text = file.text();
        let name =
            text.lines().find_map(|line| line.strip_prefix("module")?.split_whitespace().next())?;
        Some((name.trim_matches('"').to_owned(), folder_of(path).to_owned()))
    };
    manifests.filter_map(named).collect()
}

/// The folders of the other modules that a `go.work` joins with the one in `folder`.
pub fn workspace_of(tree: &FileTree, folder: &str) -> Vec<String> {
    let above = ["."].into_iter().chain(ancestors(folder)).chain([folder]);
    let files = above.map(|top| join(top, "go.work"));
    let Some((path, text)) =
        files.filter_map(|path| Some((path.clone(), tree.text(&path)?))).last()
    else {
        return Vec::new();
    };
    let uses = pattern!(r"(?m)^\s*use\s*(\([^)]*\)|\S+)");
    let text = pattern!(r"//.*").replace_all(&text, "");
    let lists = uses.captures_iter(&text).filter_map(|found| Some(found.get(1)?.as_str()));
    let places = lists.flat_map(|list| list.split(['(', ')', '"']).flat_map(str::split_whitespace));
    let manifests = places.map(|place| beside(&path, &format!("{place}/go.mod")));
    let manifests = manifests.filter(|manifest| tree.get(manifest).is_some());
    let mut members =
        BTreeSet::from_iter(manifests.map(|manifest| folder_of(&manifest).to_owned()));
    if members.remove(folder) { members.into_iter().collect() } else { Vec::new() }
}

/// Those that the module in `folder` requires, or shares a workspace with. A release of one could
/// hold the fix.
pub fn siblings(tree: &FileTree, folder: &str) -> BTreeMap<String, String> {
    let manifest = tree.text(&join(folder, "go.mod")).unwrap_or_default();
    let (mut others, workspace) = (modules(tree), workspace_of(tree, folder));
    others.retain(|name, place| {
        workspace.contains(place)
            || place != folder && manifest.split_whitespace().any(|word| word == name)
    });
    others
}

/// What the module in `folder` and its siblings import from other repositories.
pub fn outside_imports(tree: &FileTree, folder: &str) -> BTreeSet<String> {
    let (own, siblings) = (modules(tree), siblings(tree, folder));
    let has_host = |package: &str| package.split('/').next().is_some_and(|top| top.contains('.'));
    let folders = siblings.values().map(String::as_str).chain([folder]);
    let imports = folders.flat_map(|folder| all_imports(&tree.subtree(folder)));
    imports
        .filter(|package| has_host(package) && !own.keys().any(|module| is_within(package, module)))
        .collect()
}

pub fn all_imports(tree: &FileTree) -> BTreeSet<String> {
    let code = tree.iter().filter(|(path, _)| path.ends_with(".go") && is_in_own_package(path));
    code.flat_map(|(_, file)| Vec::from_iter(imports(&file.text()).into_iter().map(String::from)))
        .collect()
}

/// Whether a file belongs to the module's own packages, and not to vendored code or test data.
pub fn is_in_own_package(path: &str) -> bool {
    !path.split('/').any(|part| ["vendor", "testdata"].contains(&part))
}

/// The folders of the packages whose code or tests depend on the `changed` ones, the nearest first.
pub fn dependants<'a>(tree: &'a FileTree, changed: BTreeSet<&'a str>) -> Vec<&'a str> {
    let own = modules(tree);
    let folder_named = |package: &str| {
        let (module, top) = own.iter().rfind(|(module, _)| is_within(package, module))?;
        below(module, package).map(|rest| if rest == "." { top.clone() } else { join(top, rest) })
    };
    let code = tree.iter().filter(|(path, _)| path.ends_with(".go") && is_in_own_package(path));
    let mut rest = Vec::from_iter(code.map(|(path, file)| {
        (path, Vec::from_iter(imports(&file.text()).into_iter().filter_map(folder_named)))
    }));
    let (mut found, mut reached) = (Vec::from_iter(changed.iter().copied()), changed);
    while !reached.is_empty() {
        let next =
            rest.extract_if(.., |(_, used)| used.iter().any(|folder| reached.contains(&**folder)));
        let next = Vec::from_iter(next.map(|(path, _)| path));
        found.extend(next.iter().map(|path| folder_of(path)));
        // What only a package's tests import does not reach its users.
        reached =
            next.into_iter().filter(|path| !path.ends_with("_test.go")).map(folder_of).collect();
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workspace_is_what_its_file_uses() {
        let tree = crate::base::tree::tree_of(&[
            ("go.work", "go 1.22\nuse .\nuse (\n\t./a // why\n\t\"./b\"\n\t// ./c\n)\n"),
            ("go.mod", ""),
            ("a/go.mod", ""),
            ("b/go.mod", ""),
            ("c/go.mod", ""),
        ]);
        assert_eq!(workspace_of(&tree, "a"), [".", "b"]);
        assert!(workspace_of(&tree, "c").is_empty());
    }
}
