//! Where a project for the JVM keeps its source and its tests.

use std::collections::BTreeSet;

use super::syntax::SYNTAX;
use crate::base::text::words;
use crate::base::tree::{FileTree, ancestors, file_name, folder_of};
use crate::language::layout::{
    Files, Layout, LayoutRules, Packaged, Role, Usage, given_roots, outermost,
};
use crate::pattern;
use crate::vocabulary::{Language, Part, Profile};

pub const JVM: Language = Language("jvm");
pub const LAYOUT: Part<dyn LayoutRules> = Part(JVM, &JvmLayout);

/// With more, the whole project is submitted, since each root costs Harbor a transfer.
const MAX_ROOTS: usize = 12;

/// Names through which a compiler or a test framework would run something unasked.
pub const HOOKS: [&str; 16] = [
    "*.class",
    "*.jar",
    "pom.xml",
    "*.gradle",
    "*.gradle.kts",
    "gradle.properties",
    ".gradle",
    ".mvn",
    "buildsrc",
    "lombok.config",
    "junit-platform.properties",
    "org.junit.*",
    "org.testng.*",
    "mockito-extensions",
    "javax.annotation.processing.processor",
    "com.sun.source.*",
];

pub static FILES: Files = Files {
    syntax: &SYNTAX,
    code: &[".java", ".kt"],
    dialects: &[],
    compiled_in: &[".groovy", ".scala", ".g4", ".proto", ".jj", ".java.in"],
    manifests: &[
        "pom.xml",
        "settings.gradle",
        "settings.gradle.kts",
        "build.gradle",
        "build.gradle.kts",
    ],
    has_workspaces: true,
    package_markers: &[],
    test_settings: &["junit-platform.properties", "gradle.properties", "*.versions.toml"],
    layout_settings: &[],
    test_hooks: &[],
    caches: &[],
    environment_marks: &[],
    licence: |_| None,
};

/// The outermost folder such as `a/src/main` or `src/jvmTest` above a path, and its own name.
fn source_set(path: &str) -> Option<(&str, &str)> {
    let folder = ancestors(path).find(|own| file_name(folder_of(own)) == "src")?;
    let is_of_the_build = pattern!(r"^(buildSrc|build-logic|\.\w+)/").is_match(path);
    (!is_of_the_build).then_some((folder, file_name(folder)))
}

fn is_main(set: &str) -> bool {
    set == "main" || set.ends_with("Main") || set.starts_with("main-") || set == "java9"
}

fn is_for_tests(name: &str) -> bool {
    pattern!(r"^(tests?|it|testFixtures|test-.*)$|Tests?$|-test$").is_match(name)
}

struct JvmLayout;

