//! The tasks that an earlier release's verifier grades, and the instructions to make them again with.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use slipway_recipes::author::Instruction;
use slipway_recipes::contrast::LeftOut;
use slipway_recipes::dataset::ManifestLine;
use slipway_recipes::task::{problem_statement, tags_of, task_name};
use slipway_recipes::vocabulary::ChangeId;
use slipway_shared::data::{Campaign, Settings, Shape};
use slipway_shared::support::fault::Result;

use crate::destination::{Condition, Destination, Slot};
use crate::work::context::Context;

#[derive(Serialize, Deserialize)]
pub struct Stored {
    pub instruction: Instruction,
    /// The options under which it was written.
    pub options: Shape,
}

/// For each of the campaign's repositories, the changes whose tasks are outdated and unedited.
pub async fn outdated(campaign: &Campaign, settings: &Settings) -> Result<Vec<Vec<u64>>> {
    let destination = Destination::of(&campaign.output, settings)?;
    let (listing, mut changes) =
        (destination.listing().await?, vec![Vec::new(); campaign.repos.len()]);
    let positions =
        HashMap::<_, _>::from_iter(campaign.repos.iter().map(|repo| &*repo.name).zip(0..));
    for slot in listing.slots() {
        let line = listing.line(slot)?;
        let ChangeId(change) = line.change();
        if let Some(&position) = positions.get(line.repo())
            && slot.task == task_name(line.repo(), change, campaign.rules.recipe)
            && is_due(&destination, slot, &line).await?
        {
            Vec::push(&mut changes[position], change);
        }
    }
    Ok(changes)
}

/// Whether a task is outdated, and nobody has edited it.
pub(super) async fn is_due(
    destination: &Destination,
    slot: &Slot,
    line: &ManifestLine,
) -> Result<bool> {
    Ok(slot.edited_from.is_none()
        && line.is_outdated()
        && destination.condition(&slot.task, &slot.digest).await? == Condition::Whole)
}

/// Leaves a task's instruction where the workers, who may not see the destination, will find it.
pub(super) async fn keep(
    context: &Context,
    campaign: &Campaign,
    destination: &Destination,
    line: &ManifestLine,
) -> Result<()> {
    let task = destination.read_task(line.task()).await?;
    let instruction = Instruction {
        text: problem_statement(&task),
        tags: tags_of(&task),
        labels: line.labels(),
        unfair_tests: line.left_out_as(LeftOut::NoFairInstruction).map(String::from).collect(),
        author: line.author().map(String::from),
        ..Instruction::default()
    };
    let mut options =
        Campaign::shape_of_instruction(line.options().into_iter().flatten().collect());
    // The first release's lines have no options.
    options.extend(
        line.author()
            .filter(|author| *author != "none" && line.options().is_none())
            .map(|author| ("llm".into(), author.into())),
    );
    let artifact =
        context.artifacts.put(&campaign.run_id, &Stored { instruction, options }).await?;
    context
        .machine
        .facts(&campaign.run_id)
        .put_if_absent(&fact(line.task()), artifact)
        .await
        .map(drop)
}

/// `None` unless the campaign makes this task again.
pub async fn stored(context: &Context, campaign: &Campaign, task: &str) -> Result<Option<Stored>> {
    if !campaign.rules.remake {
        return Ok(None);
    }
    match context.machine.facts(&campaign.run_id).get(&fact(task)).await? {
        Some(artifact) => context.artifacts.get(&campaign.run_id, artifact).await.map(Some),
        None => Ok(None),
    }
}

fn fact(task: &str) -> String {
    format!("instruction:{task}")
}
