//! Finding a repository's merged pull requests in git, and screening them.

mod claims;
mod copies;
mod era;
mod graph;
mod history;
mod messages;
mod rebases;
mod screener;
mod source;
#[cfg(test)]
mod tests;
mod trees;

use std::collections::HashMap;
use std::panic::resume_unwind;

use chrono::{DateTime, Utc};
use slipway_recipes::dataset::Exclusions;
use slipway_recipes::text::head;
use slipway_recipes::vocabulary::{ChangeId, Language, Recipe, Rules, SkipReason, Verdict};

use crate::data::{
    Campaign, Candidate, Commits, Location, PUBLIC_GITHUB, Repo, Screening, Selection,
};
use crate::repos::forge::{Forge, Landing};
use crate::repos::git::Git;
use crate::support::fault::{Result, blocking};
pub use era::Era;
use history::{History, LandedChange, Merged};
use screener::{Passed, Screener};
pub use source::{Source, read_source};

/// Each has a `git` of its own, and a cache of trees.
const MAX_SCREENERS: usize = 8;
const MIN_SHARE: usize = 200;
/// Pull requests whose trees are read together.
const PAGE: usize = 24;

/// Asks the repository's forge, if it has one, where pull requests landed, and then surveys them.
pub async fn mine_on(
    forge: Option<&dyn Forge>,
    git: Git,
    repo: &Repo,
    campaign: &Campaign,
) -> Result<Vec<(Candidate, Screening)>> {
    let (repo, selection, rules) = (repo.clone(), campaign.selection, campaign.rules.clone());
    let landings = landings_on(forge, &git, &repo, &selection).await?;
    let Survey { found, .. } =
        blocking(move || survey(&git, &repo, &selection, &rules, landings)).await?;
    Ok(found.into_iter().map(|found| (found.candidate, found.screening)).collect())
}

pub async fn landings_on(
    forge: Option<&dyn Forge>,
    git: &Git,
    repo: &Repo,
    selection: &Selection,
) -> Result<Vec<Landing>> {
    match forge {
        Some(forge) => forge.landings(repo, &git.resolve(&repo.git_ref)?, selection.max_prs).await,
        None => Ok(Vec::new()),
    }
}

#[derive(Default)]
pub struct Survey {
    /// In candidate order: as listed, or else newest first.
    pub found: Vec<Surveyed>,
    /// The first-parent commits among them that were left out, since they belong to no pull request.
    pub loose_commits: usize,
}

pub struct Surveyed {
    pub candidate: Candidate,
    pub screening: Screening,
    pub merged_at: Option<DateTime<Utc>>,
    /// Known only if it passed screening.
    pub language: Option<Language>,
}

pub fn survey(
    git: &Git,
    repo: &Repo,
    selection: &Selection,
    rules: &Rules,
    landings: Vec<Landing>,
) -> Result<Survey> {
    let History { changes, loose_commits } =
        History::read(git, repo, (selection, rules), landings)?;
    // Each pull request is screened by itself, so a long list is shared out among the cores.
    let cores = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_SCREENERS);
    let share = changes.len().div_ceil(cores).max(MIN_SHARE);
    let verdicts: Result<Vec<_>> = std::thread::scope(|scope| {
        let start = |part| scope.spawn(move || screen(git, rules, part));
        let screeners = Vec::from_iter(changes.chunks(share).map(start));
        screeners
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
            .collect()
    });
    let verdicts = without_backports(&changes, verdicts?.concat());
    let exclusions = Exclusions::new(rules.excluded.iter().map(String::as_str));
    let mut places = 0..selection.max_candidates;
    let surveyed = |(change, verdict): (LandedChange, Verdict<(Commits, Passed)>)| {
        let language = verdict.as_ref().ok().map(|(_, passed)| passed.language);
        let (commits, screening) = match verdict {
            _ if !rules.excluded.is_empty() && is_excluded(&exclusions, repo, &change) => {
                let skip = SkipReason::Excluded.because("exclude_candidate_ids names it");
                (None, Screening::Skip(skip))
            }
            Ok((commits, _)) if places.next().is_some() => (Some(commits), Screening::Try),
            Ok(_) => (None, Screening::BeyondLimit),
            Err(skip) => (None, Screening::Skip(skip)),
        };
        let title = head(&change.title, 100).into();
        let candidate = Candidate { pr: change.id.0, title, commits, about: None };
        Surveyed { candidate, screening, merged_at: change.merged_at, language }
    };
    Ok(Survey { found: changes.into_iter().zip(verdicts).map(surveyed).collect(), loose_commits })
}

