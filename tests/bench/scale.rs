//! A campaign of a million pull requests, beside one of a tenth the size.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::figure::{self, Target::AtMost, median, seconds};
use crate::history;
use crate::idle::{self, Load};
use crate::support::project::{Finished, Project};
use crate::support::servers::{Server, Version};
use crate::support::{Process, wait_until};

const PRS_A_REPO: u64 = 1_000;
const SLOTS: u32 = 16;

struct Measured {
    seconds: f64,
    producer_mb: f64,
    worker_mb: f64,
    ledger_bytes: f64,
    status_ms: f64,
}

pub fn run() {
    let rabbit = Server::rabbit(Version::New, "");
    let (small, large) = (campaign(&rabbit, 100), campaign(&rabbit, 1_000));
    let compare = |name, pick: fn(&Measured) -> f64, unit, most| {
        let from = format!("{:.0} {unit} and {:.0} {unit}", pick(&large), pick(&small));
        figure::print(
            &format!("{name}, 1,000,000 ÷ 100,000 pull requests"),
            pick(&large) / pick(&small),
            AtMost(most),
            from,
        );
    };
    compare("Time", |run| run.seconds, "s", 12.0);
    compare("The producer's peak memory", |run| run.producer_mb, "MB", 1.25);
    compare("The worker's peak memory", |run| run.worker_mb, "MB", 1.25);
    compare("`status`", |run| run.status_ms, "ms", 1.25);
    figure::print(
        "MB of memory, the greater peak",
        large.producer_mb.max(large.worker_mb),
        AtMost(100.0),
        "at 1,000,000",
    );
    figure::print(
        "KB of ledger a pull request",
        large.ledger_bytes / 1e9,
        AtMost(1.0),
        "at 1,000,000",
    );
}

/// The producer expands the first repository, which is real. The worker makes up the rest.
fn campaign(rabbit: &Server, repos: u64) -> Measured {
    let redis = Server::redis();
    let (fleet, empty) = (idle::fleet(Project::new(), rabbit, &redis), ledger_bytes(&redis));
    history::write(&fleet.project.path("repo"), PRS_A_REPO as usize);
    let made_up = (1..repos).map(|number| format!("https://git.invalid/bench/r{number}"));
    fleet.project.configure(json!({
        "source": {"repo": null, "repos": Vec::from_iter(["repo".to_owned()].into_iter().chain(made_up))},
        "pipeline": {"options": {"target": "all", "max_prs": PRS_A_REPO, "max_candidates": PRS_A_REPO / 10}},
    }));
    let started = Instant::now();
    let mut enqueue =
        fleet.command("producer", &["enqueue", "--config", "campaign.yaml", "--wait", "--json"]);
    let mut producer = fleet.project.spawn(&mut enqueue, "producer.log");
    wait_until("it has expanded one", || fleet.project.read("producer.log").contains("expanded"));
    let worker =
        idle::start(&fleet, Load { prs: PRS_A_REPO, wait_ms: 0, is_mixed: true }, 1, SLOTS);
    let mut producer_mb = 0.0;
    while producer.0.try_wait().unwrap().is_none() {
        producer_mb = peak_megabytes(&producer).unwrap_or(producer_mb);
        std::thread::sleep(Duration::from_millis(50));
    }
    let took = started.elapsed().as_secs_f64();
    let status = fleet.ask("status");
    assert_eq!(
        [&status["pull_requests"], &status["failed"], &status["pending"]],
        [&json!(repos * PRS_A_REPO), &json!(0), &json!(0)]
    );
    let ask = || fleet.producer(&["status", status["run_id"].as_str().unwrap()]).expect(0);
    Measured {
        seconds: took,
        producer_mb,
        worker_mb: peak_megabytes(&worker[0]).unwrap(),
        ledger_bytes: ledger_bytes(&redis) - empty,
        status_ms: median((0..51).map(|_| seconds(ask) * 1e3).collect()),
    }
}

pub fn peak_megabytes(process: &Process) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.0.id())).ok()?;
    Some(number_after("VmHWM:", &status)? * 1024.0 / 1e6)
}

pub fn ledger_bytes(redis: &Server) -> f64 {
    let info = Finished::of(Command::new("redis-cli").args([
        "-p",
        &redis.port.to_string(),
        "info",
        "memory",
    ]));
    number_after("used_memory:", &info.expect(0).stdout).unwrap()
}

fn number_after(label: &str, text: &str) -> Option<f64> {
    text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse().ok())
}
