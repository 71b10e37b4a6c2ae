//! Model authors: a scripted server for what goes wrong, and llama.cpp for the protocol.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::support::model::{self, Model};
use crate::support::project::{Finished, Project, files_holding};
use crate::support::repo::{NEW_TEST, Repo, SOURCE, TESTS, TITLE};
use crate::support::{free_port, http, tool, wait_until};

const FIX_LINE: &str = "return sum([n] * 2)";
/// In the pull request's title and description.
const PASTED: &str = concat!("ghp_", "Zq8xK2mVb7Tn4Rw9Lc3Hd6Jf5Gs1PyAe0UoB");
const KEY: &str = "sk-planted-0123456789";

fn project() -> Project {
    let project = Project::new();
    let (message, fixed) = (
        format!(
            "{TITLE} with {PASTED}\n\nLog in with {PASTED} to see it.\n\nLike so:\n\n    {FIX_LINE}"
        ),
        format!("def double(n):\n    {FIX_LINE}\n"),
    );
    Repo::calc(&project.path("repo")).squash(1, &message, &[(SOURCE, &fixed), (TESTS, NEW_TEST)]);
    project
}

#[test]
fn swe_next_sends_the_patch_and_swe_gen_never_does() {
    let project = project();
    for (recipe, task, sees_patch) in
        [("swe_next", "repo-1", true), ("swe_gen", "repo-1-gen", false)]
    {
        let model = Model::scripted(|_| model::answer(&format!("{TITLE} with {PASTED}"), false));
        let pipeline = json!({"recipe": recipe, "options": {"force_generate_instruction": true}});
        project.configure(json!({"pipeline": pipeline, "llm": model.llm()}));
        Finished::of(project.run_command().env("OPENAI_API_KEY", KEY)).expect(0);

        let [request] = &model.requests()[..] else { panic!("expected one call") };
        assert_eq!(request.authorization, Some(format!("Bearer {KEY}")));
        assert_eq!(request.body["response_format"]["json_schema"]["strict"], true);
        assert!(request.body.to_string().contains("test_three"));
        assert!(!request.body.to_string().contains(PASTED));
        assert_eq!(request.body.to_string().contains("sum("), sees_patch, "{}", request.body);
        assert_eq!(project.list("manifest")[0]["author"], "openai/scripted");
        assert!(
            project
                .read(&format!("out/tasks/{task}/instruction.md"))
                .starts_with(&format!("{TITLE} with [redacted]\n\n---\n"))
        );
    }
    assert!(files_holding(&project.path("out"), "Private thoughts").is_empty());
    let story = project.producer(&["explain", "1", "--config", "campaign.yaml"]).expect(0).stdout;
    assert!(story.contains("-- prompt: user") && story.contains("Private thoughts"), "{story}");
    assert!(!story.contains(PASTED), "{story}");
    for folder in ["out", ".slipway"] {
        assert!(files_holding(&project.path(folder), PASTED).is_empty(), "{folder}");
    }
}

#[test]
fn an_outage_is_a_failure_that_the_next_run_retries() {
    let (project, is_up) = (project(), Arc::new(AtomicBool::new(false)));
    let is_answering = is_up.clone();
    let model = Model::scripted(move |_| match is_answering.load(Ordering::SeqCst) {
        true => model::good_answer(),
        false => (503, json!({"error": format!("no capacity for {KEY}")})),
    });
    project.configure(json!({"llm": model.llm()}));
    let run = Finished::of(project.run_command().env("OPENAI_API_KEY", KEY)).expect(1);
    project.assert_outcomes(&[(1, "failed")]);
    assert_eq!(model.requests().len(), 5);
    assert!(run.stdout.contains("no capacity") && !run.stdout.contains(KEY));
    assert!(files_holding(&project.path(""), KEY).is_empty());

    is_up.store(true, Ordering::SeqCst);
    let stages: Vec<_> = project
        .run()
        .events()
        .iter()
        .filter_map(|e| e["stage"].as_str().map(String::from))
        .collect();
    assert_eq!(stages, ["author", "verify", "export"]);
    project.assert_outcomes(&[(1, "exported")]);
}

