//! Reading just enough of a pull request's trees to screen it.

use std::collections::BTreeSet;

use chrono::NaiveDate;
use slipway_recipes::author::Description;
use slipway_recipes::change::{
    Licence, Projects, hoping_for_tests, layout_of, screen_contents, screen_paths, settings_files,
    with_tested_scripts,
};
use slipway_recipes::diff::FileChange;
use slipway_recipes::digest::Digest;
use slipway_recipes::layout::{Layout, Role};
use slipway_recipes::tree::join;
use slipway_recipes::vocabulary::SkipReason::TooLarge;
use slipway_recipes::vocabulary::{Language, Rules, Verdict};

use super::history::Merged;
use crate::data::Commits;
use crate::repos::git::{Entry, EntryChange, Git, Mode, ObjectReader, ObjectSizes};
use crate::support::fault::Result;

/// Both sides of all changed files are compared in memory.
const MAX_CHANGED_BYTES: usize = 64 << 20;

/// A change that has passed.
#[derive(Clone, Copy)]
pub(super) struct Passed {
    /// The patch id of its source and tests.
    pub patch: u64,
    pub language: Language,
}

pub(super) struct Screener<'a> {
    pub objects: ObjectReader,
    pub sizes: ObjectSizes,
    rules: &'a Rules,
    /// The last layout, under hashes of all that it was detected from.
    layout: Option<((Digest, Digest, Projects), Layout)>,
}

impl<'a> Screener<'a> {
    pub fn new(git: &Git, rules: &'a Rules) -> Result<Self> {
        Ok(Self { objects: git.objects()?, sizes: git.sizes()?, rules, layout: None })
    }

    /// Several at once, so that git is asked for their trees together.
    pub fn screen(&mut self, all: &[(&Merged, &Commits)]) -> Result<Vec<Verdict<Passed>>> {
        let mut trees = Vec::new();
        for (merged, commits) in all {
            let mut tree_of = |id| merged.tree_of(id).map_or_else(|| self.objects.tree_of(id), Ok);
            trees.push([tree_of(&commits.base)?, tree_of(&commits.solved)?]);
        }
        let pairs = Vec::from_iter(trees.iter().map(|[old, new]| [Some(&**old), Some(&**new)]));
        let changes = self.objects.changes(&pairs)?.into_iter();
        let judge = |((changes, trees), (merged, _)): ((_, _), &(&Merged, _))| {
            let is_short = Description::check_size(&merged.commit.message);
            Ok(self.judge(changes, trees)?.and_then(|passed| is_short.map(|()| passed)))
        };
        changes.zip(&trees).zip(all).map(judge).collect()
    }

