//! The names in a fix's lines that no test uses. A text that has one tells how the fix works.

use std::collections::BTreeSet;

use crate::base::text::words;
use crate::language::layout::Role;
use crate::language::states::{Divided, States};
use crate::pattern;

pub(crate) struct FixNames {
    /// Those that their file did not have.
    new: BTreeSet<String>,
    /// Those that it had, and that no doc names either.
    inner: BTreeSet<String>,
}

impl FixNames {
    pub fn of(states: &States, changes: &Divided) -> Self {
        let (layout, mut new, mut inner) = (&states.layout, BTreeSet::new(), BTreeSet::new());
        for change in changes.source.iter().filter(|change| layout.is_code(&change.path)) {
            let (old, text) = (change.old_text(), change.new_text());
            let (old_words, added) = (BTreeSet::from_iter(words(&old)), change.added_lines());
            let lines = layout.syntax().logic_lines(&text).into_iter();
            let written = lines.filter(|line| added.iter().any(|own| own.contains(line.trim())));
            for name in written.flat_map(|line| line.split(['"', '\'']).step_by(2)).flat_map(words)
            {
                // The type of an error is behaviour.
                if name.len() > 2 && !name.ends_with("Error") && !name.ends_with("Warning") {
                    if old_words.contains(name) { &mut inner } else { &mut new }
                        .insert(name.to_owned());
                }
            }
        }
        let files = states
            .start
            .iter()
            .filter(|(path, _)| matches!(layout.role(path), Role::Test | Role::Docs));
        for text in files.map(|(_, file)| file.text()) {
            words(&text).for_each(|word| _ = inner.remove(word));
        }
        for text in changes.tests.iter().map(|change| change.new_text()) {
            words(&text).for_each(|word| _ = (new.remove(word), inner.remove(word)));
        }
        Self { new, inner }
    }

    /// A new name that `text` writes as code.
    pub fn new_in<'t>(&self, text: &'t str) -> Option<&'t str> {
        code_words(text).find(|word| self.new.contains(*word))
    }

    pub fn any_in<'t>(&self, text: &'t str) -> Option<&'t str> {
        code_words(text).find(|word| self.new.contains(*word) || self.inner.contains(*word))
    }
}

/// The words that are written as code, and so are not plain English.
fn code_words(text: &str) -> impl Iterator<Item = &str> {
    let as_code = pattern!(r"`+[^`]+`+|\w*_\w+|\w+\(|\w*(?:\.|::)\w+|\w*[a-z][A-Z]\w*");
    as_code.find_iter(text).flat_map(|found| words(found.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;

    #[test]
    fn only_a_name_that_the_tests_do_without_tells_of_the_fix() {
        let states = states_of(
            &[("pkg/__init__.py", "def mean(values):\n    return total_of(values)\n")],
            &[
                (
                    "pkg/__init__.py",
                    "def mean(values):\n    return total_of(values) / count(values, 'no_text')\n",
                ),
                ("tests/test_a.py", "mean"),
            ],
        );
        let names = FixNames::of(&states, &states.divided());
        for (text, new, any) in [
            ("Divide by `count`", Some("count"), Some("count")),
            ("total_of is not enough", None, Some("total_of")),
            ("mean() ignores the count of no_text", None, None),
        ] {
            assert_eq!((names.new_in(text), names.any_in(text)), (new, any), "{text}");
        }
    }
}
