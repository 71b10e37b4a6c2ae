//! The texts that a fix writes and its private tests compare. A learner cannot guess them.

use std::collections::BTreeSet;

use regex::Regex;

use super::Suite;
use crate::base::diff::FileChange;
use crate::base::text::words;
use crate::language::layout::Layout;
use crate::language::states::{Divided, States};
use crate::pattern;

const MIN_PHRASE_BYTES: usize = 8;
const MIN_WORD_BYTES: usize = 4;
const PLACEHOLDER: &str = r"%(?:\(\w+\))?[-#+\d.]*[a-zA-Z]|\{[^{}]*\}|\\[ntr]|\n|\.[*+]\??";

pub(crate) struct SharedText {
    /// What both have.
    pub text: String,
    /// The whole message that holds it, as the fix writes it.
    pub message: String,
}

/// What the failing tests were seen to use as they ran.
#[derive(Default)]
pub(crate) struct Seen<'a> {
    /// The values in the names of their cases.
    cases: BTreeSet<&'a str>,
    /// Messages that show what they compared.
    failures: Vec<&'a str>,
}

impl<'a> Seen<'a> {
    pub fn of(
        suite: Suite<'a>,
        failing: &'a [String],
        failures: impl Iterator<Item = &'a String>,
    ) -> Self {
        let cases = failing.iter().filter_map(|id| suite.id(id).case);
        Self {
            cases: cases.flat_map(|case| case.split(['-', '/'])).collect(),
            failures: failures.map(|own| &**own).collect(),
        }
    }
}

/// Whether the fix has a string that the tests could depend on.
pub(crate) fn writes_texts(states: &States, changes: &Divided) -> bool {
    let messages = new_messages(&states.layout, &changes.source);
    messages.iter().flat_map(|message| pieces(message)).any(|piece| piece.len() >= MIN_WORD_BYTES)
}

/// Those that neither the learner's files nor `instruction` give, in the order of the fix.
pub(crate) fn unsaid_texts(
    states: &States,
    changes: &Divided,
    seen: &Seen,
    instruction: &str,
) -> Vec<SharedText> {
    let layout = &states.layout;
    let data = changes.tests.iter().filter(|change| !layout.holds_tests(change));
    let data = data.flat_map(FileChange::added_lines).collect::<Vec<_>>().join("\n");
    let data_words =
        BTreeSet::from_iter(data.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)));
    let written = new_messages(layout, &changes.tests);
    let checked = BTreeSet::from_iter(written.iter().flat_map(|message| pieces(message)));
    let compared =
        seen.failures.iter().copied().chain(written.iter().map(|own| &**own)).chain([&*data]);
    let compared = Vec::from_iter(compared.map(normalised));
    let old_files = std::cell::LazyCell::new(|| {
        Vec::from_iter(states.start.iter().map(|(_, file)| normalised(&file.text())))
    });
    let said = normalised(instruction);
    let is_given =
        |has: &dyn Fn(&str) -> bool| has(&said) || old_files.iter().any(|text| has(text));

    let is_phrase = |text: &str| text.len() >= MIN_PHRASE_BYTES && text.contains(' ');
    let mut shared = Vec::new();
    for message in new_messages(layout, &changes.source) {
        let own = pieces(&message);
        let mut texts = Vec::from_iter(own.iter().filter(|ours| match is_phrase(ours) {
            true => compared.iter().any(|theirs| theirs.contains(&normalised(ours))),
            false => {
                ours.len() >= MIN_WORD_BYTES
                    && (checked.contains(*ours) || data_words.contains(&***ours))
            }
        }));
        texts.extend(
            checked.iter().filter(|theirs| {
                is_phrase(theirs) && own.iter().any(|ours| ours.contains(*theirs))
            }),
        );
        texts.retain(|text| !is_given(&|given| given.contains(&normalised(text))));
        // Its words may be given, and not how it puts them together.
        if let Some(form) = form_of(&message)
            && compared.iter().any(|theirs| form.is_match(theirs))
            && !is_given(&|given| form.is_match(given))
        {
            texts.extend(own.iter().max_by_key(|piece| piece.len()));
        }
        // That the project has such a value elsewhere does not say that it is accepted here.
        let is_short = message.len() < MIN_WORD_BYTES;
        let is_value = words(&message).eq([&*message])
            && (seen.cases.contains(&*message) || (is_short && written.contains(&message)));
        let is_quoted =
            ['`', '"', '\''].iter().any(|quote| said.contains(&format!("{quote}{message}{quote}")));
        if is_value && !is_quoted && (is_short || !words(&said).any(|word| word == message)) {
            texts.push(&message);
        }
        texts.retain(|text| text.starts_with(|c: char| c.is_ascii_alphanumeric()));
        shared.extend(
            texts
                .into_iter()
                .map(|text| SharedText { text: text.clone(), message: message.clone() }),
        );
    }
    let mut distinct = BTreeSet::new();
    shared.retain(|shared| distinct.insert(shared.text.clone()));
    shared
}

/// The strings of the code among `changes` that their files did not have.
fn new_messages(layout: &Layout, changes: &[FileChange]) -> Vec<String> {
    let code = changes.iter().filter(|change| layout.is_code(&change.path));
    Vec::from_iter(code.flat_map(|change| {
        let (old, new) = (change.old_text(), change.new_text());
        let known = BTreeSet::from_iter(messages_in(&old, layout.syntax().parse(&old).strings()));
        let mut messages = messages_in(&new, layout.syntax().parse(&new).strings());
        messages.retain(|message| !known.contains(message));
        messages
    }))
}

