//! Too many rollouts, forgotten ones, greedy ones, and a service that is killed.

use serde_json::{Value, json};

use super::{FIX, exported};
use crate::support::project::files_holding;
use crate::support::served::Served;
use crate::support::{free_port, is_running, user, wait_until};

fn unique_sleep() -> (String, String) {
    let seconds = fastrand::u32(100_000..1_000_000).to_string();
    (format!("sleep {seconds}"), format!("sleep\0{seconds}"))
}

#[test]
fn a_full_service_says_so_and_takes_an_abandoned_rollout_s_place() {
    let project = exported(1);
    let flags = ["--max-rollouts", "1", "--wait-sec", "0", "--idle-sec", "3"];
    let served = Served::start(&project, "out", free_port(), |command| command.args(flags));
    let (client, rollout) = (&served.client, served.client.open("repo-1").unwrap());
    assert_eq!(client.open("repo-1").err().unwrap(), "429 busy");
    // One that is waiting for a command is not idle.
    rollout.run("sleep 5");

    let (sleep, process) = unique_sleep();
    let waiting = client.begin(
        &format!("POST {}/exec", rollout.path),
        json!({"command": sleep}).to_string().as_bytes(),
    );
    wait_until("the command runs", || is_running(&process));
    drop(waiting);
    wait_until("the command of a client that has gone is ended", || !is_running(&process));
    wait_until("the place is free", || client.open("repo-1").is_ok());
    assert_eq!(rollout.submit().unwrap_err(), "410 ended");
    assert_eq!(client.metric(r#"rollouts_total{ending="abandoned"}"#), 1.0);
}

#[test]
fn a_greedy_rollout_harms_only_itself_and_a_kill_leaves_nothing() {
    let (project, port) = (exported(1), free_port());
    let start =
        || Served::start(&project, "out", port, |command| command.args(["--max-disk-mb", "20"]));
    let mut served = start();
    let client = served.client.clone();
    let (hungry, hoarding) = (client.open("repo-1").unwrap(), client.open("repo-1").unwrap());
    hungry.run(FIX);
    assert_eq!(
        hungry
            .exec("python -c 'a = b\"a\" * (2200 << 20); import time; time.sleep(100)'", 200.0)
            .unwrap()["ending"],
        "out_of_memory"
    );
    assert_eq!(
        hungry.exec("for n in $(seq 1100); do sleep 100 & done; wait", 200.0).unwrap()["ending"],
        "too_many_processes"
    );
    assert_eq!(hungry.run("yes | head -c 9000000").len(), 1 << 20);
    assert_eq!(
        hoarding.exec("head -c 99000000 /dev/zero >/dev/shm/big; sleep 100", 200.0).unwrap_err(),
        "410 ended"
    );
    assert_eq!(hoarding.submit().unwrap_err(), "410 ended");
    let sprawling = client.open("repo-1").unwrap();
    sprawling.run("truncate -s 300M calc/holes");
    assert_eq!(sprawling.submit().unwrap_err(), "413 too_large");
    // Its grading goes on without the client.
    let waiting = client.begin(&format!("POST {}/submit", hungry.path), b"");
    wait_until("it is submitted", || client.metric("rollouts_open") == 0.0);
    drop(waiting);
    assert_eq!(hungry.submit().unwrap()["reward"], 1.0);

    let (lost, (sleep, process)) = (client.open("repo-1").unwrap(), unique_sleep());
    lost.run(&format!("echo {sleep} >mine; setsid {sleep} >/dev/null 2>&1 &"));
    let is_on_disk = || !files_holding(&user::shared_cache().join("scratch"), &sleep).is_empty();
    wait_until("it runs", || is_running(&process) && is_on_disk());
    served.process.signal("KILL");
    served.process.exit_code();
    wait_until("its processes have ended", || !is_running(&process));
    let _again = start();
    assert!(!is_on_disk());
    assert_eq!(
        client.ask(&format!("GET {}", lost.path), Value::Null).unwrap_err(),
        "404 unknown_rollout"
    );
}
