//! The model service: the one way in which a stage asks a model anything.
//!
//! It keeps within the campaign's budget and its limit on calls at once, shortens a prompt that does
//! not fit, and gives a reply that was cut off more room. It stores each reply as it arrives, so
//! that a repeat of the stage does not pay again.
//! A call that fails is a fault of the stage, which the queue retries.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use slipway_recipes::author::Prompt;
use slipway_shared::data::{Llm, Provider};
use slipway_shared::queue::machine::{Permit, Usage};
use slipway_shared::support::fault::{Fault, Result};
use slipway_shared::support::retry;

use super::{Attempt, Halt, Work, stop_if_lost};
use crate::model::{Exchange, Model, Reply, cache_surcharge};

/// The evidence is cut to these fractions of its usual bounds, until the model's context holds it.
const SHRINKINGS: [usize; 3] = [1, 4, 16];
/// The limits that follow the default `max_tokens`. Most models allow the first, and those that
/// think before they answer allow both.
const MORE_ROOM: [u32; 2] = [16_000, 32_000];

pub struct ModelService<'a, 'w> {
    work: &'a mut Work<'w>,
    /// The campaign's model, then each fallback.
    models: Vec<Model>,
}

/// An exchange as it is stored.
#[derive(Serialize, Deserialize)]
struct Paid {
    #[serde(flatten)]
    exchange: Exchange,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fallback_author: Option<String>,
}

impl<'a, 'w> ModelService<'a, 'w> {
    /// `None` if the campaign uses no model.
    pub fn of(work: &'a mut Work<'w>) -> Result<Option<Self>> {
        let models = work.context.models(&work.campaign)?;
        Ok((!models.is_empty()).then_some(Self { work, models }))
    }

    /// Defers a job whose call could not start now, before it has loaded anything.
    pub async fn wait_for_a_turn(work: &Work<'_>) -> Attempt<()> {
        let llm = &work.campaign.llm;
        if llm.provider == Provider::None || !work.lease.job.replies.is_empty() {
            return Ok(());
        }
        if llm.fallback.is_none() {
            work.wait_if_held_off(&llm.provider.to_string()).await?;
        }
        if let Some(most) = calls_at_once(work, llm.micro_usd(0, llm.max_tokens.into())).await?
            && work.context.machine.limits().taken(&permit_name(work)).await? >= most
        {
            return Err(Halt::wait_for_a_permit());
        }
        Ok(())
    }

    /// `name` tells the question from the stage's others. `prompt` gives it, with the schema of its
    /// reply, and with its evidence cut to one part in so many.
    pub async fn ask(&mut self, name: &str, prompt: impl Fn(usize) -> Prompt) -> Attempt<Reply> {
        let Llm { max_tokens, may_raise_max_tokens, .. } = self.work.campaign.llm;
        let mut reply = self.ask_once(name, max_tokens, &prompt).await?.ok_or_else(|| {
            Fault::Permanent("even the shortest prompt does not fit the model's context; lower llm.max_tokens, or use a larger model".into())
        })?;
        for room in MORE_ROOM {
            if !(may_raise_max_tokens && matches!(reply, Reply::CutOff(_))) {
                break;
            }
            match self.ask_once(&format!("{name}/{room}"), room, &prompt).await? {
                Some(longer) => reply = longer,
                None => break,
            }
        }
        Ok(reply)
    }

    /// `None` if the model has no room for it.
    async fn ask_once(
        &mut self,
        name: &str,
        max_tokens: u32,
        prompt: impl Fn(usize) -> Prompt,
    ) -> Attempt<Option<Reply>> {
        let lease = self.work.lease;
        let paid = match lease.job.replies.get(name) {
            Some(stored) => Some(self.work.context.artifacts.get(&lease.campaign, *stored).await?),
            None => self.pay_for(name, max_tokens, prompt).await?,
        };
        Ok(paid.map(|Paid { exchange, fallback_author }| {
            self.work.fallback_author = fallback_author.or(self.work.fallback_author.take());
            self.log(exchange)
        }))
    }

    pub fn log(&mut self, Exchange { request, response, reply, .. }: Exchange) -> Reply {
        let (Reply::Complete(text) | Reply::CutOff(text) | Reply::Refused(text)) = &reply;
        self.work.log("request", request);
        self.work.log("response", response);
        self.work.log("reply", text);
        reply
    }

