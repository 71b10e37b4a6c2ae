//! `dataset push`, through the real `hf` command.

use std::fs;
use std::process::Command;

use slipway_recipes::task::dataset::manifest_digest;
use slipway_recipes::tree::{File, FileTree};
use slipway_shared::support::disk::{read_tree, write_tree};

use crate::support::hub::{Dataset, Hub, TOKEN};
use crate::support::project::{Finished, Project};
use crate::support::synthetic::synthetic;
use crate::support::{tool, user};

#[test]
fn a_dataset_goes_to_the_hub_in_private_and_only_as_it_was_verified() {
    let (project, hub) = (Project::new(), Hub::serve());
    synthetic(&project, "out", 2);
    // The Hub refuses the first of these, and would keep neither of the others as it is.
    let extras = [
        (".cache/x", File::regular("")),
        ("run", File::executable("")),
        ("link", File::link("run")),
    ];
    let task = project.path("out/tasks/r1-1");
    let before = manifest_digest(&read_tree(&task).unwrap());
    write_tree(&task.join("environment/source"), &FileTree::from_iter(extras)).unwrap();
    let manifest = project
        .read("out/manifest.jsonl")
        .replace(&before, &manifest_digest(&read_tree(&task).unwrap()));
    fs::write(project.path("out/manifest.jsonl"), manifest).unwrap();
    project.producer(&["dataset", "build", "out", "--out", "set", "--split", "test=0.5"]).expect(0);
    fs::write(project.path("set/notes.txt"), "Mine.").unwrap();
    let theirs = Dataset {
        is_private: true,
        files: [("data/test-00000-of-00001.parquet".into(), vec![1])].into(),
    };
    hub.datasets.lock().unwrap().insert("team/theirs".into(), theirs);
    hub.datasets.lock().unwrap().insert("team/open".into(), Dataset::default());
    let with_hub = |mut command: Command| {
        command.env("PATH", format!("{}:/usr/bin:/bin", tool("hub/bin").display()));
        command.envs([
            ("HF_TOKEN", TOKEN),
            ("HF_HUB_DISABLE_TELEMETRY", "1"),
            ("HF_HUB_DISABLE_UPDATE_CHECK", "1"),
        ]);
        Finished::of(command.env("HF_ENDPOINT", hub.url()))
    };
    let push = |repo: &str| {
        with_hub(project.command("producer", &["dataset", "push", "set", "--repo", repo]))
    };
    let on_hub = |repo: &str| hub.datasets.lock().unwrap()[repo].clone();

    assert!(push("team/open").expect(2).stderr.contains("is public"));
    assert!(on_hub("team/open").files.is_empty());
    assert!(push("team/theirs").expect(2).stderr.contains("which Slipway did not send"));
    push("team/tasks").expect(0);
    let Dataset { is_private, files } = on_hub("team/tasks");
    assert!(is_private && files.contains_key("data/train-00000-of-00001.parquet"));
    let mut download = user::command(&tool("hub/bin/hf"), &project.path(""));
    download.args(["download", "team/tasks", "--repo-type", "dataset", "--local-dir", "download"]);
    with_hub(download).expect(0);
    let shown = |folder: &str| {
        let mut files = read_tree(&project.path(folder)).unwrap();
        files.retain(|path| !(path.starts_with('.') || path.starts_with("archives/")));
        files
    };
    let mut sent = shown("set");
    sent.retain(|path| !["notes.txt", "dropped.jsonl"].contains(&path));
    for (more, folder) in [(&["--out", "back"][..], "back"), (&[], "download")] {
        project.producer(&[&["dataset", "unpack", "download"], more].concat()).expect(0);
        assert!(shown(folder) == sent, "{:?}", Vec::from_iter(shown(folder).paths()));
    }
    let archive = files.keys().find(|path| path.starts_with("archives/")).unwrap();
    fs::write(project.path("download").join(archive), &files[archive][..40]).unwrap();
    assert!(
        project
            .producer(&["dataset", "unpack", "download", "--out", "cut"])
            .expect(1)
            .stderr
            .contains(archive)
    );

    project
        .producer(&["dataset", "reject", "r0-0", "--why", "It is unfair.", "--in", "set"])
        .expect(0);
    push("team/tasks").expect(0);
    let files = on_hub("team/tasks").files;
    assert!(!files.values().any(|content| String::from_utf8_lossy(content).contains("r0-0")));
    assert_eq!(
        files.keys().filter(|path| path.contains('/')).count(),
        2,
        "one archive, and one table"
    );

    fs::write(project.path("set/tasks/r1-1/instruction.md"), "Edited.").unwrap();
    assert!(push("team/tasks").expect(1).stderr.contains("r1-1 is not as the manifest lists it"));
}
