//! The `none` author: a bug report made of a title, the linked issue, and examples that were run.
//!
//! A description or a commit message was written after the fix, and so is not used.

use super::boilerplate::without_boilerplate;
use super::brief::{Brief, Instruction};
use super::fix_names::FixNames;
use super::passages::{Passage, rewrite};
use crate::base::text::{some_of, words};
use crate::contrast::{Examples, Unseen};
use crate::vocabulary::SkipReason::{Held, InstructionLeak};
use crate::vocabulary::{Soundness, Verdict};

const MAX_ISSUE_BYTES: usize = 4_000;
const PLAIN_TITLE: &str = "Make the code do what these examples expect";
const LEAD: &str = "## Examples\n\nThese must pass, and a comment marks each check that fails now. They are only samples, so make the change work for any input of their kind.";
const ALL_NEW: &str = " They cannot run yet, since the names under Interface are missing.";
/// Words that say a change was made, but not which.
const FILLER: &str = "a added adding also an and another bug bugfix bugs change changes ci clean cleanup code \
    comment comments commit feedback fix fixed fixes fixing for in is issue it lint master main merge minor \
    misc more of on patch pr py quick reformat review small some stuff test tests the things this to tweak typo \
    update updated updates wip with work";

impl Brief<'_> {
    pub fn without_a_model(&self) -> Verdict<Instruction> {
        match &self.contrast.examples {
            _ if !self.rules.examples => self.own_words(),
            Some(Examples::Found { page, are_all_new, unseen }) => {
                let lead = if *are_all_new && !self.names.is_empty() { ALL_NEW } else { "" };
                // A model could put in words what an example cannot show.
                self.report(&format!("{LEAD}{lead}\n\n{page}"), unseen).map_err(|skip| {
                    match skip.reason {
                        InstructionLeak => Held.because(skip.detail),
                        _ => skip,
                    }
                })
            }
            Some(Examples::Lacking(why)) => Err(Held.because(why)),
            None => Err(Held.because("no examples were made")),
        }
    }

    fn report(&self, examples: &str, unseen: &[Unseen]) -> Verdict<Instruction> {
        let names = FixNames::of(self.states, &self.changes);
        let with = |kept_back: Option<&Unseen>| {
            let mut instruction = self.finish(
                format!("{}\n\n{examples}", self.introduction(&names, kept_back)),
                Vec::new(),
                Soundness::Sound,
            )?;
            let unseen = Vec::from_iter(unseen.iter().filter(|own| !own.is_in(&instruction.text)));
            if unseen.is_empty() {
                return Err(Held.because(
                    "the instruction would give every input that the failing tests have",
                ));
            }
            let checks = some_of(unseen.iter().map(|own| format!("{} in {}", own.input, own.test)));
            instruction.notes =
                format!("It does not show these inputs, which the old source fails: {checks}");
            Ok(instruction)
        };
        // A test is often the reporter's own example. The examples say as much, so that can go.
        unseen.iter().fold(with(None), |so_far, own| so_far.or_else(|_| with(Some(own))))
    }

    /// The title, and what was written before the fix.
    fn introduction(&self, names: &FixNames, kept_back: Option<&Unseen>) -> String {
        let description = self.description;
        let safe = |text: &str, is_by_its_author: bool| {
            let mut room = MAX_ISSUE_BYTES;
            rewrite(&self.cleaned(text), |(Passage::Sentence(text) | Passage::Code(text))| {
                let tells = if is_by_its_author { names.any_in(text) } else { names.new_in(text) };
                let is_safe = tells.is_none() && !kept_back.is_some_and(|own| own.is_in(text));
                room = room.checked_sub(text.len()).filter(|_| is_safe)?;
                Some(text.into())
            })
        };
        let titles = description.issues.iter().map(|issue| safe(&issue.title, false));
        let mut titles = titles.chain([safe(&description.title, true)]);
        let title = titles.find(|title| says_something(title) && !title.contains('\n'));
        let bodies = description.issues.iter().map(|issue| safe(&issue.body, false));
        let parts =
            [format!("# {}", title.as_deref().unwrap_or(PLAIN_TITLE))].into_iter().chain(bodies);
        Vec::from_iter(parts.filter(|part| !part.is_empty())).join("\n\n")
    }

    /// Without a template's parts, references to the project's history, and what quotes the fix.
    pub(super) fn cleaned(&self, text: &str) -> String {
        self.secrets
            .redact(&self.description.history.without_references(&without_boilerplate(text)))
    }
}

pub(super) fn says_something(text: &str) -> bool {
    words(text).any(|word| {
        word.contains(char::is_alphabetic)
            && !FILLER.split(' ').any(|filler| filler.eq_ignore_ascii_case(word))
    })
}
