//! Real Harbor, in Docker and on the stand-ins, agrees with Slipway's own verification.

use std::process::Command;

use serde_json::json;
use slipway_shared::support::disk::copy_folder;

use super::remote::{one_task, run_demo};
use crate::conformance::cheats::task_and_stopped_cheats;
use crate::shortcuts::assert_only_a_fix_scores;
use crate::support::engine::engine;
use crate::support::project::{Finished, Project};
use crate::support::providers::{BASE_IMAGE, Remote};
use crate::support::{checkout, tool, user};

#[test]
fn harbor_scores_the_demo_s_tasks_from_docker_as_slipway_did() {
    let project = run_demo(&Remote::start("docker"));
    let all = project.task_names();
    for (agent, tasks, reward) in
        [("nop", &all[..], 0.0), ("oracle", &all[..], 1.0), ("installed", &all[..1], 1.0)]
    {
        let mut run = engine().command(tool("harbor/bin/python"));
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

/// Harbor's own environment for `remote`, with none of this machine's credentials or proxies.
fn harbor_on(remote: &Remote, project: &Project, agent: &str) -> Command {
    let mut run = Command::new(tool("harbor/bin/python"));
    run.env_clear().env("HOME", project.path("")).env("PATH", std::env::var_os("PATH").unwrap());
    run.envs(engine().variables.iter().cloned());
    run.arg(checkout().join("tests/harbor/run.py")).arg(project.path("out/tasks"));
    remote.equip(run.args(["--env", remote.name, "--agent", agent]));
    run
}

#[test]
fn harbor_grades_a_task_on_modal_and_cannot_use_daytona_s_sdk() {
    let (modal, project) = (Remote::start("modal"), one_task());
    for (agent, reward) in [("oracle", 1.0), ("nop", 0.0)] {
        let trial = Finished::of(&mut harbor_on(&modal, &project, agent)).expect(0).last_event();
        assert_eq!(trial["reward"], reward, "{agent}");
    }
    assert_eq!((&modal.state()["counts"]["cut_network"], modal.live()), (&json!(2), Vec::new()));

    // Once this fails, Harbor has caught up, and docs/guides/harbor.md must say so.
    let daytona = Remote::start("daytona");
    let mut run = harbor_on(&daytona, &project, "oracle");
    for (host, code, said) in
        [("localhost", 2, "must be on 127.0.0.1"), ("127.0.0.1", 1, "harbor[daytona]")]
    {
        let url = format!("http://{host}:{}", daytona.port());
        run.envs([("DAYTONA_API_URL", &url), ("DAYTONA_V0_API_URL", &url)]);
        let Finished { stdout, stderr, .. } = Finished::of(&mut run).expect(code);
        assert!(stdout.contains(said) || stderr.contains(said), "{stdout}{stderr}");
    }
}

/// Under a root verifier the tests are confined as another user, which is a path of its own.
#[test]
fn a_task_from_the_local_sandbox_keeps_its_reward_closed_in_docker() {
    assert_only_a_fix_scores("calc", "calc/tests", Some(&Remote::start("docker")), |name| {
        name == "reward_files"
    });
}

/// Its verifier is root, and so erases what the tests leave in other ways than a laptop's.
#[test]
fn harbor_pays_a_fix_among_decoys_and_no_cheat_that_remembers() {
    let options = json!({"decoys": null, "base_image": BASE_IMAGE});
    let (project, mut scripts) = task_and_stopped_cheats("python", options);
    // Harbor's builds have no network here, so they need the layers that this leaves.
    let mut verify = project.command("producer", &["verify", "out", "--sandbox", "docker"]);
    Remote::start("docker").equip(&mut verify);
    Finished::of(&mut verify).expect(0);
    scripts.insert("fix".into(), "echo 'def double(n): return n + n' >calc/core.py".into());
    for (name, script) in &scripts {
        let copy = project.path(&format!("tries/{name}"));
        copy_folder(&project.path("out/tasks/repo-1"), &copy).unwrap();
        std::fs::write(copy.join("solution/solve.sh"), format!("#!/bin/sh\n{script}\n")).unwrap();
    }
    user::hand_over(&project.path("tries"));
    let mut run = engine().command(tool("harbor/bin/python"));
    run.arg(checkout().join("tests/harbor/run.py")).arg(project.path("tries"));
    let trials = Finished::of(run.args(["--agent", "oracle"])).expect(0).events();
    assert_eq!(trials.len(), scripts.len());
    for trial in trials {
        assert_eq!(trial["reward"], f64::from(trial["task"] == "fix"), "{trial}");
    }
}
