//! Pins a pull request's dependencies, and builds their layer, once for all who share it.
//!
//! When `contrast` sends a job back, this goes on to the language's next environment.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use slipway_recipes::digest::Digest;
use slipway_recipes::environment::{Origin, PINS_FILE, Resolution};
use slipway_recipes::plan::VENV;
use slipway_recipes::verdict::{Skip, SkipReason};
use slipway_shared::metrics::process;
use slipway_shared::mining::Source;
use slipway_shared::stage::Stage;

use crate::outputs::{Bootstrapped, Contrasted, Log, PassedOver};
use crate::work::{Attempt, Halt, Work, damaged};

const WAIT_FOR_BUILDER: Duration = Duration::from_millis(500);

/// What the ledger knows of a layer. A worker that lacks the layer rebuilds it from the pins.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Layer {
    Pinned(String),
    /// With the artifact that holds the logs.
    Failed(Skip, Digest),
}

pub async fn run(work: &mut Work<'_>) -> Attempt<Digest> {
    wait_again_if_need_be(work).await?;
    let source: Source = work.input(Stage::Source).await?;
    let passed_over = match work.evidence().await? {
        Some(Contrasted::FellBack(passed_over)) => passed_over,
        _ => Vec::new(),
    };
    let bootstrapped = next_environment(work, &source, passed_over).await?;
    work.finish(bootstrapped).await
}

/// The fact that lists the layers which a job that has had to wait will try, in order.
fn wanted_layers(work: &Work) -> String {
    let job = &work.lease.job;
    let source = job.outputs.get(&Stage::Source).map(Digest::to_string).unwrap_or_default();
    format!("wants:{source}:{}", job.rounds.len())
}

/// The name of a layer's fact, and that of the permit to build it.
fn names_of(work: &Work, key: Digest) -> (String, String) {
    (format!("layer:{key}"), format!("{}:layer:{key}", work.lease.campaign))
}

/// Asks only the ledger, since a job that waits comes round twice a second.
async fn wait_again_if_need_be(work: &mut Work<'_>) -> Attempt<()> {
    let (machine, lease) = (&work.context.machine, work.lease);
    let facts = machine.facts(&lease.campaign);
    for key in facts.get::<Vec<Digest>>(&wanted_layers(work)).await?.unwrap_or_default() {
        let (name, permit) = names_of(work, key);
        match facts.get(&name).await? {
            Some(Layer::Failed(..)) => {}
            Some(Layer::Pinned(_)) => break,
            None if machine.limits().taken(&permit).await? > 0 => {
                return Err(Halt::Wait(WAIT_FOR_BUILDER));
            }
            None => return work.provider().await.map(drop),
        }
    }
    Ok(())
}

/// The first environment after those `passed_over` whose layer builds, and is not one of theirs.
async fn next_environment(
    work: &mut Work<'_>,
    source: &Source,
    mut passed_over: Vec<PassedOver>,
) -> Attempt<Bootstrapped> {
    let (campaign, states) = (work.campaign.clone(), &source.states);
    let origin = Origin {
        default_image: campaign.default_image.as_ref().ok_or_else(|| damaged("a default image"))?,
        cutoff: campaign.dependency_cutoff,
        committed: source.committed,
        tag: source.tag.as_ref(),
    };
    let resolutions = states.layout.language.resolutions(states, &campaign.rules.profile, &origin);
    let untried = resolutions.get(passed_over.len()..).unwrap_or_default();
    for resolution in untried {
        let label = resolution.unpinned.label();
        let pins = match pins(work, resolution).await {
            Ok(pins) => pins,
            Err(Halt::Skip(skip)) => {
                passed_over.push(PassedOver { label, layer: None, skip });
                continue;
            }
            Err(Halt::Wait(wait)) => {
                let keys = Vec::from_iter(untried.iter().map(|resolution| resolution.key));
                let facts = work.context.machine.facts(&work.lease.campaign);
                facts.put_if_absent(&wanted_layers(work), keys).await?;
                return Err(Halt::Wait(wait));
            }
            Err(halt) => return Err(halt),
        };
        let environment = resolution.environment(&pins);
        let layer = Some(environment.layer().key());
        if let Some(same) = passed_over.iter().find(|earlier| earlier.layer == layer) {
            passed_over.push(PassedOver { label, ..same.clone() });
            continue;
        }
        work.log(format!("pins of layer {}: {label}", resolution.key.short()), pins);
        return Ok(Bootstrapped { environment, passed_over });
    }
    // An environment in which the tests ran says more than one that did not build.
    let skips = passed_over.into_iter().map(|passed| passed.skip);
    let most_useful = skips.min_by_key(|skip| skip.reason == SkipReason::BootstrapFailed);
    Err(most_useful.ok_or_else(|| damaged("an environment"))?.into())
}

async fn pins(work: &mut Work<'_>, resolution: &Resolution) -> Attempt<String> {
    let known = work.logs.len();
    match layer(work, resolution).await? {
        Layer::Pinned(pins) => Ok(pins),
        Layer::Failed(skip, logs) => {
            work.logs.truncate(known);
            // The verdict stands even if its logs are lost.
            let logs = work.context.artifacts.find::<Vec<Log>>(&work.lease.campaign, logs).await?;
            work.logs.extend(logs.unwrap_or_default());
            Err(skip.into())
        }
    }
}

async fn layer(work: &mut Work<'_>, resolution: &Resolution) -> Attempt<Layer> {
    let (machine, campaign) = (&work.context.machine, work.lease.campaign.as_str());
    let (name, permit) = names_of(work, resolution.key);
    let known = async || {
        let layer: Option<Layer> = machine.facts(campaign).get(&name).await?;
        Attempt::Ok(layer.inspect(|_| process::layer_looked_up(true)))
    };
    if let Some(layer) = known().await? {
        return Ok(layer);
    }
    let permit = machine.limits().try_permit(permit, 1).await?;
    let _permit = permit.ok_or(Halt::Wait(WAIT_FOR_BUILDER))?;
    if let Some(layer) = known().await? {
        return Ok(layer);
    }
    process::layer_looked_up(false);
    let earlier_logs = work.logs.len();
    let layer = match build(work, resolution).await {
        Ok(pins) => Layer::Pinned(pins),
        // Where the project's own code ran, another commit with the same key may well succeed.
        Err(Halt::Skip(skip)) if !resolution.runs_project => Layer::Failed(
            skip,
            work.context.artifacts.put(campaign, &work.logs[earlier_logs..].to_vec()).await?,
        ),
        Err(halt) => return Err(halt),
    };
    Ok(machine.facts(campaign).put_if_absent(&name, layer).await?)
}

async fn build(work: &mut Work<'_>, resolution: &Resolution) -> Attempt<String> {
    let (provider, label) = (work.provider().await?, resolution.unpinned.label());
    let mut pins = String::new();
    if let Some(plan) = &resolution.plan {
        let resolved =
            work.built(&format!("resolving for {label}"), provider.ensure_image(plan).await?)?;
        let sandbox = work.start(&*resolved, Duration::ZERO).await?;
        let files = sandbox.until(sandbox.get(VENV, &[PINS_FILE])).await?;
        pins = files.text(PINS_FILE).unwrap_or_default().into();
    }
    let layer = resolution.environment(&pins).layer();
    work.built(
        &format!("installing the dependencies for {label}"),
        provider.ensure_image(&layer).await?,
    )?;
    Ok(pins)
}
