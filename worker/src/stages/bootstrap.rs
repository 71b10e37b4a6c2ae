//! Chooses a pull request's environment, and builds its layer.
//!
//! It starts from what the era has learned. When `contrast` sends the job back, it repairs the spec.

use slipway_recipes::digest::Digest;
use slipway_recipes::repair::{Failure, Repairer, Repairs};
use slipway_recipes::vocabulary::{Skip, SkipReason};
use slipway_shared::data::Stage;
use slipway_shared::repos::mining::Source;

use super::{era, layers, repair};
use crate::work::outputs::{Bootstrapped, Contrasted, PassedOver};
use crate::work::{Attempt, Halt, Work, damaged};

pub async fn run(work: &mut Work<'_>) -> Attempt<Digest> {
    layers::wait_again_if_need_be(work).await?;
    let source: Source = work.input(Stage::Source).await?;
    let passed_over = match work.evidence().await? {
        Some(Contrasted::FellBack(passed_over)) => passed_over,
        _ => Vec::new(),
    };
    let found = next_environment(work, &source, passed_over).await;
    if let Err(Halt::Wait(_)) = found {
        layers::note_a_wait(work, String::new()).await?;
    }
    work.finish(found?).await
}

/// The first environment after those `passed_over` whose layer builds, and that is not one of theirs.
async fn next_environment(
    work: &mut Work<'_>,
    source: &Source,
    mut passed_over: Vec<PassedOver>,
) -> Attempt<Bootstrapped> {
    let campaign = work.campaign.clone();
    let search = repair::search(&campaign, &source.states, source.committed, source.tag.as_ref())?;
    loop {
        let repairs = match (passed_over.last(), &source.era) {
            (None, Some(era)) => Some(era::learned(work, era, &source.states).await?),
            (None, None) => Some(Repairs::default()),
            (Some(last), _) => {
                let unknown =
                    (Repairs::of_guess(passed_over.len() - 1), Failure::Tests(String::new()));
                let (repairs, failure) = last.attempt.as_ref().unwrap_or(&unknown);
                repair::next(work, &search, repairs, failure).await?
            }
        };
        let Some(repairs) = repairs else {
            return Err(most_useful(&search, passed_over)
                .ok_or_else(|| damaged("an environment"))?
                .into());
        };
        let resolution = search.resolution(&repairs);
        let label = resolution.unpinned.label();
        let (environment, pins) = match layers::environment(work, &resolution).await {
            Ok(built) => built,
            Err(Halt::Skip(skip)) => {
                let attempt = Some((repairs, repair::failed_build(work)));
                passed_over.push(PassedOver { label, layer: None, skip, attempt });
                continue;
            }
            Err(halt) => return Err(halt),
        };
        let key = Some(environment.key());
        if let Some(same) = passed_over.iter().find(|earlier| earlier.layer == key).cloned() {
            let attempt = same.attempt.map(|(_, failure)| (repairs, failure));
            passed_over.push(PassedOver { label, attempt, ..same });
            continue;
        }
        work.log("spec", search.spec(&repairs).as_profile());
        if !repairs.story().is_empty() {
            work.log("repairs", repairs.story().join("\n"));
        }
        work.log(format!("pins of layer {}: {label}", resolution.key.short()), pins);
        return Ok(Bootstrapped { environment, passed_over, repairs: Some(repairs) });
    }
}

/// An environment in which the tests ran says more than one that did not build, and a failure that
/// no repair answered says more than one that was mended. What the sandbox lacks comes first.
fn most_useful(search: &Repairer, passed_over: Vec<PassedOver>) -> Option<Skip> {
    let rank = |passed: &PassedOver| {
        let Some((repairs, failure)) = &passed.attempt else { return (true, false, false) };
        let has_not_built = passed.skip.reason == SkipReason::BootstrapFailed;
        let is_unavailable = matches!(failure, Failure::Unavailable { .. });
        (!is_unavailable, search.mends(repairs, failure), has_not_built)
    };
    let PassedOver { skip, attempt, .. } = passed_over.into_iter().min_by_key(rank)?;
    let failure = attempt.map_or(Failure::Tests(String::new()), |(_, failure)| failure);
    Some(search.explained(skip, &failure))
}
