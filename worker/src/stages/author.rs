//! Writes the instruction: one paid model call at most, and no repair loop.

use std::time::Duration;

use slipway_recipes::author::{Brief, Instruction, Prompt};
use slipway_recipes::digest::Digest;
use slipway_recipes::verdict::SkipReason::BadAuthorReply;
use slipway_shared::fault::Fault;
use slipway_shared::github::{self, About, GitHub};
use slipway_shared::machine::{Permit, Usage};
use slipway_shared::mining::Source;
use slipway_shared::retry;
use slipway_shared::stage::Stage;

use super::work::{Attempt, Halt, WAIT_FOR_A_TURN, Work, still};
use crate::author::{Author, Exchange, Reply};
use crate::outputs::{Authored, INSTRUCTION_LOG};

/// The evidence is cut to these fractions of its usual bounds, until the model's context holds it.
const SHRINKINGS: [usize; 3] = [1, 4, 16];

pub async fn run(work: &mut Work<'_>) -> Attempt<Digest> {
    let mut source: Source = work.input(Stage::Source).await?;
    let (_, contrast) = super::contrast::found(work).await?;
    let campaign = work.campaign.clone();
    if let Some(about) = about(work).await? {
        let description = &mut source.description;
        (description.title, description.body, description.issues) =
            (about.title, about.body, about.issues);
    }
    let brief = Brief::new(&campaign.rules, &source.description, &source.states, &contrast)?;
    let instruction = match work.context.author(&campaign)? {
        Some(author) => ask(work, &author, &brief).await?,
        None => brief.own_words()?,
    };
    work.log(INSTRUCTION_LOG, &instruction.text);
    work.finish(Authored::Written(instruction)).await
}

/// What GitHub said of the pull request when the campaign was expanded.
async fn about(work: &Work<'_>) -> Attempt<Option<About>> {
    let Some(artifact) = work.candidate()?.0.about else { return Ok(None) };
    let mut about: About = work.context.artifacts.get(&work.lease.campaign, artifact).await?;
    if !about.unread_issues.is_empty()
        && let Some(github) = GitHub::of(work.repo()?, &work.context.settings)?
    {
        work.call(github::SERVICE, github.read_issues(&mut about)).await?;
    }
    Ok(Some(about))
}

async fn ask(work: &mut Work<'_>, author: &Author, brief: &Brief<'_>) -> Attempt<Instruction> {
    let exchange = match work.saved(Stage::Author).await? {
        Some(Authored::Replied(exchange)) => exchange,
        _ => pay_for_a_reply(work, author, brief).await?,
    };
    let (Reply::Complete(text) | Reply::CutOff(text) | Reply::Refused(text)) = &exchange.reply;
    work.log("request", &exchange.request);
    work.log("response", &exchange.response);
    work.log("reply", text);
    Ok(match &exchange.reply {
        Reply::Complete(text) => brief.read_reply(text),
        Reply::CutOff(_) => {
            Err(BadAuthorReply.because("the reply was cut off; raise llm.max_tokens"))
        }
        Reply::Refused(why) => Err(BadAuthorReply.because(format!("the model refused: {why}"))),
    }?)
}

async fn pay_for_a_reply(
    work: &mut Work<'_>,
    author: &Author,
    brief: &Brief<'_>,
) -> Attempt<Exchange> {
    let llm = work.campaign.llm.clone();
    let mut prompts =
        SHRINKINGS.into_iter().map(|shrink| brief.prompt(llm.prompt.as_deref(), shrink));
    let longest = prompts.next().expect("there is a first size");
    let _turn = take_a_turn(work, &longest).await?;
    for prompt in std::iter::once(longest).chain(prompts) {
        let Some(exchange) = work.call(&llm.provider.to_string(), author.write(&prompt)).await?
        else {
            continue;
        };
        let (input_tokens, output_tokens) = (exchange.input_tokens, exchange.output_tokens);
        let usage = Usage {
            input_tokens,
            output_tokens,
            micro_usd: llm.micro_usd(input_tokens, output_tokens),
        };
        // Even an outage of the store must not make the reply be bought again.
        let replied = Authored::Replied(exchange.clone());
        let artifact =
            retry::for_a_while(work.context.machine.timing(), || work.store(Some(&replied)))
                .await?;
        still(retry::through_outage(|| work.lease.checkpoint(artifact, usage)).await?)?;
        work.log("prompt: system", prompt.system);
        work.log("prompt: user", prompt.user);
        return Ok(exchange);
    }
    Err(Fault::Permanent("even the shortest prompt does not fit the model's context; lower llm.max_tokens, or use a larger model".into()).into())
}

/// Lets only as many calls run at once as the budget could pay for at their dearest, and always one.
async fn take_a_turn(work: &Work<'_>, prompt: &Prompt) -> Attempt<Option<Permit>> {
    let (machine, campaign, llm) =
        (&work.context.machine, &work.lease.campaign, &work.campaign.llm);
    let budget = work.lease.record.budget_micro_usd;
    let left = async || match budget {
        Some(budget) => machine
            .progress(campaign)
            .await
            .map(|progress| budget.saturating_sub(progress.usage().micro_usd)),
        None => Ok(u64::MAX),
    };
    if budget.is_none() && llm.max_concurrent.is_none() {
        return Ok(None);
    }
    // No token is shorter than a byte.
    let dearest = llm
        .micro_usd((prompt.system.len() + prompt.user.len()) as u64, llm.max_tokens.into())
        .max(1);
    let at_once = (left().await? / dearest).clamp(1, llm.max_concurrent.unwrap_or(u32::MAX).into());
    let turn = machine.try_permit(format!("{campaign}:author"), at_once as u32).await?;
    let turn = turn.ok_or(Halt::Wait(retry::jittered(WAIT_FOR_A_TURN)))?;
    if left().await? == 0 {
        machine.run_out_of_budget(campaign, budget).await?;
        return Err(Halt::Wait(Duration::ZERO));
    }
    Ok(Some(turn))
}
