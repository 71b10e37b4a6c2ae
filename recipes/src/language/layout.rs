//! Which files of a project are source, which are tests and which are neither.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::syntax::Syntax;
use crate::base::tree::{FileTree, ancestors, below, file_name, is_within};
use crate::vocabulary::{Language, Part, Profile};

const DOC_FOLDERS: [&str; 7] =
    ["doc", "docs", "changelog", "changelog.d", "changes", "news", "newsfragments"];
const DOC_NAMES: [&str; 6] = ["readme", "change", "news", "history", "release", "whatsnew"];

/// Where snapshot libraries keep what tests expect, and how they name it.
const SNAPSHOT_FOLDERS: [&str; 2] = ["__snapshots__", "__fixtures__"];
const SNAPSHOT_NAMES: [&str; 4] = [".snap", ".ambr", ".golden", ".approved.txt"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Source,
    Test,
    /// Prose that could describe the fix.
    Docs,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    #[serde(default, rename = "language")]
    pub(crate) rules: Part<dyn LayoutRules>,
    /// The folders and single files that a learner submits.
    pub source_roots: Vec<String>,
    /// Folders and files that hold only tests. They may lie inside a source root.
    pub test_roots: Vec<String>,
    /// Patterns for the names of test modules.
    pub test_patterns: Vec<String>,
    /// The targets that make up the whole suite. Empty if the test runner finds it by itself.
    pub suite: Vec<String>,
    /// Files and folders whose use shows another role than their path does.
    #[serde(default)]
    pub roles: BTreeMap<String, Role>,
    /// Files and folders that the project's build makes, though git holds them.
    #[serde(default)]
    pub generated: Vec<String>,
    /// The project's folder, if that is not the top of the repository.
    #[serde(default)]
    pub nested_in: Option<String>,
}

impl Layout {
    /// One in which no file is source or a test yet.
    pub(crate) fn new(rules: Part<dyn LayoutRules>) -> Self {
        let (source_roots, test_roots, test_patterns, suite, roles, generated, nested_in) =
            Default::default();
        Self { rules, source_roots, test_roots, test_patterns, suite, roles, generated, nested_in }
    }

    pub fn language(&self) -> Language {
        self.rules.0
    }

    pub(crate) fn syntax(&self) -> &'static Syntax {
        self.rules.files().syntax
    }

    pub fn is_code(&self, path: &str) -> bool {
        self.rules.files().is_code(path)
    }

    pub(crate) fn is_test_module(&self, path: &str) -> bool {
        self.rules.is_test_module(self, path)
    }

    pub(crate) fn is_test_name(&self, name: &str) -> bool {
        self.is_code(name) && self.test_patterns.iter().any(|own| is_named(own, name))
    }

    pub(crate) fn could_configure_tests(&self, path: &str) -> bool {
        self.rules.files().test_settings.iter().any(|own| is_named(own, file_name(path)))
    }

    pub(crate) fn is_generated(&self, path: &str) -> bool {
        self.generated.iter().any(|own| is_within(path, own))
    }

    /// Whether it tells tools how to build or test the project. They read it as a matter of course.
    pub(crate) fn is_settings(&self, path: &str) -> bool {
        let name = file_name(path);
        self.could_configure_tests(path)
            || self.rules.files().manifests.contains(&name)
            || path.split('/').any(|part| part.starts_with('.'))
            || [".lock", ".sum", ".work"].iter().any(|end| name.ends_with(end))
    }

    /// Whether a file is neither code, nor prose, nor a setting, and is not yet known to be a test's.
    pub(crate) fn may_be_test_data(&self, path: &str) -> bool {
        matches!(self.role(path), Role::Source | Role::Other)
            && !(self.is_code(path)
                || self.is_compiled_in(path)
                || self.is_settings(path)
                || self.is_generated(path))
    }

    pub(crate) fn is_compiled_in(&self, path: &str) -> bool {
        self.rules.files().compiled_in.iter().any(|end| path.ends_with(end))
    }

    /// The one place that decides a file's role: by its use if that is known, or else by its path.
    pub fn role(&self, path: &str) -> Role {
        if self.is_generated(path) {
            return Role::Other;
        }
        let places = ancestors(path).chain([path]);
        if let Some(role) = places.filter_map(|place| self.roles.get(place)).last() {
            return *role;
        }
        let (name, own_path) = (file_name(path), self.in_project(path).unwrap_or(path));
        let under = |roots: &[String]| roots.iter().any(|root| is_within(path, root));
        if under(&self.test_roots)
            || self.rules.files().test_hooks.contains(&name)
            || self.is_test_name(name)
            || is_snapshot(path)
        {
            Role::Test
        } else if under(&self.source_roots) && self.rules.may_be_source(own_path) {
            if is_prose(name) { Role::Docs } else { Role::Source }
        } else if is_in_docs(own_path)
            || is_prose(name)
            || (!self.is_code(name) && has_doc_name(name))
        {
            Role::Docs
        } else {
            Role::Other
        }
    }

    pub fn project_dir(&self) -> &str {
        self.nested_in.as_deref().unwrap_or(".")
    }

    /// A path of the repository as the project sees it, if it lies in the project.
    pub(crate) fn in_project<'a>(&self, path: &'a str) -> Option<&'a str> {
        below(self.project_dir(), path)
    }
}

