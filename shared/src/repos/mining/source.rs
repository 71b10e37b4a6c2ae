//! Reading all that the later stages need of one pull request.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use slipway_recipes::author::{Description, hashes_in};
use slipway_recipes::change::{hoping_for_tests, screen_contents, settled};
use slipway_recipes::credentials::redact;
use slipway_recipes::diff::FileChange;
use slipway_recipes::layout::Role;
use slipway_recipes::states::States;
use slipway_recipes::toolchain::NearestTag;
use slipway_recipes::tree::is_within;
use slipway_recipes::vocabulary::SkipReason::UnsupportedChange;
use slipway_recipes::vocabulary::{Rules, Verdict};

use super::era::Era;
use super::messages::title_and_body;
use super::screener::Screener;
use super::trees::{Place, Trees};
use crate::data::Commits;
use crate::repos::forge::About;
use crate::repos::git::{EntryChange, Git, Mode};
use crate::repos::submodules::Submodules;
use crate::support::fault::Result;

const MAX_COMMIT_MESSAGES: usize = 20;

/// All that the later stages know of a pull request. They need no git.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    pub states: States,
    pub description: Description,
    pub committed: NaiveDate,
    #[serde(default)]
    pub merged_at: Option<DateTime<Utc>>,
    pub tag: Option<NearestTag>,
    #[serde(default)]
    pub era: Option<Era>,
    /// The submodules and files that could not be had, and why.
    #[serde(default)]
    pub left_out: BTreeMap<String, String>,
}

/// What the forge says `about` it outweighs the merge's message.
pub fn read_source(
    git: &Git,
    commits: &Commits,
    rules: &Rules,
    about: Option<About>,
    submodules: Option<&Submodules>,
) -> Result<Verdict<Source>> {
    let (mut screener, mut trees) = (Screener::new(git, rules)?, Trees::default());
    let description = describe(git, &mut screener, commits, about)?;
    if let Err(skip) = description.texts().try_for_each(Description::check_size) {
        return Ok(Err(skip));
    }
    let states = match read_states((git, submodules), &mut screener, &mut trees, commits, rules)? {
        Ok(states) => states,
        Err(skip) => return Ok(Err(skip)),
    };
    Ok(Ok(Source {
        left_out: std::mem::take(&mut trees.left_out),
        era: Era::of((git, submodules), &mut screener, &mut trees, (&commits.solved, &states))?,
        states,
        description,
        committed: screener.day_of(&commits.solved)?,
        merged_at: Some(screener.objects.known_commit(&commits.merge)?.committed_at()),
        tag: git.nearest_tag(&commits.base)?,
    }))
}

fn describe(
    git: &Git,
    screener: &mut Screener,
    commits: &Commits,
    about: Option<About>,
) -> Result<Description> {
    let last = match &commits.head {
        Some(head)
            if *head == commits.solved
                || screener.has_landed(git, &commits.base, &commits.merge, head)? =>
        {
            head
        }
        _ => &commits.solved,
    };
    let own = git.commits_between(&commits.base, last, MAX_COMMIT_MESSAGES)?;
    let objects = &mut screener.objects;
    let (title, body) = title_and_body(&redact(&objects.known_commit(&commits.merge)?.message));
    let About { title, body, issues, .. } =
        about.unwrap_or(About { title, body, ..About::default() });
    let messages = own.iter().filter(|id| **id != commits.merge);
    let messages =
        messages.map(|id| Ok(redact(&objects.known_commit(id)?.message))).collect::<Result<_>>()?;
    let mut description =
        Description { title, body, commits: messages, issues, ..Description::default() };

    let hashes = BTreeSet::from_iter(description.texts().flat_map(hashes_in));
    let sizes = screener
        .sizes
        .of(&Vec::from_iter(hashes.iter().map(|hash| format!("{hash}^{{commit}}"))))?;
    let known = hashes.into_iter().zip(sizes).filter_map(|(hash, size)| size.map(|_| hash.into()));
    description.history.commits = known.chain(own).chain([commits.merge.clone()]).collect();
    Ok(description)
}

fn read_states(
    (git, submodules): (&Git, Option<&Submodules>),
    screener: &mut Screener,
    trees: &mut Trees,
    commits: &Commits,
    rules: &Rules,
) -> Result<Verdict<States>> {
    let (old, new) =
        (screener.objects.tree_of(&commits.base)?, screener.objects.tree_of(&commits.solved)?);
    let changes = screener.objects.changes(&[[Some(&old), Some(&new)]])?.concat();
    let by_path = screener.layout(&changes, &new)?;
    let mut place = Place { git, objects: &mut screener.objects, submodules };
    let (old, new) = (trees.read(&mut place, &old)?, trees.read(&mut place, &new)?);
    Ok(old.and_then(|old| {
        let new = new?;
        // The grader would supply the new code, and the learner would never see it.
        let is_part_of_fix = |change: &&EntryChange| {
            change.new.as_ref().is_some_and(|entry| entry.mode == Mode::Submodule)
                && by_path.role(&change.path) == Role::Other
                && new.paths().any(|path| {
                    is_within(path, &change.path) && (by_path.is_code(path) || path.ends_with(".h"))
                })
        };
        if let Some(change) = changes.iter().find(is_part_of_fix) {
            return Err(UnsupportedChange
                .because(format!("it moves the submodule {}, which holds code", change.path)));
        }
        let layout = settled(by_path.clone(), &old, &new, &rules.profile)?;
        let paths = Vec::from_iter(changes.iter().map(|change| change.path.as_str()));
        if layout != hoping_for_tests(by_path, &paths) {
            screen_contents(&FileChange::between(&old, &new), &layout, rules)?;
        }
        States::new(rules.recipe, layout, old, new)
    }))
}
