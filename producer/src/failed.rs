//! The tasks that a command has seen to fail a check. They leave their export, where Harbor would run them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::json;
use slipway_worker::destination::{Destination, SET_ASIDE, export_of};

use crate::cli::Keeping;
use crate::tasks::name_of;
use crate::ui::Style;

/// By export, each with its reason.
#[derive(Default)]
pub struct Failed(RefCell<BTreeMap<PathBuf, BTreeMap<String, String>>>);

impl Failed {
    /// A task that lies in no export is left where it is.
    pub fn note(&self, task: &Path, problem: &str) {
        if let Some(export) = export_of(task) {
            self.0.borrow_mut().entry(export).or_default().insert(name_of(task), problem.into());
        }
    }

    pub async fn set_aside(self, keeping: &Keeping, style: Style) -> anyhow::Result<()> {
        for (export, mut reasons) in self.0.take().into_iter().filter(|_| !keeping.keep) {
            let (destination, place) = (Destination::folder(&export), export.join(SET_ASIDE));
            let tasks = Vec::from_iter(reasons.keys().cloned());
            for task in &tasks {
                // A power cut has emptied it, so a rerun must be free to write it again.
                if !destination.has_task(task).await? {
                    destination.set_aside(task).await?;
                    reasons.remove(task);
                }
            }
            destination.withdraw(&reasons).await?;
            style.emit(
                format!(
                    "\nMoved to {}: {}\n`producer dataset reject --undo TASK` puts one back.",
                    place.display(),
                    tasks.join(" ")
                ),
                json!({"event": "set_aside", "tasks": tasks, "destination": export}),
            );
        }
        Ok(())
    }
}
