//! The model service: the one way in which a stage asks a model anything.
//!
//! It keeps within the campaign's budget and its limit on calls at once, shortens a prompt that does
//! not fit, and stores each reply as it arrives, so that a repeat of the stage does not pay again.
//! A call that fails is a fault of the stage, which the queue retries.

use std::time::Duration;

use slipway_recipes::author::Prompt;
use slipway_shared::fault::{Fault, Result};
use slipway_shared::machine::{Permit, Usage};
use slipway_shared::retry;

use super::{Attempt, Halt, Work, stop_if_lost};
use crate::model::{Exchange, Model, Reply};

/// The evidence is cut to these fractions of its usual bounds, until the model's context holds it.
const SHRINKINGS: [usize; 3] = [1, 4, 16];

pub struct ModelService<'a, 'w> {
    work: &'a mut Work<'w>,
    model: Model,
}

impl<'a, 'w> ModelService<'a, 'w> {
    /// `None` if the campaign uses no model.
    pub fn of(work: &'a mut Work<'w>) -> Result<Option<Self>> {
        Ok(work.context.author(&work.campaign)?.map(|model| Self { work, model }))
    }

    /// `name` tells the question from the stage's others. `prompt` gives it, with the schema of its
    /// reply, and with its evidence cut to one part in so many.
    pub async fn ask(&mut self, name: &str, prompt: impl Fn(usize) -> Prompt) -> Attempt<Reply> {
        let lease = self.work.lease;
        let exchange = match lease.job.replies.get(name) {
            Some(stored) => self.work.context.artifacts.get(&lease.campaign, *stored).await?,
            None => self.pay_for(name, prompt).await?,
        };
        Ok(self.log(exchange))
    }

    pub fn log(&mut self, Exchange { request, response, reply, .. }: Exchange) -> Reply {
        let (Reply::Complete(text) | Reply::CutOff(text) | Reply::Refused(text)) = &reply;
        self.work.log("request", request);
        self.work.log("response", response);
        self.work.log("reply", text);
        reply
    }

    async fn pay_for(&mut self, name: &str, prompt: impl Fn(usize) -> Prompt) -> Attempt<Exchange> {
        let service = self.work.campaign.llm.provider.to_string();
        let mut prompts = SHRINKINGS.into_iter().map(prompt);
        let longest = prompts.next().expect("there is a first size");
        let _permit = self.permit(&longest).await?;
        for prompt in std::iter::once(longest).chain(prompts) {
            if let Some(exchange) = self.work.call(&service, self.model.write(&prompt)).await? {
                self.store(name, &exchange).await?;
                self.work.log("prompt: system", prompt.system);
                self.work.log("prompt: user", prompt.user);
                return Ok(exchange);
            }
        }
        Err(Fault::Permanent("even the shortest prompt does not fit the model's context; lower llm.max_tokens, or use a larger model".into()).into())
    }

    /// Waits out an outage of the store or the ledger, which would otherwise lose a paid reply.
    async fn store(&self, name: &str, exchange: &Exchange) -> Attempt<()> {
        let Work { context, lease, campaign, .. } = &*self.work;
        let (input_tokens, output_tokens) = (exchange.input_tokens, exchange.output_tokens);
        let micro_usd = campaign.llm.micro_usd(input_tokens, output_tokens);
        let cost = Usage { input_tokens, output_tokens, micro_usd };
        let put = || context.artifacts.put(&lease.campaign, exchange);
        let artifact = retry::for_a_while(context.machine.timing(), put).await?;
        stop_if_lost(retry::through_outage(|| lease.record_reply(name, artifact, cost)).await?)
    }

    /// Lets only as many calls run at once as the budget could pay for if each cost the most that
    /// it can, and always one. A spent budget pauses the campaign.
    async fn permit(&self, prompt: &Prompt) -> Attempt<Option<Permit>> {
        let Work { context, lease, campaign, .. } = &*self.work;
        let (machine, run_id, llm) = (&context.machine, &lease.campaign, &campaign.llm);
        let budget = lease.record.budget_micro_usd;
        if budget.is_none() && llm.max_concurrent.is_none() {
            return Ok(None);
        }
        let left = async || match budget {
            Some(budget) => {
                Ok(budget.saturating_sub(machine.progress(run_id).await?.usage().micro_usd))
            }
            None => Result::Ok(u64::MAX),
        };
        // No token is shorter than a byte.
        let input_tokens = (prompt.system.len() + prompt.user.len()) as u64;
        let highest_cost = llm.micro_usd(input_tokens, llm.max_tokens.into()).max(1);
        let most = llm.max_concurrent.unwrap_or(u32::MAX).into();
        let at_once = (left().await? / highest_cost).clamp(1, most) as u32;
        // The name is shared with workers of earlier releases.
        let permit = machine.limits().try_permit(format!("{run_id}:author"), at_once).await?;
        let permit = permit.ok_or_else(Halt::wait_for_a_permit)?;
        if left().await? == 0 {
            machine.control(run_id).run_out_of_budget(budget).await?;
            return Err(Halt::Wait(Duration::ZERO));
        }
        Ok(Some(permit))
    }
}
