//! The two states of a task: the one that the learner starts from, and the solved one.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::fairness::source_words;
use crate::base::diff::FileChange;
use crate::base::tree::{File, FileKind, FileTree, file_name};

use super::layout::{Layout, Role};
use crate::vocabulary::{Recipe, SkipReason, Verdict};

/// `start`, plus `private`, less `removed`, plus `fix`, less `deleted`, is the solved commit's tree, but
/// for what is generated.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct States {
    pub layout: Layout,
    /// What the learner sees.
    pub start: FileTree,
    /// The solved versions of the changed source files.
    pub fix: FileTree,
    /// Source files that the solved commit no longer has.
    #[serde(default)]
    pub deleted: Vec<String>,
    /// The solved versions of all else that differs: tests, their data, settings and docs.
    pub private: FileTree,
    /// Other paths of `start` that the solved commit no longer has.
    pub removed: Vec<String>,
}

impl States {
    pub fn new(recipe: Recipe, layout: Layout, old: FileTree, new: FileTree) -> Verdict<Self> {
        let (old, mut solved) = (shippable(old)?, shippable(new)?);
        // Made from the solved source, it would give the fix to the old side's tests.
        solved.retain(|path| !layout.is_generated(path));
        for (path, file) in old.iter().filter(|(path, _)| layout.is_generated(path)) {
            solved.insert(path, file.clone());
        }
        let start = match recipe {
            Recipe::SweNext => old,
            Recipe::SweGen => reverse(&layout, &old, &solved)?,
        };
        let (mut fix, mut private) = (FileTree::default(), FileTree::default());
        let (mut deleted, mut removed) = (Vec::new(), Vec::new());
        for FileChange { path, new, .. } in FileChange::between(&start, &solved) {
            match new {
                None if layout.role(&path) == Role::Source => deleted.push(path),
                None => removed.push(path),
                Some(file) if layout.role(&path) == Role::Source => fix.insert(path, file),
                Some(file) => private.insert(path, file),
            }
        }
        Ok(Self { layout, start, fix, deleted, private, removed })
    }

    pub fn solved(&self) -> FileTree {
        let mut solved = self.start.clone();
        self.removed.iter().chain(&self.deleted).for_each(|path| solved.set(path, None));
        for (path, file) in self.private.iter().chain(self.fix.iter()) {
            solved.set(path, Some(file));
        }
        solved
    }

    /// The fix, without any tests that its files hold.
    pub fn source_changes(&self) -> Vec<FileChange> {
        self.divided().source
    }

    /// Added and altered tests, data included.
    pub(crate) fn test_changes(&self) -> Vec<FileChange> {
        self.divided().tests
    }

    /// The source files that are the learner's to write, edit or delete.
    pub(crate) fn editable_files(&self) -> BTreeSet<String> {
        // Harbor drops a link that leaves its source root, so links come from the pristine tree.
        let is_editable = |(path, file): &(&str, &File)| {
            self.layout.role(path) == Role::Source
                && file.kind != FileKind::Link
                && !self.layout.could_configure_tests(path)
        };
        let files = self.start.iter().chain(self.fix.iter());
        files.filter(is_editable).map(|(path, _)| path.into()).collect()
    }

    /// Every word in the source files among `files`, but for the tests inside them.
    pub(crate) fn source_words(&self, files: &FileTree) -> BTreeSet<String> {
        source_words(&self.layout, files)
    }

    /// Both [`Self::source_changes`] and [`Self::test_changes`], for the cost of one.
    pub fn divided(&self) -> Divided {
        let written = self.fix.iter().chain(self.private.iter());
        let sides = written.map(|(path, file)| (path, Some(file.clone())));
        let sides = sides.chain(self.deleted.iter().map(|path| (path.as_str(), None)));
        self.layout.divide(sides.map(|(path, new)| FileChange {
            path: path.to_owned(),
            old: self.start.get(path).cloned(),
            new,
        }))
    }
}

