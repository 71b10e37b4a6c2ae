//! Pins a pull request's dependencies, and builds their layer, once for all who share it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use slipway_recipes::digest::Digest;
use slipway_recipes::plan::VENV;
use slipway_recipes::python::environment::{Origin, PINS_FILE, Resolution};
use slipway_recipes::verdict::Skip;
use slipway_shared::metrics::process;
use slipway_shared::mining::Source;
use slipway_shared::stage::Stage;

use super::{Attempt, Halt, Work, damaged};
use crate::outputs::Log;

const WAIT_FOR_BUILDER: Duration = Duration::from_millis(500);

/// What the ledger knows of a layer. A worker that lacks the layer rebuilds it from the pins.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Layer {
    Pinned(Vec<String>),
    /// With the artifact that holds the logs.
    Failed(Skip, Digest),
}

pub async fn run(work: &mut Work<'_>) -> Attempt<Digest> {
    let source: Source = work.input(Stage::Source).await?;
    let campaign = work.campaign.clone();
    let origin = Origin {
        base_image: campaign
            .rules
            .profile
            .base_image
            .as_ref()
            .ok_or_else(|| damaged("a base image"))?,
        cutoff: campaign.dependency_cutoff,
        committed: source.committed,
        tag: source.tag.as_ref(),
    };
    let resolution = Resolution::new(&source.states, &campaign.rules.profile, &origin);
    match layer(work, &resolution).await? {
        Layer::Pinned(pins) => {
            work.log(format!("pins of layer {}", resolution.key.short()), pins.join("\n"));
            work.finish(resolution.environment(pins)).await
        }
        Layer::Failed(skip, logs) => {
            work.logs = work.context.artifacts.get::<Vec<Log>>(&campaign.run_id, logs).await?;
            Err(skip.into())
        }
    }
}

async fn layer(work: &mut Work<'_>, resolution: &Resolution) -> Attempt<Layer> {
    let (machine, campaign) = (&work.context.machine, work.lease.campaign.as_str());
    let name = format!("layer:{}", resolution.key);
    let known = async || {
        let layer: Option<Layer> = machine.shared_fact(campaign, &name).await?;
        Attempt::Ok(layer.inspect(|_| process::layer_looked_up(true)))
    };
    if let Some(layer) = known().await? {
        return Ok(layer);
    }
    let permit = machine.try_permit(format!("{campaign}:{name}"), 1).await?;
    let _permit = permit.ok_or(Halt::Wait(WAIT_FOR_BUILDER))?;
    if let Some(layer) = known().await? {
        return Ok(layer);
    }
    process::layer_looked_up(false);
    let layer = match build(work, resolution).await {
        Ok(pins) => Layer::Pinned(pins),
        // Where the project's own code ran, another commit with the same key may well succeed.
        Err(Halt::Skip(skip)) if !resolution.runs_project => {
            Layer::Failed(skip, work.context.artifacts.put(campaign, &work.logs).await?)
        }
        Err(halt) => return Err(halt),
    };
    Ok(machine.settle_fact(campaign, &name, layer).await?)
}

async fn build(work: &mut Work<'_>, resolution: &Resolution) -> Attempt<Vec<String>> {
    let provider = work.provider().await?;
    let resolved =
        work.built("resolving the dependencies", provider.ensure_image(&resolution.plan).await?)?;
    let sandbox = work.start(&*resolved, Duration::ZERO).await?;
    let files = sandbox.until(sandbox.get(VENV, &[PINS_FILE])).await?;
    let pins = resolution.pins(&files.text(PINS_FILE).unwrap_or_default());
    let layer = resolution.environment(pins.clone()).layer();
    work.built("installing the dependencies", provider.ensure_image(&layer).await?)?;
    Ok(pins)
}
