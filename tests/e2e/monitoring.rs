//! The dashboard and the alerts, against a real Prometheus.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::support::fleet::Fleet;
use crate::support::github::{GitHub, Pull, State};
use crate::support::model::{self, Model};
use crate::support::project::{Finished, Project};
use crate::support::repo::{BUGGY, OLD_TEST, Repo, SOURCE, TESTS, TITLE};
use crate::support::served::Served;
use crate::support::servers::Server;
use crate::support::{checkout, free_port, http, user, wait_until};

const ALERTS: &str = "deploy/prometheus/alerts.yml";
const ALERT_TESTS: &str = "deploy/prometheus/alerts.test.yml";
/// Every other panel must show more than zero.
const CALM_PANELS: [&str; 4] = ["Backlog", "Failed jobs", "Dead letters", "Services down"];

fn read(path: &str) -> String {
    fs::read_to_string(checkout().join(path)).unwrap()
}

fn promtool(arguments: &[&str]) -> Command {
    let is_installed = Command::new("promtool").arg("--version").output().is_ok();
    assert!(is_installed, "promtool is missing: run `scripts/setup.sh test`");
    let mut command = Command::new("promtool");
    command.args(arguments).current_dir(checkout());
    command
}

fn now() -> f64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs_f64()
}

fn number(sample: &Value) -> f64 {
    sample[1].as_str().unwrap().parse().unwrap()
}

struct Prometheus(Server);

impl Prometheus {
    fn scrape(ports: &[u16]) -> Self {
        let (folder, port) = (user::new_folder(), free_port());
        let targets = Vec::from_iter(ports.iter().map(|port| format!("127.0.0.1:{port}")));
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [checkout().join(ALERTS)],
            "scrape_configs": [{"job_name": "any", "static_configs": [{"targets": targets}]}],
        });
        fs::write(folder.path().join("prometheus.yml"), config.to_string()).unwrap();
        let argv = [
            "prometheus",
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            &format!("--web.listen-address=127.0.0.1:{port}"),
        ];
        Self(Server::launch(port, folder, argv.map(String::from).into(), |server| {
            http("GET", server.port, "/-/ready").is_some_and(|(status, _)| status == 200)
        }))
    }

    fn ask(&self, endpoint: &str, query: &str) -> Vec<Value> {
        let escaped: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let (status, body) =
            http("GET", self.0.port, &format!("/api/v1/{endpoint}query={escaped}")).unwrap();
        assert_eq!(status, 200, "{query}: {body}");
        serde_json::from_str::<Value>(&body).unwrap()["data"]["result"].as_array().unwrap().clone()
    }

    fn series(&self, query: &str) -> Vec<Value> {
        self.ask("query?", query)
    }

    /// Every value of every series, from `start` until now.
    fn history(&self, query: &str, start: f64) -> Vec<f64> {
        let all = self.ask(&format!("query_range?start={start}&end={}&step=0.5&", now()), query);
        all.iter().flat_map(|series| series["values"].as_array().unwrap()).map(number).collect()
    }

    #[track_caller]
    fn wait_for(&self, query: &str) {
        wait_until(query, || {
            std::thread::sleep(Duration::from_millis(200));
            !self.series(query).is_empty()
        });
    }

    /// Waits until `count` processes have each been scraped anew.
    #[track_caller]
    fn catch_up(&self, count: usize) {
        self.wait_for(&format!("count(timestamp(slipway_build_info) > {}) == {count}", now()));
    }
}

struct Query {
    panel: String,
    legend: String,
    expression: String,
}

/// The dashboard's queries, with its variables filled in as Grafana would by default.
fn dashboard() -> Vec<Query> {
    let dashboard: Value =
        serde_json::from_str(&read("deploy/grafana/dashboards/slipway.json")).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let any_namespace = text(&dashboard["templating"]["list"][1]["allValue"]);
    let mut queries = Vec::new();
    for panel in dashboard["panels"].as_array().unwrap() {
        if panel["type"] == "row" {
            assert_eq!(panel["panels"], json!([]), "a collapsed row would hide its queries");
            continue;
        }
        assert_eq!(panel["datasource"]["uid"], "${datasource}", "{}", panel["title"]);
        queries.extend(panel["targets"].as_array().unwrap().iter().map(|target| {
            let expression = text(&target["expr"]).replace("$namespace", &any_namespace);
            Query {
                panel: text(&panel["title"]),
                legend: text(&target["legendFormat"]),
                expression: expression.replace("$__rate_interval", "1m"),
            }
        }));
    }
    queries
}

