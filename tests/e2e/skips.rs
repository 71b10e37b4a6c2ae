//! The real pipeline, over one tiny repository for each reason to skip.

use serde_json::{Value, json};

use crate::support::model::{self, Model};
use crate::support::project::Project;
use crate::support::repo::{BUGGY, FIXED, Files, NEW_TEST, Repo, SOURCE, TESTS, TITLE};

#[track_caller]
fn assert_skip(project: &Project, reason: &str, detail: &str) {
    project.run();
    project.assert_outcomes(&[(1, reason)]);
    let skip = &project.list("skips")[0];
    assert!(skip["detail"].as_str().unwrap().contains(detail), "{skip}");
    assert_eq!(project.task_names(), [""; 0]);
}

fn one_pr(title: &str, files: Files, options: Value) -> Project {
    let project = Project::new();
    Repo::calc(&project.path("repo")).squash(1, title, files);
    project.options(options);
    project
}

/// A sound fix, with `more` added to its tests.
fn with_test(more: &str, options: Value) -> Project {
    one_pr(TITLE, &[(SOURCE, FIXED), (TESTS, &format!("{NEW_TEST}\n{more}"))], options)
}

fn assert_skip_with_reply(reply: (u16, Value), reason: &str, detail: &str) {
    let (project, model) = (with_test("", json!({})), Model::scripted(move |_| reply.clone()));
    let mut llm = model.llm();
    llm["max_tokens"] = json!(4096);
    project.configure(json!({"pipeline": {"recipe": "swe_gen"}, "llm": llm}));
    assert_skip(&project, reason, detail);
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn not_merged() {
    let project = Project::new();
    Repo::calc(&project.path("repo"));
    project.options(json!({"pr_numbers": [1]}));
    assert_skip(&project, "not_merged", "no commit that HEAD reaches");
}

#[test]
fn no_source_change() {
    let files = [(SOURCE, &*format!("# Doubles.\n{BUGGY}")), (TESTS, NEW_TEST)];
    assert_skip(&one_pr(TITLE, &files, json!({})), "no_source_change", "only comments");
}

#[test]
fn no_test_change() {
    assert_skip(&one_pr(TITLE, &[(SOURCE, FIXED)], json!({})), "no_test_change", "no test file");
}

#[test]
fn too_large() {
    assert_skip(
        &with_test("", json!({"max_non_test_edited_lines": 1})),
        "too_large",
        "2 edited source lines",
    );
}

#[test]
fn unsupported_change() {
    let files = [(SOURCE, FIXED), ("calc/table.csv", "1"), (TESTS, NEW_TEST)];
    assert_skip(&one_pr(TITLE, &files, json!({})), "unsupported_change", "calc/table.csv is added");
}

#[test]
fn reversal_failed() {
    let project = Project::new();
    let repo = Repo::calc(&project.path("repo"));
    repo.git(&["checkout", "-q", "--orphan", "stranger"]);
    repo.commit("Begin again", &[("calc/more.py", FIXED)]);
    repo.merge(1, TITLE, "stranger");
    project.configure(json!({"pipeline": {"recipe": "swe_gen"}}));
    assert_skip(&project, "reversal_failed", "0 merge bases");
}

#[test]
fn bootstrap_failed() {
    assert_skip(
        &with_test("", json!({"dependencies": ["pytest==0.0.0"]})),
        "bootstrap_failed",
        "No solution",
    );
}

#[test]
fn unhealthy_head() {
    assert_skip(
        &with_test("def test_never(): assert 0", json!({})),
        "unhealthy_head",
        "test_never",
    );
}

#[test]
fn unhealthy_head_when_memory_runs_out() {
    let hog = "def test_hog():\n    held = b'x' * (1 << 30)\n    __import__('time').sleep(60)";
    assert_skip(
        &with_test(hog, json!({"test_memory_mb": 256})),
        "unhealthy_head",
        "test_memory_mb",
    );
}

#[test]
fn test_timeout() {
    let hang = "def test_hang(): __import__('time').sleep(600)";
    assert_skip(&with_test(hang, json!({"test_timeout_sec": 2})), "test_timeout", "new source");
}

#[test]
fn identity_mismatch() {
    let by_result =
        "import pytest\n@pytest.mark.parametrize('n', [calc.double(5)])\ndef test_n(n): pass";
    assert_skip(&with_test(by_result, json!({})), "identity_mismatch", "test_n[10]");
}

#[test]
fn no_contrast() {
    let files =
        [(SOURCE, FIXED), (TESTS, "import calc\ndef test_again(): assert calc.double(2) == 4\n")];
    assert_skip(&one_pr(TITLE, &files, json!({})), "no_contrast", "no test of 1");
}

#[test]
fn regression() {
    assert_skip(
        &with_test("def test_zero(): assert calc.double(0) == 2", json!({})),
        "regression",
        "test_zero",
    );
}

#[test]
fn flaky_outcome() {
    let by_seed = "def test_luck(): assert __import__('os').environ['PYTHONHASHSEED'] == '0'";
    assert_skip(&with_test(by_seed, json!({"reruns": 1})), "flaky", "test_luck");
}

#[test]
fn flaky_id_made_from_the_date() {
    let dated = "import datetime, pytest\n@pytest.mark.parametrize('year', [datetime.date.today().year, 2026])\ndef test_year(year): pass";
    assert_skip(&with_test(dated, json!({})), "flaky", "test_year[");
}

#[test]
fn not_substantial() {
    assert_skip_with_reply(model::answer(TITLE, false), "not_substantial", "It is small.");
}

#[test]
fn no_description() {
    let files = [(SOURCE, FIXED), (TESTS, NEW_TEST)];
    assert_skip(&one_pr("Fix #7", &files, json!({})), "no_description", "neither");
}

#[test]
fn instruction_leak() {
    assert_skip_with_reply(
        model::answer("Make it `return n * 2`.", true),
        "instruction_leak",
        "line of the fix",
    );
}

#[test]
fn unfair() {
    let source = format!("{FIXED}globals()['twi' + 'ce'] = double\n");
    let files =
        [(SOURCE, &*source), (TESTS, "import calc\ndef test_alias(): assert calc.twice(3) == 6\n")];
    assert_skip(&one_pr(TITLE, &files, json!({})), "unfair", "`twice`");
}

#[test]
fn bad_author_reply() {
    assert_skip_with_reply(
        model::completion("{\"instruction\": \"Doub", "length"),
        "bad_author_reply",
        "cut off",
    );
}

#[test]
fn verify_failed() {
    // They pass while the contrast is observed, and fail when graded: too many to be merely unsteady.
    let moody = "import os, pytest\n@pytest.mark.parametrize('n', range(11))\ndef test_moody(n): assert 'observe' in open(f'/proc/{os.getppid()}/cmdline').read()";
    assert_skip(&with_test(moody, json!({})), "verify_failed", "test_moody");
}
