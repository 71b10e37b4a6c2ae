//! Finding the pull requests that landed with no number: copies of the commits below a known head.

use std::collections::{HashMap, HashSet};

use slipway_recipes::diff::FileChange;

use super::graph::Graph;
use crate::repos::git::{Commit, Git, ObjectReader};
use crate::support::fault::{Fault, Result};

pub struct Rebases<'a> {
    git: &'a Git,
    graph: &'a Graph,
    objects: ObjectReader,
    /// Each pull request with its last commit, under that one's author and under its subject. A
    /// rebase keeps both, so few patches need to be read.
    tips: HashMap<String, Vec<(u64, String)>>,
    patch_ids: HashMap<String, Option<u64>>,
    matched: HashSet<u64>,
}

impl<'a> Rebases<'a> {
    /// `heads` are those of the pull requests that no commit names.
    pub fn new(git: &'a Git, graph: &'a Graph, heads: Vec<(u64, &String)>) -> Result<Self> {
        let (tips, patch_ids, matched) = Default::default();
        let mut all = Self { git, graph, objects: git.objects()?, tips, patch_ids, matched };
        let (ids, mut commits) = (Vec::from_iter(heads.iter().map(|(_, id)| *id)), Vec::new());
        all.objects.each_commit(&ids, |at, commit| commits.push((heads[at].0, commit)))?;
        commits.sort_by_key(|(number, _)| std::cmp::Reverse(*number));
        for (number, head) in commits {
            let Some(tip) = all.skip_merges(Some(head))? else { continue };
            for key in [tip.author.clone(), tip.subject().into()] {
                all.tips.entry(key).or_default().push((number, tip.id.clone()));
            }
        }
        Ok(all)
    }

    /// The pull request whose last commit was copied to `at`, and the position of its first.
    pub fn ending_at(
        &mut self,
        at: usize,
        is_free: impl Fn(usize) -> bool,
    ) -> Result<Option<(u64, usize)>> {
        let commit = &self.graph.nodes[at].commit;
        let alike = [&*commit.author, commit.subject()].map(|key| self.tips.get(key));
        let mut tips = Vec::new();
        for (number, tip) in Vec::from_iter(alike.into_iter().flatten().flatten().cloned()) {
            if !self.matched.contains(&number) && self.graph.position(&tip).is_none() {
                tips.push((number, self.objects.known_commit(&tip)?));
            }
        }
        // A backport has its original's patch, but a line more in its message.
        tips.sort_by_key(|(_, tip)| tip.message != commit.message);
        for (number, tip) in tips {
            if self.has_same_patch(&tip, commit)?
                && let Some(first) = self.series_start(at, tip, &is_free)?
            {
                self.matched.insert(number);
                return Ok(Some((number, first)));
            }
        }
        Ok(None)
    }

    /// `None` if only some of the pull request's commits were copied.
    fn series_start(
        &mut self,
        mut at: usize,
        mut own: Commit,
        is_free: impl Fn(usize) -> bool,
    ) -> Result<Option<usize>> {
        loop {
            let Some(below) = self.below(&own)? else { return Ok(None) };
            if self.graph.position(&below.id).is_some() {
                return Ok(Some(at));
            }
            match self.graph.first_parent(at).filter(|earlier| is_free(*earlier)) {
                Some(earlier) if self.is_copy(&below, earlier)? => (at, own) = (earlier, below),
                _ => {
                    let first = &self.graph.nodes[at].commit;
                    let is_old =
                        !self.graph.is_whole && self.git.is_ancestor(&below.id, &first.id)?;
                    return Ok(is_old.then_some(at));
                }
            }
        }
    }

    /// Whether the commit at `at` is `own`, rebased. A conflict changes the patch, but not the words.
    pub fn is_copy(&mut self, own: &Commit, at: usize) -> Result<bool> {
        let other = &self.graph.nodes[at].commit;
        Ok(self.graph.position(&own.id).is_none()
            && other.parents.len() == 1
            && ((own.author == other.author && own.message == other.message)
                || (own.author == other.author || own.subject() == other.subject())
                    && self.has_same_patch(own, other)?))
    }

    /// The commit that a rebase would copy just before this one.
    pub fn below(&mut self, commit: &Commit) -> Result<Option<Commit>> {
        let parent = self.first_parent(commit)?;
        self.skip_merges(parent)
    }

    /// A rebase drops the merges that kept a branch up to date.
    pub fn skip_merges(&mut self, mut commit: Option<Commit>) -> Result<Option<Commit>> {
        let graph = self.graph;
        let is_own_merge = |c: &mut Commit| c.parents.len() > 1 && graph.position(&c.id).is_none();
        while let Some(merge) = commit.take_if(is_own_merge) {
            commit = self.first_parent(&merge)?;
        }
        Ok(commit)
    }

    fn first_parent(&mut self, commit: &Commit) -> Result<Option<Commit>> {
        commit.parents.first().map_or(Ok(None), |parent| self.objects.commit(parent))
    }

    fn has_same_patch(&mut self, one: &Commit, other: &Commit) -> Result<bool> {
        let id = self.patch_id(one)?;
        Ok(id.is_some() && id == self.patch_id(other)?)
    }

    /// `None` if it changes nothing, or the clone lacks part of it.
    fn patch_id(&mut self, commit: &Commit) -> Result<Option<u64>> {
        if let Some(known) = self.patch_ids.get(&commit.id) {
            return Ok(*known);
        }
        let mut read = || {
            let Some(parent) = self.first_parent(commit)? else { return Ok(None) };
            let changes = self.objects.changes(&[[Some(&parent.tree), Some(&commit.tree)]])?;
            // One file at a time, since a commit may be of any size.
            let mut id = None;
            for change in changes.concat() {
                let own = FileChange::patch_id(&self.objects.load(vec![change])?);
                id = Some(own.wrapping_add(id.unwrap_or(0)));
            }
            Ok(id)
        };
        let id = match read() {
            Err(Fault::Permanent(_)) => None,
            other => other?,
        };
        self.patch_ids.insert(commit.id.clone(), id);
        Ok(id)
    }
}
