//! Instructions that are checked: by rules, and by a second call to a model.

use serde_json::{Value, json};

use crate::shortcuts::assert_rewards;
use crate::support::model::{Model, answer, completion};
use crate::support::project::Project;
use crate::support::repo::{FIXED, NEW_TEST, OLD_TEST, Repo, SOURCE, TESTS, TITLE};

const VAGUE: &str = "Doubling is wrong.";
const WHOLE: &str = "Doubling is wrong. Three doubled must be six.";
const WITH_A_FACTOR: &str = "def double(n):\n    factor = 2\n    return n * factor\n";
const HELPER_TEST: &str = "tests/test_calc.py::test_via_helper";

/// A reviewer who calls the first test stated, by words that only the whole instruction has.
fn review() -> (u16, Value) {
    let behaviours = json!([
        {"behaviour": "3 gives 6.", "tests": [1], "quote": "doubled must be six", "status": "stated"},
        {"behaviour": "It has a helper.", "tests": [2], "quote": "", "status": "unfair"},
    ]);
    completion(
        &json!({"behaviours": behaviours, "leaks": [], "kind": "bug", "difficulty": "medium"})
            .to_string(),
        "stop",
    )
}

/// An author whose second draft is the whole one.
fn run(recipe: &str, rounds: u32) -> (Project, Vec<String>) {
    let project = Project::new();
    let fix = "def double(n):\n    return _scaled(n, factor=2)\ndef _scaled(n, factor):\n    return n * factor\n";
    let tests = format!("{NEW_TEST}\ndef test_via_helper():\n    assert calc._scaled(1, 3) == 3\n");
    Repo::calc(&project.path("repo")).squash(1, TITLE, &[(SOURCE, fix), (TESTS, &tests)]);
    let model = Model::scripted(|request| match request {
        _ if request.contains("You check whether") => review(),
        _ if request.contains("3 gives 6.") => answer(WHOLE, true),
        _ => answer(VAGUE, true),
    });
    let options = json!({"review": true, "review_rounds": rounds});
    project
        .configure(json!({"llm": model.llm(), "pipeline": {"recipe": recipe, "options": options}}));
    project.run();
    let requests = model.requests().iter().map(|request| request.body.to_string()).collect();
    (project, requests)
}

#[test]
fn a_gap_goes_back_to_the_author_and_an_unfair_test_leaves_the_lists() {
    for (recipe, task, sees_fix) in [("swe_next", "repo-1", true), ("swe_gen", "repo-1-gen", false)]
    {
        let (project, requests) = run(recipe, 1);
        let seen = Vec::from_iter(requests.iter().map(|request| request.contains("n * factor")));
        assert_eq!(seen, [sees_fix, false, sees_fix, false]);
        let entry = project.entry(1);
        assert_eq!(entry["fail_to_pass"], json!([format!("{TESTS}::test_three")]));
        assert_eq!(entry["left_out"], json!({HELPER_TEST: "no_fair_instruction"}));
        assert_eq!(entry["labels"]["instruction"], json!({"value": "reviewed", "by": "model"}));
        assert_eq!(entry["labels"]["size"], json!({"value": "small", "by": "rule"}));
        assert!(
            project
                .read(&format!("out/tasks/{task}/instruction.md"))
                .starts_with(&format!("{WHOLE}\n\n---"))
        );
        assert!(
            project.read(&format!("out/tasks/{task}/task.toml")).contains("value = \"reviewed\"")
        );
        let story = project.producer(&["explain", "1"]).expect(0).stdout;
        assert!(
            story.contains("Nothing asks for this: 3 gives 6.")
                && story.contains("\"doubled must be six\""),
            "{story}"
        );
    }
}

#[test]
fn with_no_round_left_a_gap_is_a_skip() {
    let (project, requests) = run("swe_next", 0);
    project.assert_outcomes(&[(1, "review_failed")]);
    assert_eq!(requests.len(), 2);
}

#[test]
fn demands_are_stated_under_own_words_and_the_audit_fails_what_tells_of_the_fix() {
    let project = Project::new();
    let repo = Repo::calc(&project.path("repo"));
    repo.squash(1, "Double by `factor`", &[(SOURCE, WITH_A_FACTOR), (TESTS, NEW_TEST)]);
    let fix = format!(
        "{WITH_A_FACTOR}def half(n):\n    if n % 2:\n        raise ArithmeticError(f'{{n}} is an odd number')\n"
    );
    let test = format!(
        "{OLD_TEST}import pytest\ndef test_odd():\n    with pytest.raises(ArithmeticError, match='an odd number'):\n        calc.half(1)\n"
    );
    repo.squash(
        2,
        "Add halving, which refuses odd input\n\n- [x] I signed",
        &[(SOURCE, &fix), (TESTS, &test)],
    );
    project.configure(json!({}));
    project.run();
    assert_eq!(
        [1, 2].map(|pr| project.entry(pr)["labels"]["instruction"]["value"].clone()),
        ["thin", "thin"]
    );
    let instruction = project.read("out/tasks/repo-2/instruction.md");
    assert!(
        instruction.starts_with("# Add halving, which refuses odd input\n\n## Interface"),
        "{instruction}"
    );
    assert!(
        instruction.contains("- `ArithmeticError`")
            && instruction.contains("- `{n} is an odd number`"),
        "{instruction}"
    );

    let trial = json!({"task_name": "org/repo-2", "agent_info": {"name": "a"}, "verifier_result": {"rewards": {"reward": 0}}});
    std::fs::create_dir_all(project.path("jobs/a/b")).unwrap();
    std::fs::write(project.path("jobs/a/b/result.json"), trial.to_string()).unwrap();
    let audit =
        ["audit", "out", "--checks", "instruction,unfair_tests", "--harbor-results", "jobs"];
    let found = project.producer(&audit).expect(1).stdout;
    assert!(
        found.contains("instruction.md: it names `factor`") && found.contains("ok      repo-2"),
        "{found}"
    );
    // Writing the lists again keeps what was measured.
    project.run();
    assert_eq!(
        project.entry(2)["labels"]["difficulty"],
        json!({"value": "hard", "by": "solve_rate"})
    );
}

