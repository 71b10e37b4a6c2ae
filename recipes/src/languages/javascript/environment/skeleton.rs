//! The files that an install needs, with nothing in them that changes more often than it does.

use serde_json::{Map, Value, json};

use super::managers::NPM_LOCK;
use crate::base::tree::{
    File, FileTree, below, file_name, folder_of, is_plain_path, is_within, join,
};
use crate::base::yaml_file;
use crate::languages::javascript::imports::specifiers;
use crate::languages::javascript::manifests::{
    KINDS_OF_DEPENDENCY, PNPM_WORKSPACE, Package, Workspace,
};
use crate::languages::javascript::paths::{MANIFEST, is_code};
use crate::pattern;

/// Without `scripts`, the project's own hooks and builds do not run.
const KEPT: [&str; 11] = [
    "name",
    "private",
    "bin",
    "workspaces",
    "overrides",
    "resolutions",
    "pnpm",
    "dependenciesMeta",
    "peerDependenciesMeta",
    "installConfig",
    "bundleDependencies",
];

/// With `is_locked` false, it is for npm, whichever manager the project uses.
pub fn of(tree: &FileTree, workspace: &Workspace, is_locked: bool) -> FileTree {
    let top = &workspace.top;
    let members = match is_locked {
        true => Vec::from_iter(&workspace.members),
        false => workspace.main_members().collect(),
    };
    let mut packages = Vec::from_iter([top].into_iter().chain(members.iter().copied()).cloned());
    let by_path = Vec::from_iter(packages.iter().flat_map(|own| {
        let places = own
            .dependencies()
            .filter_map(|(_, range)| pattern!(r"^(?:file|link|portal):(.+)").captures(range));
        places.map(|place| {
            Package::at(
                tree,
                folder_of(&own.path(&format!("{}/{MANIFEST}", place[1].trim_end_matches('/')))),
            )
        })
    }));
    packages.extend(by_path.into_iter().filter(|own| own.json.is_object()));

    let mut files = FileTree::default();
    for package in packages.iter().rev() {
        let is_wanted = |key: &str| {
            KEPT.contains(&key)
                || KINDS_OF_DEPENDENCY.contains(&key)
                || (key == "version" && (package.folder != top.folder || !members.is_empty()))
        };
        let fields =
            package.json.as_object().into_iter().flatten().filter(|(key, _)| is_wanted(key));
        let mut json =
            Value::from(Map::from_iter(fields.map(|(key, value)| (key.clone(), value.clone()))));
        let is_asked_for = |(name, range): (&str, &str)| {
            name == package.name() && range.contains(char::is_numeric)
        };
        let is_version_read = tree.get(&top.path(NPM_LOCK)).is_some()
            || workspace.all().any(|own| own.dependencies().any(is_asked_for));
        if let Some(version) = json.get_mut("version").filter(|_| !is_version_read) {
            *version = "0.0.0".into();
        }
        if let Some(tools) = json.get_mut("devDependencies").and_then(Value::as_object_mut) {
            tools.retain(|name, range| !is_by_address(range) || is_imported(tree, name));
        }
        if !is_locked {
            for_npm(&mut json, tree, workspace);
        }
        if !is_locked && package.folder == top.folder {
            json["workspaces"] = json!(Vec::from_iter(
                members.iter().filter_map(|own| below(&top.folder, &own.folder))
            ));
        }
        files.insert(join(&package.folder, MANIFEST), File::regular(json.to_string()));
        // A manager links only those programs that exist.
        let programs =
            package.table("bin").map(|(_, path)| path).chain(package.json["bin"].as_str());
        for path in programs
            .map(|path| package.path(path))
            .filter(|path| is_plain_path(path) && file_name(path) != MANIFEST)
        {
            files.insert(path, File::regular("#!/usr/bin/env node\n"));
        }
    }
    let is_needed = |path: &str| {
        [PNPM_WORKSPACE, ".pnpmfile.cjs"].contains(&path)
            || (path.ends_with(".patch")
                && ["patches", ".yarn/patches"].iter().any(|own| is_within(path, own)))
    };
    for (path, file) in
        tree.iter().filter(|(path, _)| below(&top.folder, path).is_some_and(is_needed))
    {
        files.insert(path, file.clone());
    }
    for (name, kept) in [
        (
            ".npmrc",
            pattern!(
                r"(?m)^[\w-]*(peer|hoist|node-linker|workspace|install-links|lockfile)[\w\[\]-]* *=.*\n?"
            ),
        ),
        (
            ".yarnrc.yml",
            pattern!(
                r"(?m)^(packageExtensions|catalogs?|compressionLevel|nm\w+|enableTransparentWorkspaces):.*\n?(([ \t].*)?\n)*"
            ),
        ),
    ] {
        let text = tree.text(&top.path(name)).unwrap_or_default();
        let text = String::from_iter(kept.find_iter(&text).map(|own| own.as_str()));
        files.set(
            &top.path(name),
            Some(&File::regular(text)).filter(|file| is_locked && !file.content.is_empty()),
        );
    }
    files
}