    async fn pay_for(
        &mut self,
        name: &str,
        max_tokens: u32,
        prompt: impl Fn(usize) -> Prompt,
    ) -> Attempt<Option<Paid>> {
        let mut prompts = SHRINKINGS.into_iter().map(prompt);
        let longest = prompts.next().expect("there is a first size");
        let permit = self.permit(&longest, max_tokens).await?;
        for prompt in std::iter::once(longest).chain(prompts) {
            if let Some((llm, exchange)) = self.call(max_tokens, &prompt).await? {
                let is_fallback = *llm != self.work.campaign.llm;
                let paid = Paid { exchange, fallback_author: is_fallback.then(|| llm.author()) };
                self.store(name, llm, &paid).await?;
                self.work.log("prompt: system", prompt.system);
                self.work.log("prompt: user", prompt.user);
                // This job's next call may need it at once.
                if let Some(permit) = permit {
                    permit.give_back().await;
                }
                return Ok(Some(paid));
            }
        }
        Ok(None)
    }

    /// Asks the first model that is neither down nor overloaded. If none is, the first one's trouble counts.
    async fn call(&self, max_tokens: u32, prompt: &Prompt) -> Attempt<Option<(&Llm, Exchange)>> {
        let (own, mut first_trouble) = (&self.work.campaign.llm, None);
        for (model, llm) in self.models.iter().zip(own.chain()) {
            let room = if llm.may_raise_max_tokens { max_tokens } else { llm.max_tokens };
            // A wait that one model asks for must not hold back another of the same provider.
            let service = if llm == own { llm.provider.to_string() } else { llm.author() };
            match self.work.call(&service, model.write(room, prompt)).await {
                Err(
                    trouble @ (Halt::Wait(_) | Halt::Fault(Fault::Transient(_) | Fault::Busy(..))),
                ) => {
                    first_trouble.get_or_insert(trouble);
                }
                answer => return Ok(answer?.map(|exchange| (llm, exchange))),
            }
        }
        first_trouble.map_or(Ok(None), Err)
    }

    /// Waits out an outage of the store or the ledger, which would otherwise lose a paid reply.
    async fn store(&self, name: &str, llm: &Llm, paid: &Paid) -> Attempt<()> {
        let Work { context, lease, .. } = &*self.work;
        let Exchange { input_tokens, output_tokens, surcharge_tokens, .. } = paid.exchange;
        let micro_usd = llm.micro_usd(input_tokens + surcharge_tokens, output_tokens);
        let cost = Usage { input_tokens, output_tokens, micro_usd };
        let put = || context.artifacts.put(&lease.campaign, paid);
        let artifact = retry::for_a_while(context.machine.timing(), put).await?;
        stop_if_lost(retry::through_outage(|| lease.record_reply(name, artifact, cost)).await?)
    }

    /// A spent budget pauses the campaign. So does one that might not cover a call with more room.
    async fn permit(&self, prompt: &Prompt, max_tokens: u32) -> Attempt<Option<Permit>> {
        let work = &*self.work;
        let (machine, llm) = (&work.context.machine, &work.campaign.llm);
        // No token is shorter than a byte, and the provider may cache them all.
        let bytes = (prompt.system.len() + prompt.user.len()) as u64;
        let input_tokens = bytes + cache_surcharge(bytes);
        let cost = |llm: &Llm| llm.micro_usd(input_tokens, max_tokens.max(llm.max_tokens).into());
        let highest_cost = llm.chain().map(cost).max().unwrap_or(0);
        let Some(at_once) = calls_at_once(work, highest_cost).await? else { return Ok(None) };
        let permit = machine.limits().try_permit(permit_name(work), at_once).await?;
        let permit = permit.ok_or_else(Halt::wait_for_a_permit)?;
        let needed = if max_tokens > llm.max_tokens { highest_cost.max(1) } else { 1 };
        if budget_left(work).await? < needed {
            let budget = work.lease.record.budget_micro_usd;
            machine.control(&work.lease.campaign).run_out_of_budget(budget).await?;
            return Err(Halt::Wait(Duration::ZERO));
        }
        Ok(Some(permit))
    }
}

/// As many as the budget could pay for if each cost the most that it can, and always one. `None`
/// if nothing limits them.
async fn calls_at_once(work: &Work<'_>, highest_cost: u64) -> Result<Option<u32>> {
    let most = work.campaign.llm.max_concurrent;
    if most.is_none() && work.lease.record.budget_micro_usd.is_none() {
        return Ok(None);
    }
    let affordable = budget_left(work).await? / highest_cost.max(1);
    Ok(Some(affordable.clamp(1, most.unwrap_or(u32::MAX).into()) as u32))
}

async fn budget_left(work: &Work<'_>) -> Result<u64> {
    let Some(budget) = work.lease.record.budget_micro_usd else { return Ok(u64::MAX) };
    let progress = work.context.machine.progress(&work.lease.campaign).await?;
    Ok(budget.saturating_sub(progress.usage().micro_usd))
}

/// The name is shared with workers of earlier releases.
fn permit_name(work: &Work) -> String {
    format!("{}:author", work.lease.campaign)
}
