//! An export of any size, whose tasks have their files and could not run.

use std::fs;
use std::io::{BufWriter, Write};

use serde_json::json;
use slipway_recipes::task::dataset::manifest_digest;
use slipway_recipes::tree::{File, FileTree};
use slipway_shared::support::disk::write_tree;

use super::project::Project;
use super::user;

const FILES: [&str; 6] = [
    "task.toml",
    "instruction.md",
    "environment/Dockerfile",
    "tests/Dockerfile",
    "tests/test.sh",
    "solution/solve.sh",
];

/// Task `n` is `r<n % 500>-<n>`, merged `n` hours into 2020. Every tenth is a fork's copy of the one before.
pub fn synthetic(project: &Project, folder: &str, count: u32) {
    let export = project.path(folder);
    fs::create_dir_all(&export).unwrap();
    let mut manifest = BufWriter::new(fs::File::create(export.join("manifest.jsonl")).unwrap());
    for number in 0..count {
        let repo = format!("r{}", number % 500);
        let task = format!("{repo}-{number}");
        let files =
            FileTree::from_iter(FILES.map(|path| (path, File::regular(format!("# {task}\n")))));
        write_tree(&export.join("tasks").join(&task), &files).unwrap();
        let commit = format!("{:040x}", number - u32::from(number % 10 == 9));
        let tests = |count| {
            Vec::from_iter((0..count).map(|at| format!("tests/test_{number}.py::test_case_{at}")))
        };
        let entry = json!({
            "task": task, "repo": repo, "pr": number, "recipe": "swe_next", "digest": manifest_digest(&files),
            "fail_to_pass": tests(2), "pass_to_pass": tests(40), "base_commit": commit, "merge_commit": commit,
            "merged_at": chrono::DateTime::from_timestamp(1_577_836_800 + i64::from(number) * 3600, 0),
            "language": (["python", "rust", "go"][number as usize % 3]), "licence": "MIT", "author": "none", "options": {},
        });
        writeln!(manifest, "{entry}").unwrap();
    }
    manifest.flush().unwrap();
    user::hand_over(&export);
}