/// What a panel shows now, by legend.
fn shown(prometheus: &Prometheus, panel: &str) -> BTreeMap<String, f64> {
    let mut shown = BTreeMap::new();
    for query in dashboard().iter().filter(|query| query.panel == panel) {
        for series in prometheus.series(&query.expression) {
            let labels = series["metric"].as_object().unwrap().iter();
            let legend = labels.fold(query.legend.clone(), |legend, (name, value)| {
                legend.replace(&format!("{{{{{name}}}}}"), value.as_str().unwrap())
            });
            assert_eq!(shown.insert(legend, number(&series["value"])), None, "{panel}");
        }
    }
    shown
}

/// Two sound pull requests, two that screening skips and one with no contrast.
fn mixed_repository(project: &Project) -> GitHub {
    let repo = Repo::with_fixes(&project.path("origin"), 2);
    repo.squash(3, "Add notes", &[("README.md", "Notes")]);
    repo.squash(4, "Add more", &[("README.md", "More notes")]);
    let idle_test = format!("{OLD_TEST}\ndef test_again():\n    assert calc.double(2) == 4\n");
    repo.squash(5, TITLE, &[(SOURCE, &BUGGY.replace("n + 2", "2 + n")), (TESTS, &idle_test)]);
    // With no token, it is a worker that asks GitHub for a linked issue.
    let mut state = State { issues: [(10, (TITLE, ""))].into(), ..State::default() };
    for number in 1..=5 {
        let head = repo.git(&["rev-parse", &format!(":/#{number}")]);
        let (title, body, merge) = (TITLE.into(), "Fixes #10".into(), Some(head.clone()));
        state.pulls.insert(number, Pull { title, body, merge, head, commits: 1, closes: vec![] });
    }
    GitHub::serve(repo.0, state)
}

fn assert_panels_equal_the_ledger(prometheus: &Prometheus, project: &Project, status: &Value) {
    let mut skips = BTreeMap::new();
    for skip in project.list("skips") {
        let [stage, reason] = ["stage", "reason"].map(|key| skip[key].as_str().unwrap());
        *skips.entry(format!("{stage}: {reason}")).or_default() += 1.0;
    }
    assert_eq!(shown(prometheus, "Skips by stage and reason"), skips);
    assert_eq!(Some(skips.values().sum()), status["skipped"].as_f64());

    let passes = ["source", "bootstrap", "contrast", "author", "verify"]
        .map(|stage| (stage, &status["stages"][stage]["passed"]));
    let ends = [("found", &status["pull_requests"]), ("exported", &status["exported"])];
    let funnel = passes.iter().chain(&ends).map(|(bar, n)| (bar.to_string(), n.as_f64().unwrap()));
    assert_eq!(shown(prometheus, "Pull requests through each stage"), funnel.collect());

    let (row, own) = (shown(prometheus, "Each repository"), &status["repositories"][0]);
    for (column, key) in [("tried", "tried"), ("exported", "exported"), ("cost_usd", "usd")] {
        let figure = row[&format!("team/calc {column}")];
        assert!((figure - own[key].as_f64().unwrap()).abs() < 1e-9, "{row:?}, {own}");
    }
    assert!(row.contains_key("team/calc no_contrast"), "{row:?}");

    for (panel, key) in [("Model cost", "model_usd"), ("Sandbox time", "sandbox_seconds")] {
        let total: f64 = shown(prometheus, panel).values().sum();
        assert!((total - status[key].as_f64().unwrap()).abs() < 1e-6, "{panel}: {total}, {status}");
    }
}

fn assert_every_query_has_data(prometheus: &Prometheus, start: f64) {
    for Query { panel, expression, .. } in dashboard() {
        let values = prometheus.history(&expression, start);
        let is_telling = |value: &f64| (*value > 0.0) != CALM_PANELS.contains(&panel.as_str());
        assert!(
            values.iter().any(is_telling) && values.iter().all(|value| value.is_finite()),
            "{panel}: {expression} gave {values:?}"
        );
    }
}