#[test]
fn a_missing_key_is_refused_before_any_work() {
    let project = project();
    project.configure(json!({"llm": {"provider": "openai", "model": "any"}}));
    assert!(Finished::of(&mut project.run_command()).expect(2).stderr.contains("OPENAI_API_KEY"));
}

#[test]
fn anthropic_waits_as_told_and_shortens_what_does_not_fit() {
    let project = project();
    let calls = std::sync::atomic::AtomicUsize::new(0);
    let model = Model::scripted(move |_| match calls.fetch_add(1, Ordering::SeqCst) {
        // More often than there are attempts.
        0..2 => (529, json!({"error": {"type": "overloaded_error"}, "retry-after": "1"})),
        2 => (400, json!({"error": {"message": "prompt is too long: 9 tokens > 8 maximum"}})),
        _ => {
            let text = model::good_answer().1["choices"][0]["message"]["content"].clone();
            let content =
                json!([{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": text}]);
            (
                200,
                json!({"content": content, "stop_reason": "end_turn", "usage": {"input_tokens": 1000, "output_tokens": 100}}),
            )
        }
    });
    Repo(project.path("repo"), "2026-06-01").git(&[
        "commit",
        "-q",
        "--amend",
        "-m",
        &format!("{TITLE} (#1)\n\n{}", "Words. ".repeat(500)),
    ]);
    std::fs::write(project.path("prompt.md"), "Write a task.").unwrap();
    let llm = json!({
        "provider": "anthropic", "model": "scripted", "endpoint": model.llm()["endpoint"], "prompt": "prompt.md",
        "input_usd_per_mtok": 3, "output_usd_per_mtok": 20,
    });
    project.configure(json!({"pipeline": {"recipe": "swe_gen"}, "llm": llm}));
    let summary = Finished::of(
        project.run_command().env("ANTHROPIC_API_KEY", KEY).env("SLIPWAY_MAX_ATTEMPTS", "1"),
    )
    .expect(0)
    .last_event();
    assert_eq!(
        (&summary["exported"], &summary["input_tokens"], &summary["model_usd"]),
        (&json!(1), &json!(1000), &json!(0.005))
    );

    let [first, second, long, short] = &model.requests()[..] else { panic!("expected four calls") };
    assert!((second.arrived - first.arrived).as_secs() >= 1);
    assert_eq!(
        (short.authorization.as_deref(), &short.body["system"]),
        (Some(KEY), &json!("Write a task."))
    );
    let is_cut = |request: &model::Request| request.body["messages"].to_string().contains("[cut]");
    assert!(
        !is_cut(long)
            && is_cut(short)
            && !short.body["output_config"].to_string().contains("minItems")
    );
    assert!(project.producer(&["explain", "1"]).expect(0).stdout.contains(&short.body.to_string()));
}

#[test]
fn a_spent_budget_pauses_the_campaign_until_it_is_raised() {
    let project = Project::new();
    Repo::with_fixes(&project.path("repo"), 3);
    let model = Model::scripted(|_| {
        let (status, mut body) = model::good_answer();
        body["usage"] = json!({
            "prompt_tokens": 4000, "prompt_tokens_details": {"cache_write_tokens": 4000}, "completion_tokens": 3000,
        });
        (status, body)
    });
    let mut llm = model.llm();
    llm["budget_usd"] = json!(0.5);
    project.configure(json!({"llm": llm}));
    for _ in 0..2 {
        let run = Finished::of(&mut project.run_command()).expect(1);
        assert_eq!(
            (&run.last_event()["state"], &run.last_event()["model_usd"]),
            (&json!("paused"), &json!(0.6))
        );
        assert!(run.stderr.contains("llm.budget_usd assumes"));
        assert_eq!((project.list("manifest").len(), model.requests().len()), (2, 2));
    }
    Finished::of(project.run_command().args(["--budget-usd", "1"])).expect(0);
    assert_eq!((project.list("manifest").len(), model.requests().len()), (3, 3));
}

/// The limit of each request so far.
fn limits(model: &Model) -> Vec<u64> {
    let limit = |request: &model::Request| request.body["max_completion_tokens"].as_u64().unwrap();
    model.requests().iter().map(limit).collect()
}

#[test]
fn a_cut_off_reply_gets_more_room_if_the_budget_covers_it() {
    let project = project();
    let model = Model::scripted(|request| match request.contains(":32000") {
        true => model::good_answer(),
        false => model::completion("", "length"),
    });
    let mut llm = model.llm();
    // At the assumed prices, 16,000 tokens cost $1.20.
    llm["budget_usd"] = json!(2);
    project.configure(json!({"llm": llm}));
    assert_eq!(Finished::of(&mut project.run_command()).expect(1).last_event()["state"], "paused");
    assert_eq!(limits(&model), [4096, 16_000]);
    Finished::of(project.run_command().args(["--budget-usd", "3"])).expect(0);
    assert_eq!(limits(&model), [4096, 16_000, 32_000]);
    project.assert_outcomes(&[(1, "exported")]);
}

#[test]
fn a_cut_off_reply_gets_no_more_room_than_the_user_or_the_model_allows() {
    let project = project();
    for (own_limit, asked) in [(json!(4096), vec![4096]), (json!(null), vec![4096, 16_000])] {
        let model = Model::scripted(|request| match request.contains(":4096") {
            true => model::completion("", "length"),
            false => (400, json!({"error": {"message": "max_tokens is too large"}})),
        });
        let mut llm = model.llm();
        llm["max_tokens"] = own_limit;
        project.configure(json!({"llm": llm}));
        let summary = project.producer(&["run", "-c", "campaign.yaml"]).expect(0).stdout;
        assert!(summary.contains("bad_author_reply    raise `llm.max_tokens`"), "{summary}");
        let mut limits = limits(&model);
        limits.dedup();
        assert_eq!(limits, asked);
    }
}

mod needs_model {
    use super::*;

    #[test]
    fn llama_cpp_answers_in_the_schema() {
        let (project, port) = (project(), free_port());
        let mut server = Command::new(tool("llama/bin/llama-server"));
        server.arg("-m").arg(tool("model.gguf")).args([
            "--host",
            "127.0.0.1",
            "--port",
            &port.to_string(),
        ]);
        // The penalties keep so small a model from repeating itself for ever.
        server.args(
            "-c 4096 -np 1 -t 1 --seed 1 --temp 0 --repeat-penalty 1.15 --dry-multiplier 0.8"
                .split(' '),
        );
        let _server = project.spawn(&mut server, "llama.log");
        wait_until("llama-server is healthy", || {
            matches!(http("GET", port, "/health"), Some((200, _)))
        });
        let endpoint = format!("http://127.0.0.1:{port}/v1");
        let llm = json!({"provider": "openai", "model": "small", "endpoint": endpoint, "timeout_sec": 600, "max_tokens": 600});
        project.configure(json!({"llm": llm}));
        project.run();

        // This proves the protocol, not the writing: the model may well quote what it was shown.
        let story = project.producer(&["explain", "1", "--json"]).expect(0).last_event();
        let logs = story["stages"][3]["logs"].as_array().unwrap();
        let reply =
            logs.iter().find(|log| log["title"] == "reply").unwrap()["text"].as_str().unwrap();
        let reply: serde_json::Value =
            serde_json::from_str(reply).unwrap_or_else(|_| panic!("not JSON: {reply}"));
        assert_eq!(
            reply.as_object().unwrap().keys().collect::<Vec<_>>(),
            ["analysis", "instruction"]
        );
        assert!(story["state"] == "exported" || story["stage"] == "author", "{story}");
    }
}
