//! Where a Python project keeps its source and its tests.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use super::modules::{CODE, NATIVE, is_code, is_native};
use super::pytest_settings::{PytestSettings, SETTINGS_FILES};
use super::syntax::SYNTAX;
use super::tox;
use crate::base::toml_file::Toml;
use crate::base::tree::{FileTree, ancestors, file_name, is_within};
use crate::language::layout::{
    Files, Layout, LayoutRules, Role, Usage, given_roots, is_in_docs, is_side_folder, outermost,
};
use crate::pattern;
use crate::vocabulary::{Language, Part, Profile};

const TEST_FILE_PATTERNS: [&str; 2] = ["test_*.py", "*_test.py"];
const OTHER_TEST_NAMES: [&str; 4] = ["*_tests.py", "*Test.py", "*_spec.py", "check_*.py"];
/// Folders that always hold tests, and folders that do only if a test module is inside.
const TEST_FOLDERS: [&str; 4] = ["tests", "testdata", "test_data", "unittests"];
const MAYBE_TEST_FOLDERS: [&str; 3] = ["test", "testing", "_tests"];
const TOOLING_FOLDERS: [&str; 20] = [
    "bin",
    "dev",
    "devtools",
    "fuzz",
    "maint_tools",
    "packaging",
    "release",
    "bench",
    "benchmark",
    "benchmarks",
    "build",
    "ci",
    "demo",
    "example",
    "examples",
    "misc",
    "samples",
    "scripts",
    "tasks",
    "tools",
];
const TOOLING_MODULES: [&str; 11] = [
    "build.py",
    "ez_setup.py",
    "fabfile.py",
    "hatch_build.py",
    "manage.py",
    "noxfile.py",
    "run_tests.py",
    "runtests.py",
    "setup.py",
    "tasks.py",
    "versioneer.py",
];

/// pytest's, and the one of tox's that is not among those.
const TEST_SETTINGS: [&str; SETTINGS_FILES.len() + 1] = {
    let mut all = [tox::TOML_FILE; SETTINGS_FILES.len() + 1];
    all.split_at_mut(SETTINGS_FILES.len()).0.copy_from_slice(&SETTINGS_FILES);
    all
};

pub const PYTHON: Language = Language("python");
pub const LAYOUT: Part<dyn LayoutRules> = Part(PYTHON, &PythonLayout);

pub static FILES: Files = Files {
    syntax: &SYNTAX,
    code: &CODE,
    dialects: &[".pyx"],
    compiled_in: &NATIVE,
    manifests: &["pyproject.toml", "setup.py"],
    has_workspaces: false,
    package_markers: &["__init__.py"],
    test_settings: &TEST_SETTINGS,
    layout_settings: &TEST_SETTINGS,
    test_hooks: &["conftest.py"],
    caches: &["__pycache__"],
    environment_marks: &["pyvenv.cfg", "conda-meta"],
    licence: |tree| {
        Some(Toml::read(tree, "pyproject.toml").get("project.license")?.as_str()?.into())
    },
};

struct PythonLayout;

