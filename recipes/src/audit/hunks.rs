//! The reference with one part left out, for each part that changes behaviour.

use std::collections::BTreeSet;

use similar::{DiffOp, TextDiff};

use super::subject::Subject;
use crate::base::diff::FileChange;
use crate::base::tree::{File, FileTree};
use crate::language::layout::Layout;
use crate::language::syntax::NamedPart;

/// As in git: changes with fewer than twice this many lines between them are one hunk.
const CONTEXT_LINES: usize = 3;

pub struct Hunk {
    /// Its file and line.
    pub name: String,
    /// From the file without it, which is `old`, to the solved one.
    pub change: FileChange,
}

impl Hunk {
    /// The reference without it.
    pub fn submission(&self, subject: &Subject) -> FileTree {
        let mut submission = subject.solved.clone();
        submission.set(&self.change.path, self.change.old.as_ref());
        submission
    }
}

pub fn of(subject: &Subject) -> Vec<Hunk> {
    parts(subject, |change| split(change, |diff| diff.grouped_ops(CONTEXT_LINES)))
}

/// Finer than [`of`]: each run of changed lines, each line that replaces another, and each new
/// function. They overlap.
pub fn pieces(subject: &Subject) -> Vec<Hunk> {
    let with_single_lines = |edit: &DiffOp| {
        let (old, new) = (edit.old_range(), edit.new_range());
        let pairs = old.clone().zip(new.clone()).filter(move |_| old.len() == new.len());
        let lines = pairs.map(|(old_index, new_index)| DiffOp::Replace {
            old_index,
            old_len: 1,
            new_index,
            new_len: 1,
        });
        [*edit].into_iter().chain(lines).map(|edit| vec![edit])
    };
    let mut pieces = parts(subject, |change| {
        let runs =
            split(change.clone(), |diff| diff.ops().iter().flat_map(with_single_lines).collect());
        runs.into_iter().chain(new_functions(&subject.states.layout, change)).collect()
    });
    let mut seen = BTreeSet::new();
    pieces.retain(|Hunk { change, .. }| {
        seen.insert((change.path.clone(), change.old_text().into_owned()))
    });
    pieces
}

fn new_functions(layout: &Layout, change: FileChange) -> Vec<Hunk> {
    let (old, new) = (change.old_text(), change.new_text());
    let Some(solved) = change.new.as_ref().filter(|_| layout.is_code(&change.path)) else {
        return Vec::new();
    };
    let [known, now] = [&old, &new].map(|text| layout.syntax().parse(text).named_parts());
    let is_new = |part: &NamedPart| {
        part.is_function
            && !known.iter().any(|old| (old.owner, old.name) == (part.owner, part.name))
    };
    let without = |part: NamedPart| Hunk {
        name: format!("{} in {}", part.name, change.path),
        change: FileChange {
            old: Some(File { kind: solved.kind, content: new.replacen(part.text, "", 1).into() }),
            ..change.clone()
        },
    };
    now.into_iter().filter(is_new).map(without).collect()
}

fn parts(subject: &Subject, split: impl Fn(FileChange) -> Vec<Hunk>) -> Vec<Hunk> {
    let layout = &subject.states.layout;
    let paths = subject.states.fix.paths().chain(subject.states.deleted.iter().map(String::as_str));
    let whole = |path: &str| FileChange {
        path: path.into(),
        old: subject.untouched.get(path).cloned(),
        new: subject.solved.get(path).cloned(),
    };
    let matters = |Hunk { change, .. }: &Hunk| {
        let [old, new] =
            [change.old_text(), change.new_text()].map(|text| layout.syntax().split(&text).code);
        !layout.is_code(&change.path)
            || change.old.is_some() != change.new.is_some()
            || layout.syntax().behaviour_differs(&old, &new)
    };
    paths.map(whole).flat_map(split).filter(matters).collect()
}

fn split(change: FileChange, groups: impl Fn(&TextDiff<str>) -> Vec<Vec<DiffOp>>) -> Vec<Hunk> {
    let text = |file: &Option<File>| String::from_utf8(file.as_ref()?.content.to_vec()).ok();
    let (Some(old), Some(new), Some(solved)) = (text(&change.old), text(&change.new), &change.new)
    else {
        return vec![Hunk { name: change.path.clone(), change }];
    };
    let [old, new] = [&old, &new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let without = |group: Vec<DiffOp>| {
        let (first, last) = (group.first()?, group.last()?);
        let (start, restored) =
            (first.new_range().start, first.old_range().start..last.old_range().end);
        let text = [&new[..start], &old[restored], &new[last.new_range().end..]].concat().concat();
        let old = Some(File { kind: solved.kind, content: text.into() });
        Some(Hunk {
            name: format!("{}:{}", change.path, start + 1),
            change: FileChange { old, ..change.clone() },
        })
    };
    let hunks = groups(&TextDiff::from_slices(&old, &new)).into_iter().filter_map(without);
    hunks.filter(|hunk| hunk.change.old != hunk.change.new).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::subject::with_subject;
    use crate::change::detect::states_of;

    #[test]
    fn each_hunk_is_left_out_alone_and_a_comment_is_no_hunk() {
        let gap = "pass\n".repeat(8);
        let text = |a, comment, b| format!("a = {a}\n{gap}# {comment}\n{gap}b = {b}");
        let states = states_of(
            &[("pkg/__init__.py", &text(1, "old", 1))],
            &[("pkg/__init__.py", &text(2, "new", 2)), ("pkg/data.txt", "x")],
        );
        let without = with_subject(
            states,
            |_| {},
            |subject| Vec::from_iter(of(subject).iter().map(|h| h.change.old_text().into_owned())),
        );
        assert_eq!(without, [text(1, "new", 2), text(2, "new", 1), String::new()]);
    }

    #[test]
    fn neighbouring_lines_and_functions_are_pieces_of_their_own() {
        let new = "a = 2\nb = 2\npass\ndef f(): 1\ndef g(): 1\n";
        let states =
            states_of(&[("pkg/__init__.py", "a = 1\nb = 1\npass\n")], &[("pkg/__init__.py", new)]);
        let without = with_subject(
            states,
            |_| {},
            |subject| {
                Vec::from_iter(
                    pieces(subject).iter().map(|piece| piece.change.old_text().into_owned()),
                )
            },
        );
        for (gone, kept) in
            [("a = 2", "b = 2"), ("b = 2", "a = 2"), ("def f", "def g"), ("def g", "def f")]
        {
            assert!(
                without.iter().any(|text| !text.contains(gone) && text.contains(kept)),
                "{gone}"
            );
        }
    }
}
