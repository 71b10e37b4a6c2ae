//! The two stages that read git: listing a repository's pull requests, and storing one's trees.

use slipway_recipes::diff::FileChange;
use slipway_recipes::digest::Digest;
use slipway_recipes::text::head;
use slipway_shared::fault::blocking;
use slipway_shared::git::{Freshness, Git};
use slipway_shared::mining::{mine, read_source};
use slipway_shared::stage::Stage;

use super::{Attempt, Work, still};

pub async fn expand(work: &Work<'_>) -> Attempt<()> {
    // The list is saved first, so that a worker who takes over goes on with the same one.
    let found = match work.saved(Stage::Expand).await? {
        Some(found) => found,
        None => {
            let (repo, campaign) = (work.repo()?.clone(), work.campaign.clone());
            let git = open(work, Freshness::Latest).await?;
            let found =
                blocking(move || mine(&git, &repo, &campaign.selection, &campaign.rules)).await?;
            work.checkpoint(&found).await?;
            found
        }
    };
    still(work.lease.record_candidates(&found).await?)
}

pub async fn read(work: &mut Work<'_>) -> Attempt<Digest> {
    let (campaign, commits) = (work.campaign.clone(), work.candidate()?.1.clone());
    let git =
        open(work, Freshness::Having(vec![commits.merge.clone(), commits.solved.clone()])).await?;
    let source = blocking(move || read_source(&git, &commits, &campaign.rules)).await??;
    let diff: String = source.states.source_changes().iter().map(FileChange::unified).collect();
    work.log("source change", head(&diff, 64 << 10));
    work.finish(source).await
}

async fn open(work: &Work<'_>, freshness: Freshness) -> Attempt<Git> {
    let (location, cache) = (&work.repo()?.location, &work.context.settings.cache_dir);
    if location.needs_fetch(cache, &freshness) {
        work.pace("git").await?;
    }
    Ok(location
        .open(cache, freshness, Some((&work.context.artifacts, &work.lease.campaign)))
        .await?)
}
