//! `producer serve`: a rollout from its opening to its reward.

mod access;
mod agents;
mod limits;

use serde_json::{Value, json};
use slipway_recipes::tree::{File, FileTree};
use slipway_shared::support::archive;

use crate::support::free_port;
use crate::support::project::Project;
use crate::support::repo::{FIXED, Repo};
use crate::support::served::{Client, Served};

/// Solves `repo-1`.
pub const FIX: &str = "sed -i 's/n + 2/n * 2/' calc/m1.py";

fn exported(count: u64) -> Project {
    let project = Project::new();
    Repo::with_fixes(&project.path("repo"), count);
    project.configure(json!({}));
    project.run();
    project
}

fn audit(project: &Project, path: &str) -> Value {
    serde_json::from_str(&project.read(path)).unwrap()
}

#[track_caller]
fn assert_is_described(client: &Client, schema: &str, reply: &Value) {
    let description = client.ask("GET /openapi.json", Value::Null).unwrap();
    let sorted = |object: &Value| {
        std::collections::BTreeSet::from_iter(object.as_object().unwrap().keys().cloned())
    };
    assert_eq!(sorted(reply), sorted(&description["components"]["schemas"][schema]["properties"]));
}

/// What every sandbox must do for an agent.
pub fn assert_a_rollout_works(client: &Client) {
    let (rollout, other) = (client.open("repo-1").unwrap(), client.open("repo-1").unwrap());
    assert_eq!(
        rollout.run("whoami; pwd; git status --short; git rev-list --all --count"),
        "learner\n/workspace\n1\n"
    );
    rollout.run("mkdir -p /logs/agent /solution; (until [ -e /tmp/go ]; do sleep 0.05; done; touch /tmp/went) >/dev/null 2>&1 &");
    rollout.run("touch /tmp/go; until [ -e /tmp/went ]; do sleep 0.05; done");
    let late = rollout.exec("echo begun; sleep 600", 2.0).unwrap();
    assert_eq!(
        [&late["ending"], &late["exit_code"], &late["stdout"]],
        [&json!("timed_out"), &json!(124), &json!("begun\n")]
    );

    let bytes = Vec::from_iter((0..300_000).map(|at| at as u8));
    let file = format!("{}/file?path=-new/it's%20$(a)", rollout.path);
    assert_eq!(client.send(&format!("PUT {file}"), &bytes).unwrap().0, 204);
    assert!(client.send(&format!("GET {file}"), b"").unwrap() == (200, bytes));

    rollout.run(FIX);
    // It must not get to undo the fix.
    rollout.run("(sleep 600; git checkout .) >/dev/null 2>&1 &");
    let graded = rollout.submit().unwrap();
    assert_eq!((&graded["reward"], &graded["verdict"]), (&json!(1.0), &json!("solved")));
    assert_eq!(rollout.submit().unwrap(), graded);
    assert_eq!(rollout.exec("true", 1.0).unwrap_err(), "410 ended");
    assert_eq!(other.submit().unwrap()["reward"], 0.0);
}

