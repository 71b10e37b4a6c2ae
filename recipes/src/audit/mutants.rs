//! The reference with one small mistake: in a condition, a bound or a constant that the fix wrote.

use std::collections::BTreeSet;

use super::subject::Subject;
use crate::base::diff::FileChange;
use crate::base::digest::Digest;
use crate::base::tree::{File, FileTree};
use crate::language::syntax::{Node, walk};

const MAX_MUTANTS: usize = 20;
const SWAPS: [(&str, &str); 11] = [
    ("===", "!=="),
    ("==", "!="),
    ("<", "<="),
    (">", ">="),
    ("+", "-"),
    ("+=", "-="),
    ("&&", "||"),
    ("and", "or"),
    ("..", "..="),
    ("true", "false"),
    ("True", "False"),
];

pub struct Mutant {
    /// Its file, its line and its mistake.
    pub name: String,
    pub line: String,
    pub submission: FileTree,
}

pub fn of(subject: &Subject) -> Vec<Mutant> {
    let (layout, mut found) = (&subject.states.layout, Vec::new());
    for (path, file) in subject.states.fix.iter().filter(|(path, _)| layout.is_code(path)) {
        let Ok(text) = std::str::from_utf8(&file.content) else { continue };
        let change = FileChange {
            path: path.into(),
            old: subject.untouched.get(path).cloned(),
            new: Some(file.clone()),
        };
        let (written, lines) =
            (BTreeSet::from_iter(change.added_lines()), Vec::from_iter(text.lines()));
        let (source, tests) = (layout.syntax().parse(text), layout.syntax().test_ranges(text));
        walk(source.root(), |node, _| {
            let (row, range) = (node.start_position().row, node.byte_range());
            let line = lines.get(row).filter(|line| written.contains(**line));
            if let Some((line, other)) = line.zip(mistake(node, source.text(node))) {
                let name = format!(
                    "{path}:{}:{}: `{}` as `{other}`",
                    row + 1,
                    node.start_position().column + 1,
                    source.text(node)
                );
                found.push((
                    name,
                    line.trim(),
                    (path, file),
                    [&text[..range.start], &other, &text[range.end..]].concat(),
                ));
            }
            !source.is_string_text(node)
                && !tests.iter().any(|test| test.start <= range.start && range.end <= test.end)
        });
    }
    found.sort_by_cached_key(|(name, ..)| Digest::of(name));
    let mutant = |(name, line, (path, file), text): (String, &str, (&str, &File), String)| {
        let mut submission = subject.solved.clone();
        submission.insert(path, File { kind: file.kind, content: text.into() });
        Mutant { name, line: line.into(), submission }
    };
    found.into_iter().take(MAX_MUTANTS).map(mutant).collect()
}

fn mistake(token: Node, text: &str) -> Option<String> {
    let holder = token.parent().filter(|_| token.child_count() == 0)?.kind();
    // Elsewhere these signs enclose a type's parameters, or the like.
    let is_operator =
        ["operator", "expression", "assignment", "_expr"].iter().any(|part| holder.contains(part));
    let swapped =
        SWAPS.iter().find_map(|&(a, b)| (text == a).then_some(b).or((text == b).then_some(a)));
    match text {
        "!" | "not" => (holder.starts_with("unary") || holder == "not_operator").then(String::new),
        _ if text.starts_with(char::is_alphabetic) || is_operator && swapped.is_some() => {
            swapped.map(String::from)
        }
        _ => text
            .parse::<u32>()
            .ok()
            .filter(|_| !holder.contains("field"))
            .map(|number| (u64::from(number) + 1).to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::subject::with_subject;
    use crate::change::detect::states_of;

    #[test]
    fn only_the_code_that_the_fix_wrote_gets_mistakes() {
        let old = "def f(n):\n    return n + 7\n";
        let new = "def f(n):\n    if not n < 2 and True: return '3 + 4'  # 5\n    return n + 7\n";
        let states = states_of(&[("pkg/__init__.py", old)], &[("pkg/__init__.py", new)]);
        let names = with_subject(
            states,
            |_| {},
            |subject| {
                BTreeSet::from_iter(
                    of(subject)
                        .into_iter()
                        .map(|own| own.name.split_once(": ").unwrap().1.to_owned()),
                )
            },
        );
        assert_eq!(
            Vec::from_iter(names),
            ["`2` as `3`", "`<` as `<=`", "`True` as `False`", "`and` as `or`", "`not` as ``"]
        );
    }
}
