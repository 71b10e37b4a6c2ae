//! What `dataset build` and `export` keep, leave out and remember.

use std::fs;

use serde_json::json;
use slipway_recipes::dataset::{Amendment, ManifestLine};
use slipway_shared::support::disk::read_tree;

use super::{append, is_somewhere_in, producer, traced, write};
use crate::support::project::{Project, names_in};
use crate::support::synthetic::synthetic;

pub fn lines(project: &Project, folder: &str) -> Vec<ManifestLine> {
    let manifest = fs::read_to_string(project.path(&format!("{folder}/manifest.jsonl")));
    manifest.unwrap_or_default().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Does to a task's line what `dataset check` would, which a synthetic task could not pass.
fn amend(project: &Project, folder: &str, task: &str, change: impl Fn(&ManifestLine) -> Amendment) {
    let mut all = lines(project, folder);
    let line = all.iter_mut().find(|line| line.task() == task).unwrap();
    line.amend(&change(line));
    let text = String::from_iter(all.iter().map(|line| format!("{line}\n")));
    write(project, &format!("{folder}/manifest.jsonl"), &text);
}

#[test]
fn a_user_s_own_tables_are_kept_and_an_input_is_never_written() {
    let project = Project::new();
    synthetic(&project, "out", 3);
    let (input, rows) =
        (read_tree(&project.path("out")).unwrap(), "{\"instance_id\": \"a__r1-1\"}\n");
    for (folder, command) in
        [("set", "dataset build out"), ("rows", "export out --format swe-bench")]
    {
        write(&project, &format!("{folder}/swe-bench.jsonl"), rows);
        write(&project, &format!("{folder}/build.json"), "{\"target\": \"my own\"}");
        for split in ["test", "train"] {
            write(
                &project,
                &format!("{folder}/data/{split}-00000-of-00001.parquet"),
                &format!("My {split} rows."),
            );
        }
        if folder == "set" {
            let refusal =
                producer(&project, "dataset build out --out set --exclude set/swe-bench.jsonl");
            assert!(refusal.expect(2).stderr.contains("which --exclude names"));
            assert_eq!(project.read("set/swe-bench.jsonl"), rows);
        }
        let told = producer(&project, &format!("{command} --out {folder}")).expect(0).stderr;
        assert!(told.contains("set-aside/swe-bench."), "{told}");
        assert_eq!(
            project.read(&format!("{folder}/data/test-00000-of-00001.parquet")),
            "My test rows."
        );
        assert!(
            [rows, "My train rows.", "my own"]
                .iter()
                .all(|text| is_somewhere_in(&project, folder, text))
        );
        assert_eq!(producer(&project, &format!("{command} --out {folder}")).expect(0).stderr, "");
    }
    for out in ["new/../out", "out/tasks/inner", "./out/"] {
        producer(&project, &format!("dataset build out --out {out}")).expect(2);
        producer(&project, &format!("images push out --registry a.example --out {out}")).expect(2);
    }
    assert!(read_tree(&project.path("out")).unwrap() == input);

    // A copy that has lost its hidden files is told from one that was changed.
    append(&project, "set/README.md", "Ask us before you publish.\n");
    fs::remove_dir_all(project.path("set/.written")).unwrap();
    assert_eq!(producer(&project, "dataset build out --out set --where pr>0").expect(0).stderr, "");
    assert!(project.read("set/README.md").ends_with("Ask us before you publish.\n"));
    write(
        &project,
        "set/swe-bench.jsonl",
        &project.read("set/swe-bench.jsonl").replace("# r1-1", "My statement."),
    );
    fs::remove_dir_all(project.path("set/.written")).unwrap();
    producer(&project, "dataset build out --out set").expect(0);
    assert!(is_somewhere_in(&project, "set/set-aside", "My statement."));
}

#[test]
fn a_repository_that_is_filtered_out_is_named_nowhere() {
    let project = Project::new();
    synthetic(&project, "out", 3);
    write(
        &project,
        "out/manifest.jsonl",
        &project.read("out/manifest.jsonl").replace("\"r2\"", "\"team/private\""),
    );
    let line = |repo: &str| json!({"repo": repo, "pr": 7, "stage": "contrast", "reason": "no_contrast", "detail": "def trade_secret()"});
    for list in ["skips", "failures"] {
        write(
            &project,
            &format!("out/{list}.jsonl"),
            &format!("{}\n{}\n", line("team/private"), line("r1")),
        );
    }
    producer(&project, "dataset build out --out set --split test=0.3").expect(0);
    assert!(is_somewhere_in(&project, "set", "trade_secret"));
    for out in ["set", "new"] {
        producer(
            &project,
            &format!("dataset build out --out {out} --where repo!=private --exclude r2-2"),
        )
        .expect(0);
        for text in ["private", "r2-2", "trade_secret"] {
            assert!(!is_somewhere_in(&project, out, text), "{out} holds {text}");
        }
        assert_eq!(project.read(&format!("{out}/skips.jsonl")).lines().count(), 1);
    }
}

#[test]
fn what_was_held_out_stays_so_however_the_dataset_is_built_again() {
    let project = Project::new();
    synthetic(&project, "out", 9);
    let held_out = |folder: &str, flags: &str| {
        producer(&project, format!("dataset build out --out {folder} {flags}").trim()).expect(0);
        let all = lines(&project, folder).into_iter().filter(|line| line.split() == Some("test"));
        Vec::from_iter(all.map(|line| line.repo().to_owned()))
    };
    let first = held_out("set", "--split test=30% --where pr<4");
    held_out("set", &format!("--split test=30% --where repo!={}", first.join(",")));
    for flags in ["--split test=30%", "", "--seed 5", "--split test=1%"] {
        let now = held_out("set", flags);
        assert!(
            !first.is_empty() && now.len() < 9 && first.iter().all(|repo| now.contains(repo)),
            "{flags}"
        );
    }
    assert!(
        producer(&project, "dataset build out --out set --split train=1")
            .expect(2)
            .stderr
            .contains("`test`")
    );

    assert_eq!(held_out("dated", "--split test=0.25 --split-by date --where pr<4"), ["r3"]);
    assert_eq!(held_out("dated", "--split test=0.25 --split-by date")[..2], ["r3", "r4"]);
    assert_eq!(held_out("loose", "--split test=1 --where date>=2020-1-1").len(), 9);
    assert!(
        producer(&project, "dataset stats out --where date>=1/1/2020")
            .expect(2)
            .stderr
            .contains("is a date")
    );
}

#[test]
fn a_rebuild_keeps_what_has_rotted_out_and_takes_every_accepted_edit() {
    let project = Project::new();
    synthetic(&project, "out", 2);
    producer(&project, "dataset build out --out set").expect(0);
    amend(&project, "set", "r0-0", |_| Amendment::rotted(Some("it fails")));
    for words in ["First edit.", "Second edit.", "Third edit."] {
        write(&project, "out/tasks/r1-1/instruction.md", words);
        amend(&project, "out", "r1-1", |line| {
            line.accepting(&read_tree(&project.path("out/tasks/r1-1")).unwrap())
        });
        for (command, folder) in [("dataset build", "set"), ("export", "copy")] {
            producer(&project, &format!("{command} out --out {folder}")).expect(0);
            assert_eq!(project.read(&format!("{folder}/tasks/r1-1/instruction.md")), words);
        }
        assert_eq!(names_in(&project.path("set/tasks")), ["r1-1"]);
    }
}

#[test]
fn an_export_writes_its_rejections_once() {
    let project = Project::new();
    synthetic(&project, "out", 1);
    let rejections = String::from_iter(
        (0..500).map(|at| format!("{}\n", json!({"task": format!("gone-{at:03}"), "why": ""}))),
    );
    write(&project, "out/rejected.jsonl", &rejections);
    let calls = traced(&project, "/^rename", "export out --out copy");
    assert_eq!(calls.matches("\"copy/rejected.jsonl\"").count(), 1);
    assert_eq!(project.read("copy/rejected.jsonl"), rejections);
}
