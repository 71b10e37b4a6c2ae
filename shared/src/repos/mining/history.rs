//! Listing the changes that a branch can reach, each with the commit just before it.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, Utc};
use slipway_recipes::credentials::redact;
use slipway_recipes::text::some_of;
use slipway_recipes::vocabulary::SkipReason::{
    BranchMerge, Duplicate, NotMerged, ReversalFailed, UnsupportedChange,
};
use slipway_recipes::vocabulary::{ChangeId, Rules, Verdict};

use super::claims::{Claims, Known};
use super::copies::relocated;
use super::graph::{Graph, Line};
use super::messages::{closes, is_forward_merge, numbers_in, title_and_body};
use super::rebases::Rebases;
use crate::data::{Repo, Selection};
use crate::repos::forge::Landing;
use crate::repos::git::{Commit, Git, ObjectReader};
use crate::support::fault::Result;

/// The first-parent commits in which named pull requests are looked for, before the whole history.
const FIRST_LOOK: usize = 4000;

pub struct LandedChange {
    pub id: ChangeId,
    pub title: String,
    pub merged_at: Option<DateTime<Utc>>,
    pub merged: Verdict<Merged>,
}

pub struct Merged {
    /// The last commit that it put on its branch.
    pub commit: Commit,
    /// The id and the tree of that branch just before it.
    pub before: (String, String),
    pub head: Option<String>,
    pub is_on_main_line: bool,
}

impl Merged {
    /// The tree of a commit, if it is one of these two.
    pub fn tree_of(&self, id: &str) -> Option<String> {
        let known = [(&self.before.0, &self.before.1), (&self.commit.id, &self.commit.tree)];
        known.into_iter().find(|(own, _)| *own == id).map(|(_, tree)| tree.clone())
    }
}

#[derive(Default)]
pub struct History {
    pub changes: Vec<LandedChange>,
    /// Between them, the first-parent commits that were left out since they belong to no pull request.
    pub loose_commits: usize,
}

impl History {
    pub fn read(
        git: &Git,
        repo: &Repo,
        (selection, rules): (&Selection, &Rules),
        landings: Vec<Landing>,
    ) -> Result<Self> {
        let (tip, heads) = (git.resolve(&repo.git_ref)?, git.pull_heads()?);
        let known = |graph: &Graph| Known::new(heads.clone(), relocated(&landings, graph));
        if repo.pr_numbers.is_empty() {
            let graph = Graph::newest(git, &tip, selection.history_limit, rules.until)?;
            return Walk::new(git, &graph, &known(&graph), rules, None)?.list(selection.max_prs);
        }

        let wanted = HashSet::from_iter(repo.pr_numbers.iter().copied());
        let look = |graph: &Graph| {
            Walk::new(git, graph, &known(graph), rules, Some(&wanted))?.list(wanted.len())
        };
        let mut found = look(&Graph::newest(git, &tip, FIRST_LOOK, None)?)?.changes;
        if found.len() < wanted.len() {
            // With no branch chosen, a pull request that is asked for may have landed on any.
            let graph = match repo.git_ref == "HEAD" {
                true => Graph::everything(
                    git,
                    &tip,
                    &Vec::from_iter(landings.iter().map(|landing| &*landing.merge)),
                ),
                false => Graph::newest(git, &tip, usize::MAX, None),
            };
            found = look(&graph?)?.changes;
        }
        let mut found: HashMap<_, _> =
            found.into_iter().map(|change| (change.id.0, change)).collect();
        let missing = |number| LandedChange {
            id: ChangeId(number),
            title: String::new(),
            merged_at: None,
            merged: Err(
                NotMerged.because(format!("no commit that {} reaches landed it", repo.git_ref))
            ),
        };
        let mut listed = HashSet::new();
        let numbers = repo.pr_numbers.iter().filter(|number| listed.insert(**number));
        let changes = numbers.map(|n| found.remove(n).unwrap_or_else(|| missing(*n))).collect();
        Ok(Self { changes, loose_commits: 0 })
    }
}

struct Walk<'a> {
    graph: &'a Graph,
    known: &'a Known,
    rules: &'a Rules,
    wanted: Option<&'a HashSet<u64>>,
    claims: Claims<'a>,
    rebases: Rebases<'a>,
    objects: ObjectReader,
    /// The pull requests whose own head is on a line, by its position.
    fast_forwards: HashMap<usize, u64>,
    /// The earlier commits of the series that have been listed.
    passed: HashSet<usize>,
}

