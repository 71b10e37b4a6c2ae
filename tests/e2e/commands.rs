//! What each `producer` command prints for the demo, compared with its snapshot in `snapshots/`.

use serde_json::json;

use crate::demo;
use crate::snapshot::assert_task;
use crate::support::fleet::Fleet;
use crate::support::project::{Finished, Project};
use crate::support::providers::BASE_IMAGE;

/// What differs from run to run, and what a snapshot shows in its place.
const UNSTABLE: [(&str, &str); 5] = [
    (r#""(core_hours|usd)":[\d.e-]+"#, r#""$1":[cost]"#),
    (r"(?s)=+ test session starts =+\n.*?\n=+ (\d[^=\n]*) in [^=\n]+ =+\n", "[pytest: $1]\n"),
    (r"\b\d+(\.\d)? s\b", "[time]"),
    (r#"seconds":[\d.]+"#, r#"seconds":[time]"#),
    (r"\d{4}-\d\d-\d\d \d\d:\d\d", "[date]"),
];

/// The image is named, because the default is whichever Python the host has.
fn project() -> Project {
    let project = demo::project();
    project.configure(json!({
        "pipeline": {"options": {"accept": null, "examples": null, "base_image": BASE_IMAGE}},
        "execution": {"run_id": "demo"},
    }));
    project
}

fn assert_output(name: &str, project: &Project, line: &str, finished: Finished) {
    let Finished { code, stdout, stderr } = finished;
    let text = format!(
        "$ producer {line}\nexit code {}\n--- stdout\n{stdout}--- stderr\n{stderr}",
        code.unwrap()
    );
    let text = text.replace(project.path("").to_str().unwrap().trim_end_matches('/'), "[project]");
    insta::with_settings!({filters => UNSTABLE, omit_expression => true, prepend_module_to_snapshot => false}, {
        insta::assert_snapshot!(format!("producer_{name}"), text);
    });
}

/// Pull requests run side by side, so only each one's own steps have an order.
fn with_steps_in_order(output: &str) -> String {
    let (steps, summary) = output.split_once("\n\n").unwrap_or((output, ""));
    let mut steps = Vec::from_iter(steps.lines());
    steps.sort_by_key(|step| step.split(' ').find(|word| word.starts_with("repo#")));
    format!("{}\n\n{summary}", steps.join("\n"))
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[test]
fn a_campaign_in_one_process() {
    let project = project();
    let show = |name, line| assert_output(name, &project, line, project.producer(&words(line)));
    show("plan", "plan --config campaign.yaml");

    let line = "run --config campaign.yaml";
    let mut run = project.producer(&words(line));
    run.stdout = with_steps_in_order(&run.stdout);
    assert_output("run", &project, line, run);
    assert_task("python", &project.path("out/tasks/repo-5"));

    show("status", "status");
    show("status_json", "status --json");
    show("list", "list");
    show("explain_exported", "explain 5");
    show("explain_skipped", "explain 6");
    show("explain_unknown", "explain 99");
    show("report", "report");
    show("export", "export --out copy");
    show("export_swe_bench", "export --format swe-bench --out copy");
    show("verify", "verify out/tasks/repo-5");
    show("audit", "audit out/tasks/repo-5 --checks leaks,unfair_tests");
    show("remove", "remove demo");
}

/// With no worker, so that the campaign stands still between commands.
#[test]
fn a_campaign_in_a_fleet() {
    let fleet = Fleet::new(project());
    let show = |name, line| assert_output(name, &fleet.project, line, fleet.producer(&words(line)));
    show("doctor", "doctor --config campaign.yaml");
    show("enqueue", "enqueue --config campaign.yaml");
    show("pause", "pause demo");
    show("resume", "resume demo");
    show("retry", "retry demo");
    show("cancel", "cancel demo");
}

/// A new command shows up in the first. `producer/tests/completions.rs` runs the second's script.
#[test]
fn help() {
    let project = Project::new();
    for (name, line) in [("help", "--help"), ("completions_help", "completions --help")] {
        assert_output(name, &project, line, project.producer(&words(line)));
    }
}
