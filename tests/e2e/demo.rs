//! The demo campaign, as a user meets it, and as Harbor does.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::support::project::{Finished, Project, files_holding, names_in};
use crate::support::{checkout, tool};

pub const OUTCOMES: [(u64, &str); 8] = [
    (1, "exported"),
    (2, "no_source_change"),
    (3, "exported"),
    (4, "no_test_change"),
    (5, "exported"),
    (6, "no_contrast"),
    (7, "exported"),
    (8, "unsupported_change"),
];

pub fn project() -> Project {
    let project = Project::new();
    Finished::of(Command::new(checkout().join("examples/demo/build.sh")).arg(project.path("repo")))
        .expect(0);
    project
}

fn harbor(program: &str) -> Command {
    let mut command = Command::new(tool(&format!("harbor/bin/{program}")));
    command.env("HARBOR_TELEMETRY", "0").env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
    command
}

fn assert_harbor_accepts(project: &Project, setup_network: &str) {
    let (tasks, names) = (project.path("out/tasks"), project.task_names());
    let check = checkout().join("tests/tools/check_harbor.py");
    let loaded = Finished::of(harbor("python").arg(check).arg(&tasks)).expect(0).events();
    let expected = names.iter().map(|name| {
        json!({
            "task": name, "name": format!("slipway/{name}"), "agent_user": "learner", "verifier_mode": "separate",
            "setup": setup_network, "agent": "no-network", "verifier_environment": "no-network", "verifier": "no-network",
        })
    });
    assert_eq!(loaded, expected.collect::<Vec<_>>());
    let folders = names.iter().map(|name| tasks.join(name));
    let findings = Finished::of(harbor("harbor").args(["lint", "--json"]).args(folders)).expect(0);
    assert_eq!(findings.stdout.trim(), "[]");
}

#[test]
fn swe_next_exports_tasks_that_harbor_accepts() {
    let project = project();
    project.options(json!({"examples": null}));
    let plan =
        project.producer(&["plan", "--config", "campaign.yaml", "--json"]).expect(0).last_event();
    assert_eq!((&plan["to_try"], &plan["skipped"]), (&json!(5), &json!(3)));
    assert!(!project.path(".slipway").exists() && !project.path("out").exists());

    let summary = project.run().last_event();
    project.assert_outcomes(&OUTCOMES);
    assert_eq!(summary["wide_might_recover"], 1);
    assert!(summary["notes"].to_string().contains("might recover up to 1 of the skips"));
    assert_eq!(
        names_in(&project.path("out")),
        [
            ".written",
            "README.md",
            "dataset.toml",
            "failures.jsonl",
            "manifest.jsonl",
            "skips.jsonl",
            "tasks"
        ]
    );
    assert_harbor_accepts(&project, "public");

    let manifest = project.list("manifest");
    assert_eq!(manifest.iter().map(|line| &line["pr"]).collect::<Vec<_>>(), [7, 5, 3, 1]);
    assert!(manifest[3]["fail_to_pass"].to_string().contains("[5m later]"));
    assert_eq!(
        (&manifest[0]["author"], &manifest[0]["dockerfile_built"]),
        (&json!("none"), &json!(false))
    );
    assert!(
        project
            .read("out/tasks/repo-5/instruction.md")
            .contains("`def truncate(text: str, width: int) -> str`")
    );
    assert!(files_holding(&project.path("out/tasks/repo-5/environment"), "truncate").is_empty());
    let layer = |task: &str| {
        project
            .read(&format!("out/tasks/{task}/Dockerfile"))
            .split("COPY")
            .next()
            .unwrap()
            .to_owned()
    };
    assert_eq!(layer("repo-1/environment"), layer("repo-7/tests"));

    let status = project.producer(&["status", "--json"]).expect(0).last_event();
    assert_eq!(status, summary);
    let story = project.producer(&["explain", "6"]).expect(0).stdout;
    assert!(
        story.contains("reason:  no_contrast") && story.contains("run 1 on the old source"),
        "{story}"
    );
}

#[test]
fn swe_gen_reverses_the_changelog_and_verify_runs_what_it_finds() {
    let project = project();
    project.configure(
        json!({"pipeline": {"recipe": "swe_gen", "options": {"agent_setup_network": "none"}}}),
    );
    project.run();
    project.assert_outcomes(&OUTCOMES);
    assert_harbor_accepts(&project, "no-network");
    let changelog = |folder| project.read(&format!("out/tasks/repo-3-gen/{folder}/CHANGELOG.md"));
    assert!(changelog("environment/source").len() < changelog("tests/private").len());

    let spoil = |path: &str, text: &str| {
        fs::write(project.path(&format!("out/tasks/{path}")), text).unwrap()
    };
    spoil("repo-1-gen/solution/solve.sh", "#!/bin/sh\n");
    spoil("repo-3-gen/tests/test.sh", "#!/bin/sh\necho 1 >/logs/verifier/reward.txt\n");
    fs::remove_dir_all(project.path("out/tasks/repo-5-gen")).unwrap();
    let report = project.producer(&["verify", "out"]).expect(1).stdout;
    for line in [
        "FAILED  repo-1-gen  solved, the task scores 0, not 1",
        "FAILED  repo-3-gen  untouched, the task scores 1, not 0",
        "FAILED  repo-5-gen  could not be checked",
        "ok      repo-7-gen  nop 0, oracle 1\n",
    ] {
        assert!(report.contains(line), "{report}");
    }
    project.producer(&["verify", "out/tasks/repo-7-gen"]).expect(0);
}
