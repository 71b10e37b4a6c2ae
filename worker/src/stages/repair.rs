//! One step of the search for an environment: by the rules, and then by a model.

use chrono::NaiveDate;
use slipway_recipes::digest::Digest;
use slipway_recipes::repair::{Failure, Repairer, Repairs};
use slipway_recipes::states::States;
use slipway_recipes::toolchain::{NearestTag, Origin};
use slipway_shared::data::Campaign;
use slipway_shared::support::fault::Result;

use crate::model::Reply;
use crate::work::model_service::ModelService;
use crate::work::{Attempt, Work, damaged};

pub fn search<'a>(
    campaign: &'a Campaign,
    states: &'a States,
    committed: NaiveDate,
    tag: Option<&'a NearestTag>,
) -> Result<Repairer<'a>> {
    let default_image =
        campaign.default_image.as_ref().ok_or_else(|| damaged("a default image"))?;
    let (cutoff, test_scope) = (campaign.dependency_cutoff, campaign.rules.test_scope);
    let origin = Origin { default_image, cutoff, committed, tag, test_scope };
    Ok(Repairer::new(states, &campaign.rules, origin))
}

/// How the build that has just failed did so.
pub fn failed_build(work: &Work) -> Failure {
    let last = work.logs.last();
    let log = last.map(|log| log.text.clone()).unwrap_or_default();
    match last.and_then(|log| log.unavailable.clone()) {
        Some(packages) => Failure::Unavailable { packages, log },
        None => Failure::Build(log),
    }
}

/// What to try after a failure, if anything.
pub async fn next(
    work: &mut Work<'_>,
    search: &Repairer<'_>,
    repairs: &Repairs,
    failure: &Failure,
) -> Attempt<Option<Repairs>> {
    let by_rules = search.next(repairs, failure);
    let may_ask = work.campaign.rules.model_repair && search.has_rounds_left(repairs);
    if by_rules.is_some() || !may_ask || matches!(failure, Failure::SomeTests(_)) {
        return Ok(by_rules);
    }
    let Some(mut model) = ModelService::of(work)? else { return Ok(None) };
    // Logs differ from run to run, and a repeat of the stage must find the reply that it paid for.
    let name = format!("repair/{}", Digest::of(search.prompt(repairs, "", 1).user).short());
    let followed =
        match model.ask(&name, |shrink| search.prompt(repairs, failure.log(), shrink)).await? {
            Reply::Complete(reply) => search.follow(repairs, &reply),
            Reply::CutOff(_) => Err("it was cut off; raise llm.max_tokens".into()),
            Reply::Refused(why) => Err(format!("the model refused: {why}")),
        };
    Ok(followed.inspect_err(|why| work.log("the model's repair is not used", why)).ok())
}
