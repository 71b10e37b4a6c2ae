//! Other people's tools on a pinned dataset, and `serve` on the sandboxes that have images.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::images::registry;
use super::remote::one_task;
use crate::serve::{FIX, assert_a_rollout_works};
use crate::support::engine::engine;
use crate::support::model::Model;
use crate::support::project::{Finished, Project};
use crate::support::providers::{BASE_IMAGE, Remote, docker};
use crate::support::repo::Repo;
use crate::support::served::Served;
use crate::support::{checkout, free_port, tool, wait_until};

/// It runs one command through the agent's `bash` tool, and then says that it is done.
fn caller(command: String) -> Model {
    Model::scripted(move |request| {
        let arguments = json!({"command": command}).to_string();
        let call = json!({"index": 0, "id": "call", "type": "function", "function": {"name": "bash", "arguments": arguments}});
        let (message, finish) = match request.contains("tool_call_id") {
            false => {
                (json!({"role": "assistant", "content": "", "tool_calls": [call]}), "tool_calls")
            }
            true => (json!({"role": "assistant", "content": "Done."}), "stop"),
        };
        let choices = json!([{"index": 0, "message": message, "finish_reason": finish}]);
        let usage = json!({"prompt_tokens": 10, "completion_tokens": 10, "total_tokens": 20});
        (
            200,
            json!({"id": "1", "object": "chat.completion", "created": 0, "model": "scripted", "choices": choices, "usage": usage}),
        )
    })
}

fn trainers(project: &Project, program: &str) -> Command {
    let mut command = engine().command(tool(&format!("trainers/bin/{program}")));
    command
        .current_dir(project.path(""))
        .env("HOME", project.path(""))
        .env("HF_HOME", project.path("hf"));
    command.envs([
        ("HF_HUB_OFFLINE", "1"),
        ("HARBOR_TELEMETRY", "0"),
        ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
        ("OPENAI_API_KEY", "none"),
    ]);
    command
}

#[test]
fn verifiers_mini_swe_agent_and_swe_bench_take_a_pinned_dataset() {
    let (project, remote, registry) =
        (Project::new(), Remote::start("docker"), registry(free_port()));
    Repo::with_fixes(&project.path("repo"), 2);
    project.options(json!({"base_image": BASE_IMAGE}));
    project.run();
    project.producer(&["dataset", "build", "out", "--out", "set", "--keep-duplicates"]).expect(0);
    let push = [
        "images",
        "push",
        "set",
        "--registry",
        &format!("127.0.0.1:{}", registry.port),
        "--out",
        "pinned",
        "--public",
    ];
    Finished::of(remote.equip(&mut project.command("producer", &push))).expect(0);

    let model = caller(FIX.into());
    fs::create_dir_all(project.path(".cache/harbor")).unwrap();
    std::os::unix::fs::symlink(
        project.path("pinned/splits/train"),
        project.path(".cache/harbor/slipway_set-train"),
    )
    .unwrap();
    let mut eval = trainers(&project, "python");
    eval.arg(checkout().join("tests/trainers/run_verifiers.py")).args([
        "harbor",
        "--env.taskset.dataset",
        "slipway/set-train",
        "--no-push",
    ]);
    eval.args([
        "--env.agent.runtime.type",
        "docker",
        "--env.agent.harness.id",
        "bash",
        "--model",
        "scripted",
        "--run.dir",
        "run",
    ]);
    eval.args([
        "--client.base-url",
        model.llm()["endpoint"].as_str().unwrap(),
        "--client.api-key-var",
        "OPENAI_API_KEY",
    ]);
    Finished::of(&mut eval).expect(0);
    let episodes = project.read("outputs/run/traces.jsonl");
    let reward = |line: &str| {
        let trace = &serde_json::from_str::<Value>(line).unwrap()["traces"][0];
        (
            trace["task"]["data"]["name"].as_str().unwrap().to_owned(),
            trace["rewards"]["reward"]["score"].clone(),
        )
    };
    assert_eq!(
        Value::Object(episodes.lines().map(reward).collect()),
        json!({"slipway/repo-1": 1.0, "slipway/repo-2": 0.0}),
        "{episodes}"
    );

    let model = caller(format!(
        "{FIX} && echo >>calc/m1.py && test ! -e /tests && echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff"
    ));
    let mut mini = trainers(&project, "mini-extra");
    mini.args([
        "swebench",
        "--subset",
        "./pinned",
        "--split",
        "train",
        "--model",
        "openai/scripted",
        "--output",
        "mini",
        "--workers",
        "2",
    ]);
    mini.env("OPENAI_BASE_URL", model.llm()["endpoint"].as_str().unwrap())
        .env("MSWEA_COST_TRACKING", "ignore_errors");
    Finished::of(mini.args(["-c", "swebench.yaml", "-c", "agent.step_limit=2"])).expect(0);
    let mut harness = trainers(&project, "python");
    harness.args([
        "-m",
        "swebench.harness.run_evaluation",
        "--dataset_name",
        "pinned/swe-bench.jsonl",
        "--predictions_path",
        "mini/preds.json",
    ]);
    let said =
        Finished::of(harness.args(["--run_id", &format!("run{}", registry.port)])).expect(0).stdout;
    let verdicts = ["repo-1", "repo-2"].map(|task| {
        let path = project.path(&format!(
            "logs/run_evaluation/run{}/openai__scripted/{task}/report.json",
            registry.port
        ));
        let report: Value =
            serde_json::from_slice(&fs::read(&path).unwrap_or_else(|_| panic!("{said}"))).unwrap();
        let output = fs::read_to_string(path.with_file_name("test_output.txt")).unwrap();
        assert!(output.contains("[PASSED]"), "{output}");
        json!([report[task]["resolved"], report[task]["tests_status"]["FAIL_TO_PASS"]["failure"]])
    });
    assert_eq!(verdicts, [json!([true, []]), json!([false, project.entry(2)["fail_to_pass"]])]);
}

#[test]
fn rollouts_work_on_every_provider_and_a_restart_deletes_what_a_kill_left() {
    let project = one_task();
    for name in ["docker", "modal", "daytona"] {
        let (remote, port) = (Remote::start(name), free_port());
        let start = || Served::start(&project, "out", port, |command| remote.equip(command));
        let live = || match name {
            "docker" => {
                docker(&["ps", "--quiet", "--filter", "label=slipway-service"]).lines().count()
            }
            _ => remote.live().len(),
        };
        let served = start();
        assert_a_rollout_works(&served.client);
        served.client.open("repo-1").unwrap();
        drop(served);
        assert_eq!(live(), 1, "{name}");
        let served = start();
        wait_until("the sandbox is deleted", || live() == 0);
        served.client.open("repo-1").unwrap();
        served.stop();
        wait_until("a stop deletes its sandboxes", || live() == 0);
    }
}
