//! A campaign's destination, and the other folders that Slipway shares with a user.

use std::fs;

use serde_json::json;
use slipway_shared::support::disk::read_tree;

use super::{append, is_somewhere_in, producer, traced, write};
use crate::support::project::{Finished, Project};
use crate::support::repo::{BUGGY, FIXED, NEW_TEST, OLD_TEST, Repo, SOURCE, TESTS, TITLE};
use crate::support::synthetic::synthetic;

#[test]
fn a_rerun_undoes_no_edit_or_deletion_and_mends_only_what_was_emptied() {
    let project = Project::new();
    let repo = Repo::calc(&project.path("repo"));
    repo.commit("Add notes", &[("private.txt", "Not for learners.")]);
    repo.add_fixes(3);
    project.configure(json!({}));
    project.run();
    let task = |pr: u64| read_tree(&project.path(&format!("out/tasks/repo-{pr}"))).unwrap();
    let whole = task(3);

    append(&project, "out/tasks/repo-1/instruction.md", "My words.");
    fs::rename(project.path("out/tasks/repo-1/solution"), project.path("solution")).unwrap();
    fs::remove_file(project.path("out/tasks/repo-2/environment/source/private.txt")).unwrap();
    write(&project, "out/tasks/repo-3/instruction.md", "");
    append(&project, "out/README.md", "\n## Our use\n\nOnly for training.\n");
    write(&project, "out/swe-bench.jsonl", "{\"instance_id\": \"mine-1\"}\n");
    let edited = [task(1), task(2)];
    assert!(producer(&project, "verify out/tasks/repo-3").expect(1).stdout.contains("is empty"));

    project.run();
    Finished::of(project.run_command().arg("--update")).expect(0);
    producer(&project, "export out").expect(0);
    assert!([task(1), task(2)] == edited && task(3) == whole);
    assert_eq!(project.list("manifest").len(), 3);

    producer(&project, "dataset reject repo-3 --why unfair").expect(0);
    let card = project.read("out/README.md");
    assert!(card.contains("2 Harbor tasks") && card.ends_with("Only for training.\n"), "{card}");
    assert_eq!(project.read("out/swe-bench.jsonl"), "{\"instance_id\": \"mine-1\"}\n");

    for list in ["rejected", "manifest", "skips", "failures"] {
        let path = format!("out/{list}.jsonl");
        let sound = project.read(&path);
        append(&project, &path, "\n{\"task\": \"repo-2\", \"why\": \"a \"stray quote\"}\n");
        let (before, line) = (read_tree(&project.path("out")).unwrap(), sound.lines().count() + 2);
        for words in [
            "run -c campaign.yaml",
            "dataset reject repo-1 --why x --in out",
            "export out --out copy",
            "dataset build out --out set",
        ] {
            let refusal = producer(&project, words).expect(2).stderr;
            assert!(
                refusal.contains(&format!("{list}.jsonl, line {line} cannot be read")),
                "{words}: {refusal}"
            );
        }
        assert!(read_tree(&project.path("out")).unwrap() == before);
        write(&project, &path, &sound);
    }

    let folder = fs::read_dir(project.path(".slipway")).unwrap().next().unwrap().unwrap();
    let run_id = folder.file_name().into_string().unwrap();
    write(&project, &format!(".slipway/{run_id}/notes.txt"), "Kept beside the ledger.");
    producer(&project, &format!("remove {run_id}")).expect(0);
    assert_eq!(Vec::from_iter(read_tree(&folder.path()).unwrap().paths()), ["notes.txt"]);
}

#[test]
fn a_clone_never_takes_the_tasks_of_another_that_has_its_name() {
    let project = Project::new();
    for owner in ["ours", "theirs"] {
        let repo = Repo::new(
            &project.path(&format!("{owner}/tally")),
            &[(SOURCE, BUGGY), (TESTS, OLD_TEST), ("README.md", owner)],
        );
        repo.squash(1, TITLE, &[(SOURCE, FIXED), (TESTS, NEW_TEST)]);
    }
    let run = |repo: &str, out: &str| {
        project.configure(json!({"source": {"repo": repo}, "output": {"destination": out}}));
        Finished::of(&mut project.run_command())
    };
    run("ours/tally", "out").expect(0);
    let ours = read_tree(&project.path("out/tasks")).unwrap();
    assert!(run("theirs/tally", "out").expect(1).stdout.contains("which this tally does not have"));
    assert!(read_tree(&project.path("out/tasks")).unwrap() == ours);

    run("theirs/tally", "other").expect(0);
    assert!(
        producer(&project, "export other --out out").expect(0).stderr.contains("set-aside/tally-1")
    );
    assert!(read_tree(&project.path("out/set-aside")).unwrap() == ours);
}

#[test]
fn a_cache_or_a_report_takes_nothing_that_was_in_its_place() {
    let project = Project::new();
    synthetic(&project, "out", 1);
    let hash = "0123456789abcdef".repeat(4);
    let folders = [
        "scratch/experiment",
        "images/cats",
        "git/project",
        "objects/ab",
        &format!("layers/{hash}"),
    ];
    let files = folders.map(|folder| format!("shared/{folder}/data"));
    files.iter().for_each(|file| write(&project, file, "Mine."));
    let before = read_tree(&project.path("shared")).unwrap();
    for words in ["verify out --keep", "cache prune --all"] {
        let mut command = project.command("producer", &Vec::from_iter(words.split(' ')));
        Finished::of(command.env("SLIPWAY_CACHE_DIR", project.path("shared")));
    }
    assert!(read_tree(&project.path("shared")).unwrap() == before);

    write(&project, "report.html", "<title>Coverage</title>");
    assert!(producer(&project, "report out").expect(2).stderr.contains("not one of Slipway's"));
    assert_eq!(project.read("report.html"), "<title>Coverage</title>");

    write(&project, "out/audits/r0-0.json", "{\"verdict\": \"My own review.\"}");
    producer(&project, "audit out --checks none");
    assert!(is_somewhere_in(&project, "out/set-aside", "My own review."));
}

#[test]
fn a_task_reaches_the_disk_before_it_gets_its_name() {
    let project = Project::new();
    synthetic(&project, "out", 1);
    let calls = traced(&project, "fsync,/^rename", "export out --out copy");
    let (before, after) = calls.split_once(", \"copy/tasks/r0-0\"").unwrap();
    for path in read_tree(&project.path("copy/tasks")).unwrap().paths() {
        assert!(before.contains(&format!("/{path}>")), "{path} was not synced:\n{calls}");
    }
    assert!(after.contains("/copy/tasks>"), "{calls}");
}