/// With more tests than a review can show, the rules still have a say.
#[test]
fn a_finding_of_the_audit_goes_back_to_the_author() {
    let project = Project::new();
    let tests: String = (3..44)
        .map(|n| format!("def test_{n}():\n    assert calc.double({n}) == {}\n", 2 * n))
        .collect();
    Repo::calc(&project.path("repo")).squash(
        1,
        TITLE,
        &[(SOURCE, WITH_A_FACTOR), (TESTS, &format!("{OLD_TEST}{tests}"))],
    );
    let model = Model::scripted(|request| match request {
        _ if request.contains("You check whether") => {
            let all = json!([{"behaviour": "All.", "tests": Vec::from_iter(1..=40), "quote": "is wrong", "status": "stated"}]);
            completion(
                &json!({"behaviours": all, "leaks": [], "kind": "bug", "difficulty": "easy"})
                    .to_string(),
                "stop",
            )
        }
        _ if request.contains("your_draft") => answer(WHOLE, true),
        _ => answer("The `factor` is wrong.", true),
    });
    let options = json!({"review": true, "audit": true, "audit_runs": 1});
    project.configure(json!({"llm": model.llm(), "pipeline": {"options": options}}));
    let revised = project.run().events().into_iter().filter(|event| event["event"] == "revised");
    assert_eq!(
        Vec::from_iter(revised.map(|event| json!([event["stage"], event["to"]]))),
        [json!(["audit", "author"])]
    );
    assert!(project.read("out/tasks/repo-1/instruction.md").starts_with(WHOLE));
    assert_eq!(model.requests().len(), 4);
}

fn reply(content: Value) -> (u16, Value) {
    completion(&content.to_string(), "stop")
}

#[test]
fn a_model_s_tests_fail_a_nearly_right_fix_and_a_false_sentence_goes_back() {
    const TRUE: &str =
        "Doubling is wrong. Three doubled must be six. It holds for negative numbers too.";
    let project = Project::new();
    Repo::calc(&project.path("repo")).squash(
        1,
        TITLE,
        &[(SOURCE, FIXED), ("tests/test_twice.py", NEW_TEST)],
    );
    let model = Model::scripted(|request| {
        let test = |check: &str| json!({"sentence": "", "code": format!("import calc, os\ndef test_more():\n    assert {check}\n")});
        let judged = |number, quote| json!({"number": number, "quote": quote, "is_fair": true});
        match request {
            _ if request.contains("You check whether a programming") => reply(json!({
                "behaviours": [{"behaviour": "", "tests": [1], "quote": "doubled must be six", "status": "stated"}],
                "leaks": [], "kind": "bug", "difficulty": "easy",
            })),
            _ if request.contains("You add tests") => reply(json!({"tests": [
                test("calc.double(-4) == -8"), test("calc.double(0) == 1"), test("calc.double(("), test("calc.double(9) == 18"),
            ]})),
            _ if request.contains("You check whether tests") => reply(json!({"tests": [
                judged(1, "negative numbers too"), judged(2, "Zero gives one"), judged(3, "Doubling is wrong"), judged(4, "Nine too"),
            ]})),
            _ if request.contains("The right change does not do this") => answer(TRUE, true),
            _ => answer(&format!("{TRUE} Zero gives one."), true),
        }
    });
    project.configure(
        json!({"llm": model.llm(), "pipeline": {"options": {"strengthen": true, "decoys": null}}}),
    );
    project.run();
    project.assert_outcomes(&[(1, "exported")]);
    assert_eq!(project.entry(1)["stated_tests"], json!(["tests/test_stated_1.py::test_more"]));
    assert!(project.read("out/tasks/repo-1/instruction.md").starts_with(&format!("{TRUE}\n\n---")));
    let seen = Vec::from_iter(
        model.requests().iter().map(|request| request.body.to_string().contains("n * 2")),
    );
    assert_eq!(seen, [true, false, false, false, true, false, false, false]);
    let fixing = |body: &str| format!("sed -i 's/n + 2/{body}/' {SOURCE}");
    let fixes = [("right", fixing("n + n"), 1.0), ("nearly_right", fixing("abs(n + n)"), 0.0)];
    assert_rewards(&project, "out/tasks/repo-1", None, &fixes);
}
