//! A task that is known to have failed a check leaves its export, where Harbor would run it.

use std::fs;

use serde_json::json;

use crate::support::project::{Finished, Project};
use crate::support::repo::{FIXED, Repo};
use crate::support::user;

const LEAK: &str = "tasks/repo-1/environment/source/notes.txt";

/// Two tasks, of which the first has been given a leak.
fn leaking() -> Project {
    let project = Project::new();
    Repo::with_fixes(&project.path("repo"), 2);
    project.options(json!({}));
    project.run();
    fs::write(project.path(&format!("out/{LEAK}")), FIXED).unwrap();
    user::hand_over(&project.path("out"));
    project
}

#[test]
fn each_command_that_finds_a_fault_sets_the_task_aside_and_nothing_is_lost() {
    let project = leaking();
    let listed = project.entry(1);
    for command in [
        &["verify", "out"][..],
        &["audit", "out/tasks/repo-1", "--checks", "leaks"],
        &["dataset", "check", "--edited"],
    ] {
        project.producer(&[command, &["--keep"]].concat()).expect(1);
        assert_eq!(project.task_names(), ["repo-1", "repo-2"]);

        project.producer(command).expect(1);
        assert_eq!(project.task_names(), ["repo-2"]);
        project.assert_outcomes(&[(1, "rejected"), (2, "exported")]);
        assert!(
            project.list("skips")[0]["detail"]
                .as_str()
                .unwrap()
                .starts_with("leaks: /workspace/notes.txt")
        );
        assert!(!project.read("out/dataset.toml").contains("repo-1"));
        project.run();
        assert_eq!(project.task_names(), ["repo-2"]);

        project.producer(&["dataset", "reject", "repo-1", "--undo"]).expect(0);
        project.assert_outcomes(&[(1, "exported"), (2, "exported")]);
        assert_eq!(
            (project.entry(1), project.read(&format!("out/{LEAK}"))),
            (listed.clone(), FIXED.into())
        );
    }
}

#[test]
fn a_campaign_sets_aside_what_an_earlier_audit_left_in_its_destination() {
    let project = leaking();
    fs::remove_file(project.path(&format!("out/{LEAK}"))).unwrap();
    let finding = json!({"subject": "a later date", "evidence": "it fails"});
    let audit = json!({
        "format": 1, "task": "repo-1", "digest": project.entry(1)["digest"], "passed": false, "solvers": [],
        "checks": {"stability": {"tried": [], "not_tried": [], "findings": [finding]}},
    });
    fs::create_dir(project.path("out/audits")).unwrap();
    fs::write(project.path("out/audits/repo-1.json"), audit.to_string()).unwrap();
    project.options(json!({"target": 5}));
    Finished::of(&mut project.run_command()).expect(0);
    project.assert_outcomes(&[(1, "rejected"), (2, "exported")]);
    assert_eq!(project.task_names(), ["repo-2"]);
}
