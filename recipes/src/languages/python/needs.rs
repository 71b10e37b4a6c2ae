//! What one environment must hold to serve both sides of a change, and the project's siblings.

use std::collections::{BTreeMap, BTreeSet};

use super::modules::{has_native_files, packages_in};
use super::requirement_text::package_name;
use super::requirements::Requirements;
use crate::base::tree::{FileTree, file_name, folder_of, is_within, join};
use crate::language::layout::is_side_folder;
use crate::language::toolchain::Trees;
use crate::pattern;

pub struct Needs {
    /// The project's own, with what its siblings need in place of the siblings themselves.
    pub declared: Requirements,
    /// The repository's other projects that it depends on: their names, and their folders.
    pub siblings: BTreeMap<String, String>,
}

impl Needs {
    pub fn of(trees: &Trees) -> Self {
        let own = trees.layout.project_dir();
        let mut declared = of_both_sides(trees, own);
        let is_manifest = |path: &&str| ["pyproject.toml", "setup.py"].contains(&file_name(path));
        let folders = BTreeSet::from_iter(trees.start.paths().filter(is_manifest).map(folder_of));
        let others = folders.into_iter().filter(|folder| *folder != own && !is_side_folder(folder));
        let named = |folder| {
            let needs = of_both_sides(trees, folder);
            Some((
                needs
                    .name
                    .clone()
                    .filter(|name| needs.installable && Some(name) != declared.name.as_ref())?,
                (folder, needs),
            ))
        };
        let mut others = BTreeMap::from_iter(others.filter_map(named));

        let mut siblings = BTreeMap::new();
        let wanted = declared.runtime.iter().chain(&declared.test).chain(&declared.poetry_runtime);
        let mut pending = Vec::from_iter(wanted.map(|requirement| package_name(requirement)));
        for (name, (folder, needs)) in &others {
            if !declared.installable && is_tested_from_above(trees, folder) {
                declared.test.extend(needs.test.iter().cloned());
                declared.mentioned.extend(needs.mentioned.iter().cloned());
                pending.push(name.clone());
            } else if declared.dynamic && is_named_by_the_build(trees, name) {
                pending.push(name.clone());
            }
        }
        while let Some(name) = pending.pop() {
            let Some((folder, needs)) = others.remove(&name) else { continue };
            pending.extend(
                needs.runtime.iter().chain(&needs.poetry_runtime).map(|item| package_name(item)),
            );
            declared.dynamic |= needs.dynamic;
            declared.runtime.extend(needs.runtime);
            declared.build.extend(needs.build);
            siblings.insert(name, folder.to_owned());
        }
        let own_name = declared.name.clone();
        for list in [&mut declared.runtime, &mut declared.test] {
            list.retain(|item| {
                !siblings.contains_key(&package_name(item)) && Some(package_name(item)) != own_name
            });
        }
        Self { declared, siblings }
    }

    /// The names of all that comes from the tree, and must never come from the index.
    pub fn own_names(&self) -> BTreeSet<String> {
        self.siblings.keys().chain(&self.declared.name).cloned().collect()
    }

    pub fn builds_with(&self, tool: &str) -> bool {
        self.declared.build.iter().any(|item| package_name(item) == tool)
    }
}

/// For a project below a folder that has the tests, and no build of its own. One that must be
/// compiled is mostly a faster twin of another, so it is taken only if it is what changes.
fn is_tested_from_above(trees: &Trees, folder: &str) -> bool {
    let Trees { layout, start, solved } = *trees;
    let is_changed = start.subtree(folder) != solved.subtree(folder);
    let is_compiled = has_native_files(start, folder);
    let tests = || {
        solved.iter().filter(|(path, _)| layout.is_test_module(path) && !is_within(path, folder))
    };
    let is_imported = |package: &str| {
        let lines = [format!("import {package}"), format!("from {package}")];
        tests().any(|(_, file)| lines.iter().any(|line| file.text().contains(line)))
    };
    is_within(folder, layout.project_dir())
        && (is_changed || !is_compiled)
        && packages_in(start, folder).any(is_imported)
}

/// A build that works its requirements out may ask for a sibling, at a version that no index has.
fn is_named_by_the_build(trees: &Trees, name: &str) -> bool {
    let files = ["pyproject.toml", "setup.py"].map(|file| join(trees.layout.project_dir(), file));
    let text = String::from_iter(files.iter().filter_map(|path| trees.solved.text(path)));
    let mut bounded = pattern!(r#"["']([\w.-]+)(?:\[[\w, -]*\])? *[=~>]="#).captures_iter(&text);
    bounded.any(|found| package_name(&found[1]) == name)
}

/// What the solved state needs, and whatever only the old source still imports.
fn of_both_sides(trees: &Trees, folder: &str) -> Requirements {
    let read = |tree: &FileTree| Requirements::read(&tree.subtree(folder));
    let (old, mut needs) = (read(trees.start), read(trees.solved));
    for (kept, earlier) in [(&mut needs.runtime, old.runtime), (&mut needs.build, old.build)] {
        let names: BTreeSet<_> = kept.iter().map(|item| package_name(item)).collect();
        kept.extend(earlier.into_iter().filter(|item| !names.contains(&package_name(item))));
    }
    needs.installable = old.installable;
    needs
}
