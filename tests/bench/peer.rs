//! Tasks an hour on Docker, beside `local`, and beside Repo2RLEnv on the same engine.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};
use slipway_shared::support::disk::read_tree;

use crate::figure::{
    self,
    Target::{AtLeast, AtMost},
    seconds,
};
use crate::support::model::{Model, good_answer};
use crate::support::project::{Finished, Project};
use crate::support::providers::{Remote, docker};
use crate::support::{checkout, tool, user};
use crate::tasks::{profile, project_of, start_afresh};

pub fn run(clone: &Path, with_peer: bool) {
    let (project, model, mut options) =
        (project_of(clone), Model::scripted(|_| good_answer()), profile());
    // A command that no earlier run had, so that the engine has cached no install for either side.
    options["install_command"] =
        format!("true {} && python -m pip install --no-cache-dir -e .", fastrand::u64(..)).into();
    let campaign = |options: &Value, remote: Option<&Remote>| {
        start_afresh(&project);
        project.configure(json!({"pipeline": {"options": options}, "llm": model.llm()}));
        let mut command = project.run_command();
        let command = match remote {
            Some(remote) => remote.equip(&mut command),
            None => &mut command,
        };
        (seconds(|| Finished::of(command).expect(0)), project.list("manifest"))
    };
    // This finds the pull requests. The first warms each side's layers, and the rest are timed.
    let found = campaign(&options, None).1;
    let spec = project.read(&format!(
        "out/tasks/{}/tests/verifier/spec.json",
        found[0]["task"].as_str().unwrap()
    ));
    let spec: Value = serde_json::from_str(&spec).unwrap();
    (options["source_paths"], options["test_paths"]) =
        (spec["source_roots"].clone(), spec["test_roots"].clone());
    let on = |entries: &[Value], remote| {
        let mut options = options.clone();
        options["pr_numbers"] = entries.iter().map(|entry| entry["pr"].clone()).collect();
        let (took, manifest) = campaign(&options, remote);
        (took, manifest.len() as f64)
    };
    let engine = Remote::start("docker");
    let local = on(&found[1..], None);
    on(&found[..1], Some(&engine));
    let in_docker = on(&found[1..], Some(&engine));
    let layers = layer_megabytes(&project) / in_docker.1;
    let from = format!("{:.0} s and {:.0} s for {} tasks", in_docker.0, local.0, local.1);
    assert_eq!(in_docker.1, local.1, "the two sandboxes made different numbers of tasks");
    figure::print(
        "A campaign on `docker` ÷ the same on `local`",
        in_docker.0 / local.0,
        AtMost(3.0),
        from,
    );
    if !with_peer {
        return;
    }

    let (took, tasks) = run_peer(&project, &options, &found);
    assert!(tasks > 0.0, "the peer made no task");
    for (name, (ours, count), least) in [("docker", in_docker, 15.0), ("local", local, 10.0)] {
        let more = if name == "docker" {
            format!("; {layers:.1} MB of image layers a task")
        } else {
            String::new()
        };
        let from = format!("{count} tasks in {ours:.0} s, and {tasks} in {took:.0} s{more}");
        figure::print(
            &format!("Tasks an hour on `{name}` ÷ the peer's"),
            (count / ours) / (tasks / took),
            AtLeast(least),
            from,
        );
    }
}

/// Only the time that it spent on the tasks that it made, which favours it.
fn run_peer(project: &Project, options: &Value, found: &[Value]) -> (f64, f64) {
    let folder = user::new_folder();
    let mut options = options.clone();
    options.as_object_mut().unwrap().remove("reruns");
    let merges = Vec::from_iter(found.iter().map(|entry| &entry["merge_commit"]));
    let job = json!({"clone": project.path("repo"), "folder": folder.path(), "options": options, "merges": merges});
    let mut peer = crate::support::engine::engine().command(tool("peer/bin/python"));
    peer.arg(checkout().join("tests/bench/peer.py"))
        .arg(job.to_string())
        .env("DOCKER_CONFIG", tool("docker-config"));
    let results = Finished::of(peer.stderr(std::process::Stdio::inherit())).expect(0).events();
    let made = results[1..].iter().filter(|result| result["is_task"] == true);
    (made.clone().map(|result| result["seconds"].as_f64().unwrap()).sum(), made.count() as f64)
}

/// What the exported tasks' images add to their dependency layers.
fn layer_megabytes(project: &Project) -> f64 {
    let mut sizes = BTreeMap::new();
    for task in project.task_names() {
        for part in ["environment", "tests"] {
            let context = read_tree(&project.path(&format!("out/tasks/{task}/{part}"))).unwrap();
            let image = format!("slipway-task:{}", context.digest());
            let history =
                docker(&["history", "--human=false", "--format={{.ID}} {{.Size}}", &image]);
            let own =
                slipway_recipes::dockerfile::split_at_source(&context.text("Dockerfile").unwrap())
                    .1
                    .len();
            let layers = history.lines().take(own).filter_map(|line| line.split_once(' '));
            sizes.extend(layers.map(|(id, size)| (id.to_owned(), size.parse::<f64>().unwrap())));
        }
    }
    sizes.values().sum::<f64>() / 1e6
}
