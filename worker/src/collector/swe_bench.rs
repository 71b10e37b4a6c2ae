//! A task as a line in SWE-bench's format.

use serde_json::{Value, json};
use slipway_recipes::tree::FileTree;
use slipway_shared::fault::{Result, blocking};
use slipway_shared::git::Git;
use slipway_shared::mining::Source;

use crate::outputs::ManifestEntry;

pub async fn instance(entry: &ManifestEntry, source: Source, instruction: &str) -> Result<Value> {
    let created = format!("{}T00:00:00Z", source.committed);
    let (patch, test_patch) = blocking(move || {
        let states = source.states;
        let patch = |new: &FileTree, removed: &[String]| {
            let mut old = states.start.clone();
            old.retain(|path| new.get(path).is_some() || removed.iter().any(|gone| gone == path));
            Git::patch(&old, new)
        };
        Ok((patch(&states.fix, &states.deleted)?, patch(&states.private, &states.removed)?))
    })
    .await?;
    Ok(json!({
        "instance_id": entry.task, "repo": entry.repo, "base_commit": entry.base_commit,
        "patch": patch, "test_patch": test_patch, "problem_statement": instruction, "hints_text": "",
        "created_at": created, "version": "", "environment_setup_commit": entry.base_commit,
        // The format keeps these two as JSON inside a string.
        "FAIL_TO_PASS": json!(entry.fail_to_pass).to_string(), "PASS_TO_PASS": json!(entry.pass_to_pass).to_string(),
    }))
}