/// What a project's imports and packaging say of its code, where its paths say otherwise.
#[derive(Debug, Default)]
pub(crate) struct Usage {
    /// Files and folders among the source that only tests use, and whether users get each.
    pub test_helpers: Vec<(String, Packaged)>,
    /// Files and folders among the source that nothing uses, and that users do not get.
    pub tooling: Vec<String>,
    /// Files that are named like tests, or lie outside the source, but that the source is made from.
    pub needed_by_source: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Packaged {
    Yes,
    No,
}

/// What the names of a language's files say.
pub(crate) struct Files {
    pub syntax: &'static Syntax,
    /// How the names end of the files that `syntax` reads.
    pub code: &'static [&'static str],
    /// How the names end of other files that show the language of their project.
    pub dialects: &'static [&'static str],
    /// How the names end of code in other languages that its build compiles.
    pub compiled_in: &'static [&'static str],
    /// The files that make a folder a project.
    pub manifests: &'static [&'static str],
    /// Whether a project is built together with those below it.
    pub has_workspaces: bool,
    /// The files that make a folder a part of a project, and never one itself.
    pub package_markers: &'static [&'static str],
    /// Patterns for the files that can configure its tests. A fix may not change one.
    pub test_settings: &'static [&'static str],
    /// Those of them that [`LayoutRules::detect`] reads.
    pub layout_settings: &'static [&'static str],
    /// The files that belong to the tests wherever they lie.
    pub test_hooks: &'static [&'static str],
    /// The folders that running the code leaves among the source.
    pub caches: &'static [&'static str],
    /// What a folder of installed packages holds at its top, whatever it is called.
    pub environment_marks: &'static [&'static str],
    /// The licence that a project's manifest declares.
    pub licence: fn(&FileTree) -> Option<String>,
}

impl Files {
    pub fn is_code(&self, path: &str) -> bool {
        self.code.iter().any(|end| path.ends_with(end))
    }
}

/// How a language lays out its files.
pub(crate) trait LayoutRules: Sync {
    fn files(&self) -> &'static Files;

    /// Detects what `profile` leaves out. `paths` are those of both sides of a change, and
    /// `settings` holds the [`Files::layout_settings`] at the top of the new side.
    fn detect(&self, paths: &[&str], settings: &FileTree, profile: &Profile) -> Layout;

    /// Whether a file that lies in a source root may count as source.
    fn may_be_source(&self, path: &str) -> bool;

    /// Whether a test runner would look for tests in this file.
    fn is_test_module(&self, layout: &Layout, path: &str) -> bool;

    /// Reads who uses the code of `tree`.
    fn usage(&self, layout: &Layout, tree: &FileTree) -> Usage;

    /// The files of `tree` whose tests a change to these source files can affect, the nearest first.
    fn tests_affected(&self, layout: &Layout, tree: &FileTree, changed: &[&str]) -> Vec<String>;
}

/// A project below one of these serves another, as an example or as test data.
const SIDE_FOLDERS: &str = "bench benches benchmarks deps doc docs example examples fixtures node_modules samples \
    template templates test test_data testdata testing tests third_party vendor vendored";

pub(crate) fn is_side_folder(folder: &str) -> bool {
    folder.split('/').any(|part| {
        part.starts_with('.') && part != "." || SIDE_FOLDERS.split(' ').any(|side| side == part)
    })
}

/// Most names are ruled out by a part of the pattern, which is far quicker than matching it.
pub(crate) fn is_named(pattern: &str, name: &str) -> bool {
    pattern.split(['*', '?']).all(|part| name.contains(part))
        && WildMatch::new(pattern).matches(name)
}

pub fn is_in_docs(path: &str) -> bool {
    DOC_FOLDERS.iter().any(|folder| is_within(path, folder))
}

fn is_snapshot(path: &str) -> bool {
    SNAPSHOT_NAMES.iter().any(|end| path.ends_with(end))
        || path.split('/').any(|part| SNAPSHOT_FOLDERS.contains(&part))
}

/// Whether the name of a module or a package suggests that it serves tests.
pub(crate) fn is_named_for_tests(name: &str) -> bool {
    let name = name.trim_start_matches('_');
    name.starts_with("test") || name.ends_with("_testing") || name.ends_with("_test_utils")
}

fn is_prose(name: &str) -> bool {
    name.ends_with(".md") || name.ends_with(".rst")
}

pub(crate) fn has_doc_name(name: &str) -> bool {
    DOC_NAMES.iter().any(|start| name.to_lowercase().starts_with(start))
}

/// Those of a profile's roots that exist. `None` if it names none, or the whole repository.
pub(crate) fn given_roots(roots: &Option<Vec<String>>, paths: &[&str]) -> Option<Vec<String>> {
    let roots = roots.as_ref().filter(|roots| !roots.iter().any(|root| root == "."))?;
    let exists = |root: &&String| paths.iter().any(|path| is_within(path, root));
    Some(outermost(roots.iter().filter(exists).map(String::as_str)))
}

/// Sorted, without repeats, and without paths that lie inside another.
pub(crate) fn outermost<'a>(paths: impl Iterator<Item = &'a str>) -> Vec<String> {
    let all: BTreeSet<&str> = paths.collect();
    let outer = all.iter().filter(|path| !ancestors(path).any(|folder| all.contains(folder)));
    outer.map(|path| path.to_string()).collect()
}