fn is_excluded(exclusions: &Exclusions, repo: &Repo, change: &LandedChange) -> bool {
    // Repo2RLEnv's ids hash the repository's URL, which a clone or an upload may have had in any form.
    let own = match &repo.location {
        Location::Clone(path) => format!("file://{}", path.display()),
        other => other.to_string().trim_end_matches(".git").into(),
    };
    let is_candidate = |merged: &Merged| {
        let (commit, urls) = (&merged.commit, [own, format!("{PUBLIC_GITHUB}/{}", repo.name)]);
        let parent = commit.parents.first().map_or("", String::as_str);
        urls.iter().any(|url| exclusions.names_candidate(url, parent, &commit.id))
    };
    exclusions.names_change(&repo.name, change.id) || change.merged.as_ref().is_ok_and(is_candidate)
}

fn screen(
    git: &Git,
    rules: &Rules,
    changes: &[LandedChange],
) -> Result<Vec<Verdict<(Commits, Passed)>>> {
    let (mut screener, mut screened) = (Screener::new(git, rules)?, Vec::new());
    for page in changes.chunks(PAGE) {
        let mut pairs = Vec::new();
        for change in page {
            pairs.push(match &change.merged {
                Ok(merged) => {
                    pair(git, &mut screener, merged, rules.recipe)?.map(|pair| (merged, pair))
                }
                Err(skip) => Err(skip.clone()),
            });
        }
        let paired = pairs.iter().flatten().map(|(merged, commits)| (*merged, commits));
        let mut verdicts = screener.screen(&Vec::from_iter(paired))?.into_iter();
        screened.extend(pairs.into_iter().map(|pair| {
            let (_, commits) = pair?;
            Ok((commits, verdicts.next().expect("each pair has one")?))
        }));
    }
    Ok(screened)
}

/// Skips a change on another branch that has the patch of one on the main line, or of an older one.
fn without_backports(
    changes: &[LandedChange],
    verdicts: Vec<Verdict<(Commits, Passed)>>,
) -> Vec<Verdict<(Commits, Passed)>> {
    let is_aside = |change: &LandedChange| change.merged.as_ref().is_ok_and(|m| !m.is_on_main_line);
    let mut passed = Vec::from_iter(
        changes
            .iter()
            .zip(&verdicts)
            .filter_map(|(change, verdict)| Some((change, verdict.as_ref().ok()?.1.patch))),
    );
    passed.sort_by_key(|(change, _)| (is_aside(change), change.merged_at, change.id.0));
    let originals: HashMap<u64, ChangeId> =
        passed.into_iter().rev().map(|(change, patch)| (patch, change.id)).collect();
    let judge = |(change, verdict): (&LandedChange, Verdict<(Commits, Passed)>)| match verdict? {
        (_, Passed { patch, .. }) if is_aside(change) && originals[&patch] != change.id => {
            Err(SkipReason::Duplicate.because(format!("it is a backport of {}", originals[&patch])))
        }
        passed => Ok(passed),
    };
    changes.iter().zip(verdicts).map(judge).collect()
}

/// The two commits to compare. Without a head that landed, a squashed pull request is its squash commit.
fn pair(
    git: &Git,
    screener: &mut Screener,
    merged: &Merged,
    recipe: Recipe,
) -> Result<Verdict<Commits>> {
    let (before, merge) = (merged.before.0.clone(), merged.commit.id.clone());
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
