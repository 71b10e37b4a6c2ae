//! What a campaign's destination already has. A collector reads that once, before the campaign
//! starts, and leaves it in the artifact store for the workers, who may not see the destination.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::json;
use slipway_recipes::dataset::{ManifestLine, instance_id};
use slipway_recipes::digest::Digest;
use slipway_recipes::task::task_name;
use slipway_recipes::vocabulary::{Skip, SkipReason};
use slipway_shared::data::{Campaign, Candidate, Screening, Shape, Stage};
use slipway_shared::queue::machine::Settled;
use slipway_shared::repos::git::Git;
use slipway_shared::support::fault::{Fault, Result};

use super::{held, remake};
use crate::destination::{Condition, Destination, NoTask, SKIPS};
use crate::work::context::Context;

/// One repository's part, by the names of its tasks.
#[derive(Default, Serialize, Deserialize)]
struct Known(BTreeMap<String, Verdict>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    /// With the commit that it was made from, if that is known.
    Task(Option<String>),
    /// With what `Campaign::skip_mark` gave.
    Skip(Stage, Skip, String),
    Rejected(String),
    /// A task from this commit, which other options shaped.
    OtherShape(String),
    /// A task from this commit, which is to stay whatever the options.
    Edited(String),
    /// What the stages before `author` found of this commit.
    Held(String, BTreeMap<Stage, Digest>),
}

pub async fn record(context: &Context, campaign: &Campaign, with_skips: bool) -> Result<()> {
    let (destination, recipe) =
        (Destination::of(&campaign.output, &context.settings)?, campaign.rules.recipe);
    let positions = campaign.repos.iter().zip(0..);
    let positions = HashMap::<String, u32>::from_iter(
        positions.map(|(repo, at)| (stem(&task_name(&repo.name, 0, recipe)).into(), at)),
    );
    let mut known = BTreeMap::<u32, Known>::new();
    let mut note = |task: &str, verdict| {
        if let Some(repo) = positions.get(stem(task)) {
            known.entry(*repo).or_default().0.insert(task.into(), verdict);
        }
    };
    destination.check_lists().await?;
    destination.withdraw_known_failures().await?;
    let (usable, mut restored) = (held::usable(campaign, &destination).await?, HashMap::new());
    for (task, file) in usable.into_iter().filter(|(task, _)| positions.contains_key(stem(task))) {
        if let Some((merge, outputs)) =
            held::restore(context, campaign, &destination, &file).await?
        {
            note(&task, Verdict::Held(merge.clone(), outputs));
            restored.insert(task, merge);
        }
    }
    for line in destination.lines::<NoTask>(SKIPS).await?.filter(|_| with_skips) {
        let (line, task) = line.map(|line| (line.clone(), line.task(recipe)))?;
        if let (Ok(reason), Some(mark)) = (line.reason.parse(), line.tried_under)
            // A held one stays skipped only if this very model has had its turn.
            && restored.get(&task).is_none_or(|merge| mark == campaign.skip_mark(line.stage, reason, merge))
        {
            note(&task, Verdict::Skip(line.stage, Skip { reason, detail: line.detail }, mark));
        }
    }
    let (listing, shape) = (destination.listing().await?, campaign.shape());
    for slot in listing.slots().iter().filter(|slot| positions.contains_key(stem(&slot.task))) {
        let line = listing.line(slot)?;
        let merge = line.merge_commit().map(String::from);
        let verdict = if !destination.has_task(&slot.task).await? {
            continue;
        } else if campaign.rules.remake {
            if !remake::is_due(&destination, slot, &line).await? {
                Verdict::Task(None)
            } else {
                remake::keep(context, campaign, &destination, &line).await?;
                Verdict::OtherShape(merge.unwrap_or_default())
            }
        } else if slot.edited_from.is_none() && has_shape(&line, &shape, campaign) {
            Verdict::Task(merge)
        } else if slot.edited_from.is_some()
            || destination.condition(&slot.task, &slot.digest).await? == Condition::Changed
        {
            merge.map_or(Verdict::Task(None), Verdict::Edited)
        } else {
            Verdict::OtherShape(merge.unwrap_or_default())
        };
        note(&slot.task, verdict);
    }
    for (task, rejection) in &listing.rejected {
        note(task, Verdict::Rejected(rejection.why.clone()));
    }
    for (repo, known) in known {
        let artifact = context.artifacts.put(&campaign.run_id, &known).await?;
        context.machine.facts(&campaign.run_id).put_if_absent(&fact(repo), artifact).await?;
    }
    Ok(())
}

