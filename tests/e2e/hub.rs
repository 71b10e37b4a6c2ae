//! `dataset push`, through the real `hf` command.

use std::fs;

use slipway_shared::support::disk::read_tree;

use crate::support::hub::{Dataset, Hub, TOKEN};
use crate::support::project::{Finished, Project};
use crate::support::synthetic::synthetic;
use crate::support::tool;

#[test]
fn a_dataset_goes_to_the_hub_in_private_and_only_as_it_was_verified() {
    let (project, hub) = (Project::new(), Hub::serve());
    synthetic(&project, "out", 2);
    fs::write(project.path("out/notes.txt"), "Mine.").unwrap();
    hub.datasets.lock().unwrap().insert("team/open".into(), Dataset::default());
    let push = |repo: &str| {
        let mut command = project.command("producer", &["dataset", "push", "out", "--repo", repo]);
        command.env("PATH", format!("{}:/usr/bin:/bin", tool("hub/bin").display()));
        command.envs([
            ("HF_TOKEN", TOKEN),
            ("HF_HUB_DISABLE_TELEMETRY", "1"),
            ("HF_HUB_DISABLE_UPDATE_CHECK", "1"),
        ]);
        Finished::of(command.env("HF_ENDPOINT", hub.url()))
    };
    let on_hub = |repo: &str| hub.datasets.lock().unwrap()[repo].clone();

    assert!(push("team/open").expect(2).stderr.contains("is public"));
    assert!(on_hub("team/open").files.is_empty());
    push("team/tasks").expect(0);
    let Dataset { is_private, files } = on_hub("team/tasks");
    assert!(is_private && files.contains_key("data/train-00000-of-00001.parquet"));
    for (path, file) in read_tree(&project.path("out")).unwrap().iter() {
        assert_eq!(
            files.get(path),
            (path != "notes.txt").then(|| file.content.to_vec()).as_ref(),
            "{path}"
        );
    }

    project.producer(&["dataset", "reject", "r0-0", "--why", "It is unfair."]).expect(0);
    push("team/tasks").expect(0);
    let files = on_hub("team/tasks").files;
    assert!(!files.iter().any(|(path, content)| path.contains("r0-0")
        || String::from_utf8_lossy(content).contains("r0-0")));

    fs::write(project.path("out/tasks/r1-1/instruction.md"), "Edited.").unwrap();
    assert!(push("team/tasks").expect(1).stderr.contains("r1-1 is not as the manifest lists it"));
}
