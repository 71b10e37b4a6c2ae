//! The two stages that read git: listing a repository's pull requests, and storing one's trees.

use std::collections::HashMap;

use slipway_recipes::diff::FileChange;
use slipway_recipes::digest::Digest;
use slipway_recipes::states::Divided;
use slipway_recipes::text::head;
use slipway_recipes::vocabulary::ChangeId;
use slipway_shared::data::{Candidate, Screening, Stage};
use slipway_shared::queue::machine::Settled;
use slipway_shared::repos::forge::Forge;
use slipway_shared::repos::git::{Freshness, Git};
use slipway_shared::repos::location;
use slipway_shared::repos::mining::{mine_on, read_source};
use slipway_shared::repos::submodules::Submodules;
use slipway_shared::support::fault::{Result, blocking};

use crate::collector::settled;
use crate::work::outputs::{DIFF_LOG, TESTS_DIFF_LOG};
use crate::work::tips::Tip;
use crate::work::{Attempt, Work, stop_if_lost};

pub async fn expand(work: &Work<'_>) -> Attempt<()> {
    // The list is saved first, so that a worker who takes over goes on with the same one.
    let found = match work.saved(Stage::Expand).await? {
        Some(found) => found,
        None => {
            let found = find(work).await?;
            work.checkpoint(&found).await?;
            found
        }
    };
    stop_if_lost(work.lease.record_candidates(&found, &settled_among(work, &found).await?).await?)
}

async fn settled_among(
    work: &Work<'_>,
    found: &[(Candidate, Screening)],
) -> Result<HashMap<u64, Settled>> {
    settled::among(work.context, &work.campaign, work.lease.id.repo(), found).await
}

/// The tip is recorded first, so that what lands meanwhile is never taken for read.
async fn mine(
    work: &Work<'_>,
    forge: Option<&dyn Forge>,
    git: Git,
) -> Result<Vec<(Candidate, Screening)>> {
    let (repo, facts) = (work.repo()?, work.context.machine.facts(&work.lease.campaign));
    Tip::record(facts, work.lease.id.repo(), git.resolve(&repo.git_ref)?).await?;
    let found = mine_on(forge, git.clone(), repo, &work.campaign).await?;
    let own = (work.lease.id.repo(), &git);
    settled::refuse_namesake(work.context, &work.campaign, own, &found).await.map(|()| found)
}

async fn find(work: &Work<'_>) -> Attempt<Vec<(Candidate, Screening)>> {
    let (repo, campaign) = (work.repo()?, &work.campaign);
    let Some(forge) = work.forge()? else {
        return Ok(mine(work, None, open(work, Freshness::Latest).await?).await?);
    };
    let ask = async {
        forge.check().await?;
        let git =
            location::open(&repo.location, &work.context.settings, Freshness::Latest, None).await?;
        let found = mine(work, Some(&*forge), git).await?;
        let settled = settled_among(work, &found).await?;
        let to_try = found.iter().filter(|(own, _)| !settled.contains_key(&own.pr)).filter_map(
            |(candidate, _)| {
                Some((ChangeId(candidate.pr).number()?, candidate.commits.as_ref()?.merge.clone()))
            },
        );
        Ok((forge.about(&to_try.collect()).await?, found))
    };
    let (descriptions, mut found) = work.call(forge.service(), ask).await?;
    for (candidate, _) in &mut found {
        if let Some(about) = descriptions.get(&candidate.pr) {
            candidate.title = head(&about.title, 100).into();
            candidate.about = Some(work.context.artifacts.put(&campaign.run_id, about).await?);
        }
    }
    Ok(found)
}

pub async fn read(work: &mut Work<'_>) -> Attempt<Digest> {
    let (campaign, commits) = (work.campaign.clone(), work.candidate()?.1.clone());
    let git =
        open(work, Freshness::Having(vec![commits.merge.clone(), commits.solved.clone()])).await?;
    let about = match work.candidate()?.0.about {
        Some(artifact) => Some(work.context.artifacts.get(&campaign.run_id, artifact).await?),
        None => None,
    };
    let (location, settings) = (work.repo()?.location.clone(), work.context.settings.clone());
    let read = move || {
        let submodules =
            Submodules::of(&location, &git, &campaign.rules.submodule_hosts, &settings);
        read_source(&git, &commits, &campaign.rules, about, Some(&submodules))
    };
    let source = blocking(read).await??;
    for (path, why) in &source.left_out {
        work.log(format!("{path} is left out"), why);
    }
    let Divided { source: fix, tests } = source.states.divided();
    for (title, changes) in [(DIFF_LOG, fix), (TESTS_DIFF_LOG, tests)] {
        work.log(
            title,
            head(&String::from_iter(changes.iter().map(FileChange::unified)), 64 << 10),
        );
    }
    work.finish(source).await
}

async fn open(work: &Work<'_>, freshness: Freshness) -> Attempt<Git> {
    let (location, settings) = (&work.repo()?.location, &work.context.settings);
    if location::needs_fetch(location, &settings.cache_dir, &freshness) {
        work.pace("git").await?;
    }
    let uploads = Some((&work.context.artifacts, &*work.lease.campaign));
    Ok(location::open(location, settings, freshness, uploads).await?)
}
