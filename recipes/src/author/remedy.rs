//! Sentences that tell how to make a change, and not what it should do.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::passages::{Passage, rewrite};
use crate::base::diff::FileChange;
use crate::base::text::words;
use crate::language::layout::Role;
use crate::language::states::Divided;
use crate::language::states::States;
use crate::pattern;

/// What is done to code, and hardly ever by it.
const EDITS: &str = concat!(
    r"guard|absorb|anchor|cast|coerce|materiali[sz]e|hoist|inline|refactor|rewrite|reorder|special-case|short-circuit|re-\w+|bail out",
    r"|(?:add|insert)s? (?:an? |the )?(?:\S+ ){0,3}(?:guard|check|branch|lookahead|lookbehind|early return|helper|condition|call)\b",
    r"|(?:use|call|compare|check|switch to)s? .* (?:instead|rather than)",
);
/// These tell the remedy only when they are done to something of the fix's.
const OTHER_EDITS: &str = "add|advance|call|change|check|compare|convert|copy|move|pass|record|register|remove|replace|reset|restore|set|strip|swap|switch|use|wrap";

pub(crate) struct Remedy<'a> {
    states: &'a States,
    changes: &'a Divided,
    /// Names that the fix brings in, and that the tests do not need.
    own_names: BTreeSet<String>,
    /// Names in the lines that the fix writes, which the tests do not use.
    inner_names: BTreeSet<String>,
    /// The lines that the fix adds or removes, without white space.
    edited: Vec<String>,
    /// The changed tests, likewise.
    tests: String,
}

impl<'a> Remedy<'a> {
    pub fn of(states: &'a States, changes: &'a Divided) -> Self {
        let tests: String = changes.tests.iter().map(|change| change.new_text()).collect();
        let tested = BTreeSet::from_iter(words(&tests));
        let (mut own_names, mut inner_names) = (BTreeSet::new(), BTreeSet::new());
        for change in changes.source.iter().filter(|change| states.layout.is_code(&change.path)) {
            let (old, new) = (change.old_text(), change.new_text());
            let (old_lines, old_words) =
                (BTreeSet::from_iter(old.lines().map(str::trim)), BTreeSet::from_iter(words(&old)));
            let written = states.layout.syntax().logic_lines(&new).into_iter();
            // A line of logic lacks the comment that may end it.
            let is_old = |line: &str| {
                old_lines.range(line..).next().is_some_and(|old| old.starts_with(line))
            };
            let written = written.filter(|line| !is_old(line.trim()));
            for name in
                written.flat_map(words).filter(|name| !tested.contains(name) && name.len() > 2)
            {
                own_names.extend((!old_words.contains(name)).then(|| name.to_owned()));
                inner_names.insert(name.to_owned());
            }
        }
        // The type of an error is behaviour.
        for names in [&mut own_names, &mut inner_names] {
            names.retain(|name| !name.ends_with("Error") && !name.ends_with("Warning"));
        }
        let diff: String = changes.source.iter().map(FileChange::unified).collect();
        let edited = diff
            .lines()
            .filter(|line| line.starts_with(['+', '-']))
            .map(|line| squeezed(&line[1..]));
        let tests = squeezed(&tests);
        let edited = edited
            .filter(|line| !line.starts_with(['#', '>', '/']) && !tests.contains(line))
            .collect();
        Self { states, changes, own_names, inner_names, edited, tests }
    }

    fn is_told_by(&self, sentence: &str) -> bool {
        self.edit_in(sentence).is_some() || self.gives_code_away(sentence)
    }

