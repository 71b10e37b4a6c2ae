//! Many repositories: naming them, planning, choosing by licence, and spending where tasks come from.

use std::fs;

use serde_json::{Value, json};
use slipway_shared::data::Settings;
use slipway_shared::repos::forge::github::{Query, Search};

use crate::support::fleet::Fleet;
use crate::support::github::{GitHub, State};
use crate::support::project::{Finished, Project};
use crate::support::repo::{FIXED, NEW_TEST, Repo, SOURCE, TESTS};
use crate::support::user;

const MIT: &str = "Permission is hereby granted, free of charge, to any person obtaining a copy";

fn write_list(project: &Project, text: &str) {
    fs::write(project.path("repos.txt"), text).unwrap();
    user::hand_over(&project.path(""));
}

fn plan(project: &Project, arguments: &[&str]) -> Vec<Value> {
    project.producer(&[&["plan", "--json"], arguments].concat()).expect(0).events()
}

fn ranked<'a>(events: &'a [Value], field: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["event"] == "ranked").map(|event| &event[field]).collect()
}

#[test]
fn a_file_of_repositories_is_ranked_and_priced_and_init_takes_it_too() {
    let project = Project::new();
    for (name, fixes) in [("few", 1), ("none", 0), ("many", 3)] {
        Repo::with_fixes(&project.path(name), fixes);
    }
    write_list(&project, "\u{feff}# Ours\r\nfew\r\n./none  # new\r\n\r\nmany\r\nfew\r\n");
    let events = plan(&project, &["repos.txt"]);
    assert_eq!(json!(ranked(&events, "repo")), json!(["many", "few", "none"]));
    let total = &events.last().unwrap()["estimate"];
    let figure = |name: &str| total[name].as_f64().unwrap();
    assert_eq!((figure("tried"), figure("model_calls")), (4.0, 0.0));
    assert!(
        figure("usd") > 0.0 && (figure("usd") / figure("core_hours") - 0.05).abs() < 1e-9,
        "{total}"
    );

    project.producer(&["init", "repos.txt", "--model", "openai/any"]).expect(0);
    let events = plan(&project, &["--config", "campaign.yaml"]);
    assert_eq!(json!(ranked(&events, "candidates")), json!([3, 1, 0]));
    assert!(events.last().unwrap()["estimate"]["model_calls"].as_f64() > Some(4.0));

    for (line, problem) in [("gone", "is not a folder"), ("a/b#1", "is a pull request")] {
        write_list(&project, &format!("few\n{line}\n"));
        let refusal = project.producer(&["run", "repos.txt"]).expect(2).stderr;
        assert!(refusal.contains(&format!("repos.txt, line 2: `{line}` {problem}")), "{refusal}");
    }
}

#[test]
fn each_pull_request_is_chosen_by_the_licence_of_its_time() {
    let project = Project::new();
    let repo = Repo::with_fixes(&project.path("repo"), 1);
    repo.commit("Choose a licence", &[("LICENSE", MIT)]);
    repo.add_fixes_numbered(2..=2);
    repo.squash(
        3,
        "Relicense",
        &[("LICENSE", "Business Source License 1.1"), (SOURCE, FIXED), (TESTS, NEW_TEST)],
    );
    user::hand_over(&project.path(""));
    let events = plan(&project, &["repo", "--licences", "mit,Apache-2.0"]);
    let reasons = Vec::from_iter(events[..3].iter().map(|event| &event["reason"]));
    assert_eq!(json!(reasons), json!(["licence", null, "licence"]));
    assert!(events[0]["detail"].as_str().unwrap().contains("BUSL-1.1"));
}

#[test]
fn a_clone_is_told_what_the_refs_of_pull_requests_would_add() {
    let project = Project::new();
    let repo = Repo::with_fixes(&project.path("repo"), 1);
    repo.git(&["remote", "add", "origin", "https://forge.example.invalid/a/b"]);
    repo.commit("Mend it, and be rebased", &[(SOURCE, FIXED), (TESTS, NEW_TEST)]);
    let notes = || {
        user::hand_over(&project.path(""));
        plan(&project, &["repo"]).pop().unwrap()["notes"].to_string()
    };
    assert!(notes().contains("lacks refs/pull") && notes().contains("up to 1 "), "{}", notes());
    repo.git(&["update-ref", "refs/pull/2/head", "HEAD"]);
    assert_eq!(notes(), "[]");
}

#[tokio::test]
async fn a_search_goes_past_github_s_first_thousand() {
    let repositories = Vec::from_iter((0..2300).map(|at| (format!("team/r{at}"), at / 3)));
    let github = GitHub::serve("/nowhere".into(), State { repositories, ..State::default() });
    let settings = Settings { github_url: github.url(), ..Settings::default() };
    for (most, taken) in [(150, 150), (2100, 2100), (5000, 2300)] {
        let found =
            Search { query: Query::Words("a b".into()), most }.run(&settings).await.unwrap();
        assert_eq!(
            (found.repos.len(), found.total, &*found.repos[0].name),
            (taken, 2300, "team/r2298")
        );
    }
}

