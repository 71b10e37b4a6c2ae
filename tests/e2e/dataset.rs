//! `producer dataset`: from exports to what a team trains on.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use slipway_shared::support::disk::read_tree;

use crate::support::project::{Finished, Project, names_in};
use crate::support::repo::{BUGGY, FIXED, NEW_TEST, Repo, SOURCE, TESTS, TITLE};
use crate::support::synthetic::synthetic;
use crate::support::{tool, wait_until};

fn build(project: &Project, arguments: &str) -> Finished {
    project.producer(&Vec::from_iter(
        ["dataset", "build", "--json"].into_iter().chain(arguments.split(' ')),
    ))
}

/// One field of each line of a list, by its task.
fn column(project: &Project, list: &str, field: &str) -> BTreeMap<String, Value> {
    let line = |text| serde_json::from_str::<Value>(text).unwrap();
    project
        .read(list)
        .lines()
        .map(line)
        .map(|line| (line["task"].as_str().unwrap().into(), line[field].clone()))
        .collect()
}

#[test]
fn duplicates_are_dropped_or_kept_together_and_datasets_loads_the_splits() {
    let project = Project::new();
    let repo = Repo::calc(&project.path("repo"));
    repo.git(&["branch", "stable"]);
    repo.squash(1, TITLE, &[(SOURCE, FIXED), (TESTS, NEW_TEST)]);
    repo.git(&["checkout", "-q", "stable"]);
    let stable = Repo(repo.0.clone(), "2026-07-01");
    stable.commit("Release", &[(SOURCE, &format!("VERSION = 1\n{BUGGY}"))]);
    stable.squash(9, TITLE, &[(SOURCE, &format!("VERSION = 1\n{FIXED}")), (TESTS, NEW_TEST)]);
    Repo::with_fixes(&project.path("other"), 1);
    project.configure(
        json!({"source": {"repo": null, "repos": [{"url": "repo", "ref": "main"}, "other"]}}),
    );
    project.run();
    project.configure(json!({"source": {"repo": null, "repos": [{"url": "repo", "ref": "stable"}]}, "output": {"destination": "old"}}));
    project.run();

    let built =
        build(&project, "out old --out set --split train=0.5,test=0.5").expect(0).last_event();
    assert_eq!(
        (&built["splits"], &built["dropped"]),
        (&json!({"test": 1, "train": 1}), &json!({"duplicate": 1}))
    );
    assert_eq!(
        json!(column(&project, "set/dropped.jsonl", "duplicate_of")),
        json!({"repo-9": "repo-1"})
    );
    let load = "import datasets, json\nprint(json.dumps({row['instance_id']: [split, '+    return n * 2' in row['patch']]\n\
                for split, rows in datasets.load_dataset('set').items() for row in rows}))";
    let mut python = Command::new(tool("hub/bin/python"));
    python
        .current_dir(project.path(""))
        .env("HF_HOME", project.path("hf"))
        .env("HF_HUB_OFFLINE", "1");
    let splits = column(&project, "set/manifest.jsonl", "split")
        .into_iter()
        .map(|(task, split)| (task, json!([split, true])));
    assert_eq!(
        Finished::of(python.args(["-c", load])).expect(0).last_event(),
        Value::Object(splits.collect())
    );
    assert_eq!(
        project.producer(&["status", "set", "--json"]).expect(0).last_event()["exported"],
        2
    );
    project.producer(&["report", "set"]).expect(0);

    build(&project, "out old --out set --keep-duplicates --split test=2026-06-15").expect(0);
    assert_eq!(
        column(&project, "set/manifest.jsonl", "split")["repo-9"],
        "train",
        "it stays with its original"
    );
    assert_eq!(names_in(&project.path("set/data")), ["train-00000-of-00001.parquet"]);

    build(&project, "out old --out set --exclude someone__repo-9").expect(0);
    assert_eq!(
        names_in(&project.path("set/tasks")),
        ["other-1"],
        "a benchmark's task takes its original with it"
    );
    assert!(
        !project.read("set/swe-bench.jsonl").contains("repo-")
            && !project.path("set/set-aside").exists()
    );
}

