//! Where a Cargo project keeps its source and its tests.

use crate::base::tree::{FileTree, ancestors, file_name, folder_of, is_within, join};
use crate::project::layout::{Layout, LayoutRules, Role, Usage, given_roots, outermost};
use crate::vocabulary::language::Language;
use crate::vocabulary::rules::Profile;

pub const MANIFEST: &str = "Cargo.toml";
const TEST_FILE_PATTERNS: [&str; 4] = ["tests.rs", "test.rs", "*_tests.rs", "*_test.rs"];
/// A package below one of these serves the project, and is not part of it.
const SIDE_FOLDERS: [&str; 6] = ["tests", "examples", "benches", "fuzz", "target", "vendor"];

pub struct RustLayout;

impl LayoutRules for RustLayout {
    fn manifests(&self) -> &'static [&'static str] {
        &[MANIFEST]
    }

    fn detect(&self, paths: &[&str], _settings: &FileTree, profile: &Profile) -> Layout {
        let manifests = paths.iter().filter(|path| file_name(path) == MANIFEST);
        let packages = manifests.map(|path| folder_of(path));
        let own = packages.filter(|folder| !folder.split('/').any(|p| SIDE_FOLDERS.contains(&p)));
        let source = Some(own.map(|folder| join(folder, "src")).collect());
        let source =
            given_roots(&profile.source_paths, paths).or_else(|| given_roots(&source, paths));
        let source_roots = source.unwrap_or_default();

        let given = given_roots(&profile.test_paths, paths).unwrap_or_default();
        let folders = paths.iter().flat_map(|path| ancestors(path));
        let tests = folders.filter(|folder| ["tests", "testdata"].contains(&file_name(folder)));
        let tests = tests.chain(given.iter().map(String::as_str));
        Layout {
            language: Language::Rust,
            test_roots: outermost(tests.filter(|t| !source_roots.iter().any(|s| is_within(s, t)))),
            source_roots,
            test_patterns: TEST_FILE_PATTERNS.map(String::from).into(),
            suite: profile.test_selectors.clone(),
            ..Layout::default()
        }
    }

    fn is_code(&self, path: &str) -> bool {
        path.ends_with(".rs")
    }

    fn may_be_source(&self, path: &str) -> bool {
        ![MANIFEST, "Cargo.lock"].contains(&file_name(path))
    }

    fn usage(&self, layout: &Layout, tree: &FileTree) -> Usage {
        super::usage::read(tree, &|path| self.role(layout, path))
    }

    fn is_test_module(&self, layout: &Layout, path: &str) -> bool {
        self.is_code(path) && self.role(layout, path) == Role::Test
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_package_of_a_workspace_is_a_root() {
        let paths = "Cargo.toml a/Cargo.toml a/src/lib.rs a/src/b/tests.rs a/tests/x.rs a/build.rs \
                     fuzz/Cargo.toml fuzz/src/main.rs";
        let paths = Vec::from_iter(paths.split(' '));
        let layout = Layout::detect(&paths, &FileTree::default(), &Profile::default());
        assert_eq!(layout.source_roots, ["a/src"]);
        let roles = paths[2..6].iter().map(|path| layout.role(path));
        assert_eq!(Vec::from_iter(roles), [Role::Source, Role::Test, Role::Test, Role::Other]);
    }
}