impl Known {
    async fn of(context: &Context, campaign: &Campaign, repo: u32) -> Result<Self> {
        match context.machine.facts(&campaign.run_id).get::<Digest>(&fact(repo)).await? {
            Some(artifact) => context.artifacts.get(&campaign.run_id, artifact).await,
            None => Ok(Self::default()),
        }
    }
}

/// Refuses a repository whose tasks would take the names of another's: one of the same name, which
/// merged other changes under the same numbers.
pub async fn refuse_namesake(
    context: &Context,
    campaign: &Campaign,
    (repo, git): (u32, &Git),
    found: &[(Candidate, Screening)],
) -> Result<()> {
    let Known(known) = Known::of(context, campaign, repo).await?;
    let repo = &campaign.repos[repo as usize].name;
    for (candidate, _) in found {
        let name = task_name(repo, candidate.pr, campaign.rules.recipe);
        if let Some(Verdict::Task(Some(from)) | Verdict::Edited(from) | Verdict::OtherShape(from)) =
            known.get(&name)
            && candidate.commits.as_ref().is_some_and(|own| own.merge != *from)
            && git.resolve(from).is_err()
        {
            return Err(Fault::Permanent(format!(
                "the destination's {name} was made from commit {from:.12}, which this {repo} does not have. \
                 Give it a destination of its own, or its folder another name. If its history was rewritten, delete that task"
            )));
        }
    }
    Ok(())
}

/// Those of a repository's candidates that need not be tried from the start, by their numbers.
pub async fn among(
    context: &Context,
    campaign: &Campaign,
    repo: u32,
    found: &[(Candidate, Screening)],
) -> Result<HashMap<u64, Settled>> {
    let Known(known) = Known::of(context, campaign, repo).await?;
    let settled = |(candidate, _): &(Candidate, _)| {
        let name = task_name(
            &campaign.repos.get(repo as usize)?.name,
            candidate.pr,
            campaign.rules.recipe,
        );
        let merge = &candidate.commits.as_ref()?.merge;
        let settled = match known.get(&name)? {
            Verdict::Task(from) => {
                from.as_ref().is_none_or(|from| from == merge).then_some(Settled::Task)?
            }
            Verdict::Skip(stage, skip, mark)
                if *mark == campaign.skip_mark(*stage, skip.reason, merge) =>
            {
                Settled::Skip(*stage, skip.clone())
            }
            Verdict::Edited(_) => Settled::Task,
            Verdict::Held(from, outputs) if from == merge => Settled::Held(outputs.clone()),
            Verdict::Skip(..) | Verdict::OtherShape(_) | Verdict::Held(..) => return None,
            Verdict::Rejected(why) => {
                Settled::Skip(Stage::Source, SkipReason::Rejected.because(why))
            }
        };
        Some((candidate.pr, settled))
    };
    Ok(found.iter().filter_map(settled).collect())
}

/// A line of the first release tells only a few of its options.
fn has_shape(line: &ManifestLine, shape: &Shape, campaign: &Campaign) -> bool {
    if let Some(options) = line.options() {
        let options = Shape::from_iter(options);
        return if line.checks().is_empty() {
            campaign.accepts_older_shape(options)
        } else {
            options == *shape
        };
    }
    (campaign.rules.is_left_to_default("accept")
        || line.accept().is_none_or(|accept| json!(campaign.rules.accept) == accept))
        && line.author().is_none_or(|author| campaign.llm.author() == author)
        && line.reward().is_none_or(|reward| json!(campaign.rules.reward) == reward)
}

/// The part of a task's name that its repository gives.
fn stem(task: &str) -> &str {
    instance_id(task).rsplit_once('-').map_or(task, |(stem, _)| stem)
}

fn fact(repo: u32) -> String {
    format!("settled:{repo}")
}
