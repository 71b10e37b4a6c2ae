//! 2,000 rollouts, 32 at once, among them some that hang, fill the disk or lose their client. After a
//! quarter of them, the service is killed.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::figure::{self, Target::AtMost};
use crate::support::project::{Project, names_in};
use crate::support::repo::Repo;
use crate::support::served::{Client, Served};
use crate::support::{free_port, running, user, wait_until};

const ROLLOUTS: usize = 2000;
const AT_ONCE: usize = 32;
const TASKS: usize = 8;
const LEFT_RUNNING: &str = "sleep 987654";
/// What a client may meet when the service is killed.
const AFTER_A_KILL: [&str; 2] = ["0 unreachable", "404 unknown_rollout"];

/// Gives what it got, and what it should have: a reward, or an error.
fn play(client: &Client, number: usize) -> Result<(Value, Value), String> {
    let (module, is_right) = (number % TASKS + 1, number.is_multiple_of(3));
    let rollout = loop {
        match client.open(&format!("repo-{module}")) {
            Err(error) if ["429 busy", "0 unreachable"].contains(&&*error) => {
                std::thread::sleep(Duration::from_millis(100))
            }
            opened => break opened?,
        }
    };
    let edit = |body: &str| {
        rollout.exec(&format!("sed -i 's/return .*/{body}/' calc/m{module}.py; setsid {LEFT_RUNNING} >/dev/null 2>&1 &"), 200.0)
    };
    edit(if is_right { "return n * 2" } else { "return n - 2" })?;
    let drop_client = |end: &str, body: Value| {
        let _waiting =
            client.begin(&format!("POST {}/{end}", rollout.path), body.to_string().as_bytes());
        std::thread::sleep(Duration::from_millis(300));
    };
    let mut expected = json!(f64::from(is_right));
    match number % 100 {
        1 | 51 => assert_eq!(rollout.exec("while :; do :; done", 1.0)?["ending"], "timed_out"),
        2 => {
            edit("import time; time.sleep(999)")?;
            expected = json!(0.0);
        }
        3 | 53 => {
            let _ = rollout.exec("head -c 300000000 /dev/zero >big; sleep 100", 200.0);
            expected = json!("410 ended");
        }
        4 | 54 => drop_client("exec", json!({"command": LEFT_RUNNING})),
        5 | 55 => drop_client("submit", Value::Null),
        6 => return Ok((json!("abandoned"), json!("abandoned"))),
        _ => {}
    }
    match rollout.submit() {
        Ok(graded) => Ok((graded["reward"].clone(), expected)),
        Err(error) if error == "410 ended" => Ok((json!(error), expected)),
        Err(error) => Err(error),
    }
}

fn megabytes(served: &Served) -> f64 {
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", served.process.0.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1000.0
}

pub fn run() {
    let (project, port) = (Project::new(), free_port());
    Repo::with_fixes(&project.path("repo"), TASKS as u64);
    project.options(json!({"decoys": "required", "accept": "wide"}));
    project.run();
    let flags =
        ["--max-rollouts", &AT_ONCE.to_string(), "--max-disk-mb", "100", "--idle-sec", "20"];
    let start = || Served::start(&project, "out", port, |command| command.args(flags));
    let (mut served, next, outcomes) =
        (start(), AtomicUsize::new(0), Mutex::new(BTreeMap::<String, usize>::new()));
    let (client, mut memory) = (served.client.clone(), Vec::new());
    let play_on = || {
        while let number @ ..ROLLOUTS = next.fetch_add(1, Ordering::Relaxed) {
            let outcome = match play(&client, number) {
                Ok((got, expected)) if got == expected => got.to_string().replace('"', ""),
                Err(error) if AFTER_A_KILL.contains(&&*error) => "lost in the kill".into(),
                other => format!("WRONG {other:?}"),
            };
            *outcomes.lock().unwrap().entry(outcome).or_default() += 1;
        }
    };
    let reach = |count| {
        while next.load(Ordering::Relaxed) < count {
            std::thread::sleep(Duration::from_millis(50));
        }
    };
    let took = figure::seconds(|| {
        std::thread::scope(|scope| {
            (0..AT_ONCE).for_each(|_| drop(scope.spawn(play_on)));
            reach(ROLLOUTS / 4);
            served.process.signal("KILL");
            served.process.exit_code();
            served = start();
            reach(ROLLOUTS / 2);
            memory.push(megabytes(&served));
        })
    });
    memory.push(megabytes(&served));
    wait_until("the abandoned rollouts are ended", || client.metric("rollouts_open") == 0.0);
    wait_until("nothing runs in any rollout", || running(&LEFT_RUNNING.replace(' ', "\0")) == 0);
    served.stop();

    let outcomes = outcomes.into_inner().unwrap();
    let wrong: usize = outcomes
        .iter()
        .filter(|(outcome, _)| outcome.starts_with("WRONG"))
        .map(|(_, count)| count)
        .sum();
    let from =
        Vec::from_iter(outcomes.iter().map(|(outcome, count)| format!("{count} × {outcome}")))
            .join(", ");
    figure::print(
        "Rollouts with neither their right reward nor their right error",
        wrong as f64,
        AtMost(0.0),
        format!("{from}, in {took:.0} s"),
    );
    let from = format!("{:.0} MB and {:.0} MB", memory[1], memory[0]);
    figure::print(
        "The service's peak memory after 1,500 rollouts ÷ after 500",
        memory[1] / memory[0],
        AtMost(1.2),
        from,
    );
    let left = names_in(&user::shared_cache().join("scratch")).len() + running("porter.py");
    figure::print("Folders and sandboxes left behind", left as f64, AtMost(0.0), "after a stop");
}