impl<'a> Walk<'a> {
    fn new(
        git: &'a Git,
        graph: &'a Graph,
        known: &'a Known,
        rules: &'a Rules,
        wanted: Option<&'a HashSet<u64>>,
    ) -> Result<Self> {
        let claims = Claims::new(graph, known);
        let (mut elsewhere, mut fast_forwards) = (Vec::new(), HashMap::new());
        // A forge that rebases a pull request as it merges it may still name the old head.
        let is_adrift = |head: &String| {
            known.landings.get(head).is_some_and(Landing::is_fast_forward)
                && graph.position(head).is_none()
        };
        let open = known
            .heads
            .iter()
            .filter(|(number, head)| !claims.is_taken(**number) || is_adrift(head));
        for (&number, head) in open {
            match graph.position(head) {
                Some(at) => {
                    let first: &mut u64 = fast_forwards.entry(at).or_insert(number);
                    *first = number.min(*first);
                }
                None if wanted.is_none_or(|all| all.contains(&number)) => {
                    elsewhere.push((number, head))
                }
                None => {}
            }
        }
        let (rebases, objects) = (Rebases::new(git, graph, elsewhere)?, git.objects()?);
        let passed = HashSet::new();
        Ok(Self { graph, known, rules, wanted, claims, rebases, objects, fast_forwards, passed })
    }

    fn list(mut self, most: usize) -> Result<History> {
        let mut history = History::default();
        for (at, node) in self.graph.nodes.iter().enumerate() {
            let in_range = self.rules.admits_day(node.commit.committed_at().date_naive());
            if history.changes.len() >= most {
                break;
            } else if self.passed.contains(&at) || (!in_range && self.wanted.is_none()) {
                continue;
            }
            let (id, first) = match self.pull_request_at(at)? {
                Some(found) => found,
                None if node.line != Line::Main || self.wanted.is_some() => continue,
                None if self.rules.commits => (self.claims.id_of(at), Some(at)),
                None => {
                    history.loose_commits += 1;
                    continue;
                }
            };
            let batch = numbers_in(&node.commit.message).into_iter().skip(1).map(ChangeId);
            for id in [id].into_iter().chain(batch) {
                if !self.is_wanted(id) {
                    continue;
                }
                let merged_at = node.commit.committed_at();
                let merged = match self.check(at) {
                    Ok(()) if in_range => self.merged(id, at, first)?,
                    Ok(()) => Err(NotMerged.because(format!(
                        "it was merged on {}, which `since` or `until` rules out",
                        merged_at.date_naive()
                    ))),
                    Err(skip) => Err(skip),
                };
                let title = redact(&title_and_body(&node.commit.message).0);
                history.changes.push(LandedChange {
                    id,
                    title,
                    merged_at: Some(merged_at),
                    merged,
                });
            }
        }
        Ok(history)
    }

    fn is_wanted(&self, id: ChangeId) -> bool {
        self.wanted.is_none_or(|all| all.contains(&id.0))
    }

    /// The pull request that ends at a commit, with the position of its first if that can be told.
    fn pull_request_at(&mut self, at: usize) -> Result<Option<(ChangeId, Option<usize>)>> {
        let (graph, claims) = (self.graph, &self.claims);
        let (number, first) = match claims.at(at).map(|claim| claim.number) {
            Some(number) => {
                let id = claims.id_of(at);
                let first = if self.is_wanted(id) { self.series_start(at, number)? } else { None };
                self.pass(at, first);
                return Ok(Some((id, first)));
            }
            None if graph.nodes[at].commit.parents.len() != 1 => return Ok(None),
            // What lies on a pull request's own branch is a part of that one.
            None if graph
                .merges_above(at)
                .next()
                .is_some_and(|merge| !self.merges_a_branch(merge)) =>
            {
                return Ok(None);
            }
            None => match self.rebases.ending_at(at, |earlier| claims.at(earlier).is_none())? {
                Some(found) => found,
                None => match self.fast_forwards.get(&at).filter(|_| self.stands_alone(at)) {
                    Some(number) if self.is_fast_forward(at, *number) => (*number, at),
                    _ => return Ok(None),
                },
            },
        };
        self.pass(at, Some(first));
        Ok(Some((ChangeId(number), Some(first))))
    }

    /// Off the main line a pull request's head may lie on its own branch, unless its message closes it.
    fn is_fast_forward(&self, at: usize, number: u64) -> bool {
        let node = &self.graph.nodes[at];
        let is_merged = matches!(node.line, Line::Side(_));
        node.line == Line::Main || (is_merged && closes(&node.commit.message, number))
    }

    /// Whether a commit is surely not the last of a series: someone else made the one before it, or
    /// that one ends a pull request.
    fn stands_alone(&self, at: usize) -> bool {
        let person = |at: usize| self.graph.nodes[at].commit.author.split('>').next();
        self.graph.first_parent(at).is_some_and(|earlier| {
            self.claims.at(earlier).is_some()
                || self.fast_forwards.contains_key(&earlier)
                || person(earlier) != person(at)
        })
    }

