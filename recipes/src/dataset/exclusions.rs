//! Changes that must give no task, such as those of a benchmark.

use std::collections::HashSet;

use crate::base::digest::Digest;
use crate::task::task_name;
use crate::vocabulary::{ChangeId, Recipe};

/// The length of Repo2RLEnv's ids.
const CANDIDATE_ID_DIGITS: usize = 20;

/// A task's name without the part that tells apart the recipes' tasks of one change.
pub fn instance_id(task: &str) -> &str {
    task.trim_end_matches("-gen")
}

/// Each id is SWE-bench's `owner__name-12`, which is also a task's name, or `owner/name#12`.
#[derive(Default)]
pub struct Exclusions {
    ids: HashSet<String>,
    /// The same without their owners, for a clone whose owner is not known.
    ownerless: HashSet<String>,
}

impl Exclusions {
    pub fn new<'a>(ids: impl IntoIterator<Item = &'a str>) -> Self {
        let plain = |id: &str| {
            instance_id(id.trim()).replace('/', "__").replace(['#', '@'], "-").to_lowercase()
        };
        let ids = HashSet::<String>::from_iter(ids.into_iter().map(plain));
        let ownerless = ids.iter().filter_map(|id| Some(id.split_once("__")?.1.into())).collect();
        Self { ids, ownerless }
    }

    /// Whether `id` has a form that could name a task.
    pub fn is_task_id(id: &str) -> bool {
        let parts = instance_id(id).rsplit_once(['-', '#', '@']);
        !id.contains(char::is_whitespace)
            && parts.is_some_and(|(repo, own)| {
                !repo.is_empty() && !own.is_empty() && own.chars().all(|c| c.is_ascii_hexdigit())
            })
    }

    /// An id stands for the tasks of both recipes.
    pub fn names_task(&self, task: &str) -> bool {
        let name = instance_id(task).to_lowercase();
        self.ids.contains(&name) || self.ownerless.contains(&name)
    }

    /// Within a campaign, a bare number will do too.
    pub fn names_change(&self, repo: &str, change: ChangeId) -> bool {
        self.ids.contains(&change.bare())
            || self.names_task(&task_name(repo, change.0, Recipe::SweNext))
    }

    /// By the id that Repo2RLEnv gives a merge of the repository at `url`.
    pub fn names_candidate(&self, url: &str, parent: &str, merge: &str) -> bool {
        let id = Digest::of(format!("{url}:{parent}:{merge}")).to_string();
        self.ids.contains(&id[..CANDIDATE_ID_DIGITS])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_names_its_pull_request_and_no_other() {
        let exclusions = Exclusions::new(["PyLint-dev__astroid-12", "a/b#7", "c__d-3-gen"]);
        for task in ["pylint-dev__astroid-12-gen", "astroid-12", "a__b-7", "C__d-3"] {
            assert!(exclusions.names_task(task), "{task}");
        }
        for task in ["pylint-dev__astroid-120", "fork__astroid-12", "a__b-77"] {
            assert!(!exclusions.names_task(task), "{task}");
        }
        assert!(Exclusions::is_task_id("a/b#7") && !Exclusions::is_task_id("swe-bench.txt"));
    }
}
