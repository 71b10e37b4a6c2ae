//! Trying a task by hand: `shell`, `grade` and the partial reward.

use std::fs;

use serde_json::json;

use crate::support::project::{Finished, Project};
use crate::support::repo::{FIXED, NEW_TEST, Repo, SOURCE, TESTS, TITLE};

const TASK: &str = "out/tasks/repo-1";

/// Two tests fail, for 3 and for 4.
fn exported(reward: &str) -> Project {
    let project = Project::new();
    let tests = format!("{NEW_TEST}\ndef test_four():\n    assert calc.double(4) == 8\n");
    Repo::calc(&project.path("repo")).squash(1, TITLE, &[(SOURCE, FIXED), (TESTS, &tests)]);
    project.options(json!({"reward": reward, "install_command": "touch calc/generated.py"}));
    project.run();
    project
}

fn patch(result: &str) -> String {
    format!(
        "--- a/{SOURCE}\n+++ b/{SOURCE}\n@@ -1,2 +1,2 @@\n def double(n):\n-    return n + 2\n+    return {result}\n"
    )
}

fn grade(project: &Project, patch: &str, more: &[&str]) -> Finished {
    fs::write(project.path("fix.diff"), patch).unwrap();
    project.producer(&[&["grade", TASK, "--patch", "fix.diff"], more].concat())
}

#[test]
fn a_patch_is_scored_and_its_failures_are_shown() {
    let project = exported("strict");
    grade(&project, &format!("\u{feff}{}", patch("n + n").replace('\n', "\r\n").trim_end()), &[])
        .expect(0);
    let wrong = grade(&project, &patch("min(n + n, 6)"), &[]).expect(1).stdout;
    assert!(
        wrong.contains("failed: tests/test_calc.py::test_four\n    assert 6 == 8")
            && wrong.contains("reward 0"),
        "{wrong}"
    );
    let stale = grade(&project, &patch("n").replace("n + 2", "n - 2"), &[]).expect(1).stdout;
    assert!(stale.contains("the patch does not apply"), "{stale}");

    let predict = |rows: &[(&str, Option<String>)]| {
        let line = |(id, patch): &(&str, _)| {
            json!({"instance_id": id, "model_patch": patch}).to_string() + "\n"
        };
        fs::write(project.path("preds.jsonl"), rows.iter().map(line).collect::<String>()).unwrap();
        project.producer(&["grade", "out", "--predictions", "preds.jsonl", "--json"])
    };
    let summary =
        predict(&[("repo-1", Some(patch("2 * n"))), ("repo-1", None)]).expect(1).last_event();
    assert_eq!(json!([summary["solved"], summary["graded"]]), json!([1, 2]));
    assert!(predict(&[("repo-9", None)]).expect(2).stderr.contains("no task named repo-9"));
}

#[test]
fn a_partial_reward_is_the_share_of_fixed_tests_unless_another_breaks() {
    let project = exported("partial");
    for (result, reward, code) in
        [("min(n + n, 6)", 0.5, 1), ("max(n + n, 6)", 0.0, 1), ("n + n", 1.0, 0)]
    {
        assert_eq!(
            grade(&project, &patch(result), &["--json"]).expect(code).last_event()["reward"],
            reward,
            "{result}"
        );
    }
}

#[test]
fn the_shell_shows_what_an_agent_gets_and_its_edits_can_be_graded() {
    let project = exported("strict");
    let work = format!(
        "id -un; pwd; find /tests /solution -type f; grep -c test_ {TESTS}; sed -i 's/+ 2/* 2/' {SOURCE}"
    );
    let seen =
        project.producer(&["shell", "repo-1", "--save", "mine", "--", "sh", "-c", &work]).expect(0);
    assert_eq!(seen.stdout, "learner\n/workspace\n1\n");
    project.producer(&["grade", TASK, "--workspace", "mine"]).expect(0);
    fs::remove_file(project.path("mine/calc/generated.py")).unwrap();
    let check = ["--", "python", "-c", "import calc.generated; assert calc.double(3) == 6"];
    project.producer(&[&["shell", TASK, "--workspace", "mine"], &check[..]].concat()).expect(0);
    project.producer(&[&["shell", TASK], &check[..]].concat()).expect(1);
    assert!(
        project
            .producer(&["shell", TASK, "--save", "mine"])
            .expect(2)
            .stderr
            .contains("is not empty")
    );
}
