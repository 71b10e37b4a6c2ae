//! Which commits of a graph landed a pull request, and which of them may keep its number.

use std::collections::HashMap;

use slipway_recipes::vocabulary::ChangeId;

use super::graph::{Graph, Line};
use super::messages::{self, cherry_picked_from, is_forward_merge, numbers_in, title_and_body};
use crate::repos::forge::Landing;

/// A pull request merged inside another's branch, with a number this many times lower, was a fork's.
const FORK_RATIO: u64 = 10;

const MAX_AMENDMENTS: usize = 3;

/// What git's refs and the forge say of pull requests.
pub struct Known {
    pub heads: HashMap<u64, String>,
    /// By the commit that each landed as.
    pub landings: HashMap<String, Landing>,
}

impl Known {
    pub fn new(mut heads: HashMap<u64, String>, landings: Vec<Landing>) -> Self {
        heads.extend(landings.iter().map(|landing| (landing.pr, landing.head.clone())));
        let landings = landings.into_iter().map(|landing| (landing.merge.clone(), landing));
        Self { heads, landings: landings.collect() }
    }
}

pub struct Claim {
    pub number: u64,
    pub title: String,
    /// The position of the pull request that this one is only a part of.
    pub part_of: Option<usize>,
}

pub struct Claims<'a> {
    graph: &'a Graph,
    /// By position.
    claims: HashMap<usize, Claim>,
    /// The position of the commit that keeps each number. `None` if the forge puts it elsewhere.
    owners: HashMap<u64, Option<usize>>,
    by_title: HashMap<String, usize>,
}

impl<'a> Claims<'a> {
    pub fn new(graph: &'a Graph, known: &Known) -> Self {
        // Several pull requests may share a head. The later ones replace the closed ones.
        let mut by_head = HashMap::new();
        for (number, head) in &known.heads {
            let highest: &mut u64 = by_head.entry(head.as_str()).or_default();
            *highest = *number.max(highest);
        }
        let (claims, owners, by_title) = Default::default();
        let mut all = Self { graph, claims, owners, by_title };
        for at in 0..graph.nodes.len() {
            let claim = all.read(at, known, &by_head);
            all.claims.extend(claim.map(|claim| (at, claim)));
        }

        let mut ranked = Vec::from_iter(all.claims.iter().filter(|(_, c)| c.part_of.is_none()));
        ranked.sort_by_cached_key(|(at, claim)| {
            let node = &graph.nodes[**at];
            let head = node.commit.parents.get(1);
            let has_its_head = head.is_some() && head == known.heads.get(&claim.number);
            let is_copy = cherry_picked_from(&node.commit.message).is_some();
            (!has_its_head, is_copy, node.line != Line::Main, **at)
        });
        // The forge's word counts for more than a subject, in which `(#12)` may be an issue.
        let landed = known.landings.values();
        all.owners.extend(landed.map(|landing| (landing.pr, graph.position(&landing.merge))));
        for (at, claim) in ranked {
            all.owners.entry(claim.number).or_insert(Some(*at));
            all.by_title.entry(claim.title.clone()).or_insert(*at);
        }
        all
    }

