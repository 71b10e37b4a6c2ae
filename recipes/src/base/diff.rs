//! One file's change between two trees.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use similar::{ChangeTag, TextDiff};

use crate::base::tree::{File, FileTree};

/// Past this size a line diff could take minutes, so the file counts as rewritten.
const MAX_DIFFED_LINES: usize = 20_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    pub path: String,
    pub old: Option<File>,
    pub new: Option<File>,
}

impl FileChange {
    pub fn between(old: &FileTree, new: &FileTree) -> Vec<FileChange> {
        let paths: BTreeSet<&str> = old.paths().chain(new.paths()).collect();
        let change = |path: &str| FileChange {
            path: path.to_owned(),
            old: old.get(path).cloned(),
            new: new.get(path).cloned(),
        };
        paths.into_iter().filter(|path| old.get(path) != new.get(path)).map(change).collect()
    }

    pub(crate) fn old_text(&self) -> Cow<'_, str> {
        self.old.as_ref().map(File::text).unwrap_or_default()
    }

    pub(crate) fn new_text(&self) -> Cow<'_, str> {
        self.new.as_ref().map(File::text).unwrap_or_default()
    }

    /// Lines added plus lines removed.
    pub(crate) fn edited_lines(&self) -> usize {
        let (old, new) = (self.old_text(), self.new_text());
        if is_rewrite(&old, &new) {
            return old.lines().count() + new.lines().count();
        }
        let (old, new) = without_shared_ends(&old, &new);
        let diff = TextDiff::from_lines(old, new);
        diff.iter_all_changes().filter(|line| line.tag() != ChangeTag::Equal).count()
    }

    /// The lines that a diff shows as added.
    pub(crate) fn added_lines(&self) -> Vec<String> {
        let diff = self.unified();
        diff.lines().skip(2).filter_map(|line| line.strip_prefix('+')).map(String::from).collect()
    }

    /// The same for changes that add and remove the same lines of the same files, whatever is around
    /// them. It holds only within one process.
    pub fn patch_id<'a>(changes: impl IntoIterator<Item = &'a FileChange>) -> u64 {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let sum = |text: &str| {
            text.lines().fold(0_u64, |sum, line| sum.wrapping_add(hasher.hash_one(line.trim_end())))
        };
        changes.into_iter().fold(0, |id, change| {
            let (old, new) = (change.old_text(), change.new_text());
            let (old, new) = without_shared_ends(&old, &new);
            hasher.hash_one((id, &change.path, sum(new).wrapping_sub(sum(old))))
        })
    }

    pub fn unified(&self) -> String {
        let header = format!("--- a/{0}\n+++ b/{0}\n", self.path);
        if [&self.old, &self.new].into_iter().flatten().any(|file| file.content.contains(&0)) {
            return format!("{header}(binary)\n");
        }
        let (old, new) = (self.old_text(), self.new_text());
        if is_rewrite(&old, &new) {
            let removed = old.lines().map(|line| format!("-{line}\n"));
            let added = new.lines().map(|line| format!("+{line}\n"));
            return std::iter::once(header).chain(removed).chain(added).collect();
        }
        format!("{header}{}", TextDiff::from_lines(&old, &new).unified_diff())
    }
}

/// Drops the whole lines that both start with, and both end with.
fn without_shared_ends<'a>(old: &'a str, new: &'a str) -> (&'a str, &'a str) {
    fn shared<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> usize {
        pairs.take_while(|(old, new)| old == new).map(|(line, _)| line.len()).sum()
    }
    let lines = |text: &'a str| text.split_inclusive('\n');
    let start = shared(lines(old).zip(lines(new)));
    let (old, new) = (&old[start..], &new[start..]);
    let end = shared(lines(old).rev().zip(lines(new).rev()));
    (&old[..old.len() - end], &new[..new.len() - end])
}

fn is_rewrite(old: &str, new: &str) -> bool {
    if new.len() <= MAX_DIFFED_LINES {
        return false;
    }
    let known: BTreeSet<&str> = old.lines().collect();
    new.lines().filter(|line| !known.contains(line)).count() > MAX_DIFFED_LINES
}

/// `new`, with what `edited` changed in `base`. `None` if both changed the same lines.
pub fn merged(base: &str, edited: &str, new: &str) -> Option<String> {
    diffy::merge(base, edited, new).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edited_lines_are_those_of_the_whole_diff() {
        let mut random = fastrand::Rng::with_seed(9);
        let mut text = || -> String {
            (0..random.usize(..9))
                .map(|_| ["a", "é\n", "\n", "\r", "\r\n"][random.usize(..5)])
                .collect()
        };
        for _ in 0..2000 {
            let (old, new) = (text(), text());
            let whole = TextDiff::from_lines(&old, &new);
            let edited = whole.iter_all_changes().filter(|line| line.tag() != ChangeTag::Equal);
            let [old_file, new_file] = [&old, &new].map(|text| Some(File::regular(text.clone())));
            let change = FileChange { path: "a".into(), old: old_file, new: new_file };
            assert_eq!(change.edited_lines(), edited.count(), "{old:?} {new:?}");
        }
    }
}
