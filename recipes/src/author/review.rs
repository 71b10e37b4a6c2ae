//! A second model's reading of an instruction. It never sees the fix, nor which files that changes.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::VariantNames;

use super::brief::{Brief, Instruction};
use super::failing::FailingTest;
use super::prompt::{Prompt, diff, object_of};
use super::reply::parse;
use super::sections::{prose_of, without_item};
use crate::base::text::{head, printable, words};
use crate::vocabulary::SkipReason::{BadAuthorReply, InstructionLeak, ReviewFailed, Unfair};
use crate::vocabulary::{Difficulty, Kind, Label, Recipe, Skip, Soundness, Verdict};

pub(super) const MAX_TESTS: usize = 40;
const MAX_CASES: usize = 12;
pub(super) const MAX_TEST_BYTES: usize = 4_000;
const MAX_DIFF_BYTES: usize = 24_000;
pub(super) const MAX_OLD_CODE_BYTES: usize = 20_000;
const MIN_QUOTE_BYTES: usize = 4;

#[derive(Deserialize)]
struct Review {
    behaviours: Vec<Behaviour>,
    leaks: Vec<Leak>,
    kind: Kind,
    difficulty: Difficulty,
}

#[derive(Deserialize)]
struct Behaviour {
    behaviour: String,
    tests: Vec<usize>,
    quote: String,
    status: Status,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Status {
    Stated,
    Unchanged,
    Missing,
    Unfair,
}

#[derive(Deserialize)]
struct Leak {
    quote: String,
    why: String,
}

/// What came of one draft.
pub enum Judged {
    Accepted(Instruction),
    SentBack(Revision),
}

/// A draft, and what its author must mend.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Revision {
    pub draft: String,
    pub problems: Vec<String>,
    /// What becomes of the pull request if no round is left.
    pub skip: Skip,
}

impl Revision {
    pub fn new(draft: &str, problems: Vec<String>, skip: Skip) -> Self {
        Self { draft: prose_of(draft).into(), problems, skip }
    }
}

