//! Which files of a project are source, which are tests and which are neither.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::base::tree::{FileTree, ancestors, below, file_name, folder_of, is_within};
use crate::vocabulary::language::Language;
use crate::vocabulary::rules::Profile;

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

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    #[serde(default)]
    pub language: Language,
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
    /// The project's folder, if that is not the top of the repository.
    #[serde(default)]
    pub nested_in: Option<String>,
}

impl Layout {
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

/// How a language lays out its files.
pub(crate) trait LayoutRules: Sync {
    /// Files whose presence at the top of a repository shows the language.
    fn manifests(&self) -> &'static [&'static str];

    /// The names of files that can configure its tests. A fix may not change one.
    fn settings_files(&self) -> &'static [&'static str] {
        &[]
    }

    /// Detects what `profile` leaves out. `paths` are those of both sides of a change, and
    /// `settings` holds the [`Self::settings_files`] at the top of the new side.
    fn detect(&self, paths: &[&str], settings: &FileTree, profile: &Profile) -> Layout;

    fn is_code(&self, path: &str) -> bool;

    /// Whether a file is code in another language, which this one's build compiles.
    fn is_compiled_in(&self, _path: &str) -> bool {
        false
    }

    /// Whether a file that lies in a source root may count as source.
    fn may_be_source(&self, _path: &str) -> bool {
        true
    }

    /// Whether a file of this name belongs to the tests wherever it lies.
    fn serves_tests(&self, _name: &str) -> bool {
        false
    }

    /// Reads who uses the code of `tree`.
    fn usage(&self, layout: &Layout, tree: &FileTree) -> Usage;

    /// The test modules of `tree` that a change to these source files can affect, the nearest first.
    fn tests_affected(&self, layout: &Layout, tree: &FileTree, changed: &[&str]) -> Vec<String> {
        let is_beside = |path: &str| changed.iter().any(|own| folder_of(own) == folder_of(path));
        let modules = tree.paths().filter(|path| self.is_test_module(layout, path));
        modules.filter(|path| is_beside(path)).map(String::from).collect()
    }

    /// Whether a test runner would look for tests in this file.
    fn is_test_module(&self, layout: &Layout, path: &str) -> bool;

    fn is_test_name(&self, layout: &Layout, name: &str) -> bool {
        self.is_code(name)
            && layout.test_patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name))
    }

    fn role(&self, layout: &Layout, path: &str) -> Role {
        let places = ancestors(path).chain([path]);
        if let Some(role) = places.filter_map(|place| layout.roles.get(place)).last() {
            return *role;
        }
        let name = file_name(path);
        let under = |roots: &[String]| roots.iter().any(|root| is_within(path, root));
        let is_named_as_docs = !self.is_code(name) && has_doc_name(name);
        if under(&layout.test_roots)
            || self.serves_tests(name)
            || self.is_test_name(layout, name)
            || is_snapshot(path)
        {
            Role::Test
        } else if under(&layout.source_roots)
            && self.may_be_source(layout.in_project(path).unwrap_or(path))
        {
            if is_prose(name) { Role::Docs } else { Role::Source }
        } else if is_in_docs(layout.in_project(path).unwrap_or(path))
            || is_prose(name)
            || is_named_as_docs
        {
            Role::Docs
        } else {
            Role::Other
        }
    }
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
