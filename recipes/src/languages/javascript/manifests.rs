//! `package.json`, and the workspaces that it joins.

use globset::GlobBuilder;
use serde_json::Value;

use super::paths::{MANIFEST, is_aside};
use crate::base::text::decode;
use crate::base::tree::{FileTree, below, beside, file_name, folder_of, is_within, join};
use crate::base::yaml_file;

pub const KINDS_OF_DEPENDENCY: [&str; 4] =
    ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];
pub const PNPM_WORKSPACE: &str = "pnpm-workspace.yaml";

#[derive(Clone)]
pub struct Package {
    /// From the top of the repository.
    pub folder: String,
    pub json: Value,
}

/// One that is missing or broken is null: its install will say what is wrong.
pub fn json_at(tree: &FileTree, path: &str) -> Value {
    tree.get(path)
        .and_then(|file| serde_json::from_str(&decode(&file.content)).ok())
        .unwrap_or_default()
}

/// Whether a pattern, as shells and most tools read it, takes the path or a folder above it.
pub fn takes(pattern: &str, path: &str) -> bool {
    let pattern = crate::pattern!(r"[@+]\(([^)]*)\)")
        .replace_all(pattern, |found: &regex::Captures| {
            format!("{{{}}}", found[1].replace('|', ","))
        });
    let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
    let glob = GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build();
    let glob = glob.map(|glob| glob.compile_matcher());
    is_within(path, pattern)
        || glob.is_ok_and(|glob| glob.is_match(path) || glob.is_match(format!("/{path}")))
}

/// Whether it is a name in the registry, perhaps with a range.
pub fn is_dependency(text: &str) -> bool {
    crate::pattern!(r"^(@[\w.-]+/)?\w[\w.-]*(@[\w.^~<>=*| -]+)?$").is_match(text)
}

impl Package {
    pub fn at(tree: &FileTree, folder: &str) -> Self {
        Self { folder: folder.into(), json: json_at(tree, &join(folder, MANIFEST)) }
    }

    pub fn name(&self) -> &str {
        self.json["name"].as_str().unwrap_or("")
    }

    /// The texts under a key, each with its own key.
    pub fn table(&self, key: &str) -> impl Iterator<Item = (&str, &str)> {
        let all = self.json[key].as_object().into_iter().flatten();
        all.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
    }

    pub fn dependencies(&self) -> impl Iterator<Item = (&str, &str)> {
        KINDS_OF_DEPENDENCY.iter().flat_map(|kind| self.table(kind))
    }

    pub fn depends_on(&self, name: &str) -> bool {
        self.dependencies().any(|(own, _)| own == name)
    }

    /// A path of its own, as the repository spells it.
    pub fn path(&self, relative: &str) -> String {
        beside(&join(&self.folder, MANIFEST), relative)
    }
}

/// A project's packages: the one at its top, and the members of its workspace.
pub struct Workspace {
    pub top: Package,
    pub members: Vec<Package>,
}

impl Workspace {
    pub fn of(tree: &FileTree, folder: &str) -> Self {
        let top = Package::at(tree, folder);
        let (own, lerna) = (&top.json["workspaces"], json_at(tree, &top.path("lerna.json")));
        let lists =
            [own, &own["packages"], &lerna["packages"]].into_iter().filter_map(Value::as_array);
        let mut patterns =
            Vec::from_iter(lists.flatten().filter_map(Value::as_str).map(String::from));
        let listed = yaml_file::values(&tree.text(&top.path(PNPM_WORKSPACE)).unwrap_or_default());
        patterns.extend(
            listed.into_iter().filter(|(key, _)| key == "packages").map(|(_, value)| value),
        );
        let (without, with): (Vec<_>, Vec<_>) =
            patterns.iter().partition(|own| own.starts_with('!'));
        let is_member = |path: &&str| {
            below(folder, path).is_some_and(|own| {
                let is_taken = |pattern: &str| {
                    takes(&format!("{}/{MANIFEST}", pattern.trim_end_matches('/')), own)
                };
                own != MANIFEST
                    && !own.contains("node_modules/")
                    && with.iter().any(|pattern| is_taken(pattern))
                    && !without.iter().any(|pattern| is_taken(&pattern[1..]))
            })
        };
        let manifests = tree.paths().filter(|path| file_name(path) == MANIFEST).filter(is_member);
        let members = manifests.map(|path| Package::at(tree, folder_of(path)));
        Self { members: members.filter(|own| own.json.is_object()).collect(), top }
    }

    pub fn all(&self) -> impl Iterator<Item = &Package> {
        [&self.top].into_iter().chain(&self.members)
    }

    /// The members but for sites, examples and the like.
    pub fn main_members(&self) -> impl Iterator<Item = &Package> {
        self.members
            .iter()
            .filter(|own| !below(&self.top.folder, &own.folder).is_some_and(is_aside))
    }

    pub fn holder_of(&self, path: &str) -> &Package {
        let holders = self.members.iter().filter(|own| is_within(path, &own.folder));
        holders.max_by_key(|own| own.folder.len()).unwrap_or(&self.top)
    }

    /// `first`, and then the main members that `leads` reaches from those, the nearest first.
    pub fn reached<'a>(
        &'a self,
        first: Vec<&'a Package>,
        leads: fn(&Package, &Package) -> bool,
    ) -> Vec<&'a Package> {
        let (mut found, mut at) = (Vec::<&Package>::new(), 0);
        let add = |found: &mut Vec<&'a Package>, own: &'a Package| {
            found.extend(found.iter().all(|other| other.folder != own.folder).then_some(own))
        };
        first.into_iter().for_each(|own| add(&mut found, own));
        while let Some(&from) = found.get(at) {
            self.main_members().filter(|to| leads(from, to)).for_each(|own| add(&mut found, own));
            at += 1;
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;

    #[test]
    fn members_come_from_any_manager_s_list() {
        let tree = tree_of(&[
            ("package.json", "\u{feff}{\"workspaces\": {\"packages\": [\"./tools/x/\"]}}"),
            (PNPM_WORKSPACE, "packages:\n  - 'packages/**'\n  - '!**/test/**'\n"),
            ("packages/a/package.json", "{}"),
            ("packages/a/test/b/package.json", "{}"),
            ("tools/x/package.json", "{}"),
            ("other/package.json", "{}"),
        ]);
        let workspace = Workspace::of(&tree, ".");
        assert_eq!(
            Vec::from_iter(workspace.members.iter().map(|own| &own.folder)),
            ["packages/a", "tools/x"]
        );
        assert_eq!(workspace.main_members().count(), 1);
    }
}
