//! `images push`, against a real registry on loopback.

use std::fs;

use serde_json::{Value, json};
use slipway_recipes::task::dataset::manifest_digest;
use slipway_shared::support::disk::read_tree;

use crate::support::engine::engine;
use crate::support::project::{Finished, Project};
use crate::support::providers::{BASE_IMAGE, Remote, docker};
use crate::support::repo::{FIXED, Repo};
use crate::support::servers::Server;
use crate::support::{checkout, free_port, http, tool, user};

pub fn registry(port: u16) -> Server {
    let folder = user::new_folder();
    let config = json!({"version": "0.1", "storage": {"filesystem": {"rootdirectory": "data"}}, "http": {"addr": format!("127.0.0.1:{port}")}});
    fs::write(folder.path().join("config.yml"), config.to_string()).unwrap();
    let argv = [
        "sh",
        "-c",
        r#"exec "$(command -v docker-registry || command -v registry)" serve config.yml"#,
    ];
    Server::launch(port, folder, argv.map(String::from).into(), |server| {
        http("GET", server.port, "/v2/").is_some()
    })
}

#[test]
fn harbor_runs_a_task_from_the_images_that_were_pushed_and_the_cache_counts_them() {
    let (project, remote, registry) =
        (Project::new(), Remote::start("docker"), registry(free_port()));
    let host = format!("127.0.0.1:{}", registry.port);
    let base = format!("{host}/{BASE_IMAGE}");
    docker(&["tag", BASE_IMAGE, &base]);
    docker(&["push", &base]);
    Repo::with_fixes(&project.path("repo"), 2);
    project.options(json!({"base_image": base}));
    let producer = |arguments: &[&str]| {
        Finished::of(
            remote
                .equip(&mut project.command("producer", arguments))
                .env("SLIPWAY_CACHE_DIR", project.path("cache")),
        )
    };
    producer(&["run", "-c", "campaign.yaml"]).expect(0);
    // It still scores 0 and 1, and its learner could copy the fix.
    fs::write(
        project.path("out/tasks/repo-2/environment/source/calc/notes.txt"),
        project.read("out/tasks/repo-2/tests/private/tests/test_m2.py") + FIXED,
    )
    .unwrap();
    // An earlier release would have accepted that edit.
    let edited = manifest_digest(&read_tree(&project.path("out/tasks/repo-2")).unwrap());
    let manifest = project
        .read("out/manifest.jsonl")
        .replace(project.entry(2)["digest"].as_str().unwrap(), &edited);
    fs::write(project.path("out/manifest.jsonl"), manifest).unwrap();

    // Even on loopback, which may be a tunnel's end.
    let team = format!("{host}/team");
    let push = ["images", "push", "out", "--registry", &team, "--out", "pinned", "--public"];
    assert!(producer(&push[..7]).expect(2).stderr.contains("anyone can pull"));
    assert!(producer(&push).expect(1).stdout.contains("FAILED  repo-2  leaks"));
    let manifest = project.read("pinned/manifest.jsonl");
    let entry: Value = serde_json::from_str(&manifest).unwrap();
    assert_eq!(
        (&entry["task"], &entry["built_from"]),
        (&json!("repo-1"), &project.entry(1)["digest"])
    );
    assert!(
        project
            .read("pinned/tasks/repo-1/tests/Dockerfile")
            .starts_with(&format!("FROM {base}@sha256:"))
    );
    producer(&["dataset", "reject", "repo-2", "--why", "It leaks."]).expect(0);
    producer(&push).expect(0);
    assert_eq!(project.read("pinned/manifest.jsonl"), manifest);

    let images = || producer(&["cache", "--json"]).expect(0).last_event()["kinds"][1].clone();
    assert!(images()["bytes"].as_u64() > Some(1_000_000), "{}", images());
    // Only a prebuilt image could now pass.
    for folder in ["environment", "tests"] {
        fs::write(
            project.path(&format!("pinned/tasks/repo-1/{folder}/Dockerfile")),
            "FROM scratch\n",
        )
        .unwrap();
    }
    producer(&["shell", "pinned/tasks/repo-1", "--", "sh", "-c", "echo mine >notes"]).expect(0);
    assert_eq!(project.read("repo-1-edits/notes"), "mine\n");
    for (agent, reward) in [("nop", 0.0), ("oracle", 1.0)] {
        let mut harbor = engine().command(tool("harbor/bin/python"));
        harbor
            .arg(checkout().join("tests/harbor/run.py"))
            .arg(project.path("pinned/tasks"))
            .args(["--agent", agent]);
        assert_eq!(Finished::of(&mut harbor).expect(0).last_event()["reward"], reward);
    }
    docker(&["rmi", &base]);
}