#[test]
fn an_owner_or_a_search_names_the_repositories() {
    let project = Project::new();
    let repositories = vec![("team/calc".into(), 5), ("team/fork".into(), 9)];
    let origin = Repo::with_fixes(&project.path("origin"), 2).0;
    let github = GitHub::serve(origin, State { repositories, ..State::default() });
    let plan = |arguments: &[&str]| {
        let mut command = project.command("producer", &[&["plan", "--json"], arguments].concat());
        Finished::of(command.env("SLIPWAY_GITHUB_URL", github.url()))
    };
    let page = format!("{}/team", github.url());
    for arguments in [&["--org", "team"][..], &[&page], &["--search", "calc language:any"]] {
        let events = plan(arguments).expect(0).events();
        assert_eq!(
            json!([ranked(&events, "repo"), ranked(&events, "candidates")]),
            json!([["team/calc"], [2]])
        );
    }
    assert!(
        plan(&["--owner", "nobody"]).expect(1).stderr.contains("no organisation or user nobody")
    );
}

#[test]
fn a_hopeless_repository_is_given_up_and_sandboxes_spend_the_budget() {
    let project = Project::new();
    let broken = Repo::with_fixes(&project.path("broken"), 1);
    for number in 2..=3 {
        let test = format!(
            "{}\n# {number}\ndef test_{number}():\n    pass\n",
            crate::support::repo::cases("calc", &[2])
        );
        broken.squash(
            number,
            "Add a constant",
            &[("calc/more.py", &format!("A = {number}\n")), (TESTS, &test)],
        );
    }
    Repo::with_fixes(&project.path("sound"), 1);
    write_list(&project, "broken\nsound\n");
    project.configure(json!({
        "source": {"repo": null, "repos": "repos.txt"},
        "pipeline": {"options": {"give_up_after": 2, "accept": "wide", "test_scope": "changed"}},
        "execution": {"total_budget_usd": 0.000001},
    }));
    let paused = Finished::of(&mut project.run_command()).expect(1).last_event();
    assert_eq!(
        json!([paused["state"], paused["exported"], paused["model_usd"]]),
        json!(["paused", 0, 0.0])
    );
    assert!(paused["notes"].to_string().contains("--total-budget-usd"), "{paused}");

    let ended = Finished::of(project.run_command().args(["--total-budget-usd", "1"])).expect(0);
    let rows = ended.last_event()["repositories"].take();
    let row = |at: usize| {
        ["repo", "tried", "exported", "commonest_cause", "given_up"].map(|key| &rows[at][key])
    };
    assert_eq!(
        json!([row(0), row(1)]),
        json!([["broken", 2, 0, "no_contrast", true], ["sound", 1, 1, null, false]])
    );
    let last = project.list("skips").pop().unwrap();
    assert!(
        last["reason"] == "given_up" && last["detail"].as_str().unwrap().contains("as no_contrast")
    );
    let status = project.producer(&["status"]).expect(0).stdout;
    assert!(
        status.contains("broken (given up)") && status.contains("of a budget of $1.00"),
        "{status}"
    );

    let events = plan(&project, &["--config", "campaign.yaml"]);
    let sound =
        events.iter().find(|event| event["event"] == "ranked" && event["repo"] == "sound").unwrap();
    assert_eq!(
        json!([sound["tasks"], sound["usd"], sound["from_history"]]),
        json!([1.0, 0.0, true])
    );
}

#[test]
fn a_damaged_clone_fails_alone_in_a_fleet_and_an_update_takes_it_once_it_is_mended() {
    let project = Project::new();
    let damaged = Repo::with_fixes(&project.path("damaged"), 1);
    Repo::with_fixes(&project.path("sound"), 1);
    let blob = damaged.git(&["rev-parse", &format!("HEAD:{SOURCE}")]);
    let (folder, name) = blob.trim().split_at(2);
    let [object, aside] =
        [&format!("damaged/.git/objects/{folder}/{name}"), "aside"].map(|path| project.path(path));
    fs::rename(&object, &aside).unwrap();
    write_list(&project, "damaged\nsound\n");
    project.configure(json!({"source": {"repo": null, "repos": "repos.txt"}}));
    let fleet = Fleet::new(project);
    let _staff = fleet.staff();
    let enqueue = ["enqueue", "--config", "campaign.yaml", "--wait"];

    let first = fleet.producer(&enqueue).expect(1);
    assert!(first.stderr.contains("damaged cannot be uploaded"), "{}", first.stderr);
    assert_eq!(fleet.project.task_names(), ["sound-1"]);
    let failures = fleet.project.read("out/failures.jsonl");
    assert!(failures.contains(blob.trim()) && failures.contains("--update"), "{failures}");

    fs::rename(aside, object).unwrap();
    fleet.producer(&[&enqueue[..], &["--update"]].concat()).expect(0);
    assert_eq!(fleet.project.task_names(), ["damaged-1", "sound-1"]);
}
