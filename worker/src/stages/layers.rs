//! Pinning a spec's dependencies, and building their layer, once for all who share it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use slipway_recipes::digest::Digest;
use slipway_recipes::plan::VENV;
use slipway_recipes::toolchain::{Environment, PINS_FILE, Resolution};
use slipway_recipes::vocabulary::Skip;
use slipway_shared::data::{Log, Stage};
use slipway_shared::metrics::process;
use slipway_shared::queue::machine::Permit;
use slipway_shared::support::fault::Result;

use crate::work::{Attempt, Halt, Work};

const WAIT_FOR_BUILDER: Duration = Duration::from_millis(500);

/// What the ledger knows of a layer. A worker that lacks the layer rebuilds it from the pins.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Layer {
    Pinned(String),
    /// With the artifact that holds the logs.
    Failed(Skip, Digest),
}

/// If the build fails, its log is the last of the work's.
pub async fn environment(
    work: &mut Work<'_>,
    resolution: &Resolution,
) -> Attempt<(Environment, String)> {
    let known = work.logs.len();
    match layer(work, resolution).await? {
        Layer::Pinned(pins) => Ok((resolution.environment(&pins), pins)),
        Layer::Failed(skip, logs) => {
            work.logs.truncate(known);
            show_stored_logs(work, logs, &skip).await?;
            Err(skip.into())
        }
    }
}

pub async fn store_logs_from(work: &Work<'_>, first: usize) -> Result<Digest> {
    work.context.artifacts.put(&work.lease.campaign, &work.logs[first..].to_vec()).await
}

/// The verdict stands even if its logs are lost.
pub async fn show_stored_logs(work: &mut Work<'_>, logs: Digest, skip: &Skip) -> Result<()> {
    let logs = work.context.artifacts.find::<Vec<Log>>(&work.lease.campaign, logs).await?;
    work.logs.extend(logs.unwrap_or_else(|| vec![Log::new("the log's end", &skip.detail)]));
    Ok(())
}

async fn layer(work: &mut Work<'_>, resolution: &Resolution) -> Attempt<Layer> {
    let facts = work.context.machine.facts(&work.lease.campaign);
    let name = format!("layer:{}", resolution.key);
    let known = async || {
        let layer: Option<Layer> = facts.get(&name).await?;
        Attempt::Ok(layer.inspect(|_| process::layer_looked_up(true)))
    };
    if let Some(layer) = known().await? {
        return Ok(layer);
    }
    let permit = permit_to_find(work, &name, 1).await?;
    if let Some(layer) = known().await? {
        return Ok(layer);
    }
    process::layer_looked_up(false);
    let earlier_logs = work.logs.len();
    let layer = match build(work, resolution).await {
        Ok(pins) => Layer::Pinned(pins),
        // Where the project's own code ran, another commit with the same key may well succeed.
        Err(Halt::Skip(skip)) if !resolution.runs_project => {
            Layer::Failed(skip, store_logs_from(work, earlier_logs).await?)
        }
        Err(halt) => {
            permit.give_back().await;
            return Err(halt);
        }
    };
    Ok(facts.put_if_absent(&name, layer).await?)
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

/// The right to find out a fact of the campaign's. While `most` other jobs have it, this one waits.
pub async fn permit_to_find(work: &Work<'_>, fact: &str, most: u32) -> Attempt<Permit> {
    let name = format!("{}:{fact}", work.lease.campaign);
    if let Some(permit) = work.context.machine.limits().try_permit(name.clone(), most).await? {
        return Ok(permit);
    }
    note_a_wait(work, name).await?;
    Err(Halt::Wait(WAIT_FOR_BUILDER))
}

/// Records a permit that this job has waited for. The empty name stands for any other wait.
pub async fn note_a_wait(work: &Work<'_>, permit: String) -> Result<()> {
    let waits = earlier_waits(work).await?;
    if !waits.contains(&permit) {
        let facts = work.context.machine.facts(&work.lease.campaign);
        facts.put_if_absent(&wait_fact(work, waits.len()), permit).await?;
    }
    Ok(())
}

/// Asks only the ledger, since a job that waits comes round twice a second.
pub async fn wait_again_if_need_be(work: &mut Work<'_>) -> Attempt<()> {
    let waits = earlier_waits(work).await?;
    for permit in waits.iter().filter(|permit| !permit.is_empty()) {
        if work.context.machine.limits().taken(permit).await? > 0 {
            return Err(Halt::Wait(WAIT_FOR_BUILDER));
        }
    }
    if waits.is_empty() { Ok(()) } else { work.provider().await.map(drop) }
}

async fn earlier_waits(work: &Work<'_>) -> Result<Vec<String>> {
    let (facts, mut waits) = (work.context.machine.facts(&work.lease.campaign), Vec::new());
    while let Some(permit) = facts.get(&wait_fact(work, waits.len())).await? {
        waits.push(permit);
    }
    Ok(waits)
}

fn wait_fact(work: &Work, number: usize) -> String {
    let job = &work.lease.job;
    let source = job.outputs.get(&Stage::Source).map(Digest::to_string).unwrap_or_default();
    format!("waited:{source}:{}:{number}", job.rounds.len())
}
