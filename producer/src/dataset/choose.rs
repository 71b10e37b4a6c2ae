//! Which tasks of some exports go into a dataset, and why each of the others does not.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use chrono::{DateTime, Utc};
use slipway_recipes::dataset::{Duplicates, Exclusions, Filter, Member};
use slipway_recipes::task::dataset::manifest_digest;
use slipway_recipes::tree::FileTree;
use slipway_recipes::vocabulary::Recipe;
use slipway_shared::support::disk::read_tree;
use slipway_worker::destination::Slot;

use super::history::History;
use super::{Dropped, Export, admits};

pub struct Wishes<'a> {
    pub filters: &'a [Filter],
    pub exclusions: &'a Exclusions,
    pub rejected: &'a HashSet<&'a String>,
    pub history: &'a History,
    pub keep_duplicates: bool,
}

pub struct Considered<'a> {
    pub export: &'a Export,
    pub slot: &'a Slot,
    pub dropped: Option<Dropped>,
    /// The task that it duplicates.
    pub original: Option<&'a str>,
    /// Whether the conditions admit it. If not, the dataset must not even name it.
    pub is_wanted: bool,
    pub repo: Rc<str>,
    earlier: [Option<&'a str>; 2],
    merged_at: Option<DateTime<Utc>>,
    recipe: Option<Recipe>,
    group: usize,
}

impl Considered<'_> {
    pub fn member(&self) -> Member<'_> {
        Member {
            repo: &self.repo,
            group: self.group,
            merged_at: self.merged_at,
            is_chosen: self.dropped.is_none(),
            settled: self.earlier[0],
            akin: self.earlier[1],
        }
    }
}

/// Every task of the exports, in their order.
pub fn consider<'a>(
    exports: &'a [Export],
    wishes: &Wishes<'a>,
) -> anyhow::Result<Vec<Considered<'a>>> {
    let (mut all, mut duplicates, mut repos) =
        (Vec::new(), Duplicates::default(), HashSet::<Rc<str>>::new());
    let names_audit = wishes.filters.iter().any(|filter| filter.field == "audit");
    // A finding holds for those very files, whichever copy of them it was made on.
    let mut unfit = wishes.history.unfit.clone();
    for (export, slot) in Export::slots_of(exports) {
        unfit.extend(
            Dropped::for_a_finding_in(&export.line(slot)?).map(|why| (slot.digest.clone(), why)),
        );
    }
    for (export, slot) in Export::slots_of(exports) {
        let (line, folder) = (export.line(slot)?, export.folder.join("tasks").join(&slot.task));
        let files = if folder.exists() { read_tree(&folder)? } else { FileTree::default() };
        // A task that is dropped still shows which others duplicate it.
        duplicates.add(&line, &files);
        let (is_wanted, finding) = (admits(wishes.filters, &line)?, unfit.get(&slot.digest));
        let reasons = [
            (Dropped::Excluded, wishes.exclusions.names_task(&slot.task)),
            (Dropped::Rejected, wishes.rejected.contains(&slot.task)),
            (Dropped::Filtered, !is_wanted),
            (Dropped::Rotted, finding == Some(&Dropped::Rotted)),
            (Dropped::AuditFailed, finding == Some(&Dropped::AuditFailed) && !names_audit),
            (Dropped::Missing, files.is_empty()),
            (Dropped::Edited, manifest_digest(&files) != slot.digest),
        ];
        let repo: Rc<str> = line.repo().into();
        let repo = repos.get(&repo).cloned().unwrap_or(repo);
        repos.insert(repo.clone());
        all.push(Considered {
            export,
            slot,
            dropped: reasons.into_iter().find_map(|(reason, applies)| applies.then_some(reason)),
            original: None,
            is_wanted,
            repo,
            earlier: wishes.history.splits_of(&line),
            merged_at: line.merged_at().and_then(|time| time.parse().ok()),
            recipe: line.recipe(),
            group: 0,
        });
    }
    all.iter_mut().zip(duplicates.into_groups()).for_each(|(task, group)| task.group = group);
    drop_duplicates(&mut all, wishes.keep_duplicates);
    Ok(all)
}

fn drop_duplicates(all: &mut [Considered], keep_duplicates: bool) {
    // The original comes first: the oldest, by `swe_next`, as someone edited it, from the last export.
    let mut order = Vec::from_iter(0..all.len());
    order.sort_by_key(|&at| {
        let Considered { slot, dropped, merged_at, recipe, .. } = &all[at];
        (
            *dropped != Some(Dropped::Excluded),
            *merged_at,
            *recipe == Some(Recipe::SweGen),
            slot.edited_from.is_none(),
            Reverse(slot.earlier_edits.len()),
            Reverse(at),
        )
    });
    let (mut firsts, mut names) = (HashMap::new(), HashSet::new());
    for at in order {
        let task = &mut all[at];
        if task.dropped.is_some_and(|reason| reason != Dropped::Excluded) {
            continue;
        }
        let (name, is_excluded) = (task.slot.task.as_str(), task.dropped.is_some());
        let is_name_taken = !names.insert(name);
        match firsts.get(&task.group) {
            None => drop(firsts.insert(task.group, (name, is_excluded))),
            Some(_) if is_excluded => {}
            Some(&(first, true)) => {
                (task.original, task.dropped) = (Some(first), Some(Dropped::Excluded))
            }
            Some(&(first, false)) => {
                (task.original, task.dropped) =
                    (Some(first), (is_name_taken || !keep_duplicates).then_some(Dropped::Duplicate))
            }
        }
    }
}
