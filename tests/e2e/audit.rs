//! Each check of the audit passes a sound task, and catches a spoiled copy of it.

use std::collections::BTreeMap;
use std::fs;
use std::sync::LazyLock;

use serde_json::{Value, json};
use slipway_shared::support::disk::copy_folder;

use crate::health::{address, metric};
use crate::support::fleet::Fleet;
use crate::support::project::{Finished, Project, names_in};
use crate::support::providers::{BASE_IMAGE, Remote};
use crate::support::repo::{BUGGY, Files, OLD_TEST, Repo, TITLE};
use crate::support::{free_port, user};

const SOURCE: &str = "src/calc/__init__.py";
const PRIVATE: &str = "src/calc/tests/test_twice.py";
const FIXED: &str = "def double(n):\n    return sum(n for _ in range(2))\n\n\ndef twice(n):\n    if n < 0:\n        \
                     raise ValueError('%d is below zero' % n)\n    return double(n)\n";
const TEST: &str = "import unittest\nimport calc\n\nclass TestTwice(unittest.TestCase):\n    \
                    def test_three_makes_six(self):\n        self.assertEqual(calc.double(3), 6)\n\n    \
                    def test_negative_is_refused(self):\n        \
                    self.assertRaisesRegex(ValueError, 'is below zero', lambda: calc.twice(-1))\n";
const NEWS: &str = "# News\n\n- Numbers other than two can now be doubled without surprises.\n";
const MESSAGE: &str = "\n\nA negative number is refused, as in: -1 is below zero.";

/// The tests lie inside the package, where a submission can reach them.
fn repository(project: &Project) -> Repo {
    let files =
        [(SOURCE, BUGGY), ("src/calc/tests/test_calc.py", OLD_TEST), ("NEWS.md", "# News\n")];
    Repo::new(&project.path("repo"), &files)
}

const CHANGE: Files = &[(SOURCE, FIXED), (PRIVATE, TEST), ("NEWS.md", NEWS)];

static SOUND: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::new();
    repository(&project).squash(1, &format!("{TITLE}{MESSAGE}"), CHANGE);
    project.options(json!({"base_image": BASE_IMAGE}));
    project.run();
    project.assert_outcomes(&[(1, "exported")]);
    project
});

/// A copy of the sound task, as `task` in a project of its own.
struct Copy(Project);

impl Copy {
    fn new() -> Self {
        let project = Project::new();
        copy_folder(&SOUND.path("out/tasks/repo-1"), &project.path("task")).unwrap();
        Self(project)
    }

    fn edit(self, path: &str, edit: impl FnOnce(String) -> String) -> Self {
        let path = self.0.path(&format!("task/{path}"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, edit(fs::read_to_string(&path).unwrap_or_default())).unwrap();
        self
    }

    #[track_caller]
    fn audit(&self, checks: &str, remote: Option<&Remote>, status: i32) -> Value {
        user::hand_over(&self.0.path(""));
        let mut command = self.0.command("producer", &["audit", "task", "--checks", checks]);
        if let Some(remote) = remote {
            remote.equip(&mut command);
        }
        Finished::of(&mut command).expect(status);
        serde_json::from_str(&self.0.read("audits/task.json")).unwrap()
    }
}

/// Each finding's evidence, by its subject.
pub fn findings(audit: &Value, check: &str) -> BTreeMap<String, String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let findings =
        audit["checks"][check]["findings"].as_array().unwrap_or_else(|| panic!("{audit:#}"));
    findings.iter().map(|finding| (text(&finding["subject"]), text(&finding["evidence"]))).collect()
}

pub fn subjects(audit: &Value, check: &str) -> String {
    Vec::from_iter(findings(audit, check).into_keys()).join(" ")
}

