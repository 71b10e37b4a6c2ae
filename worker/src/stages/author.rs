//! Writes the instruction: one model call at most, and no repair loop.

use slipway_recipes::author::{Brief, Instruction};
use slipway_recipes::contrast::Contrast;
use slipway_recipes::digest::Digest;
use slipway_recipes::verdict::SkipReason::BadAuthorReply;
use slipway_shared::mining::Source;
use slipway_shared::stage::Stage;

use super::{Attempt, Work};
use crate::author::{Author, Reply};
use crate::outputs::Authored;

pub async fn run(work: &mut Work<'_>) -> Attempt<Digest> {
    let source: Source = work.input(Stage::Source).await?;
    let contrast: Contrast = work.input(Stage::Contrast).await?;
    let campaign = work.campaign.clone();
    let brief = Brief::new(&campaign.rules, &source.description, &source.states, &contrast)?;
    let instruction = match work.context.author(&campaign)? {
        Some(author) => ask(work, &*author, &brief).await?,
        None => brief.own_words()?,
    };
    work.log("instruction", &instruction.text);
    work.finish(Authored::Written(instruction)).await
}

async fn ask(work: &mut Work<'_>, author: &dyn Author, brief: &Brief<'_>) -> Attempt<Instruction> {
    let prompt = brief.prompt();
    work.log("prompt: system", &prompt.system);
    work.log("prompt: user", &prompt.user);
    let reply = match work.saved(Stage::Author).await? {
        Some(Authored::Replied(reply)) => reply,
        _ => {
            work.pace(&work.campaign.llm.provider.to_string()).await?;
            let reply = author.write(&prompt).await?;
            work.checkpoint(Authored::Replied(reply.clone())).await?;
            reply
        }
    };
    let (Reply::Complete(text) | Reply::CutOff(text) | Reply::Refused(text)) = &reply;
    work.log("reply", text);
    Ok(match &reply {
        Reply::Complete(text) => brief.read_reply(text),
        Reply::CutOff(_) => {
            Err(BadAuthorReply.because("the reply was cut off; raise llm.max_tokens"))
        }
        Reply::Refused(why) => Err(BadAuthorReply.because(format!("the model refused: {why}"))),
    }?)
}
