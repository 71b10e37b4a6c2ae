//! Where a Cargo project keeps its source and its tests.

use super::manifests::{MANIFEST, dependants};
use super::syntax::SYNTAX;
use crate::base::toml_file::Toml;
use crate::base::tree::{FileTree, ancestors, file_name, folder_of, is_within, join};
use crate::language::layout::{Files, Layout, LayoutRules, Role, Usage, given_roots, outermost};
use crate::vocabulary::{Language, Part, Profile};

const TEST_FILE_PATTERNS: [&str; 4] = ["tests.rs", "test.rs", "*_tests.rs", "*_test.rs"];
/// A package below one of these serves the project, and is not part of it.
const SIDE_FOLDERS: [&str; 6] = ["tests", "examples", "benches", "fuzz", "target", "vendor"];

pub const RUST: Language = Language("rust");
pub const LAYOUT: Part<dyn LayoutRules> = Part(RUST, &RustLayout);

pub static FILES: Files = Files {
    syntax: &SYNTAX,
    code: &[".rs"],
    dialects: &[],
    compiled_in: &[],
    manifests: &[MANIFEST],
    has_workspaces: true,
    package_markers: &[],
    test_settings: &[],
    layout_settings: &[],
    test_hooks: &[],
    caches: &[],
    environment_marks: &[".rustc_info.json"],
    licence: |tree| Some(Toml::read(tree, MANIFEST).get("package.license")?.as_str()?.into()),
};

struct RustLayout;

impl LayoutRules for RustLayout {
    fn files(&self) -> &'static Files {
        &FILES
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
            test_roots: outermost(tests.filter(|t| !source_roots.iter().any(|s| is_within(s, t)))),
            source_roots,
            test_patterns: TEST_FILE_PATTERNS.map(String::from).into(),
            suite: profile.test_selectors.clone(),
            ..Layout::new(LAYOUT)
        }
    }

    fn may_be_source(&self, path: &str) -> bool {
        ![MANIFEST, "Cargo.lock"].contains(&file_name(path))
    }

    fn usage(&self, layout: &Layout, tree: &FileTree) -> Usage {
        super::usage::read(layout, tree)
    }

    /// A package's own tests are in the targets of its root files and of its `tests` folder.
    fn tests_affected(&self, layout: &Layout, tree: &FileTree, changed: &[&str]) -> Vec<String> {
        let targets_in = |package: &str| {
            let (roots, tests) = (
                ["src/lib.rs", "src/main.rs"].map(|root| join(package, root)),
                join(package, "tests"),
            );
            let is_test = |path: &str| {
                let is_main = file_name(path) == "main.rs" && folder_of(folder_of(path)) == tests;
                layout.is_test_module(path) && (is_main || folder_of(path) == tests)
            };
            Vec::from_iter(
                tree.paths().filter(|path| roots.iter().any(|root| root == path) || is_test(path)),
            )
        };
        dependants(tree, changed).into_iter().flat_map(targets_in).map(String::from).collect()
    }

    fn is_test_module(&self, layout: &Layout, path: &str) -> bool {
        FILES.is_code(path) && layout.role(path) == Role::Test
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
        let layout = crate::change::detect::layout_by_paths(
            &paths,
            &FileTree::default(),
            &Profile::default(),
        );
        assert_eq!(layout.source_roots, ["a/src"]);
        let roles = paths[2..6].iter().map(|path| layout.role(path));
        assert_eq!(Vec::from_iter(roles), [Role::Source, Role::Test, Role::Test, Role::Other]);
    }
}
