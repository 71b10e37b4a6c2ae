//! A stretch of history, with the merge by which each commit reached the branch.

use std::collections::HashMap;
use std::ops::Range;

use chrono::NaiveDate;

use crate::repos::git::{Commit, Git};
use crate::support::fault::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Line {
    /// The branch's own first-parent line.
    Main,
    /// Brought in by the merge at this position.
    Side(usize),
    /// On a branch that was never merged into it.
    Elsewhere,
}

pub struct Node {
    pub commit: Commit,
    pub line: Line,
    /// How many commits it brought in, if it is a merge.
    brought: usize,
}

/// Newest first, with what a merge brought in directly after it.
pub struct Graph {
    pub nodes: Vec<Node>,
    positions: HashMap<String, usize>,
    /// Whether it goes back to the first commit.
    pub is_whole: bool,
}

impl Graph {
    /// All that reached `tip` with its newest `limit` first-parent commits. Those made after `until`
    /// do not count.
    pub fn newest(git: &Git, tip: &str, limit: usize, until: Option<NaiveDate>) -> Result<Self> {
        let end = until.and_then(|day| day.and_hms_opt(23, 59, 59));
        let end = end.map(|time| format!("--min-age={}", time.and_utc().timestamp()));
        let skip = format!("--skip={}", limit.min(i32::MAX as usize));
        let mut arguments = vec!["--first-parent", "--max-count=1", &skip, tip];
        arguments.extend(end.as_deref());
        let beyond = git.list_commits(&arguments)?.pop().map(|id| format!("^{id}"));
        let ids = git.list_commits(&Vec::from_iter([tip].into_iter().chain(beyond.as_deref())))?;
        Self::read(git, tip, ids, beyond.is_none())
    }

    /// The whole history of `tip`, then that of every branch and tag, and of the commits in `more`.
    pub fn everything(git: &Git, tip: &str, more: &[&str]) -> Result<Self> {
        let all = ["--ignore-missing", "--branches", "--tags", "--remotes", tip];
        Self::read(git, tip, git.list_commits(&[&all, more].concat())?, true)
    }

    fn read(git: &Git, tip: &str, ids: Vec<String>, is_whole: bool) -> Result<Self> {
        let mut unplaced = HashMap::with_capacity(ids.len());
        git.objects()?
            .each_commit(&ids, |_, commit| drop(unplaced.insert(commit.id.clone(), commit)))?;
        let mut nodes = Vec::with_capacity(ids.len());
        place(tip, Line::Main, &mut unplaced, &mut nodes);
        ids.iter().for_each(|id| place(id, Line::Elsewhere, &mut unplaced, &mut nodes));
        for at in 0..nodes.len() {
            // An inner merge comes later, and so has the last word.
            let brought = at + 1..at + 1 + nodes[at].brought;
            nodes[brought].iter_mut().for_each(|node| node.line = Line::Side(at));
        }
        let positions = nodes.iter().enumerate().map(|(at, node)| (node.commit.id.clone(), at));
        Ok(Self { positions: positions.collect(), nodes, is_whole })
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.positions.get(id).copied()
    }

    pub fn first_parent(&self, at: usize) -> Option<usize> {
        self.position(self.nodes[at].commit.parents.first()?)
    }

    pub fn brought_by(&self, at: usize) -> Range<usize> {
        at + 1..at + 1 + self.nodes[at].brought
    }

    /// The merges that brought a commit in, the innermost first.
    pub fn merges_above(&self, at: usize) -> impl Iterator<Item = usize> {
        let merge_of = |at: &usize| match self.nodes[*at].line {
            Line::Side(merge) => Some(merge),
            _ => None,
        };
        std::iter::successors(merge_of(&at), merge_of)
    }
}

/// Appends what `tip` reaches of `unplaced`. It does not recurse, as a history may be of any depth.
fn place(tip: &str, line: Line, unplaced: &mut HashMap<String, Commit>, nodes: &mut Vec<Node>) {
    let start = nodes.len();
    // Each commit with the parents visited so far, and the count of nodes after its first one.
    let mut path = Vec::from_iter(unplaced.remove(tip).map(|commit| (commit, 0, 0)));
    while let Some((commit, visited, mut after_first)) = path.pop() {
        if visited <= 1 {
            after_first = nodes.len();
        }
        match commit.parents.get(visited).map(|parent| unplaced.remove(parent)) {
            Some(parent) => {
                path.push((commit, visited + 1, after_first));
                path.extend(parent.map(|parent| (parent, 0, 0)));
            }
            None => nodes.push(Node { commit, line, brought: nodes.len() - after_first }),
        }
    }
    nodes[start..].reverse();
}
