//! A destination that has had two edits, a rejection and an update.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use super::sample::{Sample, assert_holds};

pub const ARCHIVE: &str = "destination.tar.zst";
pub const WHY_REJECTED: &str = "It is too easy.";
pub const UPDATE: &str = "run --config campaign.yaml --update";

// The pull requests, named for where the sample leaves them.
pub const EDIT_ACCEPTED: u64 = 1;
pub const EDIT_UNCHECKED: u64 = 2;
pub const REJECTED: u64 = 3;
pub const SKIPPED: u64 = 4;
pub const FROM_THE_UPDATE: u64 = 5;
pub const MERGED_SINCE: u64 = 6;

pub fn task(pr: u64) -> String {
    format!("sample__calc-{pr}")
}

/// The pull requests that an update did any work on. Another release tries a skip again.
fn tried(update: &[Value]) -> Vec<u64> {
    let all = BTreeSet::from_iter(update.iter().filter_map(|event| event["pr"].as_u64()));
    all.into_iter().filter(|pr| *pr != SKIPPED || env!("CARGO_PKG_VERSION") == "0.2.0").collect()
}

fn assert_readable(sample: &Sample) {
    let counts = json!({"exported": 3, "skips": {"no_contrast": 1, "rejected": 1}});
    assert_holds(&sample.ask("status out"), &counts);
    assert_holds(&sample.ask("status sample"), &json!({"run_id": "sample.u2", "kept": 2}));
    assert_holds(&sample.ask("report out"), &json!({"pull_requests": 5, "unread_artifacts": 0}));
    for (name, told) in [
        (task(EDIT_ACCEPTED), "== verify"),
        (task(FROM_THE_UPDATE), "== verify"),
        (REJECTED.to_string(), WHY_REJECTED),
        (SKIPPED.to_string(), "== contrast"),
    ] {
        let story = sample.producer(&["explain", &name]).expect(0).stdout;
        assert!(story.contains(told), "{story}");
    }
}

#[test]
fn it_is_read_and_updated_and_keeps_its_edits_and_its_rejection() {
    let sample = Sample::of("9ec5e8f", ARCHIVE);
    let held = || {
        let tasks = [EDIT_ACCEPTED, EDIT_UNCHECKED, FROM_THE_UPDATE];
        (
            tasks.map(|pr| sample.files(&format!("out/tasks/{}", task(pr)))),
            sample.files("out/set-aside"),
        )
    };
    let lists =
        || json!(["manifest", "rejected"].map(|list| sample.lines(&format!("out/{list}.jsonl"))));
    let (files, lines) = (held(), lists());
    let assert_kept = || {
        assert!(held() == files);
        (0..2).for_each(|list| assert_holds(&lists()[list], &lines[list]));
        assert!(!sample.project.task_names().contains(&task(REJECTED)));
        sample.project.assert_outcomes(&[
            (EDIT_ACCEPTED, "exported"),
            (EDIT_UNCHECKED, "exported"),
            (REJECTED, "rejected"),
            (SKIPPED, "no_contrast"),
            (FROM_THE_UPDATE, "exported"),
            (MERGED_SINCE, "exported"),
        ]);
    };
    assert_readable(&sample);

    // An option that was misread would have an untouched task made again.
    let update = sample.events(UPDATE);
    assert_eq!(tried(&update), [MERGED_SINCE]);
    assert_holds(update.last().unwrap(), &json!({"run_id": "sample.u3", "exported": 4, "kept": 3}));
    assert_kept();

    // Of the two edits, only the one that was never checked is news.
    let checked = sample.ask("dataset check out --edited");
    assert_holds(&checked, &json!({"passed": 1, "accepted": [task(EDIT_UNCHECKED)]}));
    let made = &lines[0][task(EDIT_UNCHECKED)]["digest"];
    assert_eq!(&sample.project.entry(EDIT_UNCHECKED)["edited_from"], made);
}

#[test]
fn its_lists_alone_say_what_is_settled() {
    let sample = Sample::of("9ec5e8f", ARCHIVE);
    fs::remove_dir_all(sample.project.path(".slipway")).unwrap();
    let mut campaign = sample.json("campaign.yaml");
    campaign["pipeline"]["options"]["exclude_candidate_ids"] = json!([MERGED_SINCE]);
    fs::write(sample.project.path("campaign.yaml"), campaign.to_string()).unwrap();
    let (files, lines) = (sample.files("out/tasks"), sample.lines("out/manifest.jsonl"));

    let update = sample.events(UPDATE);
    assert_eq!(tried(&update), [0; 0]);
    assert_holds(update.last().unwrap(), &json!({"exported": 3, "kept": 3}));
    assert!(sample.files("out/tasks") == files);
    assert_holds(&sample.lines("out/manifest.jsonl"), &lines);
}

#[test]
fn its_unedited_tasks_are_made_again_with_their_instructions() {
    let sample = Sample::of("9ec5e8f", ARCHIVE);
    let (edits, remade) = ([EDIT_ACCEPTED, EDIT_UNCHECKED], task(FROM_THE_UPDATE));
    let instruction = format!("out/tasks/{remade}/instruction.md");
    let held = || {
        (
            edits.map(|pr| sample.files(&format!("out/tasks/{}", task(pr)))),
            sample.project.read(&instruction),
        )
    };
    let (before, author) = (held(), sample.project.entry(FROM_THE_UPDATE)["author"].clone());
    let outdated = |name: &str| sample.ask(&format!("dataset check {name}"))["outdated"].clone();
    assert_eq!(outdated(&remade), json!([remade]));

    sample.events(&format!("{UPDATE} --remake"));
    assert!(held() == before);
    assert_holds(
        &sample.project.entry(FROM_THE_UPDATE),
        &json!({"author": author, "decoys": {"odds": 501}}),
    );
    assert_eq!(outdated(&remade), json!([]));
    assert_eq!(outdated(&task(EDIT_ACCEPTED)), json!([task(EDIT_ACCEPTED)]));
    assert_eq!(tried(&sample.events(&format!("{UPDATE} --remake"))), [0; 0]);
}
