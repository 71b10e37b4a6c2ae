//! Finding where a fast-forward landed if its forge first rebased it, and did not say where to.

use std::collections::{HashMap, HashSet};

use slipway_recipes::digest::Digest;

use super::graph::Graph;
use crate::repos::forge::{Landing, Originals};

/// A rebase is made as the request is merged. A copy from another day is someone's cherry-pick.
const MAX_DELAY_SEC: i64 = 24 * 3600;

/// Each landing, moved to the copies of its commits if the graph has those in place of its own.
pub fn relocated(landings: &[Landing], graph: &Graph) -> Vec<Landing> {
    let is_adrift =
        |landing: &&Landing| landing.is_fast_forward() && graph.position(&landing.merge).is_none();
    let mut all = landings.to_vec();
    if !landings.iter().any(|landing| is_adrift(&landing)) {
        return all;
    }
    let mark = |at: usize| {
        let commit = &graph.nodes[at].commit;
        let authored = commit.author.rsplit(' ').nth(1)?.parse().ok()?;
        (commit.parents.len() == 1).then(|| Originals::mark(authored, &commit.message))
    };
    let mut by_mark = HashMap::<Digest, Vec<usize>>::new();
    for (at, mark) in (0..graph.nodes.len()).filter_map(|at| Some((at, mark(at)?))) {
        by_mark.entry(mark).or_default().push(at);
    }
    let mut taken =
        HashSet::<_>::from_iter(landings.iter().filter_map(|own| graph.position(&own.merge)));
    // An original was merged before its backport.
    all.sort_by_key(|landing| landing.originals.as_ref().map(|own| own.merged_at));
    for landing in all.iter_mut().filter(|landing| is_adrift(&&**landing)) {
        let Some(Originals { marks, merged_at }) = &landing.originals else { continue };
        let delay =
            |at: usize| merged_at.map_or(0, |time| (graph.nodes[at].commit.committed - time).abs());
        let is_free = |at: &usize| !taken.contains(at) && delay(*at) <= MAX_DELAY_SEC;
        let copies_of = |mark| by_mark.get(mark).into_iter().flatten().copied().filter(is_free);
        // A rebase drops merges, and commits that the branch has already.
        let Some(last) = marks.iter().find_map(|mark| copies_of(mark).min_by_key(|at| delay(*at)))
        else {
            continue;
        };
        let mut earlier = marks.iter();
        let series =
            std::iter::successors(Some(last), |at| graph.first_parent(*at)).take_while(|at| {
                is_free(at) && mark(*at).is_some_and(|own| earlier.any(|mark| *mark == own))
            });
        let series = Vec::from_iter(series);
        landing.merge = graph.nodes[last].commit.id.clone();
        (landing.head, landing.commits) = (landing.merge.clone(), Some(series.len() as u64));
        taken.extend(series);
    }
    all
}
