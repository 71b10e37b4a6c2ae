//! A campaign and its updates. Each update is a campaign of its own, named `NAME.u2`, `NAME.u3` and so on.

use std::collections::{HashMap, HashSet};

use futures::{Stream, StreamExt, TryStreamExt, stream};
use slipway_shared::data::{Campaign, Location, Repo};
use slipway_shared::queue::machine::{Phase, Status};
use slipway_shared::repos::git::Freshness;
use slipway_shared::repos::location;
use slipway_shared::repos::mining::survey;
use slipway_shared::support::fault::blocking;
use slipway_worker::work::tips::Tip;

use crate::store::{Found, edition_of};

const TIPS_AT_ONCE: usize = 16;
/// Counting a repository's new pull requests costs a fetch, and a few are enough to tell the user.
const MAX_COUNTED_REPOS: usize = 8;

/// The name of the update that follows `latest`.
pub fn after(latest: &str) -> String {
    let (name, number) = edition_of(latest);
    format!("{name}.u{}", number + 1)
}

/// Whether an update could do anything that running `latest` again would not.
pub async fn is_outdated(latest: &Found, given: &Campaign) -> anyhow::Result<bool> {
    let record = &latest.record;
    if record.fingerprint != given.fingerprint || record.cancelled {
        return Ok(true);
    }
    // By now a search may find others, and a clone may have been mended.
    let stored = latest.campaign().await?;
    let is_unread = |repo: &Repo| matches!(repo.location, Location::Unreadable(_));
    if names(&stored) != names(given) || stored.repos.iter().any(is_unread) {
        return Ok(true);
    }
    let mut standings = std::pin::pin!(standings(latest, &stored, given));
    while let Some((.., standing)) = standings.try_next().await? {
        if standing != Standing::Same {
            return Ok(true);
        }
    }
    Ok(false)
}

/// How many pull requests have been merged since a finished campaign read its repositories, at least.
/// A repository that cannot be reached counts as unchanged, since a rerun needs no network.
pub async fn new_pull_requests(found: &Found, given: &Campaign) -> anyhow::Result<usize> {
    if found.record.phase != Phase::Finished {
        return Ok(0);
    }
    let stored = found.campaign().await?;
    let moved = standings(found, &stored, given)
        .try_filter(|(.., standing)| std::future::ready(*standing == Standing::Moved));
    let mut count = 0;
    for (position, repo, _) in moved.take(MAX_COUNTED_REPOS).try_collect::<Vec<_>>().await? {
        let jobs = found.context.machine.jobs_of(&found.run_id, position);
        let known = jobs.try_filter_map(async |(_, job)| Ok(job.candidate.map(|own| own.pr)));
        let known: HashSet<u64> = known.try_collect().await?;
        let (repo, selection, rules) = (repo.clone(), given.selection, given.rules.clone());
        let Ok(git) =
            location::open(&repo.location, &found.context.settings, Freshness::Latest, None).await
        else {
            continue;
        };
        let now = blocking(move || survey(&git, &repo, &selection, &rules, Vec::new()))
            .await
            .unwrap_or_default();
        count += now.found.iter().filter(|own| !known.contains(&own.candidate.pr)).count();
    }
    Ok(count)
}

pub fn note_on(new_pull_requests: usize) -> Option<String> {
    let some = match new_pull_requests {
        0 => return None,
        1 => "1 new pull request has".into(),
        more => format!("{more} new pull requests have"),
    };
    Some(format!(
        "{some} been merged since this campaign began. Run it again with `--update` to add them."
    ))
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Same,
    Moved,
    ReadByAnotherRelease,
    Unreachable,
}

fn names(campaign: &Campaign) -> HashSet<&str> {
    campaign.repos.iter().map(|repo| &*repo.name).collect()
}

/// Each given repository that the campaign has read, with its position there.
fn standings<'a>(
    found: &'a Found,
    stored: &'a Campaign,
    given: &'a Campaign,
) -> impl Stream<Item = anyhow::Result<(u32, &'a Repo, Standing)>> + 'a {
    let (context, run_id) = (&found.context, &found.run_id);
    let of_repo = move |(position, repo): (u32, &'a Repo)| async move {
        let Some(then) = Tip::of(context.machine.facts(run_id), position).await? else {
            let expansion =
                std::pin::pin!(context.machine.jobs_of(run_id, position)).try_next().await?;
            let was_read = expansion.is_some_and(|(_, job)| job.status == Status::Done);
            return Ok((position, repo, if was_read { Standing::Moved } else { Standing::Same }));
        };
        let standing = match location::tip(&repo.location, &repo.git_ref, &context.settings).await {
            Ok(now) if !then.commit.starts_with(&now) => Standing::Moved,
            Ok(_) if then.was_read_by_this_release() => Standing::Same,
            Ok(_) => Standing::ReadByAnotherRelease,
            Err(_) => Standing::Unreachable,
        };
        Ok((position, repo, standing))
    };
    let given = HashMap::<_, _>::from_iter(given.repos.iter().map(|repo| (&repo.name, repo)));
    let read = (0..found.record.repos_started).zip(&stored.repos);
    let read = Vec::from_iter(read.filter_map(|(at, repo)| Some((at, *given.get(&repo.name)?))));
    stream::iter(read).map(of_repo).buffered(TIPS_AT_ONCE)
}
