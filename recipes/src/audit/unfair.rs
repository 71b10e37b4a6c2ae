//! Names and exact texts that the private tests need, and that the learner is not given.

use std::collections::BTreeSet;

use super::record::Finding;
use super::subject::Subject;
use crate::base::diff::FileChange;
use crate::base::markdown::code_spans;
use crate::base::text::words;
use crate::base::tree::{File, FileTree};
use crate::change::wording::{Seen, unsaid_texts};
use crate::contrast::Contrast;
use crate::task::grade::GradeDetails;
use crate::vocabulary::Skip;

const MAX_PART_OF_A_WORD: usize = 3;

/// `untouched` is what the verifier said of the task as the learner gets it.
pub fn names(subject: &Subject, untouched: &GradeDetails) -> Vec<Finding> {
    let states = &subject.states;
    let contrast = Contrast {
        failures: untouched.messages.clone(),
        collection_errors: untouched.collection_errors.clone(),
        ..Contrast::default()
    };
    let mut given = states.source_words(&states.start);
    given.extend(
        states.start.paths().flat_map(words).chain(words(&subject.instruction)).map(String::from),
    );
    let changes = states.divided();
    let needed = match contrast.new_names(subject.suite(), &changes) {
        Ok(needed) => needed,
        Err(undefined) if given.contains(&undefined.0) => return Vec::new(),
        Err(undefined) => {
            return vec![Finding::new(undefined.0.clone(), Skip::from(undefined).detail)];
        }
    };
    let tests: String = changes.tests.iter().map(FileChange::new_text).collect();
    let graded = without_ungraded(subject, &changes.tests, untouched);
    let [in_tests, in_graded] = [&tests, &graded].map(|text| BTreeSet::from_iter(words(text)));
    given.extend(in_tests.difference(&in_graded).map(|word| word.to_string()));
    let mut findings = Vec::new();
    for new in needed {
        let spans = code_spans(&new.statement);
        let quoted = spans.iter().flat_map(|span| words(span));
        let used = quoted.filter(|word| in_tests.contains(word)).chain(words(&new.name));
        for name in used.filter(|word| !given.contains(*word)).collect::<Vec<_>>() {
            if given.insert(name.into()) {
                findings.push(Finding::new(
                    name,
                    format!("the tests use it, and nothing gives it. {}", new.statement),
                ));
            }
        }
    }
    findings
}

/// The text of the changed tests, less those that are left out. In a unit that does not load, even
/// one of those may be what keeps the rest from running.
fn without_ungraded(subject: &Subject, changes: &[FileChange], untouched: &GradeDetails) -> String {
    let (suite, lists) = (subject.suite(), &subject.verifier);
    let mut ungraded = suite.changed_tests();
    let (changed, ids) = (ungraded.clone(), lists.fail_to_pass.iter().chain(&lists.pass_to_pass));
    for name in ids.flat_map(|id| suite.fairness().names_in(id, &changed)) {
        ungraded.remove(name);
    }
    let graded = |change: &FileChange| {
        let text = change.new_text();
        let parts = suite.states.layout.syntax().parse(&text).named_parts();
        let left_out = parts
            .iter()
            .filter(|part| ungraded.contains(part.name) && untouched.collection_errors.is_empty());
        left_out.fold(text.to_string(), |kept, part| kept.replacen(part.text, "", 1))
    };
    changes.iter().map(graded).collect()
}

/// A text that the fix and the private tests share. They need it if the reference fails without it.
pub struct Message {
    pub text: String,
    /// The reference, with the text spelt otherwise.
    pub reworded: FileTree,
}

pub fn messages(subject: &Subject, untouched: &GradeDetails) -> Vec<Message> {
    let states = &subject.states;
    let seen =
        Seen::of(subject.suite(), &subject.verifier.fail_to_pass, untouched.messages.values());
    let shared = unsaid_texts(states, &states.divided(), &seen, &subject.instruction);
    let reword = |text: &String| {
        let other =
            format!("{}{}", if text.starts_with(['q', 'Q']) { 'z' } else { 'q' }, &text[1..]);
        let mut reworded = subject.solved.clone();
        for (path, file) in states.fix.iter().filter(|(path, _)| states.layout.is_code(path)) {
            let code = file.text();
            let (mut content, mut kept_to) = (String::new(), 0);
            for (at, string) in states.layout.syntax().parse(&code).strings() {
                // A short text is a part of many others.
                let is_meant = text.len() > MAX_PART_OF_A_WORD || string == text;
                content += &code[kept_to..at];
                content += &if is_meant { string.replace(text, &other) } else { string.into() };
                kept_to = at + string.len();
            }
            reworded.insert(
                path,
                File { kind: file.kind, content: (content + &code[kept_to..]).into() },
            );
        }
        Message { text: text.clone(), reworded }
    };
    shared.iter().map(|shared| reword(&shared.text)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::subject::with_subject;
    use crate::change::detect::states_of;

    const NEW: &str = "def cut(text, width=5):\n    raise ValueError('%r is far too long' % text)\ndef pad(): 'as ever'.x\n";
    const TEST: &str = "def test_a():\n    raises(pkg.cut('as ever', width=2), match='far too long$')\n    pkg.pad()\n";

    fn unfair(instruction: &str) -> Vec<String> {
        let states = states_of(
            &[("pkg/__init__.py", "def cut(text): 'as ever'.x")],
            &[("pkg/__init__.py", NEW), ("tests/test_a.py", TEST)],
        );
        let spoil = |task: &mut FileTree| {
            task.insert("instruction.md", File::regular(instruction.to_owned()))
        };
        with_subject(states, spoil, |subject| {
            let names =
                names(subject, &GradeDetails::default()).into_iter().map(|finding| finding.subject);
            let messages =
                messages(subject, &GradeDetails::default()).into_iter().inspect(|message| {
                    assert_eq!(
                        message.reworded.text("pkg/__init__.py").unwrap(),
                        NEW.replace("far", "qar")
                    );
                });
            names.chain(messages.map(|message| message.text)).collect()
        })
    }

    #[test]
    fn what_neither_the_instruction_nor_the_old_source_gives_is_found() {
        assert_eq!(unfair("Cut better"), ["width", "pad", "far too long"]);
        assert_eq!(unfair("Add pad and a width. Say: is far too\nlong"), [""; 0]);
    }
}
