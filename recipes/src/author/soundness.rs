//! What rules alone can tell of an instruction: whether it speaks of what the failing tests exercise,
//! and whether it tells the remedy.

use std::collections::BTreeSet;

use super::failing::FailingTest;
use super::remedy::Remedy;
use super::sections::{prose_of, without_note};
use crate::base::diff::FileChange;
use crate::base::stem::stem;
use crate::base::text::{head, some_of, words};
use crate::change::Suite;
use crate::contrast::Contrast;
use crate::language::states::Divided;
use crate::languages;

use crate::vocabulary::Soundness;

const STEM_LETTERS: usize = 5;
/// Words of test names that say nothing of a topic.
const PLAIN: &str = "test tests the and for with without not when that has are does from issue bug regression \
    case cases basic simple new should can works only its into self assert def return true false none mark \
    parametrize equal expected result str int";
/// A bare title seldom says what the result should be.
const MIN_DIFFERENT_WORDS: usize = 12;
/// Fewer words than this for each edited line leave a larger change to guesswork.
const MIN_WORDS_A_LINE: f64 = 0.75;

pub(crate) struct Reading<'a> {
    pub suite: Suite<'a>,
    pub changes: &'a Divided,
    pub contrast: &'a Contrast,
    pub failing: &'a [FailingTest],
}

impl<'a> Reading<'a> {
    /// The verdict, and why if it is not sound.
    pub fn judge(&self, instruction: &str) -> (Soundness, String) {
        let (prose, said) = (prose_of(instruction), stems(without_note(instruction)));
        if let Some(word) =
            self.word_of_every_case().into_iter().find(|word| !stems(word).is_subset(&said))
        {
            return (
                Soundness::OffTopic,
                format!("every failing case is about `{word}`, which it never mentions"),
            );
        }
        if !self.is_touched_by(prose) {
            let tests = some_of(self.failing.iter().map(|test| &test.ids[0]));
            return (
                Soundness::OffTopic,
                format!("it has no word in common with the failing tests: {tests}"),
            );
        }
        let remedy = Remedy::of(self.suite.states, self.changes);
        if let Some(sentence) = remedy.told_in(prose) {
            return (
                Soundness::TellsRemedy,
                format!("it tells how to make the change: {}", head(&sentence, 200)),
            );
        }
        if let Some(why) = self.why_thin(prose, &said) {
            return (Soundness::Thin, why);
        }
        let (title, body) = prose.split_once('\n').unwrap_or((prose, ""));
        let is_tested = |name: &&str| {
            title.contains(name) || self.failing.iter().any(|test| test.code.contains(name))
        };
        match remedy.edited_names_in(body).into_iter().find(|name| !is_tested(name)) {
            Some(name) => (
                Soundness::NamesInternals,
                format!("it names `{name}`, which no failing test uses"),
            ),
            None => (Soundness::Sound, String::new()),
        }
    }

    /// Whether a text has a word in common with the failing tests, or with the data that they read.
    pub(crate) fn is_touched_by(&self, text: &str) -> bool {
        let tests = self.failing.iter().flat_map(|test| test.ids.iter().chain([&test.code]));
        let data = self.changed_data().flat_map(|change| change.added_lines());
        let said = stems(text);
        tests.cloned().chain(data).any(|text| !stems(&text).is_disjoint(&said))
    }

    fn changed_data(&self) -> impl Iterator<Item = &FileChange> {
        self.changes.tests.iter().filter(|change| !self.suite.states.layout.holds_tests(change))
    }

    /// The program's own words that all failing cases have, and that set them apart from those that pass.
    fn word_of_every_case(&self) -> Vec<&str> {
        let suite = self.suite;
        let case_words = |id: &'a str| BTreeSet::from_iter(words(suite.id(id).case.unwrap_or("")));
        let test_of = |id: &'a str| suite.id(id).test();
        let cases = self.contrast.fail_to_pass.iter().map(|id| case_words(id));
        let mut shared = Vec::from_iter(cases.reduce(|all, own| &all & &own).unwrap_or_default());
        let is_sibling =
            |id: &&'a String| self.failing.iter().any(|test| test_of(&test.ids[0]) == test_of(id));
        let siblings = Vec::from_iter(
            self.contrast.pass_to_pass.iter().filter(is_sibling).map(|id| case_words(id)),
        );
        shared.retain(|word| {
            word.len() >= 4
                && word.chars().all(char::is_alphabetic)
                && 4 * siblings.iter().filter(|case| case.contains(word)).count() < siblings.len()
                && self
                    .changes
                    .source
                    .iter()
                    .filter(|change| self.suite.states.layout.is_code(&change.path))
                    .any(|change| {
                        let text = change.new_text();
                        self.suite
                            .states
                            .layout
                            .syntax()
                            .parse(&text)
                            .strings()
                            .iter()
                            .any(|(_, string)| string == word)
                    })
        });
        shared
    }