    /// Needs the claims of the merges above it.
    fn read(&self, at: usize, known: &Known, by_head: &HashMap<&str, u64>) -> Option<Claim> {
        let (node, graph) = (&self.graph.nodes[at], self.graph);
        let (landing, head) = (known.landings.get(&node.commit.id), node.commit.parents.get(1));
        let own_head = head.filter(|_| !graph.brought_by(at).is_empty());
        let said = landing
            .map(|landing| landing.pr)
            .or_else(|| numbers_in(&node.commit.message).first().copied());
        let number = said.or_else(|| by_head.get(own_head?.as_str()).copied())?;
        let mut claim =
            Claim { number, title: title_and_body(&node.commit.message).0, part_of: None };
        if landing.is_some() || node.line == Line::Main {
            return Some(claim);
        }
        let outer = graph.merges_above(at).find_map(|merge| Some((merge, self.at(merge)?)));
        let outer = outer.filter(|(_, outer)| !is_forward_merge(&outer.title));
        match (head, outer) {
            // Its author took another proposal's commits into their own.
            (_, Some(_)) if said.is_none() => None,
            (Some(head), Some((merge, outer))) => {
                let is_ours = match known.heads.get(&number) {
                    Some(known) => known == head,
                    None => number != outer.number && number * FORK_RATIO >= outer.number,
                };
                claim.part_of = (!is_ours).then_some(merge);
                Some(claim)
            }
            // On a topic branch, `(#12)` cites an issue unless the forge itself made the commit.
            (None, Some((_, outer))) => {
                let is_ours = number != outer.number && number * FORK_RATIO >= outer.number;
                (is_ours && node.commit.is_by_forge).then_some(claim)
            }
            (None, None) if node.line == Line::Elsewhere => {
                node.commit.is_by_forge.then_some(claim)
            }
            (_, None) => Some(claim),
        }
    }

    pub fn at(&self, at: usize) -> Option<&Claim> {
        self.claims.get(&at)
    }

    pub fn is_taken(&self, number: u64) -> bool {
        self.owners.contains_key(&number)
    }

    /// A repository that moved has used some numbers twice. All but one go by their commit.
    pub fn id_of(&self, at: usize) -> ChangeId {
        match self.at(at).filter(|claim| self.owners.get(&claim.number) == Some(&Some(at))) {
            Some(claim) => ChangeId(claim.number),
            None => ChangeId::of_commit(&self.graph.nodes[at].commit.id),
        }
    }

    fn is_pull_request(&self, at: usize) -> bool {
        self.at(at).is_some_and(|claim| claim.part_of.is_none())
    }

    /// The pull requests that a merge brought in.
    pub fn within(&self, at: usize) -> impl Iterator<Item = ChangeId> {
        let inner = self.graph.brought_by(at).filter(|inner| self.is_pull_request(*inner));
        inner.map(|inner| self.id_of(inner))
    }

    /// Whether a merge brought work of its own, and besides only a few pull requests that were opened
    /// against its branch while it was in review.
    pub fn was_only_amended(&self, at: usize) -> bool {
        let (graph, Some(outer)) = (self.graph, self.at(at)) else { return false };
        let inner = Vec::from_iter(graph.brought_by(at).filter(|own| self.is_pull_request(*own)));
        let is_own_work = |own: usize| {
            let node = &graph.nodes[own];
            node.line == Line::Side(at) && node.commit.parents.len() == 1 && self.at(own).is_none()
        };
        inner.len() <= MAX_AMENDMENTS
            && inner.iter().all(|own| self.claims[own].number > outer.number)
            && graph.brought_by(at).last().is_some_and(is_own_work)
    }

    /// The position of the change that this one says it is a backport of.
    pub fn original_of(&self, at: usize) -> Option<usize> {
        let graph = self.graph;
        let picked = |own: usize| {
            let source = graph.position(cherry_picked_from(&graph.nodes[own].commit.message)?)?;
            let mut above = [source].into_iter().chain(graph.merges_above(source));
            Some(above.find(|merge| self.is_pull_request(*merge)).unwrap_or(source))
        };
        let all_picked = || {
            let own =
                graph.brought_by(at).filter(|own| graph.nodes[*own].commit.parents.len() == 1);
            own.map(picked).collect::<Option<Vec<_>>>()?.pop()
        };
        let titled = || self.by_title.get(messages::untagged(&self.at(at)?.title)?).copied();
        let cited = || {
            let numbers =
                messages::backported(&self.at(at)?.title, &graph.nodes[at].commit.message);
            numbers.iter().filter_map(|number| *self.owners.get(number)?).find(|other| *other != at)
        };
        picked(at).or_else(all_picked).or_else(titled).or_else(cited).filter(|other| *other != at)
    }
}
