//! Which of a project's files import which.

use std::collections::{BTreeMap, BTreeSet};

use super::manifests::{Package, Workspace};
use super::paths::{CODE, is_code};
use crate::base::tree::{FileTree, below, beside};
use crate::pattern;

pub fn specifiers(text: &str) -> impl Iterator<Item = &str> {
    let import = pattern!(
        r#"(?-u:\b)(?:from|import|require|requireActual|mock)(?-u:\s)*\(?(?-u:\s)*['"]([^'"\n]+)['"]"#
    );
    import.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()))
}

pub struct Resolver<'a> {
    tree: &'a FileTree,
    pub workspace: Workspace,
}

impl<'a> Resolver<'a> {
    pub fn new(tree: &'a FileTree, project_dir: &str) -> Self {
        Self { tree, workspace: Workspace::of(tree, project_dir) }
    }

    fn file_at(&self, place: &str) -> Option<String> {
        // TypeScript is imported by the name of what it compiles to.
        let stem = pattern!(r"\.[cm]?jsx?$").replace(place, "");
        let index = if place.is_empty() { "index".into() } else { format!("{place}/index") };
        let with_endings = [place, &stem, &index].into_iter().flat_map(|own| {
            CODE.iter().chain(&[".json", ".d.ts"]).map(move |end| format!("{own}{end}"))
        });
        [place.into()].into_iter().chain(with_endings).find(|path| self.tree.get(path).is_some())
    }

    /// The file that Node would load for a relative import, which the tree may lack.
    pub fn as_written(&self, from: &str, specifier: &str) -> Option<String> {
        let place =
            specifier.starts_with('.').then(|| beside(from, specifier.trim_end_matches('/')))?;
        let package = Package::at(self.tree, if place.is_empty() { "." } else { &place });
        let place = package.json["main"].as_str().map_or(place, |main| package.path(main));
        Some(self.file_at(&place).unwrap_or(place))
    }

    /// The file that an import comes to in the end: source, where it names built output or an alias.
    pub fn source_of(&self, from: &str, specifier: &str) -> Option<String> {
        let in_package =
            |package: &Package, rest: &str| {
                let rest = pattern!(r"^(dist|lib|build|out)(/|$)").replace(rest, "");
                let places = [
                    format!("src/{rest}"),
                    format!("{rest}/src"),
                    format!("lib/{rest}"),
                    rest.to_string(),
                ];
                places.iter().find_map(|own| {
                    self.file_at(&package.path(
                        Some(own.trim_matches('/')).filter(|own| !own.is_empty()).unwrap_or("."),
                    ))
                })
            };
        let holder = self.workspace.holder_of(from);
        if let Some(place) = self.as_written(from, specifier) {
            let built_from = || {
                in_package(holder, below(&holder.folder, &place)?)
                    .or_else(|| in_package(holder, ""))
            };
            return self.tree.get(&place).map(|_| place.clone()).or_else(built_from);
        }
        if let Some(alias) = pattern!(r"^(?:[@~#]|src)/(.*)").captures(specifier) {
            return in_package(holder, &alias[1]);
        }
        let mut named =
            self.workspace.all().filter_map(|own| Some((own, below(own.name(), specifier)?)));
        named.find_map(|(own, rest)| in_package(own, rest.trim_start_matches('.')))
    }

    /// For each file, those that import it.
    pub fn importers(&self) -> BTreeMap<String, BTreeSet<&'a str>> {
        let mut found = BTreeMap::<_, BTreeSet<_>>::new();
        for (path, file) in self.tree.iter().filter(|(path, _)| is_code(path)) {
            for imported in specifiers(&file.text()).filter_map(|own| self.source_of(path, own)) {
                found.entry(imported).or_default().insert(path);
            }
        }
        found
    }

    /// The files that depend on the `changed` ones, the nearest first.
    pub fn dependants(&self, changed: &[&'a str]) -> Vec<&'a str> {
        let (importers, mut found, mut at) = (self.importers(), changed.to_vec(), 0);
        let mut seen = BTreeSet::from_iter(changed.iter().copied());
        while let Some(path) = found.get(at) {
            found.extend(importers.get(*path).into_iter().flatten().filter(|own| seen.insert(own)));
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
    fn a_change_reaches_tests_through_endings_aliases_output_and_siblings() {
        let tree = tree_of(&[
            ("package.json", r#"{"workspaces": ["packages/*"]}"#),
            ("packages/a/package.json", r#"{"name": "@x/a", "main": "dist/index.js"}"#),
            ("packages/a/src/sum.ts", ""),
            ("packages/a/src/index.ts", "export * from './sum.js'"),
            ("packages/a/test/alias.ts", "import '@/sum'"),
            ("packages/a/test/built.js", "require('..')"),
            ("packages/b/test/sibling.ts", "import { sum } from \"@x/a\""),
            ("packages/b/test/apart.ts", "import 'other'"),
        ]);
        assert_eq!(
            Resolver::new(&tree, ".").dependants(&["packages/a/src/sum.ts"])[1..],
            [
                "packages/a/src/index.ts",
                "packages/a/test/alias.ts",
                "packages/a/test/built.js",
                "packages/b/test/sibling.ts"
            ]
        );
    }
}
