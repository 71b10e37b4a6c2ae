//! The versions that a project has locked, with uv, Poetry or PDM.

use std::collections::BTreeMap;

use toml::Value;

use super::requirement_text::{is_requirement, package_name};
use crate::base::toml_file::Toml;
use crate::base::tree::{FileTree, join};

pub const LOCK_FILES: [&str; 3] = ["uv.lock", "poetry.lock", "pdm.lock"];

/// As `name==version`. A workspace keeps one lock file at its top.
pub fn locked_versions(tree: &FileTree, project_dir: &str) -> Vec<String> {
    let mut paths =
        [project_dir, "."].into_iter().flat_map(|folder| LOCK_FILES.map(|name| join(folder, name)));
    let Some(path) = paths.find(|path| tree.get(path).is_some()) else { return Vec::new() };
    let (lock, mut versions) = (Toml::read(tree, &path), BTreeMap::<_, Vec<_>>::new());
    for package in lock.get("package").and_then(Value::as_array).into_iter().flatten() {
        let text = |key| package.get(key).and_then(Value::as_str);
        let is_from_index =
            package.get("source").is_none_or(|source| source.get("registry").is_some());
        if let (Some(name), Some(version), true) = (text("name"), text("version"), is_from_index) {
            versions.entry(package_name(name)).or_default().push(version);
        }
    }
    // A package has several versions where each serves another Python.
    let pins = versions.into_iter().filter(|(_, all)| all.iter().all(|version| *version == all[0]));
    pins.map(|(name, all)| format!("{name}=={}", all[0]))
        .filter(|pin| is_requirement(pin))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;

    #[test]
    fn only_single_versions_from_the_index_are_taken() {
        let lock = "package = [{name = 'A_b', version = '1', source = {registry = 'x'}}, {name = 'c', version = '2'},\
                    {name = 'own', version = '1', source = {editable = '.'}}, {name = 'd', version = '1'}, {name = 'd', version = '2'}]";
        assert_eq!(locked_versions(&tree_of(&[("uv.lock", lock)]), "libs/a"), ["a-b==1", "c==2"]);
    }
}
