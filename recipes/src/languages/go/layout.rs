//! Where a Go module keeps its source and its tests.

use super::modules::{dependants, is_in_own_package};
use super::syntax::SYNTAX;
use crate::base::tree::{FileTree, ancestors, file_name, folder_of};
use crate::language::layout::{
    Files, Layout, LayoutRules, Usage, given_roots, is_in_docs, outermost,
};
use crate::vocabulary::{Language, Part, Profile};

/// Names through which the toolchain would build other code than the project's.
pub const HOOKS: [&str; 6] = ["go.mod", "go.sum", "go.work", "go.work.sum", "vendor", "*.syso"];

pub const GO: Language = Language("go");
pub const LAYOUT: Part<dyn LayoutRules> = Part(GO, &GoLayout);

pub static FILES: Files = Files {
    syntax: &SYNTAX,
    code: &[".go"],
    dialects: &[],
    compiled_in: &[],
    manifests: &["go.mod"],
    has_workspaces: false,
    package_markers: &[],
    test_settings: &[],
    layout_settings: &[],
    test_hooks: &[],
    caches: &[],
    environment_marks: &[],
    licence: |_| None,
};

struct GoLayout;

impl LayoutRules for GoLayout {
    fn files(&self) -> &'static Files {
        &FILES
    }

    fn detect(&self, paths: &[&str], _settings: &FileTree, profile: &Profile) -> Layout {
        let folders = paths.iter().flat_map(|path| ancestors(path));
        // Tests lie beside their source, so `test_paths` says only which packages are the suite.
        let given = given_roots(&profile.test_paths, paths).unwrap_or_default();
        Layout {
            source_roots: given_roots(&profile.source_paths, paths).unwrap_or(vec![".".into()]),
            test_roots: outermost(folders.filter(|folder| file_name(folder) == "testdata")),
            test_patterns: vec!["*_test.go".into()],
            suite: match &profile.test_selectors[..] {
                [] => given.iter().map(|folder| format!("{folder}/...")).collect(),
                selectors => selectors.into(),
            },
            ..Layout::new(LAYOUT)
        }
    }

    /// Other files than code count only below the top, where a package may embed them.
    fn may_be_source(&self, path: &str) -> bool {
        !path.split('/').any(|part| part.starts_with('.') || HOOKS.contains(&part))
            && (FILES.is_code(path) || (path.contains('/') && !is_in_docs(path)))
    }

    fn usage(&self, layout: &Layout, tree: &FileTree) -> Usage {
        super::usage::read(layout, tree)
    }

    fn tests_affected(&self, layout: &Layout, tree: &FileTree, changed: &[&str]) -> Vec<String> {
        let tests = Vec::from_iter(tree.paths().filter(|path| layout.is_test_module(path)));
        let folders = dependants(tree, changed.iter().map(|path| folder_of(path)).collect());
        let one_in = |folder| tests.iter().find(|path| folder_of(path) == folder);
        folders.into_iter().filter_map(one_in).map(|path| path.to_string()).collect()
    }

    fn is_test_module(&self, _layout: &Layout, path: &str) -> bool {
        path.ends_with("_test.go") && is_in_own_package(path)
    }
}

#[cfg(test)]
mod tests {
    use crate::change::detect::states_of;
    use crate::language::layout::Role;

    #[test]
    fn the_whole_module_is_source_but_for_its_tests_and_settings() {
        let states = states_of(&[("go.mod", ""), ("a/testdata/x.go", "")], &[]);
        for (paths, role) in [
            ("a.go doc/man.go a/table.json", Role::Source),
            ("a_test.go a/testdata/x.go", Role::Test),
            ("CHANGELOG doc/a.png a/README.md", Role::Docs),
            ("go.mod a/go.sum Makefile .github/ci.yml vendor/a/b.go", Role::Other),
        ] {
            assert!(paths.split(' ').all(|path| states.layout.role(path) == role), "{paths}");
        }
    }
}
