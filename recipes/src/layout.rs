//! Which files of a project are source, which are tests and which are neither.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::diff::FileChange;
use crate::language::Language;
pub use crate::python::settings::SETTINGS_FILES;
use crate::rules::Profile;
use crate::tree::{File, FileKind, FileTree, ancestors, file_name, is_within};

const DOC_FOLDERS: [&str; 7] =
    ["doc", "docs", "changelog", "changelog.d", "changes", "news", "newsfragments"];
const DOC_NAMES: [&str; 6] = ["readme", "change", "news", "history", "release", "whatsnew"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
}

/// A change's two halves. A file that holds both code and tests may have a part in each.
#[derive(Default)]
pub struct Divided {
    pub source: Vec<FileChange>,
    pub tests: Vec<FileChange>,
}

impl Layout {
    pub fn detect(paths: &[&str], settings: &FileTree, profile: &Profile) -> Self {
        profile.language.unwrap_or_else(|| Language::detect(paths)).layout(paths, settings, profile)
    }

    pub fn role(&self, path: &str) -> Role {
        let (name, language) = (file_name(path), self.language);
        let under = |roots: &[String]| roots.iter().any(|root| is_within(path, root));
        let is_named_as_docs = !language.is_code(name) && has_doc_name(name);
        if under(&self.test_roots) || language.serves_tests(name) || self.is_test_name(name) {
            Role::Test
        } else if under(&self.source_roots) && language.may_be_source(path) {
            if is_prose(name) { Role::Docs } else { Role::Source }
        } else if is_in_docs(path) || is_prose(name) || is_named_as_docs {
            Role::Docs
        } else {
            Role::Other
        }
    }

    pub fn is_test_module(&self, path: &str) -> bool {
        self.language.is_test_module(self, path)
    }

    /// Whether one of [`Divided::tests`] leaves tests that can be run.
    pub fn holds_tests(&self, change: &FileChange) -> bool {
        change.new.is_some()
            && (self.is_test_module(&change.path) || self.role(&change.path) == Role::Source)
    }

    /// Tests inside an added file are dropped: the learner may well lay new code out otherwise.
    pub fn divide(&self, changes: impl IntoIterator<Item = FileChange>) -> Divided {
        let mut divided = Divided::default();
        for change in changes {
            let may_hold_both = self.language.has_tests_in_source()
                && self.language.is_code(&change.path)
                && [&change.old, &change.new]
                    .into_iter()
                    .flatten()
                    .all(|f| f.kind != FileKind::Link);
            match self.role(&change.path) {
                Role::Source if may_hold_both => {
                    let halves = |file: &Option<File>| {
                        let halves = file.as_ref().map(|file| {
                            let split = self.language.split(&file.text());
                            let code = File { kind: file.kind, content: split.code.into() };
                            (code, File::regular(split.tests))
                        });
                        halves.unzip()
                    };
                    let (old, new, path) = (halves(&change.old), halves(&change.new), change.path);
                    if old.1.is_some() && new.1.is_some() && old.1 != new.1 {
                        divided.tests.push(FileChange {
                            path: path.clone(),
                            old: old.1,
                            new: new.1,
                        });
                    }
                    if old.0 != new.0 {
                        divided.source.push(FileChange { path, old: old.0, new: new.0 });
                    }
                }
                Role::Source => divided.source.push(change),
                Role::Test => divided.tests.push(change),
                Role::Docs | Role::Other => {}
            }
        }
        divided
    }

    pub(crate) fn is_test_name(&self, name: &str) -> bool {
        self.language.is_code(name)
            && self.test_patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name))
    }
}

pub fn is_in_docs(path: &str) -> bool {
    DOC_FOLDERS.iter().any(|folder| is_within(path, folder))
}

fn is_prose(name: &str) -> bool {
    name.ends_with(".md") || name.ends_with(".rst")
}

fn has_doc_name(name: &str) -> bool {
    DOC_NAMES.iter().any(|start| name.to_lowercase().starts_with(start))
}

/// Those of a profile's roots that exist. The whole repository is as good as no answer.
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

#[cfg(test)]
pub(crate) fn layout_of(tree: &FileTree) -> Layout {
    Layout::detect(&tree.paths().collect::<Vec<_>>(), tree, &Profile::default())
}