/// A change's two halves. A file that holds both code and tests may have a part in each.
#[derive(Default)]
pub struct Divided {
    pub source: Vec<FileChange>,
    pub tests: Vec<FileChange>,
}

impl Layout {
    /// Whether one of [`Divided::tests`] leaves tests that can be run.
    pub(crate) fn holds_tests(&self, change: &FileChange) -> bool {
        change.new.is_some()
            && (self.is_test_module(&change.path) || self.role(&change.path) == Role::Source)
    }

    /// Tests inside an added file are dropped: the learner may well lay new code out otherwise.
    pub fn divide(&self, changes: impl IntoIterator<Item = FileChange>) -> Divided {
        let (syntax, mut divided) = (self.syntax(), Divided::default());
        for change in changes {
            let may_hold_both = syntax.has_tests_in_source()
                && self.is_code(&change.path)
                && [&change.old, &change.new]
                    .into_iter()
                    .flatten()
                    .all(|f| f.kind != FileKind::Link);
            match self.role(&change.path) {
                Role::Source if may_hold_both => {
                    let halves = |file: &Option<File>| {
                        let halves = file.as_ref().map(|file| {
                            let split = syntax.split(&file.text());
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
}

fn shippable(mut tree: FileTree) -> Verdict<FileTree> {
    let in_git_folder = |path: &&str| path.split('/').any(|part| part == ".git");
    if let Some(path) = tree.unwritable_path().or_else(|| tree.paths().find(in_git_folder)) {
        return Err(SkipReason::UnsupportedChange.because(format!("{path:?} is not a safe path")));
    }
    // Harbor would read a repository's ignore file as the task's own.
    tree.retain(|path| file_name(path) != ".harborignore");
    tree.drop_unsafe_links();
    Ok(tree)
}

/// The head with all put back but its settings. Any other file, such as a bundle, could hold the fix.
fn reverse(layout: &Layout, old: &FileTree, head: &FileTree) -> Verdict<FileTree> {
    let mut start = head.clone();
    for change in FileChange::between(old, head) {
        if layout.role(&change.path) != Role::Other || !layout.is_settings(&change.path) {
            start.set(&change.path, change.old.as_ref());
        }
    }
    if let Some(path) = start.unwritable_path() {
        let detail = format!("{path} collides with a file that the pull request adds");
        return Err(SkipReason::ReversalFailed.because(detail));
    }
    start.drop_unsafe_links();
    Ok(start)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::layout_in;

    const PATHS: [&str; 9] = [
        "dist/bundle.py",
        "examples/use.py",
        "pkg/a.py",
        "pkg/tests/test_b.py",
        "tests/test_a.py",
        "tests/data.bin",
        "CHANGELOG.md",
        "docs/use.rst",
        "setup.cfg",
    ];

    fn random_tree(random: &mut fastrand::Rng) -> FileTree {
        let mut tree = crate::base::tree::tree_of(&[("pkg/__init__.py", "")]);
        for path in PATHS {
            if random.u8(..4) > 0 {
                tree.insert(path, File::regular(vec![random.u8(..3), b'\r', b'\n']));
            }
        }
        tree
    }

    #[test]
    fn the_parts_rebuild_the_solved_tree_and_the_start_shows_none_of_the_answer() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let (old, new) = (random_tree(&mut random), random_tree(&mut random));
            let both =
                old.iter().chain(new.iter()).map(|(path, file)| (path, file.clone())).collect();
            for recipe in [Recipe::SweNext, Recipe::SweGen] {
                let states =
                    States::new(recipe, layout_in(&both), old.clone(), new.clone()).unwrap();
                assert_eq!(states.solved(), new);
                for path in PATHS {
                    let from_head = recipe == Recipe::SweGen && path == "setup.cfg";
                    let origin = if from_head { &new } else { &old };
                    assert_eq!(states.start.get(path), origin.get(path), "{recipe} {path}");
                }
            }
        }
    }
}