    /// Whether `head` makes the very change that lies between `before` and `merge`. A subject's
    /// `(#12)` may cite a pull request that was rejected, or that was reworked as it landed.
    pub fn has_landed(&mut self, git: &Git, before: &str, merge: &str, head: &str) -> Result<bool> {
        if merge == head
            || self.objects.known_commit(merge)?.parents.iter().skip(1).any(|id| id == head)
        {
            return Ok(true);
        }
        let [base] = &git.merge_bases(before, head)?[..] else { return Ok(false) };
        let mut changes_between = |old: &str, new: &str| {
            let (old, new) = (self.objects.tree_of(old)?, self.objects.tree_of(new)?);
            Result::Ok(self.objects.changes(&[[Some(&old), Some(&new)]])?.concat())
        };
        let (proposed, landed) = (changes_between(base, head)?, changes_between(before, merge)?);
        if !proposed.iter().map(|change| &change.path).eq(landed.iter().map(|change| &change.path))
        {
            return Ok(false);
        }
        // The branch may have changed other lines of the same file meanwhile.
        for (proposed, landed) in proposed.into_iter().zip(landed).filter(|(a, b)| a.new != b.new) {
            let Ok(both) = self.load(vec![proposed, landed])? else { return Ok(false) };
            if edits(&both[0]).is_empty() || edits(&both[0]) != edits(&both[1]) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn bytes_of<'e>(&mut self, entries: impl Iterator<Item = &'e Entry>) -> Result<usize> {
        let blobs = entries.filter(|entry| entry.mode != Mode::Submodule).map(|entry| &entry.id);
        Ok(self.sizes.of(&Vec::from_iter(blobs))?.into_iter().flatten().sum())
    }

    fn load(&mut self, changes: Vec<EntryChange>) -> Result<Verdict<Vec<FileChange>>> {
        let sides = changes.iter().flat_map(|change| [&change.old, &change.new]).flatten();
        if self.bytes_of(sides)? > MAX_CHANGED_BYTES {
            let detail = format!("the changed files are over {} MiB", MAX_CHANGED_BYTES >> 20);
            return Ok(Err(TooLarge.because(detail)));
        }
        self.objects.load(changes).map(Ok)
    }

    fn judge(
        &mut self,
        mut changes: Vec<EntryChange>,
        trees: &[String; 2],
    ) -> Result<Verdict<Passed>> {
        let layout = self.layout(&changes, &trees[1])?;
        let language = layout.language();
        let paths: Vec<&str> = changes.iter().map(|change| change.path.as_str()).collect();
        let layout = hoping_for_tests(layout, &paths);
        if let Err(skip) = screen_paths(&paths, &layout, self.rules) {
            return Ok(Err(skip));
        }
        // A task holds both sides, and a change may itself be what relicenses a project.
        for tree in trees.iter().filter(|_| !self.rules.licences.is_empty()) {
            let files = self.objects.top_files(tree, |name| Licence::reads(name, language))?;
            if let Err(skip) = Licence::of(&files, language).require(&self.rules.licences) {
                return Ok(Err(skip));
            }
        }
        let counts = |path: &str| matches!(layout.role(path), Role::Source | Role::Test);
        changes.retain(|change| !self.rules.bounds_source_alone() || counts(&change.path));
        Ok(self.load(changes)?.and_then(|changes| {
            screen_contents(&changes, &layout, self.rules)?;
            let patch = FileChange::patch_id(changes.iter().filter(|change| counts(&change.path)));
            Ok(Passed { patch, language })
        }))
    }

    pub fn day_of(&mut self, commit: &str) -> Result<NaiveDate> {
        Ok(self.objects.known_commit(commit)?.committed_at().date_naive())
    }

    /// The layout of the project that the changes belong to.
    pub fn layout(&mut self, changes: &[EntryChange], new: &str) -> Result<Layout> {
        let changed = Vec::from_iter(changes.iter().map(|change| change.path.as_str()));
        let mut present = BTreeSet::new();
        for sign in Projects::signs(&changed) {
            present.extend(self.objects.entry_at(new, &sign)?.map(|_| sign));
        }
        let deleted = changes.iter().filter(|change| change.new.is_none());
        let deleted = Vec::from_iter(deleted.map(|change| change.path.as_str()));
        let projects = Projects::of(&changed, &present, &self.rules.profile);
        let layout = self.layout_of(&projects, &deleted, new)?;
        Ok(with_tested_scripts(layout, &changed, &self.rules.profile))
    }

    pub fn layout_of(
        &mut self,
        projects: &Projects,
        deleted: &[&str],
        new: &str,
    ) -> Result<Layout> {
        let deleted = || deleted.iter().copied();
        let mut settings = Vec::new();
        for name in settings_files(&self.rules.profile) {
            let entry = self.objects.entry_at(new, &join(&projects.main, name))?;
            settings.extend(entry.map(|entry| (name, entry)));
        }
        let shape = self.objects.shape(new)?;
        let ids = settings.iter().map(|(_, entry)| entry.id.as_str());
        let key = (shape, Digest::of_parts(ids.chain([""]).chain(deleted())), projects.clone());
        if let Some((_, layout)) = self.layout.as_ref().filter(|(known, _)| *known == key) {
            return Ok(layout.clone());
        }

        let listing = self.objects.list(new)?;
        let paths: Vec<&str> =
            listing.iter().map(|(path, _)| path.as_str()).chain(deleted()).collect();
        let files = settings.iter().map(|(name, entry)| Ok((*name, self.objects.file(entry)?)));
        let layout =
            layout_of(projects, &paths, &files.collect::<Result<_>>()?, &self.rules.profile);
        self.layout = Some((key, layout.clone()));
        Ok(layout)
    }
}

/// The lines that a change adds and removes, without their surroundings.
fn edits(change: &FileChange) -> Vec<String> {
    let diff = change.unified();
    diff.lines().skip(2).filter(|line| line.starts_with(['+', '-'])).map(String::from).collect()
}
