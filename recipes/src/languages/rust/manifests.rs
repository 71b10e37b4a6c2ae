//! What the `Cargo.toml` files of a repository say.

use std::collections::BTreeMap;

use toml::{Table, Value};

use crate::base::text::shell_word;
use crate::base::toml_file::Toml;
use crate::base::tree::{File, FileTree, ancestors, beside, file_name, folder_of, join};
use crate::builds::plan::WORKSPACE;

pub const MANIFEST: &str = "Cargo.toml";
/// The parts of a manifest that affect the dependencies.
const KEPT: [&str; 12] = [
    "dependencies",
    "dev-dependencies",
    "dev_dependencies",
    "build-dependencies",
    "build_dependencies",
    "target",
    "features",
    "workspace",
    "patch",
    "replace",
    "profile",
    "package",
];
const KEPT_OF_PACKAGE: [&str; 5] = ["name", "version", "edition", "resolver", "workspace"];

/// Cargo's option for these features, with a space before it, or nothing.
pub fn feature_option<'a>(features: impl IntoIterator<Item = &'a String>) -> String {
    let list = Vec::from_iter(features.into_iter().map(String::as_str)).join(",");
    if list.is_empty() { list } else { format!(" --features {}", shell_word(&list)) }
}

pub fn is_own_package(name: &str, tree: &FileTree) -> bool {
    let mut manifests = tree.paths().filter(|path| file_name(path) == MANIFEST);
    manifests.any(|path| {
        Toml::read(tree, path).get("package.name").and_then(Value::as_str) == Some(name)
    })
}

/// Each package as an empty library. Its manifest keeps only what affects the dependencies, so
/// that more commits share a layer.
pub fn skeleton(tree: &FileTree, is_locked: bool) -> FileTree {
    let manifests: Vec<&str> = tree.paths().filter(|path| file_name(path) == MANIFEST).collect();
    let mut skeleton = FileTree::default();
    for path in &manifests {
        let Toml(mut manifest) = Toml::read(tree, path);
        let library = manifest.get("lib").and_then(|library| library.get("proc-macro")).cloned();
        manifest.retain(|key, _| KEPT.contains(&key));
        if let Some(Value::Table(package)) = manifest.get_mut("package") {
            package.retain(|key, _| KEPT_OF_PACKAGE.contains(&key));
            if manifests.len() == 1 && !is_locked {
                package.remove("version");
            }
            skeleton.insert(join(folder_of(path), "src/lib.rs"), File::regular(""));
        }
        if manifest.contains_key("build-dependencies") {
            skeleton.insert(join(folder_of(path), "build.rs"), File::regular("fn main() {}"));
        }
        let library = library.map(|is_macro| Table::from_iter([("proc-macro".into(), is_macro)]));
        manifest.extend(library.map(|library| ("lib".into(), library.into())));
        skeleton.insert(*path, File::regular(manifest.to_string()));
    }
    skeleton
}

/// The folder and the manifest of the package that holds a file.
pub fn package_of<'a>(path: &'a str, tree: &FileTree) -> Option<(&'a str, Toml)> {
    let folders = ["."].into_iter().chain(ancestors(path));
    let folder = folders.filter(|folder| tree.get(&join(folder, MANIFEST)).is_some()).last()?;
    Some((folder, Toml::read(tree, &join(folder, MANIFEST))))
}

/// The folders of the packages that hold the `changed` files or depend on those, the nearest first.
pub fn dependants<'a>(tree: &'a FileTree, changed: &[&str]) -> Vec<&'a str> {
    let manifests = tree.paths().filter(|path| file_name(path) == MANIFEST);
    let mut rest = Vec::from_iter(manifests.map(|path| (folder_of(path), Toml::read(tree, path))));
    let own = Vec::from_iter(changed.iter().filter_map(|path| Some(package_of(path, tree)?.0)));
    let mut reached = Vec::from_iter(rest.extract_if(.., |(folder, _)| own.contains(folder)));
    let mut found = Vec::new();
    while !reached.is_empty() {
        found.extend(reached.iter().map(|(folder, _)| *folder));
        let is_reached = |name: &str| {
            reached
                .iter()
                .any(|(_, toml)| toml.get("package.name").and_then(Value::as_str) == Some(name))
        };
        let uses_one = |(_, toml): &mut (&str, Toml)| {
            let mut all = toml.table("dependencies").chain(toml.table("dev-dependencies"));
            all.any(|(name, how)| {
                is_reached(how.get("package").and_then(Value::as_str).unwrap_or(name))
            })
        };
        reached = rest.extract_if(.., uses_one).collect();
    }
    found
}

/// The root files of the test targets that bring their own `main`.
pub fn own_harnesses(tree: &FileTree) -> Vec<String> {
    let mut roots = Vec::new();
    for path in tree.paths().filter(|path| file_name(path) == MANIFEST) {
        let manifest = Toml::read(tree, path);
        let targets = manifest.get("test").and_then(Value::as_array).into_iter().flatten();
        for target in targets.filter(|target| target.get("harness") == Some(&Value::Boolean(false)))
        {
            let text = |key| target.get(key).and_then(Value::as_str).unwrap_or("");
            let places = [
                text("path").into(),
                format!("tests/{}.rs", text("name")),
                format!("tests/{}/main.rs", text("name")),
            ];
            roots.extend(
                places
                    .iter()
                    .map(|place| beside(path, place))
                    .find(|root| tree.get(root).is_some()),
            );
        }
    }
    roots
}

/// The variables that cargo gives the tests of the project in `folder`.
pub fn variables(tree: &FileTree, folder: &str) -> BTreeMap<String, String> {
    let settings =
        [".cargo/config", ".cargo/config.toml"].map(|name| Toml::read(tree, &join(folder, name)));
    let given = |(name, value): (&String, &Value)| {
        let text = value.get("value").unwrap_or(value).as_str()?;
        let is_relative = value.get("relative") == Some(&Value::Boolean(true));
        Some((
            name.clone(),
            if is_relative { format!("{WORKSPACE}/{}", join(folder, text)) } else { text.into() },
        ))
    };
    settings.iter().flat_map(|settings| settings.table("env")).filter_map(given).collect()
}
