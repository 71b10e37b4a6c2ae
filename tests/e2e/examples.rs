//! Instructions that no model writes: their examples, and the pull requests that are held.

use serde_json::{Value, json};

use crate::shortcuts::assert_rewards;
use crate::support::model::{Model, answer};
use crate::support::project::{Finished, Project, names_in};
use crate::support::repo::{BUGGY, FIXED, NEW_TEST, OLD_TEST, Repo, SOURCE, TESTS, TITLE};

fn with_examples(project: &Project, llm: Value) {
    project.configure(
        json!({"llm": llm, "pipeline": {"options": {"examples": null, "accept": "wide"}}}),
    );
}

/// The source has `n + 2`, and its one new test doubles 3. `special` answers the example alone.
fn assert_the_example_is_not_the_test(
    base: &[(&str, &str)],
    change: &[(&str, &str)],
    shown: &str,
    special: &str,
) {
    let project = Project::new();
    let message = format!("{TITLE}\n\nMultiply, and do not add.");
    Repo::new(&project.path("repo"), base).squash(1, &message, change);
    with_examples(&project, json!({}));
    project.run();
    project.assert_outcomes(&[(1, "exported")]);
    let instruction = project.read("out/tasks/repo-1/instruction.md");
    assert!(instruction.starts_with(&format!("# {TITLE}\n\n## Examples")), "{instruction}");
    assert!(instruction.contains(shown) && !instruction.contains("(3)"), "{instruction}");
    assert_eq!(project.entry(1)["labels"]["instruction"]["value"], "sound");
    let fixing = |body: &str| format!("sed -i 's/n + 2/{body}/' {}", change[0].0);
    let fixes = [("right", fixing("n + n"), 1.0), ("special", fixing(special), 0.0)];
    assert_rewards(&project, "out/tasks/repo-1", None, &fixes);
}

#[test]
fn answering_only_the_example_scores_0_in_python() {
    assert_the_example_is_not_the_test(
        &[(SOURCE, BUGGY), (TESTS, OLD_TEST)],
        &[(SOURCE, FIXED), (TESTS, NEW_TEST)],
        "    assert calc.double(4) == 8\n    # Fails now: assert 6 == 8\n",
        "8 if n == 4 else n + 2",
    );
}

#[test]
fn answering_only_the_example_scores_0_in_go() {
    let source = |body| format!("package calc\n\nfunc Double(n int) int {{ return {body} }}\n");
    let test = "package calc\n\nimport \"testing\"\n\nfunc TestThree(t *testing.T) {\n\tunused := 7\n\tif unused != 7 {\n\t\tt.Fail()\n\t}\n\
                \tif got := Double(3); got != 6 {\n\t\tt.Errorf(\"got %d\", got)\n\t}\n}\n";
    assert_the_example_is_not_the_test(
        &[("go.mod", "module example.test/calc\n\ngo 1.20\n"), ("calc.go", &source("n + 2"))],
        &[("calc.go", &source("n * 2")), ("calc_test.go", test)],
        "Double(4); got != 8 {\n\t\tt.Errorf(\"got %d\", got)\n\t}\n\t// Fails now: got 6\n",
        "n + 2 + map[int]int{4: 2}[n]",
    );
}

#[test]
fn answering_only_the_example_scores_0_in_rust() {
    let source = |body| format!("pub fn double(n: u32) -> u32 {{\n    {body}\n}}\n");
    let test = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn three() {\n        assert_eq!(super::double(3), 6);\n    }\n}\n";
    let manifest = "[package]\nname = \"calc\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
    assert_the_example_is_not_the_test(
        &[("Cargo.toml", manifest), ("src/lib.rs", &source("n + 2"))],
        &[("src/lib.rs", &(source("n * 2") + test))],
        "fn example_1() {\n    assert_eq!(super::double(4), 8);\n    // Fails now: assertion",
        "if n == 4 { 8 } else { n + 2 }",
    );
}

#[test]
fn a_pull_request_with_nothing_to_keep_unseen_is_held_until_there_is_a_model() {
    let project = Project::new();
    // No literal of the test has the message.
    let fix = format!("{BUGGY}def refuse():\n    return f'Tool not found: {{__name__}}'\n");
    let test = format!(
        "{OLD_TEST}def test_it():\n    assert calc.refuse() == bytes.fromhex('546f6f6c206e6f7420666f756e643a2063616c63').decode()\n"
    );
    Repo::calc(&project.path("repo")).squash(
        1,
        "Refuse a missing tool",
        &[(SOURCE, &fix), (TESTS, &test)],
    );
    with_examples(&project, json!({}));
    let summary = project.run().last_event();
    project.assert_outcomes(&[(1, "held")]);
    assert!(summary["notes"].to_string().contains("1 pull request is held"), "{summary}");
    assert_eq!(names_in(&project.path("out/held")).len(), 1);

    // The destination alone has all that is needed.
    std::fs::remove_dir_all(project.path(".slipway")).unwrap();
    let model =
        Model::scripted(|_| answer("Add `refuse`, which says that the tool was not found.", true));
    with_examples(&project, model.llm());
    let events = Finished::of(project.run_command().arg("--update")).expect(0).events();
    let passed = events.iter().filter(|event| event["event"] == "passed" && event["pr"] == 1);
    assert_eq!(Vec::from_iter(passed.map(|event| &event["stage"])), ["author", "verify"]);
    project.assert_outcomes(&[(1, "exported")]);
    assert!(
        project.read("out/tasks/repo-1/instruction.md").contains("- `Tool not found: {__name__}`")
    );
    assert!(!project.path("out/held").exists());
}

#[test]
fn init_sets_up_the_model_whose_key_is_there_and_says_so() {
    let project = Project::new();
    Repo::calc(&project.path("repo"));
    project.configure(json!({}));
    let init = |file: &str, more: &[&str]| {
        let mut command =
            project.command("producer", &[&["init", "./repo", "--config", file], more].concat());
        (
            Finished::of(command.env("OPENAI_API_KEY", "a-secret")).expect(0).stdout,
            project.read(file),
        )
    };
    let (said, file) = init("paid.yaml", &[]);
    assert!(said.contains("since OPENAI_API_KEY is set") && said.contains("$10"), "{said}");
    assert!(
        ["provider: \"openai\"", "\n  budget_usd: 10\n", " review: true"]
            .iter()
            .all(|line| file.contains(line)),
        "{file}"
    );
    assert!(!file.contains("a-secret"));
    assert!(init("free.yaml", &["--model", "none"]).1.contains("provider: none"));
}