impl LayoutRules for PythonLayout {
    fn files(&self) -> &'static Files {
        &FILES
    }

    fn may_be_source(&self, _: &str) -> bool {
        true
    }

    fn detect(&self, paths: &[&str], settings: &FileTree, profile: &Profile) -> Layout {
        let pytest = PytestSettings::read(settings);
        let mut layout = Layout {
            test_patterns: TEST_FILE_PATTERNS.map(String::from).into(),
            ..Layout::new(LAYOUT)
        };
        // A pattern such as `*.py` says how to collect, not which files are private.
        let patterns = pytest.words("python_files").iter().map(|pattern| file_name(pattern));
        let patterns = patterns.filter(|pattern| !WildMatch::new(pattern).matches("module.py"));
        layout.test_patterns.extend(patterns.map(String::from));

        // These are the names that unittest looks for.
        if !paths.iter().any(|path| layout.is_test_name(file_name(path)))
            && paths.iter().any(|path| {
                WildMatch::new("test*/test?*.py").matches(path) && file_name(path) != "tests.py"
            })
        {
            layout.test_patterns.push("test*.py".into());
        }

        let has_usual_names = paths.iter().any(|path| layout.is_test_name(file_name(path)));
        layout.test_patterns.extend(discovered_names(paths, settings, has_usual_names));

        let exists = |root: &&String| paths.iter().any(|path| is_within(path, root));
        let given_tests = given_roots(&profile.test_paths, paths);
        layout.test_roots = find_test_roots(&layout, paths);
        layout.source_roots = given_roots(&profile.source_paths, paths)
            .unwrap_or_else(|| find_source_roots(&layout, paths, given_tests.as_deref()));

        // A path that holds a whole source root holds tests among the source, not only tests.
        let source_roots = layout.source_roots.clone();
        let holds_source = |root: &str| source_roots.iter().any(|source| is_within(source, root));
        let named = given_tests.clone().unwrap_or_else(|| {
            let roots = pytest.words("testpaths").iter().filter(exists);
            roots.filter(|root| layout.role(root) == Role::Other).cloned().collect()
        });
        let roots = layout.test_roots.iter().chain(&named).map(String::as_str);
        layout.test_roots = outermost(roots.filter(|root| !holds_source(root)));

        layout.suite = match given_tests {
            _ if !profile.test_selectors.is_empty() => profile.test_selectors.clone(),
            Some(roots) => roots,
            None if !pytest.words("testpaths").is_empty() => Vec::new(),
            None if pytest.words("addopts").iter().any(|word| word == "--doctest-modules") => {
                let roots = [find_suite(&layout, paths), source_roots].concat();
                outermost(roots.iter().map(String::as_str))
            }
            None => find_suite(&layout, paths),
        };
        layout
    }

    fn usage(&self, layout: &Layout, tree: &FileTree) -> Usage {
        super::usage::read(layout, tree)
    }

    fn tests_affected(&self, layout: &Layout, tree: &FileTree, changed: &[&str]) -> Vec<String> {
        let mut importers = super::usage::importers_of(layout, tree, changed);
        importers.retain(|path| layout.is_test_module(path));
        importers
    }

    fn is_test_module(&self, layout: &Layout, path: &str) -> bool {
        let name = file_name(path);
        let is_own_root = layout.test_roots.iter().any(|root| root == path);
        let plainly_named =
            ["test.py", "tests.py"].contains(&name) && layout.role(path) == Role::Test;
        let is_named = layout.is_test_name(name) || (is_own_root && name.ends_with(".py"));
        plainly_named || (is_named && layout.roles.get(path) != Some(&Role::Source))
    }
}