#[test]
fn a_check_accepts_a_sound_edit_and_finds_what_has_rotted() {
    let project = Project::new();
    Repo::with_fixes(&project.path("repo"), 3);
    project.configure(json!({}));
    project.run();
    let made = project.entry(1)["digest"].clone();
    fs::write(project.path("out/tasks/repo-1/instruction.md"), "Better words.").unwrap();
    fs::write(project.path("out/tasks/repo-2/solution/solve.sh"), "#!/bin/sh\n").unwrap();
    assert_eq!(
        build(&project, "out --out set").expect(1).last_event()["dropped"],
        json!({"edited": 2})
    );

    let checked = project
        .producer(&["dataset", "check", "out", "--edited", "--keep", "--json"])
        .expect(1)
        .last_event();
    assert_eq!(
        (&checked["accepted"], &checked["failed"], &checked["rotted"]),
        (&json!(["repo-1"]), &json!(1), &json!([]))
    );
    assert_eq!(project.entry(1)["edited_from"], made);
    // From here on, the manifest takes the broken task for the one that was made.
    let broken = slipway_recipes::task::dataset::manifest_digest(
        &read_tree(&project.path("out/tasks/repo-2")).unwrap(),
    );
    let manifest = project
        .read("out/manifest.jsonl")
        .replace(project.entry(2)["digest"].as_str().unwrap(), &broken);
    fs::write(project.path("out/manifest.jsonl"), manifest).unwrap();
    assert_eq!(
        project
            .producer(&["dataset", "check", "repo-2", "--keep", "--json"])
            .expect(1)
            .last_event()["rotted"],
        json!(["repo-2"])
    );
    assert_eq!(
        build(&project, "out --out set").expect(0).last_event()["dropped"],
        json!({"rotted": 1})
    );
    assert!(project.read("set/swe-bench.jsonl").contains("Better words."));

    fs::write(project.path("set/tasks/repo-3/instruction.md"), "Edited in the dataset.").unwrap();
    assert!(build(&project, "out --out set").expect(2).stderr.contains("repo-3 has been edited"));
    project.producer(&["dataset", "check", "set", "--edited"]).expect(0);
    build(&project, "out --out set").expect(0);
    build(&project, "out --out set --where pr=1").expect(0);
    assert_eq!(project.read("set/set-aside/repo-3/instruction.md"), "Edited in the dataset.");
}

#[test]
fn filters_choose_by_any_field_and_a_mistake_is_refused() {
    let project = Project::new();
    synthetic(&project, "out", 30);
    let digest = column(&project, "out/manifest.jsonl", "digest");
    fs::create_dir(project.path("out/audits")).unwrap();
    for (task, passed, rate) in [("r1-1", true, 0.25), ("r2-2", true, 1.0), ("r3-3", false, 0.0)] {
        let checks = json!({"leaks": {"tried": [], "not_tried": [], "findings": []}});
        let audit = json!({"format": 1, "task": task, "digest": digest[task], "passed": passed, "solve_rate": rate, "checks": checks, "solvers": []});
        fs::write(project.path(&format!("out/audits/{task}.json")), audit.to_string()).unwrap();
    }
    for (filter, tasks) in [
        ("--where solve_rate<0.5", &["r1-1"][..]),
        ("--where audit=passed", &["r1-1", "r2-2"]),
        ("--where audit=failed", &["r3-3"]),
        ("--language go --since 2020-01-02", &["r26-26", "r29-29"]),
    ] {
        build(&project, &format!("out --out set {filter}")).expect(0);
        assert_eq!(names_in(&project.path("set/tasks")), tasks, "{filter}");
    }
    let stats = project
        .producer(&["dataset", "stats", "out", "--until", "2020-01-01", "--json"])
        .expect(0)
        .last_event();
    assert_eq!(stats["by"]["language"], json!({"go": 8, "python": 8, "rust": 8}));

    for (arguments, complaint) in [
        ("out --out new --where langauge=go", "no task has a field `langauge`"),
        ("out --out new --exclude nowhere.txt", "neither a file nor an id"),
        ("out --out out", "also one of the exports"),
        ("set --out out", "holds tasks that no build put there"),
        ("nowhere --out new", "is not an export"),
    ] {
        assert!(build(&project, arguments).expect(2).stderr.contains(complaint), "{arguments}");
    }
}

#[test]
fn a_build_that_is_killed_again_and_again_ends_as_a_calm_one_does() {
    let project = Project::new();
    synthetic(&project, "out", 400);
    let (export, arguments) =
        (read_tree(&project.path("out")).unwrap(), "out --name a/b --split test=0.2 --out");
    build(&project, &format!("{arguments} calm")).expect(0);
    let arguments = format!("dataset build {arguments} rough");
    for written in [0, 1, 100, 360] {
        let mut command = project.command("producer", &Vec::from_iter(arguments.split(' ')));
        let killed_when_dropped = project.spawn(&mut command, "build.log");
        wait_until("it has got so far", || names_in(&project.path("rough/tasks")).len() >= written);
        drop(killed_when_dropped);
    }
    project.producer(&Vec::from_iter(arguments.split(' '))).expect(0);
    assert!(
        read_tree(&project.path("rough")).unwrap() == read_tree(&project.path("calm")).unwrap()
    );
    assert!(read_tree(&project.path("out")).unwrap() == export);
}

