//! The variables that a project's own automation sets for its tests.

use std::collections::BTreeMap;

use super::tools::TOOLS;
use super::tox::Tox;
use crate::base::tree::FileTree;
use crate::language::ci::workflows;

/// Those that tox or CI set to a plain value.
pub fn set_for_tests(tree: &FileTree, project: &FileTree) -> BTreeMap<String, String> {
    let all =
        workflows(tree).flat_map(|workflow| workflow.variables).chain(Tox::read(project).variables);
    all.filter(|(name, value)| {
        TOOLS.allows_variable(name) && !value.is_empty() && !value.contains(['$', '{'])
    })
    .collect()
}
