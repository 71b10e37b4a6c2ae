//! A project's build tool, and the modules that a change is in.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::base::diff::FileChange;
use crate::base::tree::{FileTree, ancestors, file_name, folder_of, is_within, join};
use crate::language::layout::Role;
use crate::language::toolchain::Trees;
use crate::vocabulary::RunnerName;

pub const MAVEN: RunnerName = RunnerName("maven");
pub const GRADLE: RunnerName = RunnerName("gradle");
/// With more, only the changed modules are built, and those that they need.
const MAX_MODULES: usize = 12;

/// `task_jvm.py` describes the fields.
#[derive(Serialize)]
pub struct Plan {
    pub tool: RunnerName,
    pub folder: String,
    pub modules: BTreeSet<String>,
    pub is_whole: bool,
}

impl Plan {
    pub fn of(trees: &Trees, given: Option<RunnerName>) -> Self {
        let (layout, folder) = (trees.layout, trees.layout.project_dir());
        let has_pom = trees.solved.get(&join(folder, "pom.xml")).is_some();
        let tool = given.unwrap_or(if has_pom { MAVEN } else { GRADLE });
        let all = modules(trees.solved, folder, tool);
        let changes = FileChange::between(trees.start, trees.solved);
        let holder = |path: &str| {
            ancestors(path).filter(|own| all.contains(*own)).last().unwrap_or(folder).to_owned()
        };
        let changed = changes
            .iter()
            .filter(|own| matches!(layout.role(&own.path), Role::Source | Role::Test));
        let modules = changed.map(|own| holder(&own.path)).collect();
        Self { tool, folder: folder.into(), modules, is_whole: all.len() <= MAX_MODULES }
    }
}

/// Under Gradle, a module need not have a build file of its own.
fn modules<'a>(tree: &'a FileTree, top: &str, tool: RunnerName) -> BTreeSet<&'a str> {
    let sign = |path: &'a str| match tool {
        MAVEN => {
            (file_name(path) == "pom.xml" && !path.contains("/src/") && !path.starts_with("src/"))
                .then(|| folder_of(path))
        }
        _ => ancestors(path).find(|own| file_name(own) == "src").map(folder_of),
    };
    tree.paths().filter(|path| is_within(path, top)).filter_map(sign).collect()
}
