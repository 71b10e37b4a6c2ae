//! Docker, and the stand-ins for Modal and Daytona.

use std::process::Command;

use serde_json::json;
use slipway_shared::data::Settings;
use slipway_worker::sandbox;

use crate::support::fleet::Fleet;
use crate::support::project::{Finished, Project, files_holding};
use crate::support::providers::{BASE_IMAGE, Remote, SECRET, docker, stand_in_script};
use crate::support::repo::{FIXED, NEW_TEST, Repo, SOURCE, TESTS, TITLE};
use crate::support::{is_running, user, wait_until};
use crate::{demo, sandbox::conformance};

async fn conforms(name: &'static str) {
    // Providers read the environment, so the suite runs in a process that has theirs.
    if std::env::var("SLIPWAY_SANDBOX").as_deref() == Ok(name) {
        let settings = Settings::load().unwrap();
        conformance(&*sandbox::connect(settings.sandbox, &settings).unwrap(), Some(BASE_IMAGE))
            .await;
        return sandbox::finish_deleting().await;
    }
    let remote = Remote::start(name);
    user::rerun_this_test(|command| {
        remote.equip(command);
    });
    assert!(name == "docker" || remote.live().is_empty());
}

#[tokio::test]
async fn docker_conforms() {
    conforms("docker").await;
}

#[tokio::test]
async fn modal_conforms() {
    conforms("modal").await;
}

#[tokio::test]
async fn daytona_conforms() {
    conforms("daytona").await;
}

pub fn run_demo(remote: &Remote) -> Project {
    let project = demo::project();
    project.options(json!({"base_image": BASE_IMAGE}));
    let summary = Finished::of(remote.equip(&mut project.run_command())).expect(0).last_event();
    project.assert_outcomes(&demo::OUTCOMES);
    assert!(summary["sandbox_seconds"].as_f64() > Some(0.0));
    assert!(
        project.producer(&["explain", "1", "--json"]).expect(0).last_event()["sandbox_seconds"]
            .as_f64()
            > Some(0.0)
    );
    let entry = &project.list("manifest")[0];
    assert_eq!(
        (&entry["sandbox"], &entry["dockerfile_built"]),
        (&json!(remote.name), &json!(true))
    );
    project
}

/// Every kind of trouble strikes once, and changes no outcome.
fn gives_the_demo_s_outcomes_through_trouble(name: &'static str) {
    let remote = Remote::start(name);
    for fault in [
        "build/break",
        "create/throttle",
        "create/quota",
        "create/lose",
        "exec/lose",
        "exec/expire",
        "exec/preempt",
        "read/cut",
    ] {
        remote.order(&format!("fault/{fault}"));
    }
    remote.order("latency/20");
    let project = run_demo(&remote);
    assert_eq!((remote.state()["pending"].clone(), remote.live()), (json!([]), Vec::new()));
    assert!(files_holding(&project.path(""), SECRET).is_empty());
}

#[test]
fn modal_gives_the_demo_s_outcomes_through_trouble() {
    gives_the_demo_s_outcomes_through_trouble("modal");
}

#[test]
fn daytona_gives_the_demo_s_outcomes_through_trouble() {
    gives_the_demo_s_outcomes_through_trouble("daytona");
}

#[test]
fn doctor_runs_a_job_and_bad_credentials_stop_at_once() {
    for (name, key, advice) in [
        ("modal", "MODAL_TOKEN_SECRET", "modal token new"),
        ("daytona", "DAYTONA_API_KEY", "create a key"),
    ] {
        let (remote, project) = (Remote::start(name), Project::new());
        Repo::with_fixes(&project.path("repo"), 1);
        project.options(json!({"base_image": BASE_IMAGE}));
        let doctor = Finished::of(
            remote.equip(&mut project.command("producer", &["doctor", "-c", "campaign.yaml"])),
        )
        .expect(0);
        assert!(doctor.stdout.contains(&format!("ok       {name} sandbox")));
        assert!(doctor.stdout.contains("ok       environment of #1"), "{}", doctor.stdout);
        // The tiny job, the pins, and the contrast.
        assert_eq!(
            (remote.state()["counts"]["create"].clone(), remote.live()),
            (json!(3), Vec::new())
        );

        let refusal =
            Finished::of(remote.equip(&mut project.run_command()).env(key, "hunter2")).expect(2);
        assert!(
            refusal.stderr.contains(advice) && !refusal.stderr.contains("hunter2"),
            "{}",
            refusal.stderr
        );
        assert!(refusal.stdout.is_empty(), "no work was started");
    }
}

