//! What a task is made from, and its name.

use serde::{Deserialize, Serialize};

use crate::author::Instruction;
use crate::contrast::Contrast;
use crate::language::states::States;
use crate::language::toolchain::Environment;
use crate::vocabulary::{ChangeId, Recipe, Rules};

/// Where a task comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provenance {
    pub repo: String,
    /// A [`ChangeId`].
    #[serde(default)]
    pub pr: u64,
    pub base_commit: String,
    pub solved_commit: String,
    /// `none`, or `provider/model`.
    #[serde(alias = "instruction_author")]
    pub author: String,
}

/// Everything that goes into one task.
pub struct Parts<'a> {
    pub org: &'a str,
    pub provenance: &'a Provenance,
    pub rules: &'a Rules,
    pub states: &'a States,
    pub environment: &'a Environment,
    pub contrast: &'a Contrast,
    pub instruction: &'a Instruction,
}

/// The task's folder name, which is also its name within its Harbor organisation.
pub fn task_name(repo: &str, pr: u64, recipe: Recipe) -> String {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let repo = repo.replace('/', "__").replace(|c| !is_allowed(c), "-").replace("..", "-");
    let repo = repo.trim_start_matches(['-', '_', '.']);
    let suffix = if recipe == Recipe::SweGen { "-gen" } else { "" };
    format!("{}-{}{suffix}", if repo.is_empty() { "repo" } else { repo }, ChangeId(pr).bare())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_valid_for_harbor_and_differ_by_recipe() {
        assert_eq!(task_name("a/b.js", 7, Recipe::SweNext), "a__b.js-7");
        assert_eq!(task_name("../my repo", 7, Recipe::SweGen), "my-repo-7-gen");
        assert_eq!(task_name("é", 7, Recipe::SweNext), "repo-7");
    }
}
