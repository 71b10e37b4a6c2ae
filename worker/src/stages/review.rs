//! Drafting an instruction and having it reviewed, until it is enough or no round is left.
//!
//! Every reply is stored under its round's name, so a repeat of the stage pays for none of them again.

use serde::{Deserialize, Serialize};
use slipway_recipes::audit::instruction::problem_for_author;
use slipway_recipes::audit::{Check, Finding};
use slipway_recipes::author::{Brief, Instruction, Judged, Revision};
use slipway_recipes::contrast::StatedTest;
use slipway_recipes::vocabulary::SkipReason::BadAuthorReply;
use slipway_recipes::vocabulary::{Skip, Verdict};
use slipway_shared::data::Stage;
use slipway_shared::queue::machine::Revise;

use crate::model::Reply;
use crate::work::model_service::ModelService;
use crate::work::outputs::Authored;
use crate::work::{Attempt, Halt, Work, damaged};

/// The evidence with which a later stage sends an instruction back.
#[derive(Serialize, Deserialize)]
struct SentBack {
    revision: Revision,
    /// The rounds that have been used, this one included.
    rounds: u32,
}

pub async fn write(
    work: &mut Work<'_>,
    brief: &Brief<'_>,
    max_rounds: u32,
) -> Attempt<Instruction> {
    let own_prompt = work.campaign.llm.prompt.clone();
    let (mut revision, mut round) = match work.evidence().await? {
        Some(SentBack { revision, rounds }) => (Some(revision), rounds),
        None => (None, 0),
    };
    loop {
        let mut model = ModelService::of(work)?.ok_or_else(|| damaged("a model for its review"))?;
        let prompt = |shrink| match &revision {
            Some(revision) => brief.prompt_to_revise(own_prompt.as_deref(), shrink, revision),
            None => brief.prompt(own_prompt.as_deref(), shrink),
        };
        let mut judged =
            brief.read_draft(&whole(model.ask(&format!("draft {round}"), prompt).await?)?)?;
        if let Judged::Accepted(draft) = judged {
            let prompt = |shrink| brief.review_prompt(&draft, shrink);
            let review = whole(model.ask(&format!("review {round}"), prompt).await?)?;
            judged = brief.read_review(draft, &review)?;
        }
        match judged {
            Judged::Accepted(mut instruction) => {
                if work.campaign.rules.strengthen {
                    let problems = revision.map(|own| own.problems).unwrap_or_default();
                    instruction.stated_tests =
                        more_tests(work, brief, &instruction, &problems, round).await?;
                }
                return Ok(Instruction { revisions: round, ..instruction });
            }
            Judged::SentBack(again) => {
                work.log(format!("draft {} is sent back", round + 1), again.problems.join("\n"));
                if round >= max_rounds {
                    return Err(again.skip.into());
                }
                (revision, round) = (Some(again), round + 1);
            }
        }
    }
}

async fn more_tests(
    work: &mut Work<'_>,
    brief: &Brief<'_>,
    instruction: &Instruction,
    problems: &[String],
    round: u32,
) -> Attempt<Vec<StatedTest>> {
    let mut model = ModelService::of(work)?.ok_or_else(|| damaged("a model for its tests"))?;
    let prompt = |shrink| brief.more_tests_prompt(instruction, problems, shrink);
    let tests =
        brief.read_more_tests(&whole(model.ask(&format!("tests {round}"), prompt).await?)?)?;
    if tests.is_empty() {
        return Ok(tests);
    }
    let prompt = |shrink| brief.tests_review_prompt(instruction, &tests, shrink);
    let review = whole(model.ask(&format!("review of tests {round}"), prompt).await?)?;
    Ok(brief.read_tests_review(instruction, tests, &review)?)
}

pub fn whole(reply: Reply) -> Verdict<String> {
    match reply {
        Reply::Complete(text) => Ok(text),
        Reply::CutOff(_) => {
            Err(BadAuthorReply.because("the reply was cut off; raise llm.max_tokens"))
        }
        Reply::Refused(why) => Err(BadAuthorReply.because(format!("the model refused: {why}"))),
    }
}

/// Under review, what only the instruction is to blame for goes back to its author.
pub async fn send_back_or_skip(
    work: &Work<'_>,
    findings: Vec<(Check, &Finding)>,
    skip: Skip,
) -> Attempt<Halt> {
    let problems: Option<Vec<String>> =
        findings.into_iter().map(|(check, finding)| problem_for_author(check, finding)).collect();
    match problems {
        Some(problems) => send_back(work, problems, skip).await,
        None => Ok(skip.into()),
    }
}

/// It is the skip if no round is left.
pub async fn send_back(work: &Work<'_>, problems: Vec<String>, skip: Skip) -> Attempt<Halt> {
    let Some(max_rounds) = work.campaign.rules.review_rounds else { return Ok(skip.into()) };
    let Authored::Written(instruction) = work.input(Stage::Author).await? else {
        return Err(damaged("an instruction").into());
    };
    if instruction.revisions >= max_rounds {
        return Ok(skip.into());
    }
    let revision = Revision::new(&instruction.text, problems, skip.clone());
    let evidence =
        work.store(Some(SentBack { revision, rounds: instruction.revisions + 1 })).await?;
    Ok(Halt::Revise(Revise { to: Stage::Author, evidence: skip, max_rounds }, evidence))
}