/// Exports one small task, and gives its project.
pub fn one_task() -> Project {
    let project = Project::new();
    Repo::with_fixes(&project.path("repo"), 1);
    project.options(json!({"base_image": BASE_IMAGE, "reruns": 0}));
    project.run().expect(0);
    project
}

#[test]
fn the_official_sdks_drive_the_stand_ins_and_only_on_loopback() {
    for (name, url) in [("modal", "MODAL_SERVER_URL"), ("daytona", "DAYTONA_V2_API_URL")] {
        let (remote, script, home) =
            (Remote::start(name), stand_in_script("drive_sdk.py"), user::new_folder());
        let mut drive = Command::new(&script[0]);
        remote
            .equip(drive.env_clear().env("HOME", home.path()).args([&script[1], name, BASE_IMAGE]));
        let mut expected = vec![json!({"output": "slipway\nlo\n", "code": 7, "listed": true})];
        // Harbor itself takes a task through Modal's SDK, but cannot use this one of Daytona's.
        let project = (name == "daytona").then(one_task);
        if let Some(project) = &project {
            drive.arg(project.path("out/tasks").join(&project.task_names()[0]));
            expected.push(
                json!({"built": ["ready", "ready"], "has_tests": true, "cause": "build_command"}),
            );
            expected.push(json!({
                "registries": ["a.example.invalid", "b.example.invalid"], "imported": "there",
                "bare": "ServiceUnavailableError", "blocked": true,
            }));
        }
        assert_eq!(Finished::of(&mut drive).expect(0).events(), expected);
        assert!(remote.live().is_empty());
        let logins = remote.state()["logins"].as_object().unwrap().clone();
        assert_eq!(logins.values().next(), Some(&json!(["me", "word"])));

        // Another name for the stand-in, so that even a broken guard could reach nothing else.
        drive.env(url, format!("http://localhost:{}", remote.port()));
        let refusal = Finished::of(&mut drive).expect(1).stderr;
        assert!(refusal.contains(&format!("refusing to start: {url}")), "{refusal}");
    }
}

/// Kills a worker in mid-test. Another must delete its sandbox, and none that is not this fleet's.
fn nothing_outlives_a_killed_worker(name: &'static str) {
    let (remote, project, mark) =
        (Remote::start(name), Project::new(), format!("600.{}", fastrand::u32(..)));
    let test = format!("{NEW_TEST}import os\ndef test_wait(): os.system('sleep {mark}')\n");
    Repo::calc(&project.path("repo")).squash(1, TITLE, &[(SOURCE, FIXED), (TESTS, &test)]);
    project.configure(json!({"pipeline": {"options": {"base_image": BASE_IMAGE, "test_timeout_sec": 600}}, "execution": {"sandbox": name}}));
    let fleet = Fleet::new(project);
    let worker = |log| fleet.project.spawn(remote.equip(&mut fleet.command("worker", &[])), log);
    let other = ["slipway=1", "slipway-campaign=another", "slipway-lease=1-1"];
    let stranger = match name {
        "docker" => docker(&[
            "run", "-d", "--rm", "-l", other[0], "-l", other[1], "-l", other[2], BASE_IMAGE,
            "sleep", "600",
        ]),
        _ => {
            remote.order(&format!("plant?{}", other.join("&")));
            String::new()
        }
    };

    fleet.enqueue();
    let doomed = worker("doomed.log");
    wait_until("the test is running", || is_running(&mark));
    drop(doomed);
    fleet.ask("pause");
    assert!(is_running(&mark), "the sandbox outlives its worker, so there is something to reap");
    let _reaper = worker("reaper.log");
    wait_until("it is reaped", || fleet.project.read("reaper.log").contains("deleted a sandbox"));
    assert!(!is_running(&mark));
    match name {
        "docker" => assert_eq!(docker(&["kill", stranger.trim()]), stranger),
        _ => assert_eq!(remote.live(), ["planted"]),
    }
}

#[test]
fn no_container_outlives_a_killed_worker() {
    nothing_outlives_a_killed_worker("docker");
}

#[test]
fn no_modal_sandbox_outlives_a_killed_worker() {
    nothing_outlives_a_killed_worker("modal");
}

#[test]
fn no_daytona_sandbox_outlives_a_killed_worker() {
    nothing_outlives_a_killed_worker("daytona");
}
