//! What the failing tests demand that a learner cannot know. It is stated under the instruction.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::brief::Brief;
use crate::base::diff::FileChange;
use crate::base::text::{code_span, words};
use crate::vocabulary::verdict::{SkipReason, Verdict};

pub(super) const HEADINGS: [&str; 3] = ["## Interface", "## Errors and warnings", "## Exact texts"];
const INTERFACE_LEAD: &str = "Your change must provide these, under exactly these names:";
const MAX_MESSAGE_BYTES: usize = 300;
/// More would be a copy of the fix.
const MAX_STATED_TEXTS: usize = 60;

impl Brief<'_> {
    /// The sections that follow `text`.
    pub(super) fn demands(&self, text: &str) -> Verdict<String> {
        let names = Vec::from_iter(self.names.iter().map(|name| name.statement.clone()));
        let sections = [
            (INTERFACE_LEAD, names),
            (
                "Where your change raises an error or gives a warning, these types are expected:",
                self.unsaid_errors(text),
            ),
            (
                "Where your change needs these words or messages, spell them just so:",
                self.unsaid_texts(text)?,
            ),
        ];
        let mut stated = String::new();
        for (heading, (lead, items)) in
            HEADINGS.iter().zip(sections).filter(|(_, (_, items))| !items.is_empty())
        {
            stated += &format!("\n\n{heading}\n\n{lead}\n");
            stated.extend(items.iter().map(|item| format!("\n- {item}")));
        }
        Ok(stated)
    }

    fn unsaid_texts(&self, text: &str) -> Verdict<Vec<String>> {
        let mut messages = Vec::new();
        for shared in self.states.unsaid_texts(&self.changes, text) {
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
        static EXPECTED: LazyLock<Regex> = LazyLock::new(|| {
            let calls = r"raises|warns|assertRaises(?:Regexp?)?|assertWarns(?:Regex)?";
            Regex::new(&format!(r"\b(?:{calls})\(\s*(?:\w+\.)*([A-Z]\w+)|\b(deprecated_call)\("))
                .unwrap()
        });
        let fix = self
            .changes
            .source
            .iter()
            .flat_map(FileChange::added_lines)
            .collect::<Vec<_>>()
            .join("\n");
        let failures = self.contrast.failures.values().filter(|why| {
            ["DID NOT", "not raised", "not triggered"].iter().any(|sign| why.contains(sign))
        });
        let needed = BTreeSet::from_iter(words(&fix).chain(failures.flat_map(|why| words(why))));
        let expected = self.failing.iter().flat_map(|test| EXPECTED.captures_iter(&test.code));
        let types =
            expected.map(|found| found.get(1).map_or("DeprecationWarning", |name| name.as_str()));
        let unsaid =
            types.filter(|name| needed.contains(name) && !words(text).any(|word| word == *name));
        BTreeSet::from_iter(unsaid).into_iter().map(code_span).collect()
    }
}

/// An instruction's own words, without what is stated under them or the note that ends every task.
pub(super) fn prose_of(instruction: &str) -> &str {
    let marks = HEADINGS
        .iter()
        .map(|heading| format!("\n\n{heading}\n\n"))
        .chain(["\n\n---\n\nThe project is in".into()]);
    &instruction
        [..marks.filter_map(|mark| instruction.rfind(&mark)).min().unwrap_or(instruction.len())]
}

/// An instruction without one of the names in its interface, and without that section if it was the last.
pub(super) fn without_item(instruction: &str, statement: &str) -> String {
    let text = format!("{instruction}\n").replace(&format!("\n- {statement}\n"), "\n");
    let empty = format!("\n\n{}\n\n{INTERFACE_LEAD}\n\n", HEADINGS[0]);
    match text.split_once(&empty) {
        Some((before, after)) if !after.starts_with("- ") => format!("{before}\n{after}"),
        _ => text,
    }
    .trim_end()
    .into()
}
