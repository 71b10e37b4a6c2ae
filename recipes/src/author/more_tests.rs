//! A model's tests for what an instruction states and nothing checks. Neither their writer nor
//! their reviewer sees the fix.

use serde::Deserialize;
use serde_json::json;

use super::brief::{Brief, Instruction};
use super::prompt::{Prompt, object_of};
use super::reply::parse;
use super::review::{MAX_OLD_CODE_BYTES, MAX_TEST_BYTES, MAX_TESTS, quotes};
use super::sections::prose_of;
use crate::base::text::{head, printable};
use crate::contrast::StatedTest;
use crate::languages;
use crate::vocabulary::Verdict;

const MAX_MORE_TESTS: usize = 6;
const MAX_EXAMPLE_BYTES: usize = 3_000;

#[derive(Deserialize)]
struct Reply<T> {
    tests: Vec<T>,
}

#[derive(Deserialize)]
struct Judgement {
    number: usize,
    quote: String,
    is_fair: bool,
}

impl Brief<'_> {
    /// `problems` are those for which the last draft was sent back.
    pub fn more_tests_prompt(
        &self,
        instruction: &Instruction,
        problems: &[String],
        shrink: usize,
    ) -> Prompt {
        let checks = languages::of(self.states.layout.language()).checks;
        let find = (checks.finder)(self.states);
        let example = self.contrast.fix_tests.iter().find_map(|id| find(self.suite.id(id)));
        let (own, others): (Vec<_>, Vec<_>) = self.failing.iter().partition(|test| test.is_changed);
        let hidden = own
            .into_iter()
            .chain(others)
            .take(MAX_TESTS / 2)
            .map(|test| head(&test.code, MAX_TEST_BYTES / shrink));
        let evidence = json!({
            "instruction": instruction.text,
            "language": self.states.layout.language(),
            "repository": self.description.history.repo,
            "old_code": self.old_code(&instruction.text, MAX_OLD_CODE_BYTES / shrink),
            "hidden_tests": Vec::from_iter(hidden),
            "example": example.map(|own| json!({"file": own.path, "code": head(&own.text, MAX_EXAMPLE_BYTES / shrink)})),
            "how_to_write": checks.notes_on_more,
            "earlier_problems": Vec::from_iter(problems.iter().map(|problem| self.secrets.without_the_fix(problem))),
        });
        let test = object_of(json!({"sentence": {"type": "string"}, "code": {"type": "string"}}));
        Prompt {
            system: include_str!("../../prompts/strengthen.md").into(),
            user: format!("{evidence:#}"),
            schema: object_of(json!({"tests": {"type": "array", "items": test}})),
        }
    }

    pub fn read_more_tests(&self, reply: &str) -> Verdict<Vec<StatedTest>> {
        Ok(parse::<Reply<StatedTest>>(reply)?.tests.into_iter().take(MAX_MORE_TESTS).collect())
    }

    pub fn tests_review_prompt(
        &self,
        instruction: &Instruction,
        tests: &[StatedTest],
        shrink: usize,
    ) -> Prompt {
        let numbered = tests
            .iter()
            .zip(1..)
            .map(|(test, number)| json!({"number": number, "code": test.code}));
        let evidence = json!({
            "instruction": instruction.text,
            "language": self.states.layout.language(),
            "old_code": self.old_code(&instruction.text, MAX_OLD_CODE_BYTES / shrink),
            "tests": Vec::from_iter(numbered),
        });
        let judgement = json!({"number": {"type": "integer"}, "quote": {"type": "string"}, "is_fair": {"type": "boolean"}});
        Prompt {
            system: include_str!("../../prompts/review_tests.md").into(),
            user: format!("{evidence:#}"),
            schema: object_of(json!({"tests": {"type": "array", "items": object_of(judgement)}})),
        }
    }

    /// Keeps those that the reviewer finds fair, each with the sentence that it quotes.
    pub fn read_tests_review(
        &self,
        instruction: &Instruction,
        tests: Vec<StatedTest>,
        reply: &str,
    ) -> Verdict<Vec<StatedTest>> {
        let judgements = parse::<Reply<Judgement>>(reply)?.tests;
        let fair = |(test, number): (StatedTest, usize)| {
            let mut own = judgements.iter().filter(|own| own.number == number).peekable();
            let sentence = printable(&own.peek()?.quote);
            own.all(|own| own.is_fair && quotes(&instruction.text, &own.quote))
                .then_some(StatedTest { sentence, ..test })
        };
        Ok(tests.into_iter().zip(1..).filter_map(fair).collect())
    }

    /// The names, errors and texts that its tests need, beyond an instruction's own words.
    pub fn demands_beyond(&self, instruction: &Instruction) -> Verdict<String> {
        self.demands(prose_of(&instruction.text))
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::{FIX_LINE, with_brief};
    use super::*;
    use crate::vocabulary::Recipe;

    #[test]
    fn a_test_is_kept_only_if_a_reviewer_who_never_sees_the_fix_quotes_its_sentence() {
        with_brief(Recipe::SweNext, "Fix mean", FIX_LINE, |brief| {
            let instruction = brief
                .finish(
                    "The `mean` of no values is zero.".into(),
                    vec![],
                    crate::vocabulary::Soundness::Sound,
                )
                .unwrap();
            let tests = Vec::from_iter(
                ["a", "b", "c", "d"]
                    .map(|code| StatedTest { sentence: String::new(), code: code.into() }),
            );
            let prompts = [
                brief.more_tests_prompt(&instruction, &[FIX_LINE.into()], 1),
                brief.tests_review_prompt(&instruction, &tests, 1),
            ];
            assert!(prompts.iter().all(|prompt| prompt.user.contains("return 0") && !prompt.user.contains("sum(")));
            let judged = |number, quote, is_fair| json!({"number": number, "quote": quote, "is_fair": is_fair});
            let reply = json!({"tests": [judged(1, "no values is one", true), judged(2, "mean of no values", true), judged(3, "is zero", false)]});
            let kept = brief.read_tests_review(&instruction, tests, &reply.to_string()).unwrap();
            assert_eq!(
                kept,
                [StatedTest { sentence: "mean of no values".into(), code: "b".into() }]
            );
        });
    }
}