    fn why_thin(&self, prose: &str, said: &BTreeSet<String>) -> Option<String> {
        if let Some(data) =
            self.changed_data().find(|_| self.failing.iter().all(|test| test.new_lines.is_empty()))
        {
            return Some(format!("the tests compare with {}, which rules cannot read", data.path));
        }
        // A new test's name says what it is about.
        let is_new = |test: &&FailingTest| {
            test.new_lines.iter().any(|line| words(line).any(|word| word == test.function))
        };
        for test in self.failing.iter().filter(is_new) {
            let topic = stems(&test.function);
            if topic.len() > 1 && 2 * topic.intersection(said).count() < topic.len() {
                return Some(format!("it hardly mentions what {} is about", test.function));
            }
        }
        let (lines, length) = (
            self.changes.source.iter().map(|change| change.added_lines().len()).sum::<usize>(),
            words(prose).count(),
        );
        (stems(prose).len() < MIN_DIFFERENT_WORDS
            || (length as f64) < lines as f64 * MIN_WORDS_A_LINE)
            .then(|| format!("it has {length} words for a fix of {lines} new lines"))
    }
}

/// The starts of a text's words, with names such as `parse_date` and `ParseDate` taken apart.
fn stems(text: &str) -> BTreeSet<String> {
    let mut spaced = String::new();
    for (letter, before) in text.chars().zip([' '].into_iter().chain(text.chars())) {
        spaced.extend((letter.is_uppercase() && before.is_lowercase()).then_some(' '));
        spaced.extend(letter.to_lowercase());
    }
    let parts = spaced.split(|c: char| !c.is_alphabetic());
    let runners = languages::runner_choices();
    let is_plain =
        |part: &str| PLAIN.split(' ').any(|plain| plain == part) || runners.contains(&part);
    let telling = parts.filter(|part| part.len() > 2 && !is_plain(part));
    telling.map(|part| stem(part).chars().take(STEM_LETTERS).collect()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;

    fn judged(test: &str, failing: &str, instruction: &str) -> Soundness {
        let states = states_of(
            &[
                ("pkg/__init__.py", "def spell(n):\n    return 'googol'\n"),
                ("tests/test_a.py", "def test_spell(n):\n    spell(n)\n"),
            ],
            &[
                ("pkg/__init__.py", "def spell(n):\n    return 'googol' * abs_of(n)\n"),
                ("tests/test_a.py", test),
            ],
        );
        let id = |name: &str| format!("tests/test_a.py::{name}");
        let contrast = Contrast {
            fail_to_pass: vec![id(failing)],
            pass_to_pass: vec![id("test_spell[1 million]")],
            ..Contrast::default()
        };
        let changes = states.divided();
        let failing = FailingTest::all(Suite::of(&states), &changes, &contrast);
        Reading { suite: Suite::of(&states), changes: &changes, contrast: &contrast, failing: &failing }
            .judge(&format!("{instruction}\n\nEveryone who tried this last week saw odd output every time, whatever they did next."))
            .0
    }

    #[test]
    fn each_fault_has_its_label() {
        let cases = "def test_spell(n):\n    assert spell(n)\n";
        let named = "def test_negative_amounts_lose_sign():\n    assert spell(-1)\n";
        for (test, failing, instruction, expected) in [
            (cases, "test_spell[2 googol]", "Fix the plural in `spell`", Soundness::OffTopic),
            (cases, "test_spell[2 googol]", "`spell` should say 2 googol", Soundness::Sound),
            (cases, "test_spell[2]", "Translate the French pages", Soundness::OffTopic),
            (
                cases,
                "test_spell[2]",
                "Spelling is wrong. It needs `abs_of`.",
                Soundness::TellsRemedy,
            ),
            (named, "test_negative_amounts_lose_sign", "Spelling is wrong", Soundness::Thin),
            (named, "test_negative_amounts_lose_sign", "Spell a negative amount", Soundness::Sound),
        ] {
            assert_eq!(judged(test, failing, instruction), expected, "{instruction}");
        }
    }
}
