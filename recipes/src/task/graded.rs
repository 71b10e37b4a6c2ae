//! Which files of a workspace can count towards a task's grade.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use super::verifier::VerifierConfig;
use crate::base::tree::FileTree;
use crate::language::layout::Role;

/// How editors and `patch` name the copies that they leave behind.
const BACKUPS: [&str; 5] = ["~", ".orig", ".rej", ".bak", ".swp"];

pub struct GradedFiles {
    /// `None` if the verifier is not ours. Then any file may count.
    config: Option<VerifierConfig>,
    shipped: BTreeSet<String>,
}

impl GradedFiles {
    pub fn of(task: &FileTree) -> Self {
        let shipped = task.subtree("tests/source").paths().map(String::from).collect();
        Self { config: VerifierConfig::of(task).ok(), shipped }
    }

    /// Whether it is source of the task's, or new source that is neither a hook nor a tool's litter.
    pub fn includes(&self, path: &str) -> bool {
        let Some(config) = &self.config else { return true };
        let is_aside = |part: &str| {
            part.starts_with('.')
                || BACKUPS.iter().any(|end| part.ends_with(end))
                || config
                    .hooks
                    .iter()
                    .any(|hook| WildMatch::new(hook).matches(&part.to_lowercase()))
        };
        config.source_files.contains(path)
            || (!self.shipped.contains(path)
                && config.layout().role(path) == Role::Source
                && !path.split('/').any(is_aside))
    }

    /// Whether a grade without it would surely be wrong: it is code, or the task's own source.
    pub fn needs(&self, path: &str) -> bool {
        self.config.as_ref().is_some_and(|config| {
            config.source_files.contains(path)
                || (config.layout().is_code(path) && self.includes(path))
        })
    }
}
