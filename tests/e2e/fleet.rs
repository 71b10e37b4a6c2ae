//! A fleet on a calm day: what it exports, and how a user steers it.

use std::fs;
use std::time::Duration;

use serde_json::json;
use slipway_shared::support::disk::read_tree;

use crate::demo;
use crate::support::fleet::{Fleet, project};
use crate::support::model::{self, Gate, Model};
use crate::support::project::Project;
use crate::support::repo::{FIXED, NEW_TEST, Repo, SOURCE, TESTS, TITLE};
use crate::support::servers::{BUCKET, S3};
use crate::support::{free_port, running, user, wait_until};

#[test]
fn three_workers_export_what_one_process_does() {
    let model = Model::scripted(|_| model::good_answer());
    let alone = demo::project();
    alone.configure(json!({"llm": model.llm()}));
    alone.run();

    let mut fleet = Fleet::new(demo::project());
    fleet.use_s3(&S3);
    let prefix = format!("{}-out", fleet.namespace());
    let campaign = json!({"llm": model.llm(), "execution": {"run_id": "demo"}, "output": {"destination": format!("s3://{BUCKET}/{prefix}")}});
    fleet.project.configure(campaign);
    let warnings = fleet.enqueue().stderr;
    assert!(
        warnings.contains("no live worker offers the local sandbox")
            && warnings.contains("no collector"),
        "{warnings}"
    );
    assert_eq!(fleet.ask("enqueue")["created"], false);
    assert_eq!(fleet.ask("status")["pull_requests"], 8);
    assert!(
        fleet
            .producer(&["enqueue", "--config", "campaign.yaml", "--target", "1"])
            .expect(2)
            .stderr
            .contains("different file")
    );
    assert!(fleet.producer(&["remove", "demo"]).expect(2).stderr.contains("is running"));

    // The workers have neither the clone nor the producer's copy of it.
    fs::rename(fleet.project.path("repo"), fleet.project.path("away")).unwrap();
    let cache = fleet.project.path("cache").display().to_string();
    fleet.variables.insert("SLIPWAY_CACHE_DIR", cache);
    let first = fleet.start("worker", &["--stages", "source,author"], "first.log");
    fleet.variables.remove("SLIPWAY_CACHE_DIR");
    let rest = ["second.log", "third.log"]
        .map(|log| fleet.start("worker", &["--stages=bootstrap,contrast,verify", "-j1"], log));
    let collectors = ["one.log", "two.log"].map(|log| fleet.start("collector", &[], log));
    let is_finished = || fleet.producer(&["list"]).expect(0).stdout.contains("finished");
    wait_until("the campaign ends", || {
        std::thread::sleep(Duration::from_millis(300));
        is_finished()
    });
    fs::rename(fleet.project.path("away"), fleet.project.path("repo")).unwrap();
    assert_eq!(
        fleet
            .producer(&["enqueue", "--config", "campaign.yaml", "--wait", "--json"])
            .expect(0)
            .last_event()["exported"],
        4
    );
    assert!(!fleet.producer(&["doctor"]).expect(0).stdout.contains("warning"));
    drop((first, rest, collectors));

    let fetch = |path: &str| S3.stored(&format!("{prefix}/{path}")).unwrap();
    for path in [
        "manifest.jsonl",
        "skips.jsonl",
        "tasks/repo-5/task.toml",
        "tasks/repo-5/tests/verifier/spec.json",
    ] {
        assert_eq!(fetch(path), alone.read(&format!("out/{path}")));
    }
    fleet.producer(&["export", "demo"]).expect(0);
    assert!(
        read_tree(&fleet.project.path("out")).unwrap() == read_tree(&alone.path("out")).unwrap()
    );
    assert!(fleet.producer(&["explain", "6"]).expect(0).stdout.contains("no_contrast"));

    let is_hash = |word: &str| word.len() == 64;
    let listing = || S3.stored(&format!("{}/demo/", fleet.namespace())).unwrap_or_default();
    let stored = || listing().split(|c: char| !c.is_ascii_hexdigit()).any(is_hash);
    assert!(stored());
    fleet.producer(&["remove", "demo"]).expect(0);
    assert!(fleet.producer(&["list"]).expect(0).stdout.is_empty() && !stored());
}

#[test]
fn a_campaign_can_be_paused_resumed_and_cancelled() {
    let gate = Gate::closed();
    let fleet = Fleet::new(project(2, &gate.model));
    fleet.enqueue();
    assert_eq!(fleet.ask("pause")["state"], "paused");
    let _staff = fleet.staff();
    // Long enough for the sweeper to have looked twice.
    std::thread::sleep(Duration::from_secs(3));
    assert_eq!(fleet.ask("status")["stages"]["source"]["passed"], 0);

    fleet.ask("resume");
    gate.wait_for(2);
    fleet.ask("cancel");
    let status = fleet.finish();
    assert_eq!((&status["state"], &status["unused"]), (&json!("cancelled"), &json!(2)));
    wait_until("the worker lets go", || {
        fleet.project.read("worker.log").matches("the lease was lost").count() == 2
    });
    fleet.project.assert_outcomes(&[]);
}

