//! Finding a repository's merged pull requests in git, and screening them.

mod history;
mod trees;

use std::panic::resume_unwind;

use serde::{Deserialize, Serialize};
use slipway_recipes::digest::Digest;
use slipway_recipes::rules::{Recipe, Rules};
use slipway_recipes::text::head;
use slipway_recipes::verdict::{Skip, SkipReason, Verdict};

use crate::campaign::{Campaign, Repo, Selection};
use crate::fault::{Result, blocking};
use crate::git::Git;
use crate::github::GitHub;
use history::{History, Merged};
use trees::Screener;
pub use trees::{Source, read_source};

/// Each has a `git` of its own, and a cache of trees.
const MAX_SCREENERS: usize = 8;
const MIN_SHARE: usize = 200;
/// Pull requests whose trees are read together.
const PAGE: usize = 24;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Candidate {
    pub pr: u64,
    pub title: String,
    /// Kept only for a pull request that will be tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commits: Option<Commits>,
    /// The artifact that holds what GitHub says of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub about: Option<Digest>,
}

/// Where GitHub says that a pull request landed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Landing {
    pub pr: u64,
    /// The merge commit, the squash commit, or the last of a rebased series.
    pub merge: String,
    pub head: String,
    /// How many commits it has, if that is known.
    pub commits: Option<u64>,
}

/// `base` and `solved` belong together: all that differs between them is the pull request's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commits {
    pub base: String,
    pub solved: String,
    /// Where the pull request landed on the branch.
    pub merge: String,
    /// The last of its own commits, if git still has them.
    pub head: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Screening {
    Try,
    Skip(Skip),
    /// It passed, but `max_candidates` others did first.
    BeyondLimit,
}

/// [`mine`], after asking GitHub where pull requests landed, if the repository is there.
pub async fn mine_with(
    github: Option<&GitHub>,
    git: Git,
    repo: &Repo,
    campaign: &Campaign,
) -> Result<Vec<(Candidate, Screening)>> {
    let (repo, selection, rules) = (repo.clone(), campaign.selection, campaign.rules.clone());
    let landings = match github {
        Some(github) => {
            github.landings(&repo, &git.resolve(&repo.git_ref)?, selection.max_prs).await?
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
            Some(merged) => pair(git, merged, rules.recipe),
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

/// The two commits to compare. Without its own head, a squashed pull request is its squash commit.
fn pair(git: &Git, merged: &Merged, recipe: Recipe) -> Result<Verdict<Commits>> {
    let Some(before) = merged.before.as_ref().map(|before| before.id.clone()) else {
        return Ok(Err(SkipReason::ReversalFailed
            .because("the commit before it is missing, or cannot be told")));
    };
    let merge = merged.commit.id.clone();
    let (base, solved) = match (recipe, &merged.head) {
        (Recipe::SweGen, Some(head)) => match &git.merge_bases(&before, head)?[..] {
            [base] => (base.clone(), head.clone()),
            bases => {
                let detail =
                    format!("its head has {} merge bases with the branch, not one", bases.len());
                return Ok(Err(SkipReason::ReversalFailed.because(detail)));
            }
        },
        _ => (before, merge.clone()),
    };
    Ok(Ok(Commits { base, solved, merge, head: merged.head.clone() }))
}