    fn pass(&mut self, mut at: usize, first: Option<usize>) {
        while first.is_some_and(|first| first != at)
            && let Some(earlier) = self.graph.first_parent(at)
        {
            self.passed.insert(earlier);
            at = earlier;
        }
    }

    /// A rebase lands as several commits. The earlier ones carry the same number, or are copies of
    /// the commits below the head.
    fn series_start(&mut self, mut at: usize, number: u64) -> Result<Option<usize>> {
        let (graph, commit) = (self.graph, &self.graph.nodes[at].commit);
        if commit.parents.len() != 1 {
            return Ok(Some(at));
        }
        let head = self.head_of(ChangeId(number), commit)?;
        let count = self.known.landings.get(&commit.id).map(|landing| landing.commits);
        let is_fast_forward = head.as_ref().is_some_and(|head| head.id == commit.id);
        if is_fast_forward && let Some(Some(count)) = count {
            return Ok((1..count).try_fold(at, |at, _| graph.first_parent(at)));
        }
        let is_ambiguous = !numbers_in(&commit.message).contains(&number) && count != Some(Some(1));
        if is_ambiguous && (head.is_none() || is_fast_forward) {
            // It may be the last of a series, and there is nothing to compare that with.
            return Ok(None);
        }
        let mut own = self.rebases.skip_merges(head)?;
        while let Some(earlier) = graph.first_parent(at) {
            let other = &graph.nodes[earlier].commit;
            if other.parents.len() != 1 || self.known.landings.contains_key(&other.id) {
                break;
            }
            own = own.map_or(Ok(None), |own| self.rebases.below(&own))?;
            let is_copy =
                own.as_ref().map_or(Ok(false), |own| self.rebases.is_copy(own, earlier))?;
            if !is_copy && !numbers_in(&other.message).contains(&number) {
                break;
            }
            at = earlier;
        }
        Ok(Some(at))
    }

    fn head_of(&mut self, id: ChangeId, commit: &Commit) -> Result<Option<Commit>> {
        let head = commit.parents.get(1).or(self.known.heads.get(&id.0));
        head.map_or(Ok(None), |head| self.objects.commit(head))
    }

    /// Whether a merge joins a long-lived branch, and is not one piece of work.
    fn merges_a_branch(&self, at: usize) -> bool {
        (self.claims.within(at).next().is_some() && !self.claims.was_only_amended(at))
            || is_forward_merge(&title_and_body(&self.graph.nodes[at].commit.message).0)
    }

    /// Skips what is no change of its own.
    fn check(&self, at: usize) -> Verdict<()> {
        let claims = &self.claims;
        if let Some(outer) = claims.at(at).and_then(|claim| claim.part_of) {
            let outer = claims.id_of(outer);
            return Err(Duplicate.because(format!("it was merged in a fork, as a part of {outer}")));
        }
        if numbers_in(&self.graph.nodes[at].commit.message).len() > 1 {
            return Err(
                UnsupportedChange.because("it landed in one commit with other pull requests")
            );
        }
        if self.merges_a_branch(at) {
            return Err(BranchMerge.because(
                match some_of(claims.within(at).map(|id| id.to_string())) {
                    none if none.is_empty() => {
                        "it merges one long-lived branch into another".into()
                    }
                    inner => format!(
                        "it merges a branch, whose pull requests count by themselves: {inner}"
                    ),
                },
            ));
        }
        let is_listed = |original: &usize| {
            let node = &self.graph.nodes[*original];
            let is_listed =
                claims.at(*original).is_some() || (self.rules.commits && node.line == Line::Main);
            is_listed && self.is_wanted(claims.id_of(*original))
        };
        match claims.original_of(at).filter(is_listed).map(|original| claims.id_of(original)) {
            Some(original) => Err(Duplicate.because(format!("it is a backport of {original}"))),
            None => Ok(()),
        }
    }

    fn merged(&mut self, id: ChangeId, at: usize, first: Option<usize>) -> Result<Verdict<Merged>> {
        let graph = self.graph;
        let before = match first.and_then(|first| graph.nodes[first].commit.parents.first()) {
            Some(id) => match graph.position(id) {
                Some(known) => Some((id.clone(), graph.nodes[known].commit.tree.clone())),
                None => self.objects.commit(id)?.map(|commit| (commit.id, commit.tree)),
            },
            None => None,
        };
        let Some(before) = before else {
            return Ok(Err(
                ReversalFailed.because("the commit before it is missing, or cannot be told")
            ));
        };
        let (commit, is_on_main_line) =
            (graph.nodes[at].commit.clone(), graph.nodes[at].line == Line::Main);
        let head = self.head_of(id, &commit)?.map(|head| head.id);
        Ok(Ok(Merged { commit, before, head, is_on_main_line }))
    }
}
