use std::fs;

use serde_json::json;

use crate::released::archive::{pack, unwritten};
use crate::released::destination::*;
use crate::released::sample::{DESTINATION, REPO_URL, RUN_ID, Sample};
use crate::support::repo::{OLD_TEST, Repo, SOURCE, TESTS, TITLE};

#[test]
#[ignore = "writes into the checkout; run it once for a release"]
fn sample() {
    let (archive, sample) = (unwritten(ARCHIVE), Sample::new());
    let repo = Repo::with_fixes(&sample.project.path("work"), REJECTED);
    let test = format!("{OLD_TEST}def test_more(): assert calc.double(2)\n");
    repo.squash(SKIPPED, TITLE, &[(SOURCE, "def double(n):\n    return 2 + n\n"), (TESTS, &test)]);
    sample.publish(&repo);
    // A manifest names each option that is not at its default, so many are not.
    let options = json!({
        "target_per_repo": 9, "accept": "wide", "test_scope": "changed", "reward": "partial",
        "agent_setup_network": "none", "submodule_hosts": ["git.example.invalid"],
        "language": "python", "base_image": "python:3.11-slim", "test_runner": "pytest",
        "source_paths": ["calc"], "test_paths": ["tests"], "pytest_args": ["--strict-markers"],
        "test_env": {"TZ": "UTC"}, "test_timeout_sec": 99, "test_memory_mb": 1024,
    });
    sample.project.configure(json!({
        "source": {"repo": REPO_URL},
        "pipeline": {"options": options},
        "execution": {"run_id": RUN_ID},
        "output": {"destination": DESTINATION, "org": "team"},
    }));
    sample.ask("run --config campaign.yaml");

    let edit = |pr| {
        let instruction = sample.project.path(&format!("out/tasks/{}/instruction.md", task(pr)));
        fs::write(instruction, "Three doubled must be six.\n").unwrap();
    };
    edit(EDIT_ACCEPTED);
    sample.ask("dataset check out --edited");
    edit(EDIT_UNCHECKED);
    sample.producer(&["dataset", "reject", &task(REJECTED), "--why", WHY_REJECTED]).expect(0);
    let merge = |pr| {
        repo.add_fixes_numbered(pr..=pr);
        sample.publish(&repo);
    };
    merge(FROM_THE_UPDATE);
    sample.ask(UPDATE);
    merge(MERGED_SINCE);
    pack(&sample.project.path(""), "campaign.yaml repo .slipway out", &archive);
}
