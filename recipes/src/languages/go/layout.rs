//! Where a Go module keeps its source and its tests.

use std::collections::BTreeSet;

use super::syntax::imports;
use crate::base::tree::{FileTree, ancestors, file_name, folder_of, is_within};
use crate::project::layout::{
    Layout, LayoutRules, Packaged, Role, Usage, given_roots, is_in_docs, is_named_for_tests,
    outermost,
};
use crate::vocabulary::language::Language;
use crate::vocabulary::rules::Profile;

/// Names through which the toolchain would build other code than the project's.
pub const HOOKS: [&str; 6] = ["go.mod", "go.sum", "go.work", "go.work.sum", "vendor", "*.syso"];

pub struct GoLayout;

impl LayoutRules for GoLayout {
    fn manifests(&self) -> &'static [&'static str] {
        &["go.mod"]
    }

    fn detect(&self, paths: &[&str], _settings: &FileTree, profile: &Profile) -> Layout {
        let folders = paths.iter().flat_map(|path| ancestors(path));
        // Tests lie beside their source, so `test_paths` says only which packages are the suite.
        let given = given_roots(&profile.test_paths, paths).unwrap_or_default();
        Layout {
            language: Language::Go,
            source_roots: given_roots(&profile.source_paths, paths).unwrap_or(vec![".".into()]),
            test_roots: outermost(folders.filter(|folder| file_name(folder) == "testdata")),
            test_patterns: vec!["*_test.go".into()],
            suite: match &profile.test_selectors[..] {
                [] => given.iter().map(|folder| format!("{folder}/...")).collect(),
                selectors => selectors.into(),
            },
            ..Layout::default()
        }
    }

    fn is_code(&self, path: &str) -> bool {
        path.ends_with(".go")
    }

    /// Other files than code count only below the top, where a package may embed them.
    fn may_be_source(&self, path: &str) -> bool {
        !path.split('/').any(|part| part.starts_with('.') || HOOKS.contains(&part))
            && (self.is_code(path) || (path.contains('/') && !is_in_docs(path)))
    }

    /// A helper is a package that only other packages' tests import.
    fn usage(&self, layout: &Layout, tree: &FileTree) -> Usage {
        let is_internal = |folder: &str| folder.split('/').any(|part| part == "internal");
        let code = || tree.iter().filter(|(path, _)| self.is_code(path) && is_in_own_package(path));
        let folders = code().map(|(path, _)| folder_of(path));
        let suspects =
            folders.filter(|folder| is_internal(folder) || is_named_for_tests(file_name(folder)));
        let suspects = BTreeSet::from_iter(suspects);
        let (mut by_source, mut by_tests) = (BTreeSet::new(), BTreeSet::new());
        for (path, file) in code().filter(|_| !suspects.is_empty()) {
            let text = file.text();
            let imports = imports(&text);
            let is_imported = |folder: &&&str| {
                **folder != folder_of(path)
                    && imports.iter().any(|package| package.ends_with(&format!("/{folder}")))
            };
            let users =
                if self.role(layout, path) == Role::Test { &mut by_tests } else { &mut by_source };
            users.extend(suspects.iter().filter(is_imported).copied());
        }
        let has_used_part = |folder: &str| by_source.iter().any(|used| is_within(used, folder));
        let helper = |folder: &str| {
            (folder.into(), if is_internal(folder) { Packaged::No } else { Packaged::Yes })
        };
        let test_helpers =
            by_tests.into_iter().filter(|folder| !has_used_part(folder)).map(helper).collect();
        Usage { test_helpers, ..Usage::default() }
    }

    fn is_test_module(&self, _layout: &Layout, path: &str) -> bool {
        path.ends_with("_test.go") && is_in_own_package(path)
    }
}

/// Whether a file belongs to the module's own packages, and not to vendored code or test data.
pub fn is_in_own_package(path: &str) -> bool {
    !path.split('/').any(|part| ["vendor", "testdata"].contains(&part))
}

#[cfg(test)]
mod tests {
    use crate::change::states::states_of;
    use crate::project::layout::Role;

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
