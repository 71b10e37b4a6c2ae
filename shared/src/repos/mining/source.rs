//! Reading all that the later stages need of one pull request.

use std::collections::{BTreeSet, HashMap};

use chrono::{DateTime, NaiveDate};
use serde::{Deserialize, Serialize};
use slipway_recipes::author::{Description, hashes_in};
use slipway_recipes::diff::FileChange;
use slipway_recipes::layout::is_in_docs;
use slipway_recipes::python::version::NearestTag;
use slipway_recipes::rules::Rules;
use slipway_recipes::screen::screen_contents;
use slipway_recipes::states::States;
use slipway_recipes::tree::{File, FileTree};
use slipway_recipes::verdict::SkipReason::{TooLarge, UnsupportedChange};
use slipway_recipes::verdict::Verdict;

use super::history::title_and_body;
use super::screener::Screener;
use crate::data::candidate::Commits;
use crate::repos::forge::About;
use crate::repos::git::{Entry, Git, Mode};
use crate::support::fault::Result;

/// A tree is held in memory, and copied into each task twice.
const MAX_TREE_BYTES: usize = 256 << 20;
const MAX_COMMIT_MESSAGES: usize = 20;

/// All that the later stages know of a pull request. They need no git.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    pub states: States,
    pub description: Description,
    pub committed: NaiveDate,
    pub tag: Option<NearestTag>,
}

pub fn read_source(git: &Git, commits: &Commits, rules: &Rules) -> Result<Verdict<Source>> {
    read_described(git, commits, rules, None)
}

/// [`read_source`], where a forge's description outweighs the merge's message.
pub fn read_described(
    git: &Git,
    commits: &Commits,
    rules: &Rules,
    about: Option<About>,
) -> Result<Verdict<Source>> {
    let mut screener = Screener::new(git, rules)?;
    let description = describe(git, &mut screener, commits, about)?;
    if let Err(skip) = description.texts().try_for_each(Description::check_size) {
        return Ok(Err(skip));
    }
    let states = match read_states(git, &mut screener, commits, rules)? {
        Ok(states) => states,
        Err(skip) => return Ok(Err(skip)),
    };
    let committed = screener.objects.known_commit(&commits.solved)?.committed;
    Ok(Ok(Source {
        states,
        description,
        committed: DateTime::from_timestamp(committed, 0).unwrap_or_default().date_naive(),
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
    let (title, body) = title_and_body(&objects.known_commit(&commits.merge)?);
    let About { title, body, issues, .. } =
        about.unwrap_or(About { title, body, ..About::default() });
    let messages = own.iter().filter(|id| **id != commits.merge);
    let messages =
        messages.map(|id| Ok(objects.known_commit(id)?.message)).collect::<Result<_>>()?;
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
    git: &Git,
    screener: &mut Screener,
    commits: &Commits,
    rules: &Rules,
) -> Result<Verdict<States>> {
    let (old, new) =
        (screener.objects.tree_of(&commits.base)?, screener.objects.tree_of(&commits.solved)?);
    let changes = screener.objects.changes(&[[Some(&old), Some(&new)]])?.concat();
    let by_path = screener.layout(&changes, &new)?;
    let mut loaded = HashMap::new();
    let old = read_tree(git, screener, &old, &mut loaded)?;
    let new = read_tree(git, screener, &new, &mut loaded)?;
    Ok(old.and_then(|old| {
        let new = new?;
        let layout = by_path.clone().settled(&old, &new, &rules.profile)?;
        if layout != by_path {
            screen_contents(&FileChange::between(&old, &new), &layout, rules)?;
        }
        States::new(rules.recipe, layout, old, new)
    }))
}

/// `loaded` lets the two sides share the files that they have in common.
fn read_tree(
    git: &Git,
    screener: &mut Screener,
    id: &str,
    loaded: &mut HashMap<Entry, File>,
) -> Result<Verdict<FileTree>> {
    let listing = screener.objects.list(id)?;
    if screener.bytes_of(listing.iter().map(|(_, entry)| entry))? > MAX_TREE_BYTES {
        return Ok(Err(TooLarge.because(format!("the tree is over {} MiB", MAX_TREE_BYTES >> 20))));
    }
    let mut tree = FileTree::default();
    for (path, entry) in listing {
        if path.contains(char::REPLACEMENT_CHARACTER) {
            return Ok(Err(UnsupportedChange.because(format!("the path {path} is not UTF-8"))));
        }
        match entry.mode {
            Mode::Submodule if is_in_docs(&path) => continue,
            Mode::Submodule => {
                return Ok(Err(UnsupportedChange.because(format!("{path} is a submodule"))));
            }
            _ => {}
        }
        let file = loaded.get(&entry).cloned().map_or_else(|| screener.objects.file(&entry), Ok)?;
        loaded.insert(entry, file.clone());
        tree.insert(path, file);
    }
    git.apply_attributes(id, &mut tree)?;
    Ok(Ok(tree))
}
