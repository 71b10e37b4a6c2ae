//! Reading a pull request's trees: just enough to screen it, or all that later stages need.

use std::collections::HashMap;

use chrono::{DateTime, NaiveDate};
use serde::{Deserialize, Serialize};
use slipway_recipes::author::Description;
use slipway_recipes::digest::Digest;
use slipway_recipes::layout::{Layout, is_in_docs};
use slipway_recipes::python::version::NearestTag;
use slipway_recipes::rules::Rules;
use slipway_recipes::screen::{screen_contents, screen_paths};
use slipway_recipes::states::States;
use slipway_recipes::tree::{File, FileTree};
use slipway_recipes::verdict::SkipReason::{TooLarge, UnsupportedChange};
use slipway_recipes::verdict::Verdict;

use super::history::{Merged, title_and_body};
use crate::data::candidate::Commits;
use crate::repos::git::{Entry, EntryChange, Git, Mode, ObjectReader};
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

pub(super) struct Screener<'a> {
    objects: ObjectReader,
    rules: &'a Rules,
    /// The last layout, under hashes of all that it was detected from.
    layout: Option<((Digest, Digest), Layout)>,
}

impl<'a> Screener<'a> {
    pub fn new(git: &Git, rules: &'a Rules) -> Result<Self> {
        Ok(Self { objects: git.objects()?, rules, layout: None })
    }

    /// Several at once, so that git is asked for their trees together.
    pub fn screen(&mut self, all: &[(&Merged, &Commits)]) -> Result<Vec<Verdict<()>>> {
        let mut trees = Vec::new();
        for (merged, commits) in all {
            let mut tree_of = |id| merged.tree_of(id).map_or_else(|| self.objects.tree_of(id), Ok);
            trees.push([tree_of(&commits.base)?, tree_of(&commits.solved)?]);
        }
        let pairs = Vec::from_iter(trees.iter().map(|[old, new]| [Some(&**old), Some(&**new)]));
        let changes = self.objects.changes(&pairs)?.into_iter();
        changes.zip(&trees).map(|(changes, [_, new])| self.judge(changes, new)).collect()
    }

    fn judge(&mut self, changes: Vec<EntryChange>, new: &str) -> Result<Verdict<()>> {
        let layout = self.layout(&changes, new)?;
        let paths: Vec<&str> = changes.iter().map(|change| change.path.as_str()).collect();
        if let Err(skip) = screen_paths(&paths, &layout, self.rules) {
            return Ok(Err(skip));
        }
        Ok(screen_contents(&self.objects.load(changes)?, &layout, self.rules))
    }

    fn layout(&mut self, changes: &[EntryChange], new: &str) -> Result<Layout> {
        let deleted =
            || changes.iter().filter(|c| c.new.is_none()).map(|change| change.path.as_str());
        let mut settings = Vec::new();
        for name in Layout::settings_files(&self.rules.profile) {
            settings.extend(self.objects.entry(new, name)?.map(|entry| (name, entry)));
        }
        let shape = self.objects.shape(new)?;
        let ids = settings.iter().map(|(_, entry)| entry.id.as_str());
        let key = (shape, Digest::of_parts(ids.chain([""]).chain(deleted())));
        if let Some((_, layout)) = self.layout.as_ref().filter(|(known, _)| *known == key) {
            return Ok(layout.clone());
        }

        let listing = self.objects.list(new)?;
        let paths: Vec<&str> =
            listing.iter().map(|(path, _)| path.as_str()).chain(deleted()).collect();
        let files = settings.iter().map(|(name, entry)| Ok((*name, self.objects.file(entry)?)));
        let layout = Layout::detect(&paths, &files.collect::<Result<_>>()?, &self.rules.profile);
        self.layout = Some((key, layout.clone()));
        Ok(layout)
    }
}

pub fn read_source(git: &Git, commits: &Commits, rules: &Rules) -> Result<Verdict<Source>> {
    let mut screener = Screener::new(git, rules)?;
    let (old, new) =
        (screener.objects.tree_of(&commits.base)?, screener.objects.tree_of(&commits.solved)?);
    let changes = screener.objects.changes(&[[Some(&old), Some(&new)]])?.concat();
    let layout = screener.layout(&changes, &new)?;
    let mut objects = screener.objects;
    let mut loaded = HashMap::new();
    let old = read_tree(&mut objects, &old, &mut loaded)?;
    let new = read_tree(&mut objects, &new, &mut loaded)?;
    let states = match old.and_then(|old| States::new(rules.recipe, layout, old, new?)) {
        Ok(states) => states,
        Err(skip) => return Ok(Err(skip)),
    };

    let (title, body) = title_and_body(&objects.known_commit(&commits.merge)?);
    let own = git.commits_between(
        &commits.base,
        commits.head.as_ref().unwrap_or(&commits.solved),
        MAX_COMMIT_MESSAGES,
    )?;
    let own = own.iter().filter(|id| **id != commits.merge);
    let messages = own.map(|id| Ok(objects.known_commit(id)?.message)).collect::<Result<_>>()?;
    let committed = DateTime::from_timestamp(objects.known_commit(&commits.solved)?.committed, 0);
    Ok(Ok(Source {
        states,
        description: Description { title, body, commits: messages, issues: Vec::new() },
        committed: committed.unwrap_or_default().date_naive(),
        tag: git.nearest_tag(&commits.base)?,
    }))
}

/// `loaded` lets the two sides share the files that they have in common.
fn read_tree(
    objects: &mut ObjectReader,
    id: &str,
    loaded: &mut HashMap<Entry, File>,
) -> Result<Verdict<FileTree>> {
    let (mut tree, mut bytes) = (FileTree::default(), 0);
    for (path, entry) in objects.list(id)? {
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
        let file = loaded.get(&entry).cloned().map_or_else(|| objects.file(&entry), Ok)?;
        bytes += file.content.len();
        if bytes > MAX_TREE_BYTES {
            return Ok(Err(
                TooLarge.because(format!("the tree is over {} MiB", MAX_TREE_BYTES >> 20))
            ));
        }
        loaded.insert(entry, file.clone());
        tree.insert(path, file);
    }
    Ok(Ok(tree))
}