    /// Where a sentence starts to speak of an edit.
    fn edit_in(&self, sentence: &str) -> Option<usize> {
        static FORMS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
            let lead = r"(?:^(?:\w+(?:\(\w+\))?: )?|[;:] |^(?:when|if|after|before|instead|to|so)\b.*?, |\b(?:we|i|this (?:pr|patch|change|commit|fix)|the fix) )(?:now |just |simply |also )?";
            [
                r"\b(?:(?:fix|solv|resolv|address)(?:e|es|ed|s)? (?:it |this |that )?by \w+ing|the (?:fix|solution|remedy) (?:is|was|here)\b)".into(),
                format!(r"(?:{lead}(?:{EDITS})(?:e?s)?|\band (?:{EDITS}))\b"),
                format!(r"{lead}(?:{OTHER_EDITS})(?:e?s)?\b|\b(?:now (?:takes|calls|uses|passes)|using)\b"),
            ]
            .map(|form: String| Regex::new(&format!("(?is){form}")).unwrap())
        });
        let [telling, edit, other_edit] = &*FORMS;
        let sentence = sentence.replace('\n', " ");
        let names =
            |known: &BTreeSet<String>| code_words(&sentence).any(|word| known.contains(word));
        let found = telling.find(&sentence).or_else(|| edit.find(&sentence));
        let found =
            found.or_else(|| other_edit.find(&sentence).filter(|_| names(&self.inner_names)));
        found.map(|found| found.start())
    }

    fn gives_code_away(&self, sentence: &str) -> bool {
        let code_talk = pattern!(
            r"(?i)\b(?:(?:the|an?|this)\s(?:\S+\s){0,3}guard\b|hard-?cod|typo\b|up\sfront|instead\sof\s(?:walk|call|check|loop|iterat|look)ing)"
        );
        code_talk.is_match(sentence)
            || code_words(sentence).any(|word| self.own_names.contains(word))
            || self.quotes_an_edit(sentence)
            || self.names_inner_workings(sentence)
    }

    /// The names in a text that are written as code, and that the logic of the edited files uses.
    pub(crate) fn edited_names_in<'t>(&self, text: &'t str) -> Vec<&'t str> {
        let layout = &self.states.layout;
        let is_name = |word: &&str| {
            word.contains('_') || (word.len() > 3 && word.chars().all(|c| c.is_ascii_uppercase()))
        };
        Vec::from_iter(words(text).filter(is_name).filter(|name| {
            self.changes.source.iter().filter(|change| layout.is_code(&change.path)).any(|change| {
                let code = change.new_text();
                let is_used = |line: &str| code_outside_strings(line).any(|word| word == *name);
                code.contains(name) && layout.syntax().logic_lines(&code).into_iter().any(is_used)
            })
        }))
    }

    /// Whether it names something in the files that the fix edits, which neither tests nor docs ever name.
    fn names_inner_workings(&self, sentence: &str) -> bool {
        let (layout, changes) = (&self.states.layout, self.changes);
        self.edited_names_in(sentence).into_iter().any(|name| {
            let outside = self
                .states
                .start
                .iter()
                .filter(|(path, _)| matches!(layout.role(path), Role::Test | Role::Docs));
            !outside
                .map(|(_, file)| file.text())
                .chain(changes.tests.iter().map(FileChange::new_text))
                .any(|text| text.contains(name))
        })
    }

    /// Whether it quotes a comparison from a line that the fix writes or replaces.
    fn quotes_an_edit(&self, sentence: &str) -> bool {
        let quoted = pattern!(r"`+([^`]+)`+|\B'([^']+)'\B");
        let quotes =
            quoted.captures_iter(sentence).filter_map(|found| found.get(1).or(found.get(2)));
        let mut comparisons = quotes.map(|quote| quote.as_str()).filter(|quote| {
            [" < ", " > ", "= ", " is "].iter().any(|sign| quote.contains(sign))
                && words(quote).count() > 1
        });
        // One that the tests hold too is an example.
        comparisons.any(|quote| {
            let quote = squeezed(quote);
            !self.tests.contains(&quote) && self.edited.iter().any(|line| line.contains(&quote))
        })
    }

    /// The first sentence that tells it.
    pub(crate) fn told_in(&self, text: &str) -> Option<String> {
        let mut told = None;
        rewrite(text, |passage| {
            if let Passage::Sentence(sentence) = passage
                && told.is_none()
                && self.is_told_by(sentence)
            {
                told = Some(sentence.to_owned());
            }
            None
        });
        told
    }

    /// Drops each sentence that tells it, but keeps the result that one promises. What the fix's own
    /// author bids is the remedy; what an issue's author bids is more often a step to see the fault.
    pub(crate) fn removed_from(&self, text: &str, is_by_its_author: bool) -> String {
        let promise = pattern!(r"(?s)\sso\s(?:that\s)?(.+)");
        let command = pattern!(
            r"^(?:Fix|Solution): |^(?:Use|Compare|Correct|Call|Move|Swap|Switch|Copy|Convert|Add \S+ to [A-Z_]{4,})\b"
        );
        let bidding =
            |sentence: &str| (is_by_its_author && command.is_match(sentence)).then_some(0);
        let without = |sentence: &str| {
            let edit = bidding(sentence).or_else(|| self.edit_in(sentence));
            if edit.is_none() && !self.gives_code_away(sentence) {
                return Some(sentence.to_owned());
            }
            let result = promise.captures(&sentence[edit.unwrap_or(0)..])?.get(1)?.as_str();
            // What follows from an edit is wanted. What follows from anything else may be the fault.
            let lead = if edit.is_some() { "Expected: " } else { "" };
            (!self.is_told_by(result)).then(|| format!("{lead}{result}"))
        };
        rewrite(text, |passage| match passage {
            Passage::Sentence(sentence) => without(sentence),
            Passage::Code(code) => Some(code.into()),
        })
    }
}

fn code_outside_strings(line: &str) -> impl Iterator<Item = &str> {
    line.split(['"', '\'']).step_by(2).flat_map(words)
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

/// The words of a sentence that are written as code, and so are not plain English.
fn code_words(sentence: &str) -> impl Iterator<Item = &str> {
    let as_code = pattern!(r"`+[^`]+`+|\w*_\w+|\w+\(|\.\w+|\w+ [<>=!]=? ");
    as_code.find_iter(sentence).flat_map(|found| words(found.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;

    #[test]
    fn the_symptom_and_the_result_stay_and_the_repair_goes() {
        let states = states_of(
            &[("pkg/__init__.py", "def mean(values):\n    return total_of(values)\n")],
            &[
                (
                    "pkg/__init__.py",
                    "def mean(values):\n    return total_of(values) / count_of(values)\n",
                ),
                ("tests/test_a.py", "mean"),
            ],
        );
        let changes = states.divided();
        let remedy = Remedy::of(&states, &changes);
        for (told, kept) in [
            ("Guard the empty case up front.", ""),
            ("It needs `count_of`.", ""),
            ("The guard is wrong, so the mean is 4.", "the mean is 4."),
            ("`total_of` is all that it calls.", ""),
            ("If it is too high, go to the next bucket and re-divide.", ""),
            ("If it is long, wrap total_of in a division.", ""),
            (
                "Fixed by dividing, so that the mean of 1 and 3 is 2.",
                "Expected: the mean of 1 and 3 is 2.",
            ),
            ("The sign is there; absorb it so the result is -1.", "Expected: the result is -1."),
        ] {
            assert_eq!(
                (remedy.told_in(told).as_deref(), &*remedy.removed_from(told, false)),
                (Some(told), kept)
            );
        }
        assert_eq!(remedy.removed_from("It is zero. Use the count.", true), "It is zero.");
        for fair in [
            "Call `mean([1, 3])` to see it.",
            "Add a way to count values.",
            "Remove trailing spaces.",
        ] {
            assert_eq!(remedy.told_in(fair), None);
        }
    }
}
