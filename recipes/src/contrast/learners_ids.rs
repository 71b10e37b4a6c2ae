//! Test ids that a correct solution may lose, because the learner's own choices make them.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use super::lists::{Contrast, LeftOut};
use crate::base::text::words;
use crate::base::tree::{FileTree, is_within};
use crate::change::Suite;
use crate::language::layout::Role;
use crate::language::states::States;
use crate::vocabulary::unit_of;

impl Contrast {
    /// Moves out of both lists the tests that the learner could edit, and those named after something
    /// that they are free to name otherwise, such as a test for each function of a module.
    pub(super) fn leave_out_learners_ids(&mut self, suite: Suite) {
        let states = suite.states;
        let is_editable = (suite.runner.editable_tests)(states);
        let (free, solved) = (free_names(states), states.solved());
        let (example, unguessable) =
            ((suite.runner.examples)(states), LazyCell::new(|| unguessable_words(states)));
        let mut said = BTreeMap::new();
        let mut why = |id: &str| {
            match example(suite.id(id)) {
                None if is_editable(suite.id(id)) => return Some(LeftOut::Editable),
                // No instruction states what only an example needs.
                Some(text)
                    if self.failures.contains_key(id)
                        && words(&text).any(|word| unguessable.contains(word)) =>
                {
                    return Some(LeftOut::NamedBySource);
                }
                _ => {}
            }
            let mut is_unsaid = |name: &str| {
                let known = said.entry((unit_of(id).to_owned(), name.to_owned()));
                !*known.or_insert_with(|| tests_say(states, &solved, unit_of(id), name))
            };
            names_in(id)
                .any(|name| free.contains(name) && is_unsaid(name))
                .then_some(LeftOut::NamedBySource)
        };
        let listed = self.fail_to_pass.iter().chain(&self.pass_to_pass);
        for (id, why) in Vec::from_iter(listed.filter_map(|id| Some((id.clone(), why(id)?)))) {
            self.unlist(&id);
            self.left_out.insert(id, why);
        }
    }
}

/// The words that the fix brings into the code of a file, and that no changed test has.
fn unguessable_words(states: &States) -> BTreeSet<String> {
    let (changes, mut found) = (states.divided(), BTreeSet::new());
    let tests: String = changes.tests.iter().map(|change| change.new_text()).collect();
    for change in changes.source.iter().filter(|change| states.layout.is_code(&change.path)) {
        let (old, new) = (change.old_text(), change.new_text());
        let known = BTreeSet::from_iter(words(&old).chain(words(&tests)));
        let own = states.layout.syntax().parse(&new).words();
        let names = own.difference(&known).filter(|word| word.contains(char::is_alphabetic));
        found.extend(names.map(|word| word.to_string()));
    }
    found
}

/// The names that the fix brings into the source, and those that are private to it.
fn free_names(states: &States) -> BTreeSet<String> {
    let words_of = |files: &FileTree| {
        let paths = files.paths().filter(|path| states.layout.role(path) == Role::Source);
        let mut found = states.source_words(files);
        found.extend(paths.flat_map(words).map(String::from));
        found
    };
    let (old, mut free) = (words_of(&states.start), words_of(&states.fix));
    free.retain(|name| !old.contains(name));
    free.extend(old.into_iter().filter(|name| name.starts_with('_') && !name.ends_with("__")));
    free.retain(|name| name.chars().filter(|c| c.is_alphabetic()).count() > 1);
    free
}

/// The words of a test's name, and their ends: a generated `test_a_b` may be named after `a_b`.
fn names_in(id: &str) -> impl Iterator<Item = &str> {
    words(&id[unit_of(id).len()..]).flat_map(|word| {
        let after_prefix = word.split_once('_').filter(|(prefix, _)| prefix.starts_with("test"));
        [word].into_iter().chain(after_prefix.map(|(_, rest)| rest))
    })
}

/// Whether the tests of `unit`, or the files that serve them, spell `name` out themselves.
fn tests_say(states: &States, solved: &FileTree, unit: &str, name: &str) -> bool {
    let layout = &states.layout;
    // Where source holds tests, a unit is only the root of the files that they may be in.
    let is_inline = layout.syntax().has_tests_in_source();
    solved.iter().any(|(path, file)| match layout.role(path) {
        Role::Test if is_inline || is_within(path, unit) || !layout.is_test_module(path) => {
            path.contains(name) || file.text().contains(name)
        }
        Role::Source if is_inline && layout.is_code(path) && file.text().contains(name) => {
            layout.syntax().split(&file.text()).tests.contains(name)
        }
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;

    #[test]
    fn an_id_may_hold_only_names_that_the_learner_must_keep() {
        let old = "def public(): pass\ndef _hidden(): pass\ndef _tested(): pass\n";
        let new = format!("{old}def _flip(): pass\ndef helper(): pass\ndef stated(): return 42\n");
        let states = states_of(
            &[("pkg/__init__.py", old)],
            &[
                ("pkg/__init__.py", &new),
                ("pkg/extra.py", ""),
                ("tests/test_a.py", "stated(_tested)"),
            ],
        );
        let ids = |names: &[&str]| {
            Vec::from_iter(names.iter().map(|name| format!("tests/test_a.py::test_{name}")))
        };
        let kept = ids(&["a[public]", "a[stated]", "a[_tested]", "a[42]", "a[pkg/__init__.py]"]);
        let lost = ids(&["a[_flip]", "a[_hidden-1]", "a[helper]", "a[pkg/extra.py]", "helper"]);
        let mut contrast = Contrast {
            fail_to_pass: [kept.clone(), lost.clone()].concat(),
            pass_to_pass: [lost, vec!["pkg/__init__.py::test_own".into()]].concat(),
            ..Contrast::default()
        };
        contrast.leave_out_learners_ids(Suite::of(&states));
        assert_eq!((contrast.fail_to_pass, contrast.pass_to_pass), (kept, Vec::new()));
        assert_eq!(contrast.left_out["tests/test_a.py::test_a[_flip]"], LeftOut::NamedBySource);
        assert_eq!(contrast.left_out["pkg/__init__.py::test_own"], LeftOut::Editable);
    }

    #[test]
    fn a_changed_example_is_graded_unless_it_needs_what_only_the_fix_names() {
        let new = "def f(a, hard=0):\n  '>>> f(1)'\ndef g(a):\n  '>>> f(1, hard=1)'\n";
        let states = states_of(
            &[("pkg/__init__.py", "def f(a): pass\ndef g(a): pass")],
            &[("pkg/__init__.py", new)],
        );
        let ids = ["f", "g"].map(|name| format!("pkg/__init__.py::pkg.{name}"));
        let failures = ids.iter().map(|id| (id.clone(), String::new())).collect();
        let mut contrast = Contrast { fail_to_pass: ids.to_vec(), failures, ..Contrast::default() };
        contrast.leave_out_learners_ids(Suite::of(&states));
        assert_eq!(
            (contrast.fail_to_pass, contrast.ungraded),
            (vec![ids[0].clone()], [ids[1].clone()].into())
        );
    }
}
