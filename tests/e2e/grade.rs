//! Trying a task by hand: `shell`, `grade` and the partial reward.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::project::{Finished, Project, names_in};
use crate::support::repo::{FIXED, NEW_TEST, Repo, SOURCE, TESTS, TITLE};
use crate::support::wait_until;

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

    let undercounted = grade(&project, &(patch("n + n") + "+)\n"), &[]).expect(1).stdout;
    assert!(undercounted.contains("SyntaxError"), "{undercounted}");
    let stub = |path: &str| {
        format!(
            "diff --git a/{path} b/{path}\nnew file mode 100644\nBinary files /dev/null and b/{path} differ\n"
        )
    };
    let refused =
        grade(&project, &(stub("calc/table.bin") + &patch("n + n")), &[]).expect(1).stdout;
    assert!(refused.contains("names calc/table.bin, which is graded"), "{refused}");
    let with_strays = stub("calc/__pycache__/a.pyc") + &patch("2 * n") + &stub("calc/.DS_Store");

    let predict = |rows: &[(&str, Option<String>)], style: &str| {
        let line = |((id, patch), model): (&(&str, _), &str)| {
            json!({"instance_id": id, "model": model, "reward": 7, "model_patch": patch})
                .to_string()
                + "\n"
        };
        let lines = String::from_iter(rows.iter().zip(["a", "b", "c", "d"]).map(line));
        fs::write(project.path("preds.jsonl"), lines).unwrap();
        project.producer(&[
            "grade",
            "out",
            "--predictions",
            "preds.jsonl",
            "--concurrency",
            "2",
            style,
        ])
    };
    // The second runs no test, and so is done first.
    let patches = [
        with_strays,
        "No idea.".into(),
        patch("min(n + n, 6)"),
        patch("__import__('os')._exit(0)"),
    ];
    let events =
        predict(&patches.map(|patch| ("repo-1", Some(patch))), "--json").expect(1).events();
    let outline = |event: &Value| {
        json!([
            event["position"],
            event["entry"]["model"],
            event["reward"],
            event["partial"],
            event["ending"]
        ])
    };
    assert_eq!(
        Value::from_iter(events[..4].iter().map(outline)),
        json!([
            [1, "a", 1.0, 1.0, "finished"],
            [2, "b", null, 0.0, "patch_does_not_apply"],
            [3, "c", 0.0, 0.5, "finished"],
            [4, "d", 0.0, 0.0, "aborted"],
        ])
    );
    assert_eq!(events[0]["entry"], json!({"instance_id": "repo-1", "model": "a", "reward": 7}));
    assert_eq!(json!([events[4]["solved"], events[4]["graded"]]), json!([1, 4]));
    let plain = predict(&[("repo-1", None)], "--no-ui").expect(1).stdout;
    assert!(plain.contains(r#"partial 0  finished  [entry 1 model="a" reward=7]"#), "{plain}");
    assert!(
        predict(&[("repo-9", None)], "--json").expect(2).stderr.contains("no task named repo-9")
    );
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
    fs::File::create(project.path("mine/calc/dump")).unwrap().set_len(500 << 20).unwrap();
    let graded = project.producer(&["grade", TASK, "--workspace", "mine"]).expect(0).stdout;
    assert_eq!(graded, "solved  repo-1  reward 1  not graded: calc/dump\n");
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
    assert!(!project.path("repo-1-edits").exists(), "running the code changes nothing");
    edits_outlive_every_ending(&project);
}

fn edits_outlive_every_ending(project: &Project) {
    let work = "echo test >tests/mine.py; head -c 9000000 /dev/urandom >big; sha256sum big >sum; \
                git init -q; git add tests; ln -s /etc out; rm calc/__init__.py";
    let left = project.producer(&["shell", TASK, "--", "sh", "-c", work]).expect(0);
    assert!(left.stderr.trim_end().ends_with("/repo-1-edits"), "{}", left.stderr);
    assert_eq!(
        names_in(&project.path("repo-1-edits")),
        [".git.saved", "big", "calc", "sum", "tests"]
    );
    let check = "sha256sum -c sum && git show :tests/mine.py && test ! -e calc/__init__.py";
    let resumed =
        project.producer(&["shell", TASK, "--workspace", "repo-1-edits", "--", "sh", "-c", check]);
    assert_eq!(resumed.expect(0).stdout, "big: OK\ntest\n");

    let start = |more: &[&str], work: &str| {
        let mut shell = project
            .command("producer", &[&["shell", TASK], more, &["--", "sh", "-c", work]].concat());
        let shell = project.spawn(shell.stdin(Stdio::piped()), "shell.log");
        wait_until("the shell is ready", || project.read("shell.log").contains("ready"));
        shell
    };
    for (signal, number) in [("HUP", 2), ("TERM", 3), ("KILL", 4)] {
        let mut shell = start(&[], &format!("echo {signal} >notes; echo ready; read line"));
        let notes = format!("repo-1-edits-{number}/notes");
        if signal == "KILL" {
            wait_until("the edit is saved", || project.path(&notes).exists());
        }
        shell.signal(signal);
        assert_eq!(shell.exit_code(), (signal != "KILL").then_some(130));
        assert_eq!(project.read(&notes), format!("{signal}\n"));
    }

    let mut shell = start(&["--save", "shared"], "echo ready; read line; echo inside >notes");
    fs::write(project.path("shared/notes"), "outside\n").unwrap();
    drop(shell.0.stdin.take());
    assert_eq!(shell.exit_code(), Some(1));
    assert_eq!(
        ["shared/notes", "repo-1-edits-5/notes"].map(|path| project.read(path)),
        ["outside\n", "inside\n"]
    );
}
