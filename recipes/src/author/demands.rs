//! What the failing tests demand that a learner cannot know. It is stated under the instruction.

use std::collections::BTreeSet;

use super::brief::Brief;
use super::sections;
use crate::base::diff::FileChange;
use crate::base::text::{code_span, words};
use crate::change::wording::{Seen, SharedText, unsaid_texts};
use crate::vocabulary::{SkipReason, Verdict};

const MAX_MESSAGE_BYTES: usize = 300;
/// More would be a copy of the fix.
const MAX_STATED_TEXTS: usize = 60;

impl Brief<'_> {
    /// The sections that follow `text`.
    pub(super) fn demands(&self, text: &str) -> Verdict<String> {
        let names = Vec::from_iter(self.names.iter().map(|name| name.statement.clone()));
        Ok(sections::stated([names, self.unsaid_errors(text), self.unsaid_texts(text)?]))
    }

    pub(super) fn needed_texts(&self, instruction: &str) -> Vec<SharedText> {
        let contrast = self.contrast;
        let seen = Seen::of(
            self.suite,
            &contrast.fail_to_pass,
            contrast.failures.values().chain(&contrast.compared),
        );
        unsaid_texts(self.states, &self.changes, &seen, instruction)
    }

    fn unsaid_texts(&self, text: &str) -> Verdict<Vec<String>> {
        let mut messages = Vec::new();
        for shared in self.needed_texts(text) {
            // A long text may be a whole template, of which the tests need only this.
            let is_short =
                shared.message.len() <= MAX_MESSAGE_BYTES && !shared.message.contains('\n');
            let message = code_span(if is_short { &shared.message } else { &shared.text });
            messages.extend((!messages.contains(&message)).then_some(message));
        }
        if messages.len() > MAX_STATED_TEXTS {
            let detail =
                format!("the tests compare {} new texts, too many to state", messages.len());
            return Err(SkipReason::Unfair.because(detail));
        }
        Ok(messages)
    }

    /// The types that a failing test expects, and that the fix raises or the old source was seen not to.
    fn unsaid_errors(&self, text: &str) -> Vec<String> {
        let fairness = self.suite.fairness();
        let fix = self
            .changes
            .source
            .iter()
            .flat_map(FileChange::added_lines)
            .collect::<Vec<_>>()
            .join("\n");
        let failures =
            self.contrast.failures.values().filter(|why| fairness.shows_missing_error(why));
        let needed = BTreeSet::from_iter(words(&fix).chain(failures.flat_map(|why| words(why))));
        let types = self.failing.iter().flat_map(|test| fairness.expected_errors(&test.code));
        let unsaid =
            types.filter(|name| needed.contains(name) && !words(text).any(|word| word == *name));
        BTreeSet::from_iter(unsaid).into_iter().map(code_span).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::author::brief::Description;
    use crate::change::Suite;
    use crate::change::detect::states_of;
    use crate::contrast::Contrast;
    use crate::vocabulary::{Recipe, Rules};

    #[test]
    fn an_error_that_a_test_expects_is_stated_in_every_language() {
        for (manifest, source, test, id) in [
            (
                "setup.py",
                ("pkg/__init__.py", "def f():\n    raise ErrEmpty()\n"),
                ("tests/test_a.py", "def test_a():\n    raises(pkg.ErrEmpty, f)\n"),
                "tests/test_a.py::test_a",
            ),
            (
                "Cargo.toml",
                ("src/lib.rs", "fn f() -> R { Err(Kind::ErrEmpty) }"),
                ("tests/a.rs", "#[test]\nfn a() { assert_eq!(f(), Err(Kind::ErrEmpty)); }"),
                "tests/a.rs::a",
            ),
            (
                "go.mod",
                ("a.go", "package a\nfunc F() error { return ErrEmpty }"),
                ("a_test.go", "package a\nfunc TestA(t *T) { errors.Is(F(), ErrEmpty) }"),
                ".::TestA/case",
            ),
        ] {
            let states = states_of(&[(manifest, ""), (source.0, "")], &[source, test]);
            let contrast = Contrast { fail_to_pass: vec![id.into()], ..Contrast::default() };
            let (rules, description) = (Rules::defaults(Recipe::SweNext), Description::default());
            let brief = Brief::new(&rules, &description, Suite::of(&states), &contrast).unwrap();
            assert_eq!(brief.unsaid_errors("It fails"), ["`ErrEmpty`"], "{id}");
            assert!(brief.unsaid_errors("It gives ErrEmpty").is_empty());
        }
    }
}
