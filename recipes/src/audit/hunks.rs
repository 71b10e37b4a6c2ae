//! The reference with one hunk left out, for each hunk that changes behaviour.

use similar::{DiffOp, TextDiff};

use super::subject::Subject;
use crate::base::diff::FileChange;
use crate::base::tree::File;

/// As in git: changes with fewer than twice this many lines between them are one hunk.
const CONTEXT_LINES: usize = 3;

pub struct Hunk {
    /// Its file and line.
    pub name: String,
    /// From the file without it, which is `old`, to the solved one.
    pub change: FileChange,
}

pub fn of(subject: &Subject) -> Vec<Hunk> {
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

fn split(change: FileChange) -> Vec<Hunk> {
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
    TextDiff::from_slices(&old, &new)
        .grouped_ops(CONTEXT_LINES)
        .into_iter()
        .filter_map(without)
        .collect()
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
}