/// The rules' unit tests make their own series up, and so cannot tell.
fn assert_alerts_read_real_series(prometheus: &Prometheus) {
    let rules = read(ALERTS);
    for (at, _) in rules.match_indices("(slipway_") {
        let selector = rules[at + 1..].split([')', '[']).next().unwrap();
        assert!(!prometheus.series(selector).is_empty(), "an alert reads {selector}");
    }
}

#[test]
fn prometheus_sees_a_campaign_as_the_ledger_does() {
    let model = Model::scripted(|_| {
        let (status, mut reply) = model::good_answer();
        reply["usage"] = json!({"prompt_tokens": 1200, "completion_tokens": 300});
        (status, reply)
    });
    let project = Project::new();
    let github = mixed_repository(&project);
    let options = json!({"target": "all"});
    project.configure(
        json!({"source": {"repo": "team/calc"}, "llm": model.llm(), "pipeline": {"options": options}}),
    );
    let mut fleet = Fleet::new(project);
    fleet.variables.insert("SLIPWAY_GITHUB_URL", github.url());
    let ports = [(); 5].map(|()| free_port());
    let start = |binary, port: u16| {
        let address = format!("--metrics-addr=127.0.0.1:{port}");
        fleet.start(binary, &[&address, "-j1"], &format!("{port}.log"))
    };
    let (prometheus, began) = (Prometheus::scrape(&ports), now());

    // Two, so that a query which adds up their equal reports is caught.
    let _collectors = [start("collector", ports[0]), start("collector", ports[1])];
    prometheus.catch_up(2);
    fleet.enqueue();
    prometheus.wait_for(r#"ALERTS{alertname="SlipwayNoWorkers", stage="source"}"#);
    prometheus.wait_for("slipway_queue_oldest_age_seconds > 0");
    // A rate needs a scrape from before the work.
    fleet.ask("pause");
    let _workers = [start("worker", ports[2]), start("worker", ports[3])];
    prometheus.catch_up(4);
    fleet.ask("resume");
    let status = fleet.finish();
    prometheus.catch_up(4);

    fleet.project.assert_outcomes(&[
        (1, "exported"),
        (2, "exported"),
        (3, "no_source_change"),
        (4, "no_source_change"),
        (5, "no_contrast"),
    ]);
    assert_panels_equal_the_ledger(&prometheus, &fleet.project, &status);
    let served = Served::start(&fleet.project, "out", ports[4], |command| command);
    let _rollout = served.client.open("team__calc-1").unwrap();
    prometheus.wait_for("slipway_rollouts_open > 0");
    served.client.grade("team__calc-1", "").unwrap();
    prometheus.wait_for("slipway_gradings_total > 0");
    assert_every_query_has_data(&prometheus, began);
    assert_alerts_read_real_series(&prometheus);
    prometheus.wait_for("absent(ALERTS)");

    for port in ports {
        let page = fleet.project.path("metrics.txt");
        fs::write(&page, http("GET", port, "/metrics").unwrap().1).unwrap();
        Finished::of(promtool(&["check", "metrics"]).stdin(fs::File::open(page).unwrap()))
            .expect(0);
    }
}

#[test]
fn promtool_passes_the_configuration_the_rules_and_their_tests() {
    for arguments in [
        ["check", "config", "deploy/prometheus/prometheus.yml"],
        ["check", "rules", ALERTS],
        ["test", "rules", ALERT_TESTS],
    ] {
        Finished::of(&mut promtool(&arguments)).expect(0);
    }
}

#[test]
fn each_alert_has_a_runbook_entry_and_is_tested_firing_and_quiet() {
    let (rules, tests, runbook) =
        (read(ALERTS), read(ALERT_TESTS), read("docs/operating/runbook.md"));
    let alerts =
        BTreeSet::from_iter(rules.lines().flat_map(|line| line.trim().strip_prefix("- alert: ")));
    let headings = runbook.lines().flat_map(|line| line.strip_prefix("## "));
    assert_eq!(alerts, headings.filter(|heading| heading.starts_with("Slipway")).collect());
    for alert in alerts {
        let link = format!("runbook: docs/operating/runbook.md#{}\n", alert.to_lowercase());
        assert!(rules.contains(&link), "{alert} lacks {link}");
        let cases = tests.split("alertname: ").filter(|case| case.starts_with(alert));
        let fires = BTreeSet::from_iter(cases.map(|case| case.contains("exp_alerts:")));
        assert_eq!(fires, [false, true].into(), "{alert} needs a test of each kind");
    }
}
