//! A task, read back from its files and from what its reference solution does.

use serde::Deserialize;

use crate::base::diff::FileChange;
use crate::base::tree::FileTree;
use crate::change::Suite;
use crate::language::layout::Role;
use crate::language::states::States;
use crate::languages::is_cache;
use crate::task::Provenance;
use crate::task::verifier::VerifierConfig;
use crate::vocabulary::Labels;

pub struct Subject<'a> {
    pub task: &'a FileTree,
    pub(super) verifier: VerifierConfig,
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
        let verifier = VerifierConfig::of(task)?;
        let config = toml::from_str::<Config>(&task.text("task.toml").unwrap_or_default());
        let mut states = States {
            layout: verifier.layout(),
            start: task.subtree("environment/source"),
            fix: FileTree::default(),
            deleted: Vec::new(),
            private: task.subtree("tests/private"),
            removed: verifier.removed.clone(),
        };

        for FileChange { path, new, .. } in FileChange::between(&untouched, &solved) {
            match new {
                _ if states.layout.role(&path) != Role::Source || path.split('/').any(is_cache) => {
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
        Ok(Self { task, verifier, provenance, instruction, labels, states, untouched, solved })
    }

    pub(super) fn suite(&self) -> Suite<'_> {
        Suite {
            states: &self.states,
            runner: self.verifier.runner(),
            has_build_steps: self.verifier.rebuild.is_some(),
        }
    }
}

/// Runs `act` on the task that a change would give.
#[cfg(test)]
pub(super) fn with_subject<T>(
    states: States,
    spoil: impl FnOnce(&mut FileTree),
    act: impl FnOnce(&Subject) -> T,
) -> T {
    use crate::vocabulary::{Recipe, Rules};
    let (rules, changed) = (Rules::defaults(Recipe::SweNext), Suite::of(&states).changed_tests());
    let fail_to_pass = changed.iter().map(|name| format!("tests/test_a.py::{name}")).collect();
    let contrast = crate::contrast::Contrast { fail_to_pass, ..Default::default() };
    let mut task = crate::task::assemble(&crate::task::Parts {
        org: "o",
        provenance: &Provenance {
            pr: 12,
            solved_commit: "0123abcd".repeat(5),
            ..Default::default()
        },
        rules: &rules,
        states: &states,
        environment: &crate::language::toolchain::Environment {
            toolchain: states.layout.language().into(),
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
