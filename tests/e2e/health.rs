//! What an operator sees of one process: its probes, its logs and its metrics.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::fleet::{Fleet, project};
use crate::support::model::Gate;
use crate::support::project::{Finished, Project};
use crate::support::servers::{OLD_RABBIT, Server};
use crate::support::{checkout, free_port, http, wait_until};

pub fn address(port: u16) -> String {
    format!("--metrics-addr=127.0.0.1:{port}")
}

pub fn metric(port: u16, series: &str) -> Option<f64> {
    let page = http("GET", port, "/metrics").unwrap().1;
    page.lines().find_map(|line| line.strip_prefix(&format!("slipway_{series} "))?.parse().ok())
}

#[test]
fn readiness_follows_the_ledger_and_health_does_not() {
    let mut redis = Server::redis();
    let (fleet, port) = (Fleet::on(Project::new(), &OLD_RABBIT, &redis), free_port());
    let status = |path| http("GET", port, path).map(|(status, _)| status);
    redis.kill();
    let mut collector = fleet.command("collector", &[&address(port)]);
    let _collector = fleet.project.spawn(&mut collector, "collector.log");
    wait_until("it listens", || status("/healthz") == Some(200));
    assert_eq!(http("GET", port, "/readyz"), Some((503, "starting\n".into())));

    redis.start(&[]);
    wait_until("it is ready", || status("/readyz") == Some(200));
    assert_eq!(metric(port, "exports_total"), Some(0.0));

    redis.kill();
    assert_eq!([status("/healthz"), status("/readyz"), status("/")], [200, 503, 404].map(Some));
    assert_eq!(metric(port, r#"service_up{service="redis"}"#), Some(0.0));
    assert_eq!(metric(port, "exports_total"), None);
    assert_eq!(metric(port, "dead_letters"), Some(0.0));

    let mut second = fleet.command("collector", &[&address(port)]);
    let complaint = Finished::of(&mut second).expect(2).stderr;
    assert!(complaint.contains("--metrics-addr") && complaint.contains("in use"), "{complaint}");
}

#[test]
fn one_job_can_be_followed_in_the_logs_and_the_metrics() {
    let gate = Gate::closed();
    let mut fleet = Fleet::new(project(1, &gate.model));
    fleet.variables.insert("SLIPWAY_LOG_FORMAT", "json".into());
    let (of_worker, of_collector) = (free_port(), free_port());
    let _collector = fleet.start("collector", &[&address(of_collector)], "collector.log");
    let run_id = fleet.ask("enqueue")["run_id"].clone();
    let depth = || metric(of_collector, r#"queue_depth{stage="source"}"#);
    let age = || metric(of_collector, r#"queue_oldest_age_seconds{stage="source"}"#);
    wait_until("the job has waited", || depth() == Some(1.0) && age() > Some(0.5));
    fleet.ask("pause");
    assert_eq!([depth(), age()], [Some(0.0); 2]);
    fleet.ask("resume");

    let mut worker = fleet.start("worker", &[&address(of_worker), "--grace-sec=600"], "worker.log");
    gate.wait_for(1);
    assert_eq!(metric(of_worker, r#"jobs_in_flight{stage="author"}"#), Some(1.0));
    assert_eq!(metric(of_worker, r#"layer_lookups_total{result="miss"}"#), Some(1.0));
    assert_eq!(
        metric(of_worker, r#"stage_runs_total{outcome="passed",stage="contrast"}"#),
        Some(1.0)
    );
    assert_eq!(metric(of_collector, r#"workers{stage="verify"}"#), Some(1.0));
    worker.signal("TERM");
    wait_until("it drains", || http("GET", of_worker, "/readyz").unwrap().1 == "draining\n");
    gate.open();
    assert_eq!(worker.exit_code(), Some(0));

    let log = fleet.project.read("worker.log");
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let job = json!({
        "name": "job", "campaign": run_id, "repo": "repo", "pr": 1, "stage": "author", "attempt": 1,
    });
    assert!(lines.iter().any(|line| line["message"] == "passed" && line["span"] == job), "{log}");

    let _worker = fleet.start("worker", &[], "second.log");
    fleet.assert_all_exported(1);
    assert_eq!(metric(of_collector, "exports_total"), Some(1.0));
    fleet.ask("remove");
    assert_eq!(metric(of_collector, r#"campaigns{state="finished"}"#), Some(0.0));
    assert_eq!(metric(of_collector, "exports_total"), Some(1.0));
}

#[test]
fn the_manual_lists_exactly_the_metrics_that_are_served() {
    let (fleet, port) = (Fleet::new(Project::new()), free_port());
    let _collector = fleet.start("collector", &[&address(port)], "collector.log");
    slipway_shared::metrics::rollouts::start(1);
    let page =
        http("GET", port, "/metrics").unwrap().1 + &slipway_shared::metrics::rollouts::text();
    let served = page.lines().filter_map(|line| line.strip_prefix("# TYPE slipway_"));
    let mut served: BTreeSet<_> = served.filter_map(|rest| rest.split(' ').next()).collect();
    // It appears with GitHub's first answer.
    served.insert("github_requests_remaining");
    // These appear with the first campaign, and `monitoring` reads them.
    served.extend(["repo_tried", "repo_exported", "repo_cost_usd", "repo_commonest_cause"]);
    let manual = std::fs::read_to_string(checkout().join("docs/operating/monitoring.md")).unwrap();
    let listed = manual.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    assert_eq!(served, listed.filter(|name| !name.starts_with('/')).collect());
}
