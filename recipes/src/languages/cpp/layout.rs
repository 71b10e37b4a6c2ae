//! Where a project in C or C++ keeps its source and its tests.

use std::collections::BTreeSet;

use super::syntax::SYNTAX;
use crate::base::text::words;
use crate::base::tree::{File, FileTree, ancestors, file_name, is_within};
use crate::language::layout::{
    Files, Layout, LayoutRules, Packaged, Role, Usage, given_roots, is_named, is_named_for_tests,
    is_side_folder, outermost,
};
use crate::pattern;
use crate::vocabulary::{Language, Part, Profile};

pub const CPP: Language = Language("cpp");
pub const LAYOUT: Part<dyn LayoutRules> = Part(CPP, &CppLayout);
pub const BUILD_FILE: &str = "CMakeLists.txt";

pub static FILES: Files = Files {
    syntax: &SYNTAX,
    code: &[
        ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx", ".inl", ".ipp", ".tcc", ".tpp",
    ],
    dialects: &[],
    compiled_in: &[".inc", ".def", ".h.in", ".hpp.in", ".y", ".l", ".S"],
    manifests: &[BUILD_FILE],
    has_workspaces: true,
    package_markers: &[],
    test_settings: &["*.cmake"],
    layout_settings: &[],
    test_hooks: &[],
    caches: &[],
    environment_marks: &["CMakeCache.txt"],
    licence: |_| None,
};

/// Whether it is compiled by itself, and not included.
pub fn is_compiled(path: &str) -> bool {
    FILES.code[..4].iter().any(|end| path.ends_with(end))
}

pub fn is_of_the_build(path: &str) -> bool {
    pattern!(r"(^|/)(CMakeLists\.txt(\.in)?|[^/]*\.cmake(\.in)?)$").is_match(path)
}

fn is_for_tests(folder: &str) -> bool {
    pattern!(
        r"^(?i:((unit|self|g|extra)[_-]?)?tests?|testsuite|testdata|tests?[_-]\w+|\w+[_-]tests)$"
    )
    .is_match(file_name(folder))
}

/// It holds another project's code, or programs that only use this one.
fn is_aside(folder: &str) -> bool {
    let names = pattern!(
        r"^(?i:third[_-]?party|3rd[_-]?party|extern(als?)?|ext|contrib|subprojects|benchmark|fuzz(ing|ers?)?|demos?|sample|cmake|scripts|support)$"
    );
    names.is_match(folder) || is_side_folder(folder)
}

fn top_of(path: &str) -> &str {
    ancestors(path).next().unwrap_or(".")
}

struct CppLayout;