impl Brief<'_> {
    /// [`Self::read_reply`], where a leak is sent back and is not yet a skip.
    pub fn read_draft(&self, reply: &str) -> Verdict<Judged> {
        match self.read_reply(reply) {
            Err(skip) if skip.reason == InstructionLeak => {
                let draft = parse::<Value>(reply)?["instruction"].as_str().unwrap_or("").to_owned();
                // Which line it was would tell `swe_gen`'s author something of the patch.
                let problem = "It quotes code that could be the change itself, or names a test. Describe behaviour only.";
                Ok(Judged::SentBack(Revision::new(&draft, vec![problem.into()], skip)))
            }
            other => other.map(Judged::Accepted),
        }
    }

    /// [`Self::prompt`], for an author whose draft has come back.
    pub fn prompt_to_revise(
        &self,
        own_system: Option<&str>,
        shrink: usize,
        revision: &Revision,
    ) -> Prompt {
        let Prompt { system, user, schema } = self.prompt(own_system, shrink);
        // A message that is stated under the draft may hold more of the patch than the tests do.
        let messages = self.needed_texts("");
        let told = |text: &String| match self.rules.recipe {
            Recipe::SweNext => text.clone(),
            Recipe::SweGen => {
                let text = messages
                    .iter()
                    .fold(text.clone(), |text, shared| text.replace(&shared.message, &shared.text));
                self.secrets.without_the_fix(&text)
            }
        };
        let mut evidence: Value = serde_json::from_str(&user).expect("the evidence is JSON");
        evidence["your_draft"] = told(&revision.draft).into();
        evidence["problems"] = revision.problems.iter().map(told).collect();
        Prompt {
            system: format!("{system}\n{}", include_str!("../../prompts/revise.md")),
            user: format!("{evidence:#}"),
            schema,
        }
    }

    pub fn review_prompt(&self, instruction: &Instruction, shrink: usize) -> Prompt {
        let tests = self.failing.iter().take(MAX_TESTS).zip(1..).map(|(test, number)| {
            let case = |id: &String| {
                let failure = self.contrast.failures.get(id).map(|why| head(why, 600 / shrink));
                json!({"id": head(id, 300), "failure": failure})
            };
            let cases = Vec::from_iter(test.ids.iter().take(MAX_CASES.div_ceil(shrink)).map(case));
            json!({"number": number, "code": head(&test.code, MAX_TEST_BYTES / shrink), "failing_cases": cases})
        });
        let evidence = json!({
            "instruction": instruction.text,
            "language": self.states.layout.language(),
            "old_code": self.old_code(&instruction.text, MAX_OLD_CODE_BYTES / shrink),
            "failing_tests": Vec::from_iter(tests),
            "test_diff": diff(&self.changes.tests, MAX_DIFF_BYTES / shrink),
        });
        let (text, choice) = (
            json!({"type": "string"}),
            |values: &[&str]| json!({"type": "string", "enum": values}),
        );
        let list = |items: Value| json!({"type": "array", "items": items});
        let behaviour = json!({"behaviour": text, "tests": list(json!({"type": "integer"})), "quote": text, "status": choice(Status::VARIANTS)});
        let schema = object_of(json!({
            "behaviours": list(object_of(behaviour)),
            "leaks": list(object_of(json!({"quote": text, "why": text}))),
            "kind": choice(Kind::VARIANTS),
            "difficulty": choice(Difficulty::VARIANTS),
        }));
        Prompt {
            system: include_str!("../../prompts/review.md").into(),
            user: format!("{evidence:#}"),
            schema,
        }
    }

    /// A quote that the instruction does not hold counts for nothing.
    pub fn read_review(&self, mut instruction: Instruction, reply: &str) -> Verdict<Judged> {
        let review: Review = parse(reply)?;
        let (text, shown) =
            (instruction.text.clone(), &self.failing[..self.failing.len().min(MAX_TESTS)]);
        let is_quoted = |quote: &str| quotes(&text, quote);
        let behaviours = &review.behaviours;
        if let Some(test) =
            (1..=shown.len()).find(|test| !behaviours.iter().any(|b| b.tests.contains(test)))
        {
            return Err(BadAuthorReply
                .because(format!("the review says nothing of {}", shown[test - 1].ids[0])));
        }
        let unfair = BTreeSet::from_iter(
            behaviours.iter().filter(|b| b.status == Status::Unfair).flat_map(|b| &b.tests),
        );
        let (dropped, kept): (Vec<_>, Vec<_>) =
            self.failing.iter().zip(1..).partition(|(_, number)| unfair.contains(number));
        if kept.is_empty() {
            let why =
                behaviours.iter().find(|b| b.status == Status::Unfair).map_or("", |b| &b.behaviour);
            return Err(Unfair.because(format!(
                "no fair instruction could ask for what the tests check: {}",
                printable(why)
            )));
        }

        let (mut notes, mut problems) = (String::new(), Vec::new());
        for Behaviour { behaviour, tests, quote, status } in behaviours {
            let is_graded = tests.is_empty() || tests.iter().any(|test| !unfair.contains(test));
            let finding = match status {
                _ if !is_graded || *status == Status::Unfair => {
                    "left out, since no fair instruction could ask for it".into()
                }
                Status::Stated if is_quoted(quote) => format!("\"{quote}\""),
                Status::Unchanged => "the old code does so".into(),
                _ => {
                    problems.push(format!("Nothing asks for this: {behaviour}"));
                    "nothing asks for it".into()
                }
            };
            notes += &format!("- {behaviour}\n  {finding}\n");
        }
        if problems.is_empty() && !behaviours.iter().any(|b| b.status == Status::Stated) {
            problems.push("It asks for nothing that the old code does not do already.".into());
        }
        let reason = if problems.is_empty() { InstructionLeak } else { ReviewFailed };
        let prose = plain(prose_of(&instruction.text));
        let leaks = review
            .leaks
            .iter()
            .filter(|leak| is_quoted(&leak.quote) && prose.contains(&plain(&leak.quote)));
        problems.extend(leaks.map(|Leak { quote, why }| {
            format!("This tells how to make the change: \"{quote}\" ({why})")
        }));
        if !problems.is_empty() {
            let skip = reason.because(printable(&problems.join(" ")));
            return Ok(Judged::SentBack(Revision::new(&instruction.text, problems, skip)));
        }

        // A private name that only the dropped tests use is no longer asked for.
        let uses = |tests: &[(&FailingTest, usize)], name: &str| {
            tests.iter().any(|(test, _)| words(&test.code).any(|word| word == name))
        };
        for new in self
            .names
            .iter()
            .filter(|new| new.name.starts_with('_') && self.contrast.collection_errors.is_empty())
        {
            if uses(&dropped, &new.name) && !uses(&kept, &new.name) {
                instruction.text = without_item(&instruction.text, &new.statement);
            }
        }
        instruction.unfair_tests = dropped.iter().flat_map(|(test, _)| test.ids.clone()).collect();
        instruction.notes = printable(&notes);
        if let Some(labels) = &mut instruction.labels {
            (labels.kind, labels.difficulty) =
                (Label::by_model(review.kind), Label::by_model(review.difficulty));
            if shown.len() == self.failing.len() {
                labels.instruction = Label::by_model(Soundness::Reviewed);
            }
        }
        Ok(Judged::Accepted(instruction))
    }
}