/// Such a package has no date, and its host may be gone.
fn is_by_address(range: &Value) -> bool {
    range
        .as_str()
        .is_some_and(|own| pattern!(r"^(git\S*:|https?:|[\w-][\w.-]*/[\w.-]+(#|$))").is_match(own))
}

fn is_imported(tree: &FileTree, name: &str) -> bool {
    let is_a_tool = pattern!(r"(^|/)(scripts|bench\w*|docs?|examples?|tools)/|bench\w*\.\w+$");
    let mut code = tree.iter().filter(|(path, _)| is_code(path) && !is_a_tool.is_match(path));
    let is_a_runner = pattern!(r"^(jest|vitest|mocha|tape|ava|karma)\b").is_match(name);
    is_a_runner || code.any(|(_, file)| specifiers(&file.text()).any(|own| is_within(own, name)))
}

/// Rewrites the ranges that only other managers understand.
fn for_npm(json: &mut Value, tree: &FileTree, workspace: &Workspace) {
    let catalogue =
        yaml_file::values(&tree.text(&workspace.top.path(PNPM_WORKSPACE)).unwrap_or_default());
    for kind in KINDS_OF_DEPENDENCY {
        let Some(ranges) = json.get_mut(kind).and_then(Value::as_object_mut) else { continue };
        // `modules.py` links the members that are installed.
        ranges.retain(|name, range| {
            let is_member = workspace.main_members().any(|own| own.name() == name);
            let listed = catalogue.iter().find(|(key, _)| key == name).map(|(_, own)| own.as_str());
            let other = match range.as_str().unwrap_or("").split_once(':') {
                _ if is_member => "*".into(),
                Some(("workspace", _)) => return false,
                Some(("catalog", _)) => listed.unwrap_or("*").into(),
                Some(("link" | "portal", place)) => format!("file:{place}"),
                Some(("patch", _)) => "*".into(),
                _ => return true,
            };
            *range = Value::String(other);
            true
        });
    }
}

/// npm's lock file without the project's own version, and without the registry that its author used.
pub fn plain_lock(text: &str) -> String {
    let Ok(mut lock) = serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')) else {
        return text.into();
    };
    let mut pending = vec![&mut lock];
    while let Some(entry) = pending.pop() {
        let Some(fields) = entry.as_object_mut() else { continue };
        fields.retain(|key, own| {
            key != "resolved"
                || !own
                    .as_str()
                    .is_some_and(|own| pattern!(r"^https?://.*/(-|download)/").is_match(own))
        });
        pending.extend(fields.values_mut());
    }
    for place in ["", "/packages/"] {
        lock.pointer_mut(place)
            .and_then(Value::as_object_mut)
            .map(|own| own.shift_remove("version"));
    }
    lock.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;

    #[test]
    fn a_tool_from_outside_the_registry_is_left_out_unless_the_code_imports_it() {
        let manifest = r#"{"devDependencies": {"a": "github:x/a", "b": "x/b#1", "c": "https://x.test/c", "d": "1", "e": "file:e/f"}}"#;
        let tree = tree_of(&[
            ("package.json", manifest),
            ("test/a.js", "require('a/b')"),
            ("scripts/c.js", "require('c')"),
        ]);
        let kept = of(&tree, &Workspace::of(&tree, "."), true);
        assert_eq!(
            kept.text("package.json").unwrap(),
            r#"{"devDependencies":{"a":"github:x/a","d":"1","e":"file:e/f"}}"#
        );
    }

    #[test]
    fn a_release_or_a_new_script_leaves_it_as_it_is_and_no_token_is_copied() {
        let skeleton = |manifest: &str| {
            let tree = tree_of(&[
                ("package.json", manifest),
                (".npmrc", "//host/:_authToken=secret\nlegacy-peer-deps=true\n"),
            ]);
            of(&tree, &Workspace::of(&tree, "."), true)
        };
        let first = skeleton(r#"{"version": "1.0.0", "dependencies": {"a": "1"}}"#);
        assert_eq!(
            first,
            skeleton(
                r#"{"version": "2.0.0", "scripts": {"prepare": "x"}, "dependencies": {"a": "1"}}"#
            )
        );
        assert_eq!(first.text(".npmrc").unwrap(), "legacy-peer-deps=true\n");
        let lock = r#"{"version": "1", "packages": {"": {"version": "1"}, "a": {"version": "2", "resolved": "https://x.test/a/-/a-2.tgz"}}}"#;
        assert_eq!(plain_lock(lock), r#"{"packages":{"":{},"a":{"version":"2"}}}"#);
    }
}
