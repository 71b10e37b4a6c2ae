//! Finding a repository's merged pull requests in git, and screening them.

mod era;
mod history;
mod screener;
mod source;
#[cfg(test)]
mod tests;
mod trees;

use std::panic::resume_unwind;

use slipway_recipes::rules::{Recipe, Rules};
use slipway_recipes::text::head;
use slipway_recipes::verdict::{SkipReason, Verdict};

use crate::data::campaign::{Campaign, Repo, Selection};
pub use crate::data::candidate::{Candidate, Commits, Screening};
use crate::repos::forge::Forge;
pub use crate::repos::forge::Landing;
use crate::repos::forge::github::GitHub;
use crate::repos::git::Git;
pub use crate::repos::submodules::Submodules;
use crate::support::fault::{Result, blocking};
pub use era::Era;
use history::{History, Merged};
use screener::Screener;
pub use source::{Source, read_described, read_source, read_with_submodules};

/// Each has a `git` of its own, and a cache of trees.
const MAX_SCREENERS: usize = 8;
const MIN_SHARE: usize = 200;
/// Pull requests whose trees are read together.
const PAGE: usize = 24;

/// [`mine_on`], for GitHub alone.
pub async fn mine_with(
    github: Option<&GitHub>,
    git: Git,
    repo: &Repo,
    campaign: &Campaign,
) -> Result<Vec<(Candidate, Screening)>> {
    mine_on(github.map(|github| github as _), git, repo, campaign).await
}

/// [`mine`], after asking the repository's forge, if it has one, where pull requests landed.
pub async fn mine_on(
    forge: Option<&dyn Forge>,
    git: Git,
    repo: &Repo,
    campaign: &Campaign,
) -> Result<Vec<(Candidate, Screening)>> {
    let (repo, selection, rules) = (repo.clone(), campaign.selection, campaign.rules.clone());
    let landings = match forge {
        Some(forge) => {
            forge.landings(&repo, &git.resolve(&repo.git_ref)?, selection.max_prs).await?
        }
        None => Vec::new(),
    };
    blocking(move || mine(&git, &repo, &selection, &rules, landings)).await
}

/// The repository's pull requests in candidate order: as listed, or else newest first.
pub fn mine(
    git: &Git,
    repo: &Repo,
    selection: &Selection,
    rules: &Rules,
    landings: Vec<Landing>,
) -> Result<Vec<(Candidate, Screening)>> {
    let history = History::new(git, &repo.git_ref, landings)?;
    let found = match &repo.pr_numbers[..] {
        [] => history.newest(selection.history_limit, selection.max_prs)?,
        numbers => history.numbered(numbers, repo.git_ref == "HEAD")?,
    };
    // Each pull request is screened by itself, so a long list is shared out among the cores.
    let cores = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_SCREENERS);
    let share = found.len().div_ceil(cores).max(MIN_SHARE);
    let screened: Result<Vec<_>> = std::thread::scope(|scope| {
        let start = |part| scope.spawn(move || screen(git, repo, rules, part));
        let screeners = Vec::from_iter(found.chunks(share).map(start));
        screeners
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
            .collect()
    });
    let mut all = screened?.concat();
    let to_try = all.iter_mut().filter(|(_, screening)| *screening == Screening::Try);
    for (candidate, screening) in to_try.skip(selection.max_candidates) {
        (candidate.commits, *screening) = (None, Screening::BeyondLimit);
    }
    Ok(all)
}

fn screen(
    git: &Git,
    repo: &Repo,
    rules: &Rules,
    found: &[(u64, Option<Merged>)],
) -> Result<Vec<(Candidate, Screening)>> {
    let (mut screener, mut screened) = (Screener::new(git, rules)?, Vec::new());
    for page in found.chunks(PAGE) {
        let pair = |(_, merged): &(u64, Option<Merged>)| match merged {
            Some(merged) => pair(git, &mut screener, merged, rules.recipe),
            None => Ok(Err(SkipReason::NotMerged.because(format!(
                "no merge or squash commit of it is on the first-parent line of {}",
                repo.git_ref
            )))),
        };
        let pairs: Vec<Verdict<Commits>> = page.iter().map(pair).collect::<Result<_>>()?;
        let paired = page.iter().zip(&pairs);
        let paired =
            paired.filter_map(|((_, merged), pair)| merged.as_ref().zip(pair.as_ref().ok()));
        let mut verdicts = screener.screen(&Vec::from_iter(paired))?.into_iter();
        for ((pr, merged), pair) in page.iter().zip(pairs) {
            let title = merged.as_ref().map(|merged| history::title_and_body(&merged.commit).0);
            let title = head(&title.unwrap_or_default(), 100).into();
            let judged = |commits| verdicts.next().expect("each pair has one").map(|()| commits);
            let (commits, screening) = match pair.and_then(judged) {
                Ok(commits) => (Some(commits), Screening::Try),
                Err(skip) => (None, Screening::Skip(skip)),
            };
            screened.push((Candidate { pr: *pr, title, commits, about: None }, screening));
        }
    }
    Ok(screened)
}

/// The two commits to compare. Without a head that landed, a squashed pull request is its squash commit.
fn pair(
    git: &Git,
    screener: &mut Screener,
    merged: &Merged,
    recipe: Recipe,
) -> Result<Verdict<Commits>> {
    let Some(before) = merged.before.as_ref().map(|before| before.id.clone()) else {
        return Ok(Err(SkipReason::ReversalFailed
            .because("the commit before it is missing, or cannot be told")));
    };
    let merge = merged.commit.id.clone();
    let (base, solved) = match (recipe, &merged.head) {
        (Recipe::SweGen, Some(head)) if screener.has_landed(git, &before, &merge, head)? => {
            match &git.merge_bases(&before, head)?[..] {
                [base] => (base.clone(), head.clone()),
                bases => {
                    let detail = format!(
                        "its head has {} merge bases with the branch, not one",
                        bases.len()
                    );
                    return Ok(Err(SkipReason::ReversalFailed.because(detail)));
                }
            }
        }
        _ => (before, merge.clone()),
    };
    Ok(Ok(Commits { base, solved, merge, head: merged.head.clone() }))
}
