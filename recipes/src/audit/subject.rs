//! A task, read back from its files and from what its reference solution does.

use serde::Deserialize;

use crate::base::diff::FileChange;
use crate::base::tree::{FileTree, is_within};
use crate::change::states::States;
use crate::project::layout::Role;
use crate::task::Provenance;
use crate::task::verifier::{SPEC_FILE, Spec};
use crate::vocabulary::labels::Labels;

pub struct Subject<'a> {
    pub task: &'a FileTree,
    pub spec: Spec,
    pub provenance: Option<Provenance>,
    pub instruction: String,
    pub labels: Option<Labels>,
    pub states: States,
    /// The submission of a learner who does nothing.
    pub untouched: FileTree,
    /// That of the reference.
    pub solved: FileTree,
}

impl<'a> Subject<'a> {
    pub fn read(task: &'a FileTree, untouched: FileTree, solved: FileTree) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Config {
            metadata: Provenance,
        }
        let spec = task.text(SPEC_FILE).ok_or(format!("{SPEC_FILE} is missing"))?;
        let spec: Spec = serde_json::from_str(&spec).map_err(|e| format!("{SPEC_FILE}: {e}"))?;
        let config = toml::from_str::<Config>(&task.text("task.toml").unwrap_or_default());
        let mut states = States {
            layout: spec.layout(),
            start: task.subtree("environment/source"),
            fix: FileTree::default(),
            deleted: Vec::new(),
            private: task.subtree("tests/private"),
            removed: spec.removed.clone(),
        };
        for FileChange { path, new, .. } in FileChange::between(&untouched, &solved) {
            match new {
                _ if states.layout.role(&path) != Role::Source || path.contains("__pycache__/") => {
                }
                Some(file) => states.fix.insert(path, file),
                None => states.deleted.push(path),
            }
        }
        let instruction = task.text("instruction.md").unwrap_or_default().into();
        let provenance = config.ok().map(|config| config.metadata);
        let config = toml::from_str::<toml::Table>(&task.text("task.toml").unwrap_or_default())
            .unwrap_or_default();
        let labels = config
            .get("metadata")
            .and_then(|metadata| metadata.get("labels")?.clone().try_into().ok());
        Ok(Self { task, spec, provenance, instruction, labels, states, untouched, solved })
    }

    /// The ids of all tests that must pass.
    pub fn expected(&self) -> impl Iterator<Item = &str> {
        self.spec.fail_to_pass.iter().chain(&self.spec.pass_to_pass).map(String::as_str)
    }

    /// The source roots that are folders.
    pub fn source_folders(&self) -> impl Iterator<Item = &str> {
        let holds_files =
            |root: &&str| self.untouched.paths().any(|p| p != *root && is_within(p, root));
        self.states.layout.source_roots.iter().map(String::as_str).filter(holds_files)
    }
}

/// Runs `act` on the task that a change would give.
#[cfg(test)]
pub(super) fn with_subject<T>(
    states: States,
    spoil: impl FnOnce(&mut FileTree),
    act: impl FnOnce(&Subject) -> T,
) -> T {
    use crate::vocabulary::rules::{Recipe, Rules};
    let (rules, contrast) = (Rules::defaults(Recipe::SweNext), Default::default());
    let mut task = crate::task::assemble(&crate::task::Parts {
        org: "o",
        provenance: &Provenance {
            pr: 12,
            solved_commit: "0123abcd".repeat(5),
            ..Default::default()
        },
        rules: &rules,
        states: &states,
        environment: &crate::builds::environment::Environment {
            language: states.layout.language,
            base_image: "image".into(),
            as_of: None,
            layer: Vec::new(),
            install: "true".into(),
            spec: None,
        },
        contrast: &contrast,
        instruction: &crate::author::Instruction {
            text: "# The mean of a list is always zero".into(),
            ..Default::default()
        },
    });
    spoil(&mut task);
    let untouched = task.subtree("environment/source");
    let mut solved = untouched.clone();
    solved.graft(".", &states.fix);
    act(&Subject::read(&task, untouched, solved).unwrap())
}
