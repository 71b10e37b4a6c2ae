//! Where a Go module keeps its source and its tests.

use crate::base::tree::{FileTree, ancestors, file_name};
use crate::project::layout::{Layout, LayoutRules, given_roots, is_in_docs, outermost};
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
