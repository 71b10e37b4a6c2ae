//! A destination that grows: what a later campaign takes from it, and what it leaves alone.

use std::fs;

use serde_json::{Value, json};
use slipway_shared::support::disk::read_tree;

use crate::support::fleet::Fleet;
use crate::support::model::{self, Model};
use crate::support::project::{Finished, Project};
use crate::support::repo::{NEW_TEST, Repo, SOURCE, TESTS, TITLE, cases};
use crate::support::wait_until;

/// Pull requests 1 and 2 give tasks, and 50 has no contrast.
fn project() -> (Project, Repo) {
    let project = Project::new();
    let repo = Repo::with_fixes(&project.path("repo"), 2);
    let test = cases("calc", &[2]).replace("test_2", "test_more");
    repo.squash(
        50,
        TITLE,
        &[(SOURCE, "def double(n):\n    return 2 + n\n"), ("tests/test_more.py", &test)],
    );
    project.configure(json!({}));
    (project, repo)
}

fn update(project: &Project) -> Finished {
    Finished::of(project.run_command().arg("--update")).expect(0)
}

/// The pull requests that a run did any work on.
fn tried(run: &Finished) -> Vec<u64> {
    let mut tried = Vec::from_iter(run.events().iter().filter_map(|event| event["pr"].as_u64()));
    tried.sort();
    tried.dedup();
    tried
}

