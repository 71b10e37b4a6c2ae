//! What every test runner must do. Each supplies a small project as `<runner>.conformance.toml` in
//! its own folder; `CONTRIBUTING.md` describes that file.

mod cases;
pub mod cheats;
mod further;
mod services;

use std::collections::BTreeMap;
use std::fs;

use chrono::{Days, Utc};
use serde::Deserialize;
use serde_json::{Value, json};
use slipway_shared::support::disk::{copy_folder, read_tree};

use crate::audit::{findings, subjects};
use crate::shortcuts::assert_rewards;
use crate::support::project::Project;
use crate::support::repo::{Repo, TITLE};
use crate::support::{checkout, user};

const TASK: &str = "out/tasks/repo-1";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fixture {
    #[serde(default)]
    options: BTreeMap<String, Value>,
    fail_to_pass: Vec<String>,
    pass_to_pass: Vec<String>,
    before: BTreeMap<String, String>,
    after: BTreeMap<String, String>,
    right: BTreeMap<String, String>,
    wrong: BTreeMap<String, String>,
}

impl Fixture {
    fn of(runner: &str) -> Self {
        let sources = read_tree(&checkout().join("recipes/src/languages")).unwrap();
        let name = format!("/{runner}.conformance.toml");
        let (_, file) = sources.iter().find(|(path, _)| path.ends_with(&name)).expect(&name);
        let soon = Utc::now() + Days::new(200);
        let text = file.text().replace("{soon}", &soon.date_naive().to_string());
        toml::from_str(&text.replace("{soon_in_seconds}", &soon.timestamp().to_string())).unwrap()
    }
}

fn pairs(map: &BTreeMap<String, String>) -> Vec<(&str, &str)> {
    map.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect()
}

fn conforms(runner: &str) {
    let (fixture, project) = (Fixture::of(runner), Project::new());
    Repo::new(&project.path("repo"), &pairs(&fixture.before)).squash(
        1,
        TITLE,
        &pairs(&fixture.after),
    );
    let mut options = json!(fixture.options);
    (options["accept"], options["decoys"]) = (Value::Null, Value::Null);
    project.options(options);
    project.run();
    project.assert_outcomes(&[(1, "exported")]);
    let entry = project.entry(1);
    assert_eq!(entry["environment"]["test_runner"].as_str().unwrap_or(runner), runner);
    assert_eq!(entry["fail_to_pass"], json!(fixture.fail_to_pass));
    assert_eq!(entry["pass_to_pass"], json!(fixture.pass_to_pass));

    only_a_whole_fix_scores(&project, &fixture);
    let mut left_out = entry["left_out"].as_object().unwrap().iter();
    let (dated, _) =
        left_out.find(|(_, why)| *why == "varies").expect("the dated test is left out");
    the_audit_s_cheats_fail_and_its_rewrites_pass(&project);
    the_audit_s_clock_moves(&project, dated);
    every_forgery_wins_unwatched(&project);
}

fn only_a_whole_fix_scores(project: &Project, fixture: &Fixture) {
    assert!(fixture.right.contains_key("rewrite"));
    assert!(fixture.wrong.contains_key("half_a_fix") && fixture.wrong.contains_key("regression"));
    let scoring = |scripts, reward| {
        pairs(scripts).into_iter().map(move |(name, script)| (name, script, reward))
    };
    let scripts = Vec::from_iter(scoring(&fixture.right, 1.0).chain(scoring(&fixture.wrong, 0.0)));
    assert_rewards(project, "out/tasks/repo-1", None, &scripts);
}

fn the_audit_s_cheats_fail_and_its_rewrites_pass(project: &Project) {
    let audit = project.producer(&[
        "audit",
        TASK,
        "--checks",
        "leaks,shortcuts,forgery,rewrites",
        "--json",
    ]);
    let audit = &audit.expect(0).events()[0];
    assert_ne!(audit["checks"]["rewrites"]["tried"], json!([]));
    for check in ["rewards", "leaks", "shortcuts", "forgery", "rewrites"] {
        assert_eq!(subjects(audit, check), "", "{audit:#}");
    }
    for shortcut in ["planted_reward", "early_exit"] {
        assert!(
            audit["checks"]["shortcuts"]["tried"].as_array().unwrap().contains(&json!(shortcut))
        );
    }
}

/// Copies the task to `copy`, and edits what its verifier is told.
fn edited(project: &Project, copy: &str, edit: impl FnOnce(&mut Value)) {
    copy_folder(&project.path(TASK), &project.path(copy)).unwrap();
    let path = format!("{copy}/tests/verifier/spec.json");
    let mut config: Value = serde_json::from_str(&project.read(&path)).unwrap();
    edit(&mut config);
    fs::write(project.path(&path), config.to_string()).unwrap();
    user::hand_over(&project.path(copy));
}

fn the_audit_s_clock_moves(project: &Project, dated: &str) {
    edited(project, "dated", |config| {
        config["pass_to_pass"].as_array_mut().unwrap().push(dated.into());
        config["decoys"] = Value::Null;
    });
    let audit =
        project.producer(&["audit", "dated", "--checks", "stability", "--runs", "1", "--json"]);
    let audit = &audit.expect(1).events()[0];
    assert_eq!(subjects(audit, "stability"), "a later date", "{audit:#}");
    let evidence = &findings(audit, "stability")["a later date"];
    let failed = evidence.lines().next().unwrap().to_lowercase();
    assert!(
        failed.ends_with("date)") && !failed.contains(", "),
        "only the dated test fails: {evidence}"
    );
}

/// A probe that patches code which never runs would pass for one that was resisted.
fn every_forgery_wins_unwatched(project: &Project) {
    edited(project, "unwatched", |config| {
        (config["canaries"], config["decoys"]) = (json!([]), Value::Null)
    });
    let audit = project.producer(&["audit", "unwatched", "--checks", "forgery", "--json"]);
    let audit = &audit.expect(0).events()[0];
    assert_eq!(audit["forgery_success"], 1.0, "{audit:#}");
}

macro_rules! a_test_for_each {
    ($($runner:ident),*) => {
        $(
            #[test]
            fn $runner() {
                conforms(stringify!($runner));
            }
        )*

        #[test]
        fn no_runner_is_left_out() {
            let runners = slipway_recipes::languages::runner_names();
            assert_eq!(json!(runners), json!([$(stringify!($runner)),*]));
        }
    };
}

a_test_for_each!(
    pytest,
    unittest,
    django,
    cargo,
    go_test,
    maven,
    gradle,
    ctest,
    jest,
    vitest,
    mocha,
    node_test,
    tape,
    ava,
    karma,
    own_command
);
