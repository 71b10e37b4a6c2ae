//! A task as a row in SWE-bench's format. Every column holds text.

use serde_json::{Map, Value, json};

use super::line::ManifestLine;
use crate::builds::runtime;

/// SWE-bench's, two that tie a row to its task, and then those that release 0.2 did not write.
pub const COLUMNS: [&str; 21] = [
    "instance_id",
    "repo",
    "base_commit",
    "patch",
    "test_patch",
    "problem_statement",
    "hints_text",
    "created_at",
    "version",
    "environment_setup_commit",
    "FAIL_TO_PASS",
    "PASS_TO_PASS",
    "language",
    "digest",
    "licence",
    "labels",
    "image_name",
    "image",
    "eval_script",
    "log_parser",
    "eval_type",
];
pub const FIRST_COLUMNS: usize = 14;

/// The columns that come from a task's files, and not from its line.
pub struct Texts<'a> {
    pub patch: &'a str,
    pub test_patch: &'a str,
    pub statement: &'a str,
}

pub fn of(line: &ManifestLine, Texts { patch, test_patch, statement }: Texts) -> Value {
    // The format keeps the lists of tests as JSON inside a string.
    let row = json!({
        "instance_id": line.task(), "repo": line.repo(), "base_commit": line.base_commit(),
        "patch": patch, "test_patch": test_patch, "problem_statement": statement, "hints_text": "",
        "created_at": line.merged_at().unwrap_or(""), "version": "",
        "environment_setup_commit": line.base_commit(),
        "FAIL_TO_PASS": json!(line.fail_to_pass()).to_string(),
        "PASS_TO_PASS": json!(line.pass_to_pass()).to_string(),
        "language": line.language(), "digest": line.digest(),
    });
    following(line, row)
}

/// The row, with the columns that may change while the task's files do not.
pub fn following(line: &ManifestLine, mut row: Value) -> Value {
    // Agents get `image_name`, and the harness `image`, which holds the private tests.
    let (learners, verifiers, script) = match line.images() {
        Some(images) => (images.environment, images.verifier, eval_script()),
        None => Default::default(),
    };
    let values =
        [line.licence().into(), json!(labels_of(line)).to_string(), learners, verifiers, script];
    let values =
        values.into_iter().chain(["parse_log_jest_json", "pass_and_fail"].map(String::from));
    for (column, value) in COLUMNS[FIRST_COLUMNS..].iter().zip(values) {
        row[column] = value.into();
    }
    row
}

/// Each label's value, without how it was found.
pub fn labels_of(line: &ManifestLine) -> Map<String, Value> {
    let labels = line.field("labels").and_then(Value::as_object).into_iter().flatten();
    labels.map(|(name, label)| (name.clone(), label["value"].clone())).collect()
}

fn eval_script() -> String {
    format!(
        "#!/bin/bash\nset -uxo pipefail\nset +x\necho '>>>>> Start Test Output'\n{} -I -S - <<'END'\n{}END\necho '>>>>> End Test Output'\n",
        runtime::IN_A_TASK,
        include_str!("../../assets/swe_bench.py")
    )
}