#[test]
fn an_agent_works_submits_and_is_counted() {
    let project = exported(1);
    let served = Served::start(&project, "out", free_port(), |command| command);
    let client = &served.client;
    assert_a_rollout_works(client);

    let opened = client.ask("POST /rollouts", json!({"task": "repo-1"})).unwrap();
    assert_eq!(opened["instruction"], project.read("out/tasks/repo-1/instruction.md"));
    assert_is_described(client, "Rollout", &opened);
    assert_is_described(
        client,
        "Task",
        &client.ask("GET /tasks", Value::Null).unwrap()["tasks"][0],
    );
    let rollout = client.open("repo-1").unwrap();
    let command =
        json!({"command": "echo $A $PWD; echo e >&2; exit 3", "cwd": "calc", "env": {"A": "$(a)"}});
    let ran = client.ask(&format!("POST {}/exec", rollout.path), command).unwrap();
    assert_eq!(
        ran,
        json!({"exit_code": 3, "ending": "finished", "stdout": "$(a) /workspace/calc\n", "stderr": "e\n"})
    );
    assert_is_described(client, "Ran", &ran);
    assert_eq!(rollout.run(&format!("wc -c <<END\n{}\nEND", "a".repeat(200_000))), "200001\n");
    // Agents do this, and a terminal's server must be all that they lose.
    rollout.exec("pkill -9 python; kill -9 1 -1", 60.0).unwrap();

    let files = FileTree::from_iter([("m1.py", File::regular(FIXED))]);
    let folder = format!("{}/archive?path=/workspace/calc", rollout.path);
    assert_eq!(
        client.send(&format!("PUT {folder}"), &archive::pack(&files).unwrap()).unwrap().0,
        204
    );
    let packed = client.send(&format!("GET {folder}"), b"").unwrap().1;
    assert_eq!(archive::unpack(&packed).unwrap().text("m1.py").unwrap(), FIXED);

    let patch =
        rollout.run("python -m unittest -q tests/test_calc.py && git add -A && git diff --cached");
    assert_eq!(patch.matches("diff --git").count(), 1, "{patch}");
    let bare = client.send("POST /tasks/repo-1/grade?agent=oracle", patch.as_bytes()).unwrap().1;
    assert_eq!(serde_json::from_slice::<Value>(&bare).unwrap()["reward"], 1.0);
    for (patch, ending) in
        [("", "finished"), (&patch.replace("n + 2", "n - 2"), "patch_does_not_apply")]
    {
        let graded = client.grade("repo-1", patch).unwrap();
        assert_eq!((&graded["reward"], &graded["ending"]), (&json!(0.0), &json!(ending)));
        assert_is_described(client, "Reward", &graded);
    }
    assert_eq!(client.metric(r#"gradings_total{verdict="failed"}"#), 3.0);
    served.stop();
    assert_eq!(audit(&project, "out/audits/repo-1.json")["solve_rate"], 0.25);
    assert_eq!(
        project.entry(1)["labels"]["difficulty"],
        json!({"value": "hard", "by": "solve_rate"})
    );

    // The same fix counts once.
    std::fs::write(project.path("fix.diff"), patch).unwrap();
    for _ in 0..2 {
        project.producer(&["grade", "repo-1", "--patch", "fix.diff"]).expect(0);
    }
    assert_eq!(audit(&project, "out/audits/repo-1.json")["solve_rate"], 0.4);
}

#[test]
fn a_bad_request_or_task_gets_an_error_and_never_a_reward() {
    let project = exported(2);
    std::fs::write(
        project.path("out/tasks/repo-2/tests/test.sh"),
        "echo 1 >/logs/verifier/reward.txt",
    )
    .unwrap();
    let served = Served::start(&project, "out", free_port(), |command| command);
    let (client, rollout) = (&served.client, served.client.open("repo-1").unwrap());
    let own = |method: &str, end: &str| format!("{method} {}{end}", rollout.path);
    for (request, body, error) in [
        ("POST /rollouts".into(), json!({"task": "../out"}), "404 unknown_task"),
        ("POST /rollouts".into(), json!({"task": "repo-2"}), "422 bad_task"),
        ("POST /tasks/repo-2/grade".into(), json!({"patch": ""}), "422 bad_task"),
        ("POST /tasks/repo-1/grade".into(), json!({"model_patch": ""}), "400 bad_request"),
        ("POST /rollouts".into(), json!({"name": "repo-1"}), "400 bad_request"),
        ("GET /tasks?split=test".into(), Value::Null, "400 bad_request"),
        ("POST /rollouts/0/submit".into(), Value::Null, "404 unknown_rollout"),
        ("GET /nothing".into(), Value::Null, "404 unknown_path"),
        (own("POST", "/exec"), json!({"command": "a\0b"}), "400 bad_request"),
        (own("POST", "/exec"), json!({"command": "true", "timeout_sec": -1}), "400 bad_request"),
        (own("GET", "/file"), Value::Null, "400 bad_request"),
        (own("GET", "/file?path=none"), Value::Null, "404 no_such_file"),
        (own("PUT", "/file?path=/usr/mine"), json!("text"), "400 bad_request"),
        (own("PUT", "/archive?path=."), json!("no archive"), "400 bad_request"),
    ] {
        assert_eq!(client.ask(&request, body).unwrap_err(), error, "{request}");
    }
    let not_tar = client.with_header("Content-Type: application/x-tar");
    assert_eq!(
        not_tar.ask("POST /tasks/repo-1/grade", Value::Null).unwrap_err(),
        "400 bad_request"
    );
    rollout.run("true");
    rollout.close().unwrap();
    assert_eq!(rollout.submit().unwrap_err(), "410 ended");

    let description = client.ask("GET /openapi.json", Value::Null).unwrap();
    for (path, methods) in description["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let request = format!("{} {}", method.to_uppercase(), path.replace(['{', '}'], ""));
            assert!(
                !client
                    .ask(&request, Value::Null)
                    .is_err_and(|error| error.ends_with("unknown_path")),
                "{request}"
            );
        }
    }
    project.producer(&["dataset", "reject", "repo-1", "--why", "It is unfair."]).expect(0);
    assert_eq!(client.open("repo-1").err().unwrap(), "404 unknown_task");
}

#[test]
fn the_repository_has_every_shipped_file_as_it_is_and_no_other_object() {
    let project = Project::new();
    let repo = Repo::with_fixes(&project.path("repo"), 0);
    repo.commit("Add data", &[("calc/kept.log", "a\r\n")]);
    repo.commit("Add rules", &[(".gitignore", "*.log\n"), (".gitattributes", "*.log text=auto\n")]);
    repo.add_fixes(1);
    project.configure(json!({}));
    project.run();
    let script = "git ls-files; git cat-file blob HEAD:calc/kept.log; git rev-list --objects --all | wc -l; git cat-file --batch-all-objects --batch-check | wc -l";
    let shown = project.producer(&["shell", "repo-1", "--", "sh", "-c", script]).expect(0).stdout;
    assert_eq!(
        shown,
        ".gitattributes\n.gitignore\ncalc/__init__.py\ncalc/kept.log\ncalc/m1.py\ntests/test_calc.py\na\r\n9\n9\n"
    );
}