/// The pattern that the project gives to `unittest discover`. Its command may stand where no setting
/// does, so a project with no other tests gets the first usual one that fits.
fn discovered_names(paths: &[&str], settings: &FileTree, has_usual_names: bool) -> Option<String> {
    let given = pattern!(r#"unittest\b[^\n]* (?:-p|--pattern)[ =]?\\?["']?([\w*?-]+\.py)"#);
    let given =
        settings.iter().find_map(|(_, file)| Some(given.captures(&file.text())?[1].to_owned()));
    let usual = OTHER_TEST_NAMES.into_iter().filter(|_| !has_usual_names).map(String::from);
    let in_tests = || {
        paths.iter().filter(|path| ancestors(path).any(|own| file_name(own).starts_with("test")))
    };
    given.into_iter().chain(usual).find(|names| {
        let names = WildMatch::new(names);
        !names.matches("module.py")
            && in_tests()
                .any(|path| file_name(path) != "tests.py" && names.matches(file_name(path)))
    })
}

fn find_test_roots(layout: &Layout, paths: &[&str]) -> Vec<String> {
    let test_root = |path| {
        let name = file_name(path);
        let folder = ancestors(path).find(|folder| {
            TEST_FOLDERS.contains(&file_name(folder))
                || (MAYBE_TEST_FOLDERS.contains(&file_name(folder)) && layout.is_test_name(name))
        });
        folder.or((name == "tests.py" || path == "test.py").then_some(path))
    };
    outermost(paths.iter().copied().filter_map(test_root))
}

fn find_source_roots(
    layout: &Layout,
    paths: &[&str],
    given_tests: Option<&[String]>,
) -> Vec<String> {
    let top = |path: &str| path.split('/').next().unwrap_or(path).to_owned();
    let is_given_test = |path: &str| given_tests.into_iter().flatten().any(|root| root == path);
    let code = paths.iter().copied().filter(|p| is_code(p) && layout.role(p) == Role::Other);
    let code: Vec<&str> = code
        .filter(|path| !path.starts_with('.') && !TOOLING_MODULES.contains(path))
        .filter(|path| !TOOLING_FOLDERS.contains(&top(path).as_str()))
        .collect();
    let tops = |keep: &dyn Fn(&str) -> bool| -> BTreeSet<String> {
        code.iter().filter(|path| keep(path)).map(|path| top(path)).collect()
    };
    let in_package =
        |path: &str| path.split_once('/').is_some_and(|(_, rest)| rest == "__init__.py");
    let mut roots = tops(&|path| path.starts_with("src/"));
    if roots.is_empty() {
        roots = tops(&|path| {
            in_package(path)
                || ["lib/", "lib3/", "python/"].iter().any(|folder| path.starts_with(folder))
        });
        if roots.is_empty() {
            roots = tops(&|_| true);
        }
        roots.extend(tops(&|path| !path.contains('/')));
    }
    // Compiled code often has a folder of its own, and may be all that there is.
    if paths.iter().any(|path| FILES.manifests.contains(path)) {
        let native =
            paths.iter().filter(|path| is_native(path) && layout.role(path) == Role::Other);
        let is_own = |top: &String| {
            !top.starts_with('.')
                && top != "build.rs"
                && !TOOLING_FOLDERS.contains(&top.as_str())
                && !is_side_folder(top)
        };
        roots.extend(native.map(|path| top(path)).filter(is_own));
    }
    if !roots.iter().all(|root| is_given_test(root)) {
        roots.retain(|root| !is_given_test(root));
    }
    roots.into_iter().collect()
}

fn find_suite(layout: &Layout, paths: &[&str]) -> Vec<String> {
    let modules = paths.iter().copied().filter(|path| layout.is_test_module(path));
    let own = modules.filter(|path| {
        !is_in_docs(path) && !TOOLING_FOLDERS.iter().any(|folder| is_within(path, folder))
    });
    outermost(own.map(|path| {
        let mut roots = layout.test_roots.iter().chain(&layout.source_roots);
        roots.find(|root| is_within(path, root)).map_or(path, String::as_str)
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;
    use crate::change::detect::layout_in;
    use crate::languages::python::modules::module_name;

    fn detect(paths: &str, profile: &Profile) -> Layout {
        crate::change::detect::layout_by_paths(
            &paths.split(' ').collect::<Vec<_>>(),
            &FileTree::default(),
            profile,
        )
    }

    #[test]
    fn ordinary_layouts_are_detected() {
        for (paths, source, suite) in [
            ("setup.py src/a/__init__.py tests/test_a.py docs/conf.py", "src", "tests"),
            ("a/__init__.py a/tests/test_a.py b/__init__.py bench/test_b.py", "a b", "a/tests"),
            ("setup.py one.py test_one.py", "one.py", "test_one.py"),
            ("space/a/b.py test/test_b.py scripts/x.py", "space", "test"),
            ("a/__init__.py a/b_test.py examples/__init__.py", "a", "a"),
        ] {
            let layout = detect(paths, &Profile::default());
            assert_eq!(layout.source_roots.join(" "), source, "{paths}");
            assert_eq!(layout.suite.join(" "), suite, "{paths}");
        }
    }

    #[test]
    fn roles_follow_the_layout() {
        let layout = detect("a/__init__.py a/testing/help.py a/tests/x.bin", &Profile::default());
        for (path, role) in [
            ("a/testing/help.py", Role::Source),
            ("a/history.py", Role::Source),
            ("a/tests/x.bin", Role::Test),
            ("a/conftest.py", Role::Test),
            ("CHANGES", Role::Docs),
            ("docs/conf.py", Role::Docs),
            ("setup.py", Role::Other),
            ("ab/c.py", Role::Other),
        ] {
            assert_eq!(layout.role(path), role, "{path}");
        }
    }

    #[test]
    fn a_test_path_that_is_the_package_does_not_swallow_its_source() {
        let profile = Profile { test_paths: Some(vec!["a".into()]), ..Profile::default() };
        let layout = detect("a/__init__.py a/tests/test_a.py", &profile);
        assert_eq!(layout.role("a/__init__.py"), Role::Source);
        assert_eq!(layout.role("a/tests/data.txt"), Role::Test);
        assert_eq!(layout.suite, ["a"]);
    }

    #[test]
    fn pytest_settings_name_further_tests() {
        let layout = layout_in(&tree_of(&[
            ("pytest.ini", "[pytest]\ntestpaths = checks\npython_files = check_*.py"),
            ("src/a/__init__.py", ""),
            ("checks/check_a.py", ""),
        ]));
        assert!(layout.is_test_module("checks/check_a.py"));
        assert_eq!(layout.role("checks/data.txt"), Role::Test);
        assert!(layout.suite.is_empty());
    }

    #[test]
    fn modules_are_named_as_they_are_imported() {
        let tree = tree_of(&[("src/a/__init__.py", ""), ("src/a/b.py", "")]);
        assert_eq!(module_name(&layout_in(&tree), "src/a/b.py", &tree), "a.b");
        assert_eq!(module_name(&layout_in(&tree), "src/a/__init__.py", &tree), "a");
    }
}
