//! Finding an era's spec: building its first commit, and listing the tests, until nothing lacks.
//!
//! Each step is a fact in the ledger, so whoever takes the search over repeats no build and no call.

use serde::{Deserialize, Serialize};
use slipway_recipes::change::Suite;
use slipway_recipes::digest::Digest;
use slipway_recipes::repair::{Failure, Repairer, Repairs, sample_of_tests};
use slipway_recipes::states::States;
use slipway_recipes::vocabulary::Skip;
use slipway_shared::repos::mining::Era;

use super::observe::Rig;
use super::{layers, repair};
use crate::work::{Attempt, Halt, Work};

#[derive(Clone, Default, Serialize, Deserialize)]
struct Progress {
    /// What to try. `None` ends the search.
    next: Option<Repairs>,
    /// Of the specs that built, the one that listed most tests, and their number.
    best: Option<(Repairs, usize)>,
    /// The first failed build that the rules had no repair for, with its logs.
    unbuildable: Option<(Skip, Digest)>,
    has_blamed_source: bool,
    /// Whether the specs were only built, since the tests cannot be listed without being run.
    #[serde(default)]
    is_unlisted: bool,
}

/// What a pull request of the era starts from. If no spec builds, that is its skip.
pub async fn learned(work: &mut Work<'_>, era: &Era, own: &States) -> Attempt<Repairs> {
    let name = [&work.repo()?.name, &era.commit, own.layout.project_dir()];
    let name = format!("era:{}", Digest::of_parts(name));
    let found = match work.context.machine.facts(&work.lease.campaign).get(&name).await? {
        Some(found) => found,
        None => find(work, &name, era, &era.states(own)).await?,
    };
    match found {
        Progress { best: Some((repairs, _)), is_unlisted, .. } => {
            Ok(repairs.inherited(!is_unlisted))
        }
        Progress { unbuildable: Some((skip, logs)), has_blamed_source: false, .. } => {
            let why = format!("no spec builds {}, where the build files last changed", era.commit);
            work.log("the environment is given up", why);
            layers::show_stored_logs(work, logs, &skip).await?;
            Err(skip.into())
        }
        _ => Ok(Repairs::default()),
    }
}

async fn find(work: &mut Work<'_>, name: &str, era: &Era, states: &States) -> Attempt<Progress> {
    let _permit = layers::permit_to_find(work, name, 1).await?;
    let (campaign, facts) =
        (work.campaign.clone(), work.context.machine.facts(&work.lease.campaign));
    let search = repair::search(&campaign, states, era.committed, era.tag.as_ref())?;
    let (mut progress, mut number) =
        (Progress { next: Some(Repairs::default()), ..Progress::default() }, 0);
    while let Some(repairs) = progress.next.take() {
        let fact = format!("{name}:{number}");
        progress = match facts.get(&fact).await? {
            Some(known) => known,
            None => {
                facts
                    .put_if_absent(&fact, step(work, &search, states, repairs, progress).await?)
                    .await?
            }
        };
        number += 1;
    }
    let found = facts.put_if_absent(name, progress).await?;
    if found.best.is_none() && !found.has_blamed_source {
        work.logs.clear();
    }
    work.logs.iter_mut().for_each(|log| log.title += &format!(", at {:.10}", era.commit));
    Ok(found)
}

async fn step(
    work: &mut Work<'_>,
    search: &Repairer<'_>,
    states: &States,
    mut repairs: Repairs,
    mut progress: Progress,
) -> Attempt<Progress> {
    let earlier_logs = work.logs.len();
    let (failure, skip) = match list_tests(work, search, states, &repairs).await {
        Ok(listed) => {
            progress.is_unlisted = listed.is_none();
            let (count, failure) = listed.unwrap_or((0, Failure::SomeTests(String::new())));
            repairs.note_that_it_builds();
            if progress
                .best
                .as_ref()
                .is_none_or(|(_, most)| count > *most || (count == *most && count > 0))
            {
                progress.best = Some((repairs.clone(), count));
            }
            (failure, None)
        }
        Err(Halt::Skip(skip)) => (repair::failed_build(work), Some(skip)),
        Err(halt) => return Err(halt),
    };
    progress.next = repair::next(work, search, &repairs, &failure).await?;
    if let Some(skip) = skip {
        progress.has_blamed_source |= search.blames_source(&failure);
        if progress.unbuildable.is_none() && !search.mends(&repairs, &failure) {
            let logs = layers::store_logs_from(work, earlier_logs).await?;
            progress.unbuildable = Some((search.explained(skip, &failure), logs));
        }
    }
    Ok(progress)
}

/// How many tests there are, and what they lack, if they can be listed. A skip means that the spec does not build.
async fn list_tests(
    work: &mut Work<'_>,
    search: &Repairer<'_>,
    states: &States,
    repairs: &Repairs,
) -> Attempt<Option<(usize, Failure)>> {
    let (environment, _) = layers::environment(work, &search.resolution(repairs)).await?;
    if !Suite::new(states, &environment).can_be_listed() {
        return Ok(None);
    }
    let sample = sample_of_tests(states, &work.campaign.rules);
    let rig = Rig::start(work, &environment, states, 1).await?;
    let list = async {
        rig.choose_tests(sample.as_ref(), None).await?;
        rig.list().await
    };
    let report = rig.sandbox.until(list).await?;
    if !report.collection_errors.is_empty() {
        work.log(format!("listing the tests in {}", environment.label()), &report.output);
    }
    Ok(Some((report.outcomes.len(), Failure::of_listing(&report))))
}