#[test]
fn solve_rates_are_written_under_the_lock_and_every_other_line_stays() {
    let project = Project::new();
    synthetic(&project, "out", 2);
    let path = project.path("out/manifest.jsonl");
    let before =
        project.read("out/manifest.jsonl").replace(r#""options":{}"#, r#""labels":{},"mine":1"#);
    fs::write(&path, &before).unwrap();
    let trial = json!({"task_name": "org/r0-0", "agent_info": {"name": "a"}, "verifier_result": {"rewards": {"reward": 1}}});
    fs::create_dir(project.path("jobs")).unwrap();
    fs::write(project.path("jobs/result.json"), trial.to_string()).unwrap();

    let lock = fs::File::open(project.path("out")).unwrap();
    lock.lock().unwrap();
    let audit = ["audit", "out", "--checks", "none", "--harbor-results", "jobs"];
    let mut audit = project.spawn(&mut project.command("producer", &audit), "audit.log");
    let staging = project.path("out/.staging");
    wait_until("it has drafted the manifest", || {
        let drafts =
            names_in(&staging).into_iter().map(|own| staging.join(own).join("manifest.jsonl"));
        drafts.flat_map(fs::read_to_string).any(|draft| draft.lines().count() == 2)
    });
    assert_eq!(project.read("out/manifest.jsonl"), before);
    let meanwhile = before + "{\"task\": \"late-1\",  \"digest\": \"\"}\nnot JSON\n";
    fs::write(&path, &meanwhile).unwrap();
    lock.unlock().unwrap();

    assert_eq!(audit.exit_code(), Some(0), "{}", project.read("audit.log"));
    let labels = r#""labels":{"difficulty":{"value":"easy","by":"solve_rate"}}"#;
    assert_eq!(project.read("out/manifest.jsonl"), meanwhile.replacen(r#""labels":{}"#, labels, 1));
}

#[test]
fn each_split_is_a_folder_that_follows_the_manifest_and_loses_no_edit() {
    let project = Project::new();
    Repo::with_fixes(&project.path("one"), 1);
    Repo::calc(&project.path("two")).squash(
        1,
        TITLE,
        &[(SOURCE, &FIXED.replace("n * 2", "n + n")), (TESTS, NEW_TEST)],
    );
    project.configure(json!({"source": {"repo": null, "repos": ["one", "two"]}}));
    project.run();
    build(&project, "out --out set --split train=0.5,test=0.5").expect(0);
    let splits = column(&project, "set/manifest.jsonl", "split");
    let [train, test] =
        ["train", "test"].map(|split| splits.keys().find(|task| splits[*task] == split).unwrap());
    for (split, task) in [("train", train), ("test", test)] {
        let folder = project.path(&format!("set/splits/{split}"));
        assert_eq!(names_in(&folder), ["dataset.toml", task]);
        assert!(!folder.join(task).is_symlink());
        assert_eq!(
            read_tree(&folder.join(task)).unwrap(),
            read_tree(&project.path(&format!("out/tasks/{task}"))).unwrap()
        );
        let listed: toml::Table =
            project.read(&format!("set/splits/{split}/dataset.toml")).parse().unwrap();
        assert_eq!(listed["dataset"]["name"].as_str().unwrap(), format!("slipway/set-{split}"));
        assert_eq!(
            json!(listed["tasks"]),
            json!([{"name": format!("slipway/{task}"), "digest": column(&project, "set/manifest.jsonl", "harbor_digest")[task]}])
        );
    }

    fs::write(project.path(&format!("set/splits/test/{test}/notes")), "mine").unwrap();
    for task in [train, test] {
        project
            .producer(&["dataset", "reject", task, "--in", "set", "--why", "It is unfair."])
            .expect(0);
    }
    assert!(!project.path("set/splits").exists());
    assert_eq!(project.read(&format!("set/set-aside/splits+test+{test}/notes")), "mine");
    assert_eq!(names_in(&project.path("set/set-aside")).len(), 3);
}