impl LayoutRules for CppLayout {
    fn files(&self) -> &'static Files {
        &FILES
    }

    fn detect(&self, paths: &[&str], _settings: &FileTree, profile: &Profile) -> Layout {
        let tests = outermost(
            paths.iter().filter_map(|path| ancestors(path).find(|own| is_for_tests(own))),
        );
        let mut layout = Layout {
            test_roots: given_roots(&profile.test_paths, paths).unwrap_or(tests),
            suite: profile.test_selectors.clone(),
            ..Layout::new(LAYOUT)
        };
        for name in [
            "*_test",
            "*_tests",
            "*_unittest",
            "*-test",
            "*.test",
            "*.tests",
            "*Test",
            "*Tests",
            "test_*",
            "test",
            "tests",
        ] {
            let is_used = |own: &String| paths.iter().any(|path| is_named(own, file_name(path)));
            layout
                .test_patterns
                .extend(FILES.code[..4].iter().map(|end| format!("{name}{end}")).filter(is_used));
        }
        let code = paths
            .iter()
            .copied()
            .filter(|path| FILES.is_code(path) && layout.role(path) != Role::Test);
        let code = code.filter(|path| !is_aside(top_of(path)));
        // All the source in one file, which a script of the project's makes.
        let (joined, own): (Vec<_>, Vec<_>) = code.partition(|path| {
            pattern!(r"(?i)^single[_-]?(include|header)/|amalgamat").is_match(path)
        });
        let own = if own.is_empty() {
            joined
        } else {
            layout.generated = joined.into_iter().map(String::from).collect();
            own
        };
        let tops = BTreeSet::from_iter(own.into_iter().map(top_of));
        let roots = if tops.contains(".") { vec![".".into()] } else { outermost(tops.into_iter()) };
        Layout {
            source_roots: given_roots(&profile.source_paths, paths).unwrap_or(roots),
            ..layout
        }
    }

    fn may_be_source(&self, path: &str) -> bool {
        let is_code =
            FILES.is_code(path) || FILES.compiled_in.iter().any(|end| path.ends_with(end));
        // The standard library's headers have no ending, and some projects follow it.
        !is_aside(top_of(path))
            && (is_code || (is_within(path, "include") && !file_name(path).contains('.')))
    }

    fn usage(&self, layout: &Layout, tree: &FileTree) -> Usage {
        let frameworks = pattern!(
            r#"(?m)^\s*#\s*include\s*[<"](gtest/gtest\.h|gmock/|catch2/catch|catch\.hpp|doctest(/doctest)?\.h)"#
        );
        let source = Vec::from_iter(
            tree.iter()
                .filter(|(path, _)| layout.is_code(path) && layout.role(path) == Role::Source),
        );
        let build = tree.iter().filter(|(path, _)| is_of_the_build(path));
        let build = String::from_iter(build.map(|(_, file)| file.text()));
        let run = pattern!(r"(?i)\badd_test\s*\([^)]*").find_iter(&build);
        let run = BTreeSet::from_iter(run.flat_map(|own| words(own.as_str())));
        // CTest may also run the project's own program, which is source.
        let is_run_as_a_test = |path: &str| {
            let stem = file_name(path).split('.').next().unwrap_or("");
            is_compiled(path) && run.contains(stem) && stem.to_lowercase().contains("test")
        };
        let helps = |(path, file): &&(&str, &File)| {
            let is_included = || {
                source
                    .iter()
                    .any(|(other, own)| other != path && own.text().contains(file_name(path)))
            };
            frameworks.is_match(&file.text())
                || is_run_as_a_test(path)
                || (is_named_for_tests(file_name(path)) && !is_included())
        };
        let mut helpers = Vec::from_iter(source.iter().filter(helps).map(|(path, _)| {
            (path.to_string(), if is_run_as_a_test(path) { Packaged::No } else { Packaged::Yes })
        }));
        // Where much of the source includes a framework, it is that framework.
        helpers.truncate(if helpers.len() > 1 + source.len() / 5 { 0 } else { usize::MAX });
        Usage { test_helpers: helpers, ..Usage::default() }
    }

    fn tests_affected(&self, layout: &Layout, tree: &FileTree, changed: &[&str]) -> Vec<String> {
        let stems =
            Vec::from_iter(changed.iter().filter_map(|path| file_name(path).split('.').next()));
        let distance = |path: &str, text: &str| {
            let includes = |stem: &str| {
                text.lines()
                    .any(|line| line.starts_with("#include") && line.contains(&format!("{stem}.")))
            };
            let each = stems.iter().filter_map(|stem| {
                if file_name(path).contains(stem) { Some(0) } else { includes(stem).then_some(1) }
            });
            each.min()
        };
        let tests = tree.iter().filter(|(path, _)| layout.is_test_module(path));
        let near = tests.filter_map(|(path, file)| Some((distance(path, &file.text())?, path)));
        BTreeSet::from_iter(near).into_iter().map(|(_, path)| path.into()).collect()
    }

    fn is_test_module(&self, layout: &Layout, path: &str) -> bool {
        is_compiled(path) && layout.role(path) == Role::Test
    }
}

#[cfg(test)]
mod tests {
    use crate::change::detect::states_of;
    use crate::language::layout::Role;

    #[test]
    fn the_build_s_files_and_bundled_code_are_never_the_learner_s() {
        let cases = [
            ("include/a/a.h src/a.cc src/catch_test_spec.cpp src/version.h.in", Role::Source),
            ("test/gtest/gtest.h src/a_test.cc projects/SelfTest/A.cpp", Role::Test),
            (
                "CMakeLists.txt src/CMakeLists.txt third_party/b.h single_include/a.hpp examples/a.c",
                Role::Other,
            ),
        ];
        let files = Vec::from_iter(
            cases.iter().flat_map(|(paths, _)| paths.split(' ')).map(|path| (path, "")),
        );
        let layout = states_of(&files, &[]).layout;
        for (paths, role) in cases {
            paths.split(' ').for_each(|path| assert_eq!(layout.role(path), role, "{path}"));
        }
        assert_eq!(
            [layout.source_roots, layout.generated],
            [&["include", "src"][..], &["single_include/a.hpp"]]
        );
    }

    #[test]
    fn a_program_that_ctest_runs_is_a_test_only_if_it_is_named_for_that() {
        let build = "add_test(NAME a COMMAND xmlTest)\nadd_test(b tool --help)";
        let names = ["xmlTest.cpp", "tool.cpp", "latest.cpp"];
        let files = [&names.map(|name| (name, ""))[..], &[("CMakeLists.txt", build)]].concat();
        let layout = states_of(&files, &[("xmlTest.cpp", "int main() {}")]).layout;
        assert_eq!(names.map(|name| layout.role(name)), [Role::Test, Role::Source, Role::Source]);
    }
}