pub(super) fn quotes(text: &str, quote: &str) -> bool {
    plain(quote).len() >= MIN_QUOTE_BYTES && plain(text).contains(&plain(quote))
}

/// Without the formatting that a model may drop as it quotes.
fn plain(text: &str) -> String {
    let text = text.replace(['`', '*'], "").replace(['“', '”'], "\"").replace(['‘', '’'], "'");
    Vec::from_iter(text.split_whitespace()).join(" ").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::super::tests::{FIX_LINE, with_brief};
    use super::*;

    const TEXT: &str = "# The mean is wrong\n\n`mean` should give the **average** of its values.";

    fn reviewed(behaviours: Value, leaks: Value) -> Verdict<Judged> {
        let reply = json!({"behaviours": behaviours, "leaks": leaks, "kind": "feature", "difficulty": "hard"});
        with_brief(Recipe::SweNext, "", "", |brief| {
            brief.read_review(
                brief.finish(TEXT.into(), vec![], Soundness::Sound)?,
                &reply.to_string(),
            )
        })
    }

    fn behaviour(status: &str, quote: &str) -> Value {
        json!([{"behaviour": "It averages.", "tests": [1], "quote": quote, "status": status}])
    }

    #[test]
    fn only_a_true_quote_counts() {
        let outcome = |behaviours, leaks| match reviewed(behaviours, leaks) {
            Ok(Judged::Accepted(instruction)) => {
                instruction.labels.unwrap().instruction.value.to_string()
            }
            Ok(Judged::SentBack(revision)) => format!("back: {}", revision.skip.reason),
            Err(skip) => skip.reason.to_string(),
        };
        let (stated, leak) = (
            || behaviour("stated", "mean should give the\naverage"),
            |quote| json!([{"quote": quote, "why": ""}]),
        );
        assert_eq!(outcome(stated(), leak("Divide the sum")), "reviewed");
        assert_eq!(outcome(stated(), leak("of its values")), "back: instruction_leak");
        for (status, quote) in [
            ("stated", "mean should give two"),
            ("stated", ""),
            ("missing", "average"),
            ("unchanged", ""),
        ] {
            assert_eq!(
                outcome(behaviour(status, quote), json!([])),
                "back: review_failed",
                "{status}"
            );
        }
        assert_eq!(outcome(behaviour("unfair", ""), json!([])), "unfair");
        assert_eq!(outcome(json!([]), json!([])), "bad_author_reply");
    }

    #[test]
    fn neither_the_reviewer_nor_swe_gen_s_author_sees_the_fix() {
        with_brief(Recipe::SweGen, "Fix mean", FIX_LINE, |brief| {
            let review = brief
                .review_prompt(&brief.finish(TEXT.into(), vec![], Soundness::Sound).unwrap(), 1)
                .user;
            assert!(
                review.contains("return 0")
                    && review.contains("pkg.median")
                    && !review.contains("sum("),
                "{review}"
            );
            let revision = Revision::new(
                TEXT,
                vec![format!("It needs a count. Say {FIX_LINE}")],
                ReviewFailed.because(""),
            );
            let again = brief.prompt_to_revise(None, 1, &revision).user;
            assert!(again.contains("It needs a count.") && !again.contains("sum("), "{again}");
        });
    }
}
