//! The texts that a fix writes and its private tests compare. A learner cannot guess them.

use std::collections::BTreeSet;

use crate::base::diff::FileChange;
use crate::language::states::{Divided, States};
use crate::pattern;

const MIN_PHRASE_BYTES: usize = 8;
const MIN_WORD_BYTES: usize = 4;

pub(crate) struct SharedText {
    /// What both have.
    pub text: String,
    /// The whole message that holds it, as the fix writes it.
    pub message: String,
}

/// Those that neither the learner's files nor `instruction` give, in the order of the fix.
pub(crate) fn unsaid_texts(
    states: &States,
    changes: &Divided,
    instruction: &str,
) -> Vec<SharedText> {
    let layout = &states.layout;
    let new_messages = |changes: &[FileChange]| {
        let code = changes.iter().filter(|change| layout.is_code(&change.path));
        Vec::from_iter(code.flat_map(|change| {
            let (old, new) = (change.old_text(), change.new_text());
            let mut messages = messages_in(&new, layout.syntax().parse(&new).strings());
            messages.retain(|message| !old.contains(message));
            if !messages.is_empty() {
                let wrapped = messages_in(&old, layout.syntax().parse(&old).strings());
                messages.retain(|message| !wrapped.contains(message));
            }
            messages
        }))
    };
    let checked = BTreeSet::from_iter(new_messages(&changes.tests).iter().flat_map(|m| pieces(m)));
    let data = changes.tests.iter().filter(|change| !layout.holds_tests(change));
    let data = data.flat_map(FileChange::added_lines).collect::<Vec<_>>().join("\n");
    let data_words =
        BTreeSet::from_iter(data.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)));

    let is_phrase = |text: &str| text.len() >= MIN_PHRASE_BYTES && text.contains(' ');
    let mut shared = Vec::new();
    for message in new_messages(&changes.source) {
        for ours in pieces(&message) {
            let is_whole_in_tests = match is_phrase(&ours) {
                true => data.contains(&ours) || checked.iter().any(|theirs| theirs.contains(&ours)),
                false => {
                    ours.len() >= MIN_WORD_BYTES
                        && (checked.contains(&ours) || data_words.contains(&*ours))
                }
            };
            let parts = checked.iter().filter(|theirs| is_phrase(theirs) && ours.contains(*theirs));
            let texts = parts.chain(is_whole_in_tests.then_some(&ours));
            let texts = texts.filter(|text| text.starts_with(|c: char| c.is_ascii_alphabetic()));
            shared.extend(
                texts.map(|text| SharedText { text: text.clone(), message: message.clone() }),
            );
        }
    }
    if shared.is_empty() {
        return shared;
    }
    let known = states.start.iter().map(|(_, file)| file.text()).chain([instruction.into()]);
    for text in known {
        let text = normalised(&text);
        shared.retain(|shared| !text.contains(&normalised(&shared.text)));
    }
    let mut seen = BTreeSet::new();
    shared.retain(|shared| seen.insert(shared.text.clone()));
    shared
}

/// Joins the parts into which a parser splits a string: at an escape, a value or a line's end.
fn messages_in(code: &str, parts: Vec<(usize, &str)>) -> Vec<String> {
    const VALUE: &str = r"\{[^{}\n]*\}";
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
    let placeholder = pattern!(r"%(?:\(\w+\))?[-#+\d.]*[a-zA-Z]|\{[^{}]*\}|\\[ntr]|\n|\.[*+]\??");
    let fixed = placeholder.split(message);
    fixed
        .map(|piece| piece.trim_matches(|c: char| !c.is_alphanumeric()).replace('\\', ""))
        .collect()
}

/// In lower case, with single spaces and no escapes.
fn normalised(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ").to_lowercase().replace('\\', "")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;

    fn unsaid(fix: &str, test: (&str, &str), instruction: &str) -> Vec<String> {
        let states = states_of(
            &[("pkg/__init__.py", "OLD = 'as it ever was'")],
            &[("pkg/__init__.py", fix), test],
        );
        unsaid_texts(&states, &states.divided(), instruction)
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
        assert_eq!(unsaid(fix, test, "Say: Far too\nlong"), [""; 0]);
    }

    #[test]
    fn expected_output_in_a_data_file_counts() {
        let fix = "RULES = {'odd-name': 'The name %s is rather odd', 'unused-key': 1}";
        let data = ("tests/cases/a.txt", "odd-name:1:The name x is rather odd");
        assert_eq!(unsaid(fix, data, "")[..2], ["odd-name", "The name %s is rather odd"]);
        assert!(!unsaid(fix, data, "").contains(&"unused-key".into()));
    }
}