impl LayoutRules for JvmLayout {
    fn files(&self) -> &'static Files {
        &FILES
    }

    fn detect(&self, paths: &[&str], _settings: &FileTree, profile: &Profile) -> Layout {
        let sets = BTreeSet::from_iter(paths.iter().filter_map(|path| source_set(path)));
        let of_kind = |is_it: fn(&str) -> bool| {
            outermost(sets.iter().filter(|own| is_it(own.1)).map(|own| own.0))
        };
        let (mut source, mut tests) = (of_kind(is_main), of_kind(is_for_tests));
        // From before Maven's layout: packages lie straight in `src` and `test`.
        if source.is_empty() {
            let code = paths.iter().filter(|path| FILES.is_code(path));
            let first = |path| {
                ancestors(path).find(|own| ["src", "test", "tests"].contains(&file_name(own)))
            };
            let (own, others) = code
                .filter_map(|path| first(path))
                .partition::<Vec<_>, _>(|own| file_name(own) == "src");
            source = outermost(own.into_iter());
            tests = outermost(others.into_iter().chain(tests.iter().map(String::as_str)));
        } else if source.len() > MAX_ROOTS {
            source = vec![".".into()];
        }
        Layout {
            source_roots: given_roots(&profile.source_paths, paths).unwrap_or(source),
            test_roots: given_roots(&profile.test_paths, paths).unwrap_or(tests),
            suite: profile.test_selectors.clone(),
            ..Layout::new(LAYOUT)
        }
    }

    fn may_be_source(&self, path: &str) -> bool {
        let is_in_a_set = |(_, set): (&str, &str)| {
            is_main(set) || !pattern!(r"^(site|jmh|changes|docs?|assembly)$").is_match(set)
        };
        let is_hook =
            path.split('/').any(|part| ["buildSrc", "build-logic", "pom.xml"].contains(&part));
        !is_hook && source_set(path).map_or(FILES.is_code(path), is_in_a_set)
    }

    /// A module such as `test-support` serves the tests of the others. So does a class that fails
    /// tests, and that no other source names.
    fn usage(&self, layout: &Layout, tree: &FileTree) -> Usage {
        let sets =
            tree.paths().filter(|path| layout.role(path) == Role::Source).filter_map(source_set);
        let helps = |folder: &&str| {
            let module = file_name(folder_of(folder_of(folder)));
            pattern!(r"(^|-)(test|tests|testing|testlib|testkit|test-?(support|utils?|helpers?|fixtures))$").is_match(module)
        };
        let mut helpers = BTreeSet::from_iter(sets.map(|(folder, _)| folder).filter(helps));
        let code = |role| {
            tree.iter().filter(move |(path, _)| layout.is_code(path) && layout.role(path) == role)
        };
        let fails_tests = pattern!(
            r"import (static )?org\.(junit|testng|opentest4j)|if .*\s*throw new AssertionError"
        );
        for (path, _) in code(Role::Source).filter(|(_, file)| fails_tests.is_match(&file.text())) {
            let name = file_name(path).split('.').next().unwrap_or("");
            let is_named_by =
                |role| code(role).any(|(other, file)| other != path && file.text().contains(name));
            helpers.extend((!is_named_by(Role::Source) && is_named_by(Role::Test)).then_some(path));
        }
        Usage {
            test_helpers: helpers.into_iter().map(|own| (own.into(), Packaged::Yes)).collect(),
            ..Usage::default()
        }
    }

    fn tests_affected(&self, layout: &Layout, tree: &FileTree, changed: &[&str]) -> Vec<String> {
        let stem = |path: &str| file_name(path).split('.').next().unwrap_or("").to_owned();
        let package = |path: &str| Some(file_name(folder_of(path)).to_owned());
        let distance = |path: &str, text: &str| {
            let each = changed.iter().filter_map(|own| match stem(own) {
                name if stem(path).contains(&name) => Some(0),
                name if words(text).any(|word| word == name) => Some(1),
                _ => (package(own) == package(path)).then_some(2),
            });
            each.min()
        };
        let tests = tree.iter().filter(|(path, _)| layout.is_test_module(path));
        let near = tests.filter_map(|(path, file)| Some((distance(path, &file.text())?, path)));
        BTreeSet::from_iter(near).into_iter().map(|(_, path)| path.into()).collect()
    }

    fn is_test_module(&self, layout: &Layout, path: &str) -> bool {
        let is_named_so =
            pattern!(r"^Test\w+\.|(Tests?|TestCase|IT|Spec)\.").is_match(file_name(path));
        is_named_so
            && FILES.is_code(path)
            && layout.role(path) == Role::Test
            && !path.contains("/resources/")
    }
}

#[cfg(test)]
mod tests {
    use crate::change::detect::states_of;
    use crate::language::layout::Role;

    #[test]
    fn source_sets_decide_and_names_do_not() {
        let cases = [
            (
                "a/src/main/java/FooTest.java a/src/main/resources/a.xml b/src/jvmMain/kotlin/B.kt",
                Role::Source,
            ),
            (
                "a/src/test/java/Help.java a/src/test/resources/src/main/A.java b/src/commonTest/B.kt",
                Role::Test,
            ),
            ("pom.xml a/pom.xml buildSrc/src/main/kotlin/A.kt a/src/jmh/java/A.java", Role::Other),
        ];
        let files = Vec::from_iter(
            cases.iter().flat_map(|(paths, _)| paths.split(' ')).map(|path| (path, "")),
        );
        let states = states_of(&files, &[]);
        for (paths, role) in cases {
            paths.split(' ').for_each(|path| assert_eq!(states.layout.role(path), role, "{path}"));
        }
        let old =
            states_of(&[("pom.xml", ""), ("src/com/A.java", ""), ("test/com/ATest.java", "")], &[]);
        assert_eq!([old.layout.source_roots, old.layout.test_roots], [["src"], ["test"]]);
    }
}
