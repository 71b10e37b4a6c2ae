//! Which files a Cargo project's source is built from, and which only its tests are.

use std::collections::BTreeSet;

use toml::Value;

use crate::base::toml_file::Toml;
use crate::base::tree::{FileTree, beside, file_name, folder_of, join};
use crate::language::layout::{Layout, Packaged, Role, Usage};
use crate::pattern;

pub fn read(layout: &Layout, tree: &FileTree) -> Usage {
    let test_module = pattern!(
        r"(?m)^(?:#\[macro_use\]\s*)?#\[cfg\(test\)\]\s*(?:#\[(?:macro_use|allow\(.*?\))\]\s*)*(?:pub(?:\([^)]*\))? )?mod (\w+);"
    );
    let any_include = pattern!(r#"(doc *= *)?\binclude(?:_str|_bytes)?!\(\s*"([^"]+)""#);
    let mut usage = Usage::default();
    let is_source = |path: &str| path.ends_with(".rs") && layout.role(path) == Role::Source;
    for (path, file) in tree.iter().filter(|(path, _)| is_source(path)) {
        let text = file.text();
        let is_root = ["lib.rs", "main.rs", "mod.rs"].contains(&file_name(path));
        let folder = if is_root { folder_of(path) } else { path.trim_end_matches(".rs") };
        for module in test_module.captures_iter(&text) {
            let is_only_one = text.matches(&format!("mod {};", &module[1])).count() == 1;
            let file = |name: &str| join(folder, &format!("{}{name}", &module[1]));
            let places = [(file(".rs"), file(".rs")), (file("/mod.rs"), file(""))].into_iter();
            let places = places
                .filter(|(file, _)| is_only_one && tree.get(file).is_some() && is_source(file));
            usage.test_helpers.extend(places.map(|(_, place)| (place, Packaged::No)));
        }
        if text.contains("include") {
            let code = layout.syntax().split(&text).code;
            let included = any_include.captures_iter(&code).filter(|found| found.get(1).is_none());
            let included = included.map(|found| beside(path, &found[2]));
            usage.needed_by_source.extend(
                included
                    .filter(|path| tree.get(path).is_some() && layout.role(path) != Role::Source),
            );
        }
    }

    let manifests = tree.paths().filter(|path| file_name(path) == "Cargo.toml");
    let manifests = Vec::from_iter(manifests.map(|path| (folder_of(path), Toml::read(tree, path))));
    let named_in = |table: &str| {
        let per_target = manifests.iter().flat_map(|(_, toml)| toml.table("target"));
        let per_target =
            per_target.filter_map(|(_, tables)| tables.get(table)?.as_table()).flatten();
        let all = manifests.iter().flat_map(|(_, toml)| toml.table(table)).chain(per_target);
        BTreeSet::from_iter(all.map(|(name, _)| name.as_str()))
    };
    let (for_tests, for_source) =
        (named_in("dev-dependencies"), &named_in("dependencies") | &named_in("build-dependencies"));
    for (folder, toml) in manifests
        .iter()
        .filter(|(folder, _)| layout.role(&join(folder, "src/lib.rs")) == Role::Source)
    {
        let name = toml.get("package.name").and_then(Value::as_str).unwrap_or("");
        let is_private = toml.get("package.publish") == Some(&Value::Boolean(false));
        if is_private && for_tests.contains(name) && !for_source.contains(name) && *folder != "." {
            usage.test_helpers.push((join(folder, "src"), Packaged::No));
        } else {
            let script = toml.get("package.build").and_then(Value::as_str).unwrap_or("build.rs");
            usage
                .needed_by_source
                .extend(Some(join(folder, script)).filter(|path| tree.get(path).is_some()));
        }
    }
    usage
}