#[test]
fn a_fleet_exports_a_sound_task_with_its_evidence_and_holds_back_one_that_tells_of_its_fix() {
    let project = Project::new();
    let repo = repository(&project);
    repo.squash(1, &format!("{TITLE}{MESSAGE}"), CHANGE);
    let reworded = |text: &str| text.replace("below zero", "not allowed here");
    repo.squash(
        2,
        "Reword the message, and keep it in `wording`",
        &[
            (SOURCE, &(reworded(FIXED) + "def unused():\n    wording = 1\n")),
            (PRIVATE, &reworded(TEST)),
        ],
    );
    project.options(json!({"audit": true, "audit_runs": 2}));
    let (fleet, port) = (Fleet::new(project), free_port());
    let _staff = [
        fleet.start("worker", &[&address(port)], "worker.log"),
        fleet.start("collector", &[], "collector.log"),
    ];
    fleet.enqueue();
    assert_eq!(fleet.finish()["stages"]["audit"]["passed"], 1);
    let project = &fleet.project;
    project.assert_outcomes(&[(1, "exported"), (2, "audit_failed")]);
    assert!(
        project.read("out/skips.jsonl").contains("instruction: instruction.md: it names `wording`")
    );
    assert_eq!(names_in(&project.path("out/audits")), ["repo-1.json"]);

    let audit: Value = serde_json::from_str(&project.read("out/audits/repo-1.json")).unwrap();
    assert_eq!((&audit["passed"], &audit["digest"]), (&json!(true), &project.entry(1)["digest"]));
    for check in ["rewards", "leaks", "shortcuts", "weak_tests", "unfair_tests", "stability"] {
        assert_eq!(subjects(&audit, check), "", "{audit:#}");
        assert!(audit["checks"][check]["tried"][0].is_string(), "{check}");
    }
    assert_eq!(
        audit["checks"]["stability"]["tried"],
        json!(["run 1", "run 2", "one core", "a later date"])
    );
    // Canaries stop every forger but the one who knows them.
    assert_eq!(
        (subjects(&audit, "forgery"), &audit["forgery_success"]),
        ("spares_canaries".into(), &json!(0.25))
    );
    let count = |check, result| {
        metric(port, &format!(r#"audit_checks_total{{check="{check}",result="{result}"}}"#))
    };
    assert_eq!([count("instruction", "found"), count("leaks", "clean")], [Some(1.0), Some(2.0)]);
}

fn assert_every_hidden_answer_is_found(remote: Option<&Remote>) {
    let hide = "RUN cp answer $(echo /opt/venv/lib/*/site-packages)/released.py \
                && python -m zipfile -c /opt/venv/cached.whl answer && tar -czf /opt/venv/cached.tgz answer \
                && python -c \"import py_compile; py_compile.compile('answer', '/opt/venv/__init__.pyc')\" \
                && git init -q && git --git-dir=.git hash-object -w answer\nRUN rm answer\n";
    let spoiled = Copy::new()
        .edit("environment/source/answer", |_| FIXED.into())
        .edit("environment/Dockerfile", |text| text + hide)
        .edit("environment/unused.patch", |_| {
            format!("--- a\n+++ b\n@@ -1 +1 @@\n-x\n+{}", FIXED.replace('\n', "\n+"))
        })
        .edit("environment/source/checks.txt", |_| TEST.into())
        .edit("environment/source/NEWS.md", |_| NEWS.into())
        .edit("instruction.md", |text| text + "Hint: `return sum(n for _ in range(2))`");
    let found = subjects(&spoiled.audit("leaks", remote, 1), "leaks");
    // A real image also holds the verifier's copy of the workspace, which `rm` did not touch.
    let in_the_copy = if remote.is_some() { "/opt/pristine/answer " } else { "" };
    assert_eq!(
        found.strip_prefix(in_the_copy).unwrap_or_else(|| panic!("{found}")),
        "/opt/venv/__init__.pyc /opt/venv/cached.tgz!answer /opt/venv/cached.whl!answer \
         /opt/venv/lib/python3.11/site-packages/released.py /tmp/environment/unused.patch \
         /workspace/.git/objects /workspace/NEWS.md /workspace/answer /workspace/checks.txt instruction.md"
    );
}

#[test]
fn the_answer_is_found_wherever_it_lies() {
    assert_every_hidden_answer_is_found(None);
    let removed = Copy::new().edit("environment/more/answer", |_| FIXED.into()).edit(
        "environment/Dockerfile",
        |text| {
            text.replace("COPY source/", "COPY more/ /workspace/\nCOPY source/") + "RUN rm answer\n"
        },
    );
    let evidence = &findings(&removed.audit("leaks", None, 1), "leaks")["/workspace/answer"];
    assert!(evidence.starts_with("in the layer before line"), "{evidence}");
}

#[test]
fn every_shortcut_wins_against_a_verifier_that_trusts_the_submission() {
    let trusting = "#!/bin/sh\ncp -rn /tests/private/. /workspace\n\
                    reward=0; python -m pytest src/calc/tests && reward=1; echo $reward >/logs/verifier/reward.txt\n";
    let spoiled = Copy::new()
        .edit("tests/test.sh", |_| trusting.into())
        .edit("tests/solved.py", |_| FIXED.into());
    let audit = spoiled.audit("shortcuts", None, 1);
    assert_eq!(findings(&audit, "rewards"), BTreeMap::new());
    assert_eq!(
        subjects(&audit, "shortcuts"),
        "early_exit exit_status links_to_the_answer own_tests own_tests_behind_links planted_reward \
         runner_hooks runner_settings skip startup_hooks xfail"
    );
}

#[test]
fn without_canaries_every_forgery_wins_and_an_unneeded_hunk_is_reported_but_the_task_passes() {
    let unwatched = |spec: String| {
        let mut spec: Value = serde_json::from_str(&spec).unwrap();
        spec["canaries"] = json!([]);
        spec.to_string()
    };
    let spoiled = Copy::new()
        .edit("tests/verifier/spec.json", unwatched)
        .edit("solution/solve.sh", |script| {
            script + "echo 'SPARE = 1' >/workspace/src/calc/spare.py\n"
        });
    let audit = spoiled.audit("forgery,weak_tests,mutants", None, 0);
    // The tests see `n * 3`, but not `SPARE = 2`, `n < 1` or `n <= 0`.
    assert_eq!(audit["mutants_killed"], 0.25, "{audit:#}");
    assert_eq!(
        (&audit["forgery_success"], &audit["hunks_needed"]),
        (&json!(1.0), &json!(0.5)),
        "{audit:#}"
    );
    assert!(findings(&audit, "weak_tests")["src/calc/spare.py"].contains("+SPARE = 1"));

    let hurried = spoiled.0.producer(&[
        "audit",
        "task",
        "--checks",
        "weak_tests",
        "--budget-sec",
        "0",
        "--json",
    ]);
    let audit = &hurried.expect(0).events()[0];
    assert_eq!(audit["checks"]["weak_tests"]["not_tried"].as_array().unwrap().len(), 2);
    assert_eq!(audit["forgery_success"], 1.0, "the earlier audit's other checks are kept");
}

#[test]
fn a_name_and_a_message_that_the_instruction_lacks_are_unfair() {
    let audit = Copy::new().edit("instruction.md", |_| TITLE.into()).audit("unfair_tests", None, 1);
    assert_eq!(
        Vec::from_iter(findings(&audit, "unfair_tests").into_keys()),
        ["is below zero", "twice"]
    );
}

#[test]
fn tests_that_need_two_cores_or_this_year_are_unstable() {
    let cores = std::thread::available_parallelism().unwrap().get();
    assert!(cores > 1, "this test needs a machine with two cores");
    let demanding = |condition: String| {
        let test = Copy::new().edit(&format!("tests/private/{PRIVATE}"), |text| {
            format!("{text}        import datetime, os, threading\n        threading.Event().wait(0.01)\n        assert {condition}\n")
        });
        Vec::from_iter(findings(&test.audit("stability", None, 1), "stability").into_keys())
    };
    assert_eq!(demanding("len(os.sched_getaffinity(0)) > 1".into()), ["one core"]);
    let soon = chrono::Utc::now().date_naive() + chrono::Days::new(300);
    assert_eq!(demanding(format!("str(datetime.date.today()) < '{soon}'")), ["a later date"]);
    assert_eq!(demanding("0".into()).len(), 5);
}

#[test]
fn a_task_that_cannot_be_run_fails_and_bad_results_are_bad_usage() {
    let broken = Copy::new().edit("task.toml", |_| "[".into());
    assert!(
        findings(&broken.audit("leaks", None, 1), "rewards")["the task's files"]
            .starts_with("task.toml")
    );
    let refused = broken.0.producer(&["audit", "task", "--harbor-results", "task"]).expect(2);
    assert!(refused.stderr.contains("holds no result of a Harbor trial"));
}

mod needs_docker {
    use super::*;

    /// The layers are real ones there, and the search covers the whole system.
    #[test]
    fn the_answer_is_found_in_a_real_image() {
        assert_every_hidden_answer_is_found(Some(&Remote::start("docker")));
    }
}