#[test]
fn an_update_tries_only_what_is_new_and_ends_as_a_fresh_run_does_however_often_it_is_killed() {
    let (project, repo) = project();
    project.run();
    repo.add_fixes_numbered(3..=4);
    let note = project.run().last_event()["notes"].to_string();
    assert!(note.contains("2 new pull requests") && note.contains("--update"), "{note}");

    for after in [r#""event":"started""#, r#""event":"expanded""#, r#""event":"exported""#] {
        let killed_when_dropped =
            project.spawn(project.run_command().args(["--update", "-j1"]), "update.log");
        wait_until(after, || project.read("update.log").contains(after));
        drop(killed_when_dropped);
        assert!(
            ![1, 2, 50]
                .iter()
                .any(|pr| project.read("update.log").contains(&format!(r#""pr":{pr},"#)))
        );
    }
    let updated = update(&project);
    assert!(tried(&updated).iter().all(|pr| [3, 4].contains(pr)));
    assert_eq!(
        (&updated.last_event()["exported"], &updated.last_event()["kept"]),
        (&json!(4), &json!(2))
    );
    assert_eq!(update(&project).events().len(), 1, "with nothing new, nothing starts");

    let explained = |name: &str| project.producer(&["explain", name]).expect(0).stdout;
    assert!(explained("repo-1").contains("== contrast") && explained("50").contains("== contrast"));
    let status = project.producer(&["status", "out", "--json"]).expect(0).last_event();
    assert_eq!((&status["exported"], &status["skips"]), (&json!(4), &json!({"no_contrast": 1})));
    assert_eq!(
        project.producer(&["report", "out", "--json"]).expect(0).last_event()["pull_requests"],
        5
    );

    let grown = read_tree(&project.path("out")).unwrap();
    for name in ["out", "--config=campaign.yaml"] {
        let _ = fs::remove_dir_all(project.path("copy"));
        project.producer(&["export", name, "--out", "copy"]).expect(0);
        assert!(
            read_tree(&project.path("copy/tasks")).unwrap() == grown.subtree("tasks"),
            "{name}"
        );
    }
    // The destination alone says what is settled.
    fs::remove_dir_all(project.path(".slipway")).unwrap();
    assert!(tried(&update(&project)).is_empty());
    assert!(explained("repo-1").contains("exported"));
    [".slipway", "out"].iter().for_each(|folder| fs::remove_dir_all(project.path(folder)).unwrap());
    project.run();
    assert!(read_tree(&project.path("out")).unwrap() == grown);
}

#[test]
fn no_task_is_paid_for_twice_and_no_edit_or_rejection_is_undone() {
    let ((project, _), model) = (project(), Model::scripted(|_| model::good_answer()));
    let configure = |options: Value| {
        project.configure(json!({"llm": model.llm(), "pipeline": {"options": options}}))
    };
    configure(json!({"target": 1}));
    project.run();
    fs::write(project.path("out/tasks/repo-2/instruction.md"), "Mine.").unwrap();
    project.run();
    configure(json!({"target": 2, "max_candidates": 99}));
    assert_eq!(tried(&project.run()), [1, 50]);
    assert_eq!(model.requests().len(), 2);

    // This shapes a task, but could not turn the skip.
    configure(json!({"test_timeout_sec": 99}));
    assert_eq!(tried(&update(&project)), [1]);
    assert!(project.read("out/tasks/repo-1/tests/verifier/spec.json").contains("198"));
    configure(json!({"target": 2, "max_candidates": 99}));
    project.run();
    assert!(
        project.read("out/tasks/repo-1/tests/verifier/spec.json").contains("198"),
        "a rerun undoes nothing"
    );

    project.producer(&["dataset", "reject", "repo-1", "--why", "It is too easy."]).expect(0);
    project.run();
    configure(json!({"accept": "wide"}));
    assert_eq!(tried(&update(&project)), [50]);
    project.assert_outcomes(&[(1, "rejected"), (2, "exported"), (50, "no_contrast")]);
    assert_eq!(
        (project.task_names(), project.read("out/tasks/repo-2/instruction.md")),
        (vec!["repo-2".into()], "Mine.".into())
    );
}

#[test]
fn the_lists_cover_every_campaign_and_each_repository_gets_its_share() {
    let (project, _) = project();
    let other = Repo::new(
        &project.path("other"),
        &[
            ("LICENSE", "Permission is hereby granted, free of charge"),
            (SOURCE, ""),
            (TESTS, NEW_TEST),
        ],
    );
    other.add_fixes(2);
    project.configure(json!({"source": {"repo": null, "repos": ["repo", "other"]}, "pipeline": {"options": {"target_per_repo": 1}}}));
    project.run();
    assert_eq!(project.task_names(), ["other-2", "repo-2"]);
    project.configure(
        json!({"pipeline": {"options": {"pr_numbers": [1]}}, "output": {"org": "team"}}),
    );
    project.run();
    let (registry, card) = (project.read("out/dataset.toml"), project.read("out/README.md"));
    assert!(
        ["team/repo-1", "slipway/repo-2", "slipway/other-2"]
            .iter()
            .all(|name| registry.contains(name)),
        "{registry}"
    );
    assert!(card.contains("| `other` | MIT | 1 |") && card.contains("3 Harbor tasks"), "{card}");
    assert_eq!(project.list("skips")[0]["pr"], 50);
    assert!(project.producer(&["explain", "other-2"]).expect(0).stdout.contains("== verify"));
}

#[test]
fn a_fleet_updates_a_destination_that_only_its_collector_sees() {
    let (project, repo) = project();
    let mut fleet = Fleet::new(project);
    let _worker = fleet.start("worker", &["-j", "2"], "worker.log");
    fleet
        .variables
        .insert("SLIPWAY_EXPORT_ROOT", fleet.project.path("exports").display().to_string());
    let _collector = fleet.start("collector", &[], "collector.log");
    fleet.variables.remove("SLIPWAY_EXPORT_ROOT");
    let enqueue = |flag| {
        fleet
            .producer(&["enqueue", "-c", "campaign.yaml", "--json", "--wait", flag])
            .expect(0)
            .last_event()
    };
    let first = enqueue("--update");
    assert_eq!(enqueue("--update")["run_id"], first["run_id"]);

    repo.add_fixes_numbered(3..=3);
    assert!(enqueue("--no-ui")["notes"].to_string().contains("1 new pull request"));
    let second = enqueue("--update");
    assert_eq!(
        (&second["exported"], &second["kept"], &second["skipped"]),
        (&json!(3), &json!(2), &json!(1))
    );
    assert_eq!(fleet.ask("status")["run_id"], second["run_id"]);
    let run_id = second["run_id"].as_str().unwrap();
    let skipped =
        fleet.producer(&["explain", "50", "--run-id", run_id, "--json"]).expect(0).last_event();
    assert_eq!(skipped["sandbox_seconds"], 0.0);
    fleet.producer(&["export", "out"]).expect(0);
    assert!(
        read_tree(&fleet.project.path("out/tasks")).unwrap()
            == read_tree(&fleet.project.path("exports/out/tasks")).unwrap()
    );
}
