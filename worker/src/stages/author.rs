//! Writes the instruction, by a model or from what the tests showed.

use slipway_recipes::author::Brief;
use slipway_recipes::change::Suite;
use slipway_recipes::digest::Digest;
use slipway_recipes::vocabulary::ChangeId;
use slipway_shared::data::Stage;
use slipway_shared::repos::forge::About;
use slipway_shared::repos::mining::Source;

use super::review;
use crate::collector::remake;
use crate::model::Reply;
use crate::work::model_service::ModelService;
use crate::work::outputs::{Authored, INSTRUCTION_LOG, LABELS_LOG};
use crate::work::{Attempt, Work};

pub async fn run(work: &mut Work<'_>) -> Attempt<Digest> {
    if let Some(stored) = remake::stored(work.context, &work.campaign, &work.task_name()).await? {
        work.log(INSTRUCTION_LOG, &stored.instruction.text);
        return work.finish(Authored::Written(stored.instruction)).await;
    }
    let mut source: Source = work.input(Stage::Source).await?;
    let (bootstrapped, contrast) = super::contrast::found(work).await?;
    let campaign = work.campaign.clone();
    if let Some(about) = about(work).await? {
        let description = &mut source.description;
        (description.title, description.body, description.issues) =
            (about.title, about.body, about.issues);
    }
    let (history, (candidate, commits)) = (&mut source.description.history, work.candidate()?);
    (history.repo, history.pr) =
        (work.repo()?.name.clone(), ChangeId(candidate.pr).number().unwrap_or(0));
    history.commits.extend([&commits.base, &commits.solved, &commits.merge].map(String::clone));
    let brief = Brief::new(
        &campaign.rules,
        &source.description,
        Suite::new(&source.states, &bootstrapped.environment),
        &contrast,
    )?;
    let mut instruction = match campaign.rules.review_rounds {
        Some(rounds) => review::write(work, &brief, rounds).await?,
        None => match ask(work, &brief).await? {
            None => brief.without_a_model()?,
            Some(reply) => brief.read_reply(&review::whole(reply)?)?,
        },
    };
    instruction.author = work.fallback_author.take();
    work.log(INSTRUCTION_LOG, &instruction.text);
    if let Some(labels) = instruction.labels {
        work.log(LABELS_LOG, format!("{labels}\n\n{}", instruction.notes).trim_end());
    }
    work.finish(Authored::Written(instruction)).await
}

/// What the forge said of the pull request when the campaign was expanded.
async fn about(work: &Work<'_>) -> Attempt<Option<About>> {
    let Some(artifact) = work.candidate()?.0.about else { return Ok(None) };
    let mut about: About = work.context.artifacts.get(&work.lease.campaign, artifact).await?;
    if !about.unread_issues.is_empty()
        && let Some(forge) = work.forge()?
    {
        work.call(forge.service(), forge.read_issues(&mut about)).await?;
    }
    Ok(Some(about))
}

/// `None` if the campaign uses no model.
async fn ask(work: &mut Work<'_>, brief: &Brief<'_>) -> Attempt<Option<Reply>> {
    let (saved, own_prompt) = (work.saved(Stage::Author).await?, work.campaign.llm.prompt.clone());
    let Some(mut model) = ModelService::of(work)? else { return Ok(None) };
    Ok(Some(match saved {
        Some(Authored::Replied(exchange)) => model.log(exchange),
        _ => model.ask("instruction", |shrink| brief.prompt(own_prompt.as_deref(), shrink)).await?,
    }))
}