#[test]
fn sigterm_drains_and_then_hands_work_back() {
    let gate = Gate::closed();
    let mut fleet = Fleet::new(project(1, &gate.model));
    // So long that only a hand-back can move the job.
    fleet.variables.insert("SLIPWAY_LEASE_SEC", "3000".into());
    fleet.enqueue();
    let mut impatient = fleet.start("worker", &["--grace-sec", "1"], "impatient.log");
    gate.wait_for(1);
    impatient.signal("TERM");
    assert_eq!(impatient.exit_code(), Some(0));

    let mut patient = fleet.start("worker", &["--grace-sec", "600"], "patient.log");
    gate.wait_for(2);
    patient.signal("TERM");
    wait_until("it drains", || fleet.project.read("patient.log").contains("draining"));
    gate.open();
    assert_eq!(patient.exit_code(), Some(0));
    assert_eq!(fleet.ask("status")["stages"]["verify"]["queued"], 1);
    let _staff = fleet.staff();
    fleet.assert_all_exported(1);
    assert_eq!(gate.model.requests().len(), 2);
}

#[test]
fn limits_hold_across_workers() {
    let (model, mark) =
        (Model::scripted(|_| model::good_answer()), format!("0.3{}", fastrand::u32(..)));
    let project = Project::new();
    let repo = Repo::calc(&project.path("repo"));
    repo.commit(
        "Be slow",
        &[("conftest.py", &format!("import subprocess\nsubprocess.run(['sleep', '{mark}'])\n"))],
    );
    repo.add_fixes(3);
    project.configure(json!({"llm": model.llm()}));
    let mut fleet = Fleet::new(project);
    fleet.variables.extend([
        ("SLIPWAY_MAX_SANDBOXES__LOCAL", "1".into()),
        ("SLIPWAY_REQUESTS_PER_SEC__OPENAI", "0.2".into()),
    ]);
    let _staff = (fleet.staff(), fleet.start("worker", &["-j", "2"], "second.log"));
    fleet.enqueue();
    let mut most = 0;
    wait_until("the lists are written", || {
        most = running(&mark).max(most);
        fleet.project.path("out/manifest.jsonl").exists()
    });
    fleet.assert_all_exported(3);
    assert_eq!(most, 1);
    let calls = model.requests();
    assert!(calls[2].arrived - calls[0].arrived > Duration::from_secs(9));
}

#[test]
fn a_small_campaign_is_not_starved_by_a_huge_one() {
    let project = Project::new();
    Repo::with_fixes(&project.path("huge"), 40);
    Repo::calc(&project.path("repo")).squash(1, TITLE, &[(SOURCE, FIXED), (TESTS, NEW_TEST)]);
    // Its target is met in the first repository, so the thousands after it are never fetched.
    let gone =
        (0..3000).map(|number| format!("file://{}/{number}", project.path("gone").display()));
    let repos = Vec::from_iter(["repo".to_owned()].into_iter().chain(gone));
    project.configure(
        json!({"source": {"repo": null, "repos": repos}, "pipeline": {"options": {"target": 1}}}),
    );
    let fleet = Fleet::new(project);
    let _staff = fleet.staff();
    let huge = fleet
        .producer(&["enqueue", "huge", "--target", "all", "--out", "big", "--json"])
        .expect(0)
        .last_event();
    fleet.enqueue();
    assert_eq!(fleet.finish()["exported"], 1);
    assert!(fleet.project.list("failures").len() < 10);
    let status = fleet
        .producer(&["status", huge["run_id"].as_str().unwrap(), "--json"])
        .expect(0)
        .last_event();
    assert!(status["pending"].as_u64() > Some(10), "{status}");
}

#[test]
fn a_shallow_clone_can_be_uploaded() {
    let project = Project::new();
    let repo = Repo::with_fixes(&project.path("full"), 3);
    repo.git(&["clone", "-q", "--depth", "2", &format!("file://{}", repo.0.display()), "../repo"]);
    project.configure(json!({}));
    user::hand_over(&project.path(""));
    let fleet = Fleet::new(project);
    fleet.enqueue();
    assert_eq!(fleet.ask("status")["pending"], 1);
}

#[test]
fn doctor_names_what_is_down_and_no_password() {
    let mut fleet = Fleet::new(Project::new());
    let closed = free_port();
    fleet.variables.insert("SLIPWAY_REDIS_URL", format!("redis://:hunter2@127.0.0.1:{closed}"));
    fleet.variables.insert("SLIPWAY_ARTIFACTS_URL", "ftp://me:hunter2@nowhere".into());
    let report = fleet.producer(&["doctor"]).expect(1).stdout;
    for line in [
        "ok       local sandbox",
        "ok       RabbitMQ",
        "failed   Redis",
        "SLIPWAY_REDIS_URL",
        "failed   artifact store",
    ] {
        assert!(report.contains(line), "{report}");
    }
    assert!(!report.contains("hunter2"));
}
