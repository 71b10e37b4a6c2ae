//! Where most projects keep their source and their tests, if a profile does not say.

use super::syntax::SYNTAX;
use crate::base::tree::{FileTree, ancestors, file_name};
use crate::language::layout::{
    Files, Layout, LayoutRules, Role, Usage, given_roots, is_in_docs, outermost,
};
use crate::pattern;
use crate::vocabulary::{Language, Part, Profile};

pub const CUSTOM: Language = Language("custom");
pub const LAYOUT: Part<dyn LayoutRules> = Part(CUSTOM, &CustomLayout);

/// Names through which a build or a test framework would run something unasked, in lower case.
pub const HOOKS: [&str; 16] = [
    "makefile*",
    "gnumakefile",
    "*.mk",
    "configure*",
    "*.m4",
    "meson.*",
    "meson_options.txt",
    "gemfile*",
    "*.gemspec",
    "rakefile",
    "composer.*",
    "phpunit.*",
    "mix.*",
    "vendor",
    "*.o",
    ".*",
];

pub static FILES: Files = Files {
    syntax: &SYNTAX,
    code: &[
        ".c", ".h", ".cc", ".cpp", ".hpp", ".rb", ".php", ".pl", ".pm", ".t", ".sh", ".bash",
        ".bats", ".cs", ".swift", ".scala", ".ex", ".exs", ".erl", ".hs", ".lua", ".R", ".dart",
        ".zig", ".nim", ".jl", ".clj", ".tcl",
    ],
    dialects: &[],
    compiled_in: &[".y", ".l"],
    manifests: &[],
    has_workspaces: false,
    package_markers: &[],
    test_settings: &[
        "Makefile*",
        "configure*",
        "meson.build",
        "Gemfile*",
        "*.gemspec",
        "Rakefile",
        "composer.*",
        "phpunit.*",
    ],
    layout_settings: &[],
    test_hooks: &[],
    caches: &[],
    environment_marks: &[],
    licence: |_| None,
};

struct CustomLayout;

impl LayoutRules for CustomLayout {
    fn files(&self) -> &'static Files {
        &FILES
    }

    fn detect(&self, paths: &[&str], _settings: &FileTree, profile: &Profile) -> Layout {
        let is_for_tests = |folder: &&str| {
            pattern!(r"^(?i:tests?|specs?|testsuite)$").is_match(file_name(folder))
                || *folder == "t"
        };
        let tests = outermost(paths.iter().filter_map(|path| ancestors(path).find(is_for_tests)));
        let tops = paths.iter().filter_map(|path| ancestors(path).next());
        let source = outermost(
            tops.filter(|top| pattern!(r"^(?i:src|lib|app|include|sources?)$").is_match(top)),
        );
        let source = if source.is_empty() { vec![".".into()] } else { source };
        Layout {
            source_roots: given_roots(&profile.source_paths, paths).unwrap_or(source),
            test_roots: given_roots(&profile.test_paths, paths).unwrap_or(tests),
            ..Layout::new(LAYOUT)
        }
    }

    fn may_be_source(&self, path: &str) -> bool {
        let is_hook = |part: &str| {
            HOOKS.iter().any(|hook| crate::language::layout::is_named(hook, &part.to_lowercase()))
        };
        let is_plain_code = FILES.is_code(path)
            && !path.split('/').any(|part| part.starts_with('.') || part == "vendor");
        !is_in_docs(path)
            && (is_plain_code || (path.contains('/') && !path.split('/').any(is_hook)))
    }

    fn usage(&self, _: &Layout, _: &FileTree) -> Usage {
        Usage::default()
    }

    /// The command runs them all.
    fn tests_affected(&self, _: &Layout, _: &FileTree, _: &[&str]) -> Vec<String> {
        Vec::new()
    }

    fn is_test_module(&self, layout: &Layout, path: &str) -> bool {
        layout.role(path) == Role::Test
    }
}
