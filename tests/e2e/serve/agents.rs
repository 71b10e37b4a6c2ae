//! Real Harbor on the service, with no container engine, and `producer solve`.

use std::sync::Mutex;

use serde_json::{Value, json};

use super::{FIX, audit, exported};
use crate::support::free_port;
use crate::support::model::Model;
use crate::support::project::{Finished, files_holding};
use crate::support::served::{Served, harbor_run, with_harbor};

/// It has Terminus type the fix of the first task, whichever task it is given. `before` sees each request.
fn typist(before: impl Fn() + Send + Sync + 'static) -> Model {
    Model::scripted(move |_| {
        before();
        let commands = json!([{"keystrokes": format!("{FIX}\n"), "duration": 2.0}]);
        let content =
            json!({"analysis": "", "plan": "", "commands": commands, "task_complete": true});
        let choice = json!({"index": 0, "message": {"role": "assistant", "content": content.to_string()}, "finish_reason": "stop"});
        (
            200,
            json!({"id": "1", "model": "scripted", "choices": [choice], "usage": {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}}),
        )
    })
}

#[test]
fn harbor_gets_the_verifier_s_rewards_and_none_for_a_lost_rollout() {
    let (project, port) = (exported(2), free_port());
    project.producer(&["dataset", "build", "out", "--out", "set", "--keep-duplicates"]).expect(0);
    let start = || Served::start(&project, "set", port, |command| command);
    let served = start();
    let (client, tasks) = (served.client.clone(), "set/splits/train");
    for (agent, reward) in [("nop", 0.0), ("oracle", 1.0)] {
        assert_eq!(
            harbor_run(&project, &client, tasks, &["--agent", agent]),
            json!({"repo-1": reward, "repo-2": reward})
        );
    }
    let terminus = |model: &Model, more: &[&str]| {
        let base = format!("api_base={}", model.llm()["endpoint"].as_str().unwrap());
        harbor_run(
            &project,
            &client,
            tasks,
            &[&["--agent", "terminus-2", "--model", "openai/scripted", "--ak", &base], more]
                .concat(),
        )
    };
    assert_eq!(terminus(&typist(|| {}), &[]), json!({"repo-1": 1.0, "repo-2": 0.0}));
    assert_eq!(client.metric("rollouts_open"), 0.0);
    served.stop();
    // Reading Harbor's folders too counts no trial twice.
    project.producer(&["audit", "set", "--checks", "none", "--harbor-results", "jobs"]).expect(0);
    assert_eq!(
        audit(&project, "set/audits/repo-1.json")["review"],
        json!({"reason": "always_solved", "attempts": 1, "failing": []})
    );

    // Harbor goes on to grade a trial whose files it could not fetch.
    let (doomed, (ask, asked), (answer, answered)) =
        (start(), std::sync::mpsc::channel(), std::sync::mpsc::channel());
    let answered = Mutex::new(answered);
    let model = typist(move || {
        if ask.send(()).is_ok() {
            let _ = answered.lock().unwrap().recv();
        }
    });
    let outcome = std::thread::scope(|scope| {
        let restart = scope.spawn(move || {
            asked.recv().unwrap();
            drop(doomed);
            (start(), answer.send(()))
        });
        let outcome = terminus(
            &model,
            &["--include-task-name", "repo-1", "--ak", "record_terminal_session=false"],
        );
        drop(restart.join());
        outcome
    });
    assert!(outcome["repo-1"].as_str().is_some_and(|error| error.contains("unknown_rollout") || error.contains("unreachable")), "{outcome}");
}

#[test]
fn solve_keeps_to_its_budget_goes_on_later_and_lists_tasks_for_review() {
    let (project, model) = (exported(2), typist(|| {}));
    let endpoint = model.llm()["endpoint"].clone();
    let solve = [
        "solve",
        "out",
        "--json",
        "--model",
        "openai/scripted",
        "--endpoint",
        endpoint.as_str().unwrap(),
        "--attempts",
        "2",
    ];
    assert!(project.producer(&solve).expect(2).stderr.contains("install the package"));
    // A call costs a dollar, and an attempt takes two.
    let run = |more: &[&str]| {
        let mut command = project.command("producer", &solve);
        command.args(["--input-usd-per-mtok", "1000", "--output-usd-per-mtok", "0"]).args(more);
        Finished::of(with_harbor(&mut command)).expect(0).last_event()
    };
    let counts =
        |summary: &Value| json!(["attempts", "solved", "usd", "stopped"].map(|key| &summary[key]));
    assert_eq!(
        counts(&run(&["--budget-usd", "3", "--max-rollouts", "1"])),
        json!([1, 1, 3.0, "the budget is spent"])
    );
    assert_eq!(model.requests().len(), 3);

    let summary = run(&[]);
    assert_eq!(counts(&summary), json!([4, 2, 6.0, null]));
    let failing = &project.entry(2)["fail_to_pass"];
    assert_eq!(
        summary["review"],
        json!([
            {"task": "repo-1", "reason": "always_solved", "attempts": 2, "failing": []},
            {"task": "repo-2", "reason": "never_solved", "attempts": 2, "failing": failing},
        ])
    );
    let traces = files_holding(&project.path("solves"), "calc/m1.py");
    assert_eq!(traces.iter().filter(|file| file.ends_with("trajectory.json")).count(), 5);
    assert!(model.requests().iter().all(|request| !request.body.to_string().contains("test_m")));
}
