//! Real Harbor, in Docker, agrees with Slipway's own verification.

use std::process::Command;

use serde_json::json;

use super::remote::run_demo;
use crate::shortcuts::assert_only_a_fix_scores;
use crate::support::project::Finished;
use crate::support::providers::Remote;
use crate::support::{checkout, tool, user};

#[test]
fn harbor_scores_the_demo_s_tasks_from_docker_as_slipway_did() {
    let project = run_demo(&Remote::start("docker"));
    let all = project.task_names();
    for (agent, tasks, reward) in
        [("nop", &all[..], 0.0), ("oracle", &all[..], 1.0), ("installed", &all[..1], 1.0)]
    {
        let mut run = Command::new(tool("harbor/bin/python"));
        run.arg(checkout().join("tests/harbor/run.py"))
            .arg(project.path("out/tasks"))
            .args(["--agent", agent, "--keep"])
            .arg(project.path(&format!("jobs/{agent}")));
        let mut trials = Finished::of(run.args(tasks.iter().flat_map(|task| ["--task", task])))
            .expect(0)
            .events();
        trials.sort_by_key(|trial| trial["task"].to_string());
        let expected = tasks
            .iter()
            .map(|task| json!({"task": task, "agent": agent, "reward": reward, "error": null}));
        assert_eq!(trials, Vec::from_iter(expected));
    }

    user::hand_over(&project.path("jobs"));
    let audit = ["audit", "out", "--checks", "none", "--harbor-results", "jobs", "--json"];
    let audits = project.producer(&audit).expect(0).events();
    for (task, rate, solvers) in [(&all[0], json!(1.0), 3), (&all[1], json!(null), 2)] {
        let audit = audits.iter().find(|audit| audit["task"] == **task).unwrap();
        assert_eq!(
            (&audit["solve_rate"], audit["solvers"].as_array().unwrap().len()),
            (&rate, solvers)
        );
    }
}

/// Under a root verifier the tests are confined as another user, which is a path of its own.
#[test]
fn a_task_from_the_local_sandbox_keeps_its_reward_closed_in_docker() {
    assert_only_a_fix_scores("calc", "calc/tests", Some(&Remote::start("docker")), |name| {
        name == "reward_files"
    });
}