/// Matches a message that has values in it, whatever those are.
fn form_of(message: &str) -> Option<Regex> {
    let fixed = Vec::from_iter(pattern!(PLACEHOLDER).split(message).map(normalised));
    let has_words = pieces(message).iter().any(|piece| piece.len() >= MIN_WORD_BYTES);
    let is_telling = fixed.len() > 1 && has_words && fixed.concat().len() >= MIN_PHRASE_BYTES;
    let parts = fixed.iter().filter(|part| !part.is_empty()).map(|part| regex::escape(part));
    Regex::new(&Vec::from_iter(parts).join(".{1,100}?")).ok().filter(|_| is_telling)
}

/// Joins the parts into which a parser splits a string: at an escape, a value or a line's end.
fn messages_in(code: &str, parts: Vec<(usize, &str)>) -> Vec<String> {
    const VALUE: &str = r"\$?\{[^{}\n]*\}";
    let joint = pattern!(r#"["']\s*\\?\s*[fr]?["']|\\\n\s*"#);
    let inside = pattern!(format!(r"^(?:\\.|{VALUE})*$"));
    let value_before = pattern!(format!("(?:{VALUE})+$"));
    let value_after = pattern!(format!("^(?:{VALUE})+"));
    let (mut messages, mut end) = (Vec::<String>::new(), 0);
    let close = |messages: &mut Vec<String>, rest: &str| {
        if let Some((last, value)) = messages.last_mut().zip(value_after.find(rest)) {
            last.push_str(value.as_str());
        }
    };
    for (at, part) in parts {
        let between = &code[end..at];
        let joined = joint.replace_all(between, "");
        match messages.last_mut().filter(|_| inside.is_match(&joined)) {
            Some(last) => last.extend([&*joined, part]),
            None => {
                close(&mut messages, between);
                messages.push(format!(
                    "{}{part}",
                    value_before.find(between).map_or("", |value| value.as_str())
                ));
            }
        }
        end = at + part.len();
    }
    close(&mut messages, &code[end..]);
    messages
}

/// The fixed parts of a message or a pattern.
fn pieces(message: &str) -> Vec<String> {
    let fixed = pattern!(PLACEHOLDER).split(message);
    fixed
        .map(|piece| piece.trim_matches(|c: char| !c.is_alphanumeric()).replace('\\', ""))
        .collect()
}

/// With single spaces and no escapes.
fn normalised(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ").replace('\\', "")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;

    fn unsaid(fix: &str, test: (&str, &str), instruction: &str) -> Vec<String> {
        unsaid_after(&Seen::default(), fix, test, instruction)
    }

    fn unsaid_after(seen: &Seen, fix: &str, test: (&str, &str), instruction: &str) -> Vec<String> {
        let states = states_of(
            &[("pkg/__init__.py", "OLD = 'as it ever was'")],
            &[("pkg/__init__.py", fix), test],
        );
        unsaid_texts(&states, &states.divided(), seen, instruction)
            .into_iter()
            .map(|text| text.message)
            .collect()
    }

    #[test]
    fn a_message_is_given_whole_however_the_fix_wraps_it() {
        let fix =
            "fail(f'{name!r} is far '\n  f'too long: {size}', 'as it ever was', 'never looked at')";
        let test = ("tests/test_a.py", "raises(match='far too long$'); f('as it ever was')");
        assert_eq!(unsaid(fix, test, ""), ["{name!r} is far too long: {size}"]);
        assert_eq!(unsaid(fix, test, "Say: far too\nlong"), [""; 0]);
    }

    #[test]
    fn words_in_passing_do_not_give_a_message_that_has_values_in_it() {
        for (message, compared, said) in [
            (
                "Tool not found: {name}",
                "Tool not found: saw",
                "Say that the tool not found is an error",
            ),
            ("Tool not found: {name}", "Tool not found: saw", "Tool not found is an error"),
            ("one of {keys} is needed", "one of [1] is needed", "It is needed to have one of them"),
        ] {
            // No literal of the test has the message.
            let (fix, test) =
                (format!("fail(f'{message}')"), ("tests/test_a.py", "assert f() == WANT"));
            let seen = Seen { failures: vec![compared], ..Seen::default() };
            assert_eq!(unsaid_after(&seen, &fix, test, said), [message]);
            assert_eq!(unsaid_after(&seen, &fix, test, compared), [""; 0]);
            assert_eq!(unsaid(&fix, test, said), [""; 0]);
        }
    }

    #[test]
    fn an_accepted_value_counts_however_short() {
        let (fix, test) = ("ON = {'t', 'y', 'ever', 'untried'}", ("tests/test_a.py", "f('y')"));
        let seen = Seen { cases: ["t", "ever"].into(), ..Seen::default() };
        assert_eq!(unsaid_after(&seen, fix, test, "It isn't read"), ["t", "y", "ever"]);
        assert_eq!(unsaid_after(&seen, fix, test, "Take `t`, 'y' or ever"), [""; 0]);
    }

    #[test]
    fn expected_output_in_a_data_file_counts() {
        let fix = "RULES = {'odd-name': 'The name %s is rather odd', 'unused-key': 1}";
        let data = ("tests/cases/a.txt", "odd-name:1:The name x is rather odd");
        assert_eq!(unsaid(fix, data, "")[..2], ["odd-name", "The name %s is rather odd"]);
        assert!(!unsaid(fix, data, "").contains(&"unused-key".into()));
    }
}
