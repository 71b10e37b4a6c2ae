//! The names under which Python imports a project's files.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::tree::{FileTree, ancestors, below, file_name, folder_of, is_within, join};
use crate::language::layout::{Layout, is_side_folder};

pub const CODE: [&str; 2] = [".py", ".pyi"];

pub fn is_code(path: &str) -> bool {
    CODE.iter().any(|end| path.ends_with(end))
}

/// How the names of the files that a build compiles end.
pub const NATIVE: [&str; 15] = [
    ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".pyx", ".pxd", ".pxi", ".pxi.in", ".pyx.in",
    ".rs", ".f", ".f90",
];

pub fn is_native(path: &str) -> bool {
    NATIVE.iter().any(|end| path.ends_with(end))
}

pub fn has_native_files(tree: &FileTree, folder: &str) -> bool {
    tree.paths().any(|path| is_within(path, folder) && is_native(path))
}

/// The packages at the top of a project's folder, or of its `src`.
pub fn packages_in<'a>(tree: &'a FileTree, project: &'a str) -> impl Iterator<Item = &'a str> {
    tree.paths().filter_map(move |path| {
        let inner = below(project, path)?.trim_start_matches("src/");
        inner.strip_suffix("/__init__.py").filter(|name| !name.contains('/'))
    })
}

/// The folders that Python must search to import the source, relative to the project.
pub fn import_roots(layout: &Layout, tree: &FileTree) -> Vec<String> {
    let is_package = |folder: &str| tree.get(&format!("{folder}/__init__.py")).is_some();
    let import_root = |root: &String| {
        if !is_package(root) && ["src", "lib", "lib3", "python"].contains(&file_name(root)) {
            return root.clone();
        }
        ancestors(root).filter(|folder| !is_package(folder)).last().unwrap_or("").to_owned()
    };
    let mut roots = BTreeSet::from_iter(layout.source_roots.iter().map(import_root));
    // A source root may be, or hold, a whole project. Its packages are imported from its own folder.
    let manifests =
        tree.paths().filter(|path| ["pyproject.toml", "setup.py"].contains(&file_name(path)));
    for project in manifests.map(folder_of).filter(|folder| !is_side_folder(folder)) {
        let is_source = layout.source_roots.iter().any(|root| is_within(project, root));
        let is_in_a_package = ancestors(project).chain([project]).any(is_package);
        // Unbuilt, it could be imported, and would then lack its contents.
        let is_compiled = || has_native_files(tree, project);
        if let Some(name) = packages_in(tree, project)
            .next()
            .filter(|_| is_source && !is_in_a_package && !is_compiled())
        {
            roots.insert(if is_package(&join(project, name)) {
                project.into()
            } else {
                join(project, "src")
            });
        }
    }
    roots.into_iter().collect()
}

/// The dotted name under which a source file is imported.
pub fn module_name(layout: &Layout, path: &str, tree: &FileTree) -> String {
    name_below(&import_roots(layout, tree), path)
}

/// [`module_name`], for import roots that are already known.
pub fn name_below(roots: &[String], path: &str) -> String {
    let below_root = roots.iter().rev().find_map(|root| path.strip_prefix(&format!("{root}/")));
    let stem = below_root.unwrap_or(path).trim_end_matches(".pyi").trim_end_matches(".py");
    stem.trim_end_matches("/__init__").replace('/', ".")
}

/// The top-level packages and modules in the source roots, each with its folder or file.
pub fn top_modules(layout: &Layout, tree: &FileTree) -> BTreeMap<String, String> {
    let roots = import_roots(layout, tree);
    let in_source = |path: &&str| layout.source_roots.iter().any(|root| is_within(path, root));
    let top = |path: &str| {
        let root = roots.iter().rev().find(|root| is_within(path, root));
        let first =
            root.and_then(|root| path.get(root.len() + 1..)).unwrap_or(path).split('/').next()?;
        let name = first.strip_suffix(".py").unwrap_or(first);
        let is_name =
            name.chars().all(|c| c.is_alphanumeric() || c == '_') && !name.starts_with("__");
        is_name.then(|| (name.into(), join(root.map_or(".", String::as_str), first)))
    };
    tree.paths().filter(|path| is_code(path)).filter(in_source).filter_map(top).collect()
}
