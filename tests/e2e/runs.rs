//! Which runs a pull request pays for .

use std::fs;

use serde_json::json;

use crate::support::project::{Finished, Project};
use crate::support::repo::{BUGGY, FIXED, NEW_TEST, Repo, SOURCE, TESTS, TITLE};
use crate::support::user;
use crate::wide::project_with;

/// The titles of a pull request's logs, in order.
fn logs_of(project: &Project, pr: u64) -> Vec<String> {
    let story = project.producer(&["explain", &pr.to_string(), "--json"]).expect(0).last_event();
    let logs = story["stages"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|stage| stage["logs"].as_array().unwrap());
    logs.map(|log| log["title"].as_str().unwrap().to_owned()).collect()
}

fn runs_of(project: &Project, pr: u64) -> Vec<String> {
    let titles = logs_of(project, pr).into_iter();
    titles.filter(|title| title.ends_with(" source") || title.starts_with("test.sh")).collect()
}

const GLANCE: [&str; 2] =
    ["the changed tests on the new source", "the changed tests on the old source"];
const SUITE: [&str; 2] = ["run 1 on the new source", "run 1 on the old source"];
const REPEATS: [&str; 2] = [
    "repeats of the tests that show the fix on the old source",
    "repeats of the tests that show the fix on the new source",
];
const VERIFY: [&str; 2] = ["test.sh, nop", "test.sh, oracle"];

#[test]
fn a_task_takes_four_runs_of_the_suite_and_a_skip_none() {
    let (project, repo) = project_with(&[]);
    repo.add_fixes(1);
    repo.squash(2, TITLE, &[(SOURCE, FIXED), ("tests/test_idle.py", "def test_idle(): pass")]);
    project.options(json!({"accept": "wide", "reruns": 1}));
    project.run();
    project.assert_outcomes(&[(1, "exported"), (2, "no_contrast")]);
    assert_eq!(runs_of(&project, 1), [GLANCE, SUITE, REPEATS, VERIFY].concat());
    assert_eq!(runs_of(&project, 2), GLANCE);
}

#[test]
fn changed_tests_that_hang_on_the_old_source_cost_no_run_of_the_suite() {
    let (project, repo) = project_with(&[]);
    let test = "import calc\ndef test_ends():\n    while calc.double(3) != 6: pass\n";
    repo.squash(1, TITLE, &[(SOURCE, FIXED), ("tests/test_ends.py", test)]);
    project.options(json!({"accept": "wide", "test_timeout_sec": 10}));
    project.run();
    project.assert_outcomes(&[(1, "test_timeout")]);
    assert_eq!(runs_of(&project, 1), GLANCE);
}

#[test]
fn a_test_that_varied_in_one_task_leaves_the_others_in_any_order() {
    // Only the second pull request's trees show that it varies.
    let test = "import os\ndef test_luck(): assert os.environ['PYTHONHASHSEED'] == '0' or not os.path.exists('calc/m2.py')\n";
    let (project, repo) = project_with(&[("tests/test_luck.py", test)]);
    repo.add_fixes(2);
    let manifests = [[1, 2], [2, 1]].map(|order| {
        let out = format!("out{}", order[0]);
        for pr in order {
            project.configure(json!({"pipeline": {"options": {"accept": "wide", "reruns": 1, "pr_numbers": [pr]}}, "output": {"destination": out}}));
            project.run();
        }
        project.producer(&["verify", &out]).expect(0);
        assert!(!project.read(&format!("{out}/tasks/repo-1/tests/verifier/spec.json")).contains("test_luck"));
        let mut lines = Vec::from_iter(project.read(&format!("{out}/manifest.jsonl")).lines().map(String::from));
        lines.sort();
        lines
    });
    assert_eq!(manifests[0], manifests[1]);
    assert!(
        manifests[0][0].contains(r#"test_luck":"varies_in_another_task""#),
        "{}",
        manifests[0][0]
    );
}

#[test]
fn a_test_that_varies_is_caught_whichever_run_shows_it() {
    let seed =
        "import calc, os\nSEED, IS_FIXED = os.environ['PYTHONHASHSEED'], calc.double(3) == 6\n";
    for (name, check, rounds) in [
        ("in_nop", "SEED != '0' or IS_FIXED", 2),
        ("in_oracle", "SEED != '0' or not IS_FIXED", 2),
        ("like_a_fix", "SEED == '0' or IS_FIXED", 2),
        ("like_a_regression", "SEED == '0' or not IS_FIXED", 1),
    ] {
        let test = format!("{seed}def test_{name}(): assert {check}\n");
        let (project, repo) = project_with(&[("tests/test_luck.py", &test)]);
        repo.squash(1, TITLE, &[(SOURCE, FIXED), (TESTS, NEW_TEST)]);
        project.options(json!({"accept": "wide", "reruns": 1}));
        project.run();
        let entry = project.entry(1);
        assert_eq!(
            entry["left_out"],
            json!({format!("tests/test_luck.py::test_{name}"): "varies"})
        );
        assert_eq!(entry["fail_to_pass"], json!([format!("{TESTS}::test_three")]));
        assert!(!project.read("out/tasks/repo-1/tests/verifier/spec.json").contains(name));
        let runs = runs_of(&project, 1);
        assert_eq!(
            runs.iter().filter(|title| *title == VERIFY[1]).count(),
            rounds,
            "{name}: {runs:?}"
        );
    }
}

#[test]
fn a_fix_that_only_an_unsteady_test_shows_is_flaky() {
    for seed in [0, 1] {
        let (project, repo) = project_with(&[]);
        let test = format!(
            "{NEW_TEST}    assert __import__('os').environ['PYTHONHASHSEED'] == '{seed}'\n"
        );
        repo.squash(1, TITLE, &[(SOURCE, FIXED), (TESTS, &test)]);
        project.options(json!({"accept": "wide", "reruns": 1}));
        project.producer(&["run", "--config", "campaign.yaml"]);
        project.assert_outcomes(&[(1, "flaky")]);
    }
}

#[test]
fn a_suite_that_outlasts_its_budget_is_not_tried_for_each_and_is_cut_by_what_imports_the_fix() {
    let (project, repo) = project_with(&[
        ("calc/apart.py", ""),
        ("calc/user.py", "def use():\n    from . import m1"),
        ("tests/test_apart.py", "import calc.apart\ndef test_quick(): pass"),
        ("tests/test_hang.py", "def test_hangs(): __import__('time').sleep(600)"),
        ("tests/test_user.py", "import calc.user\ndef test_user(): pass"),
    ]);
    repo.add_fixes(3);
    project.options(json!({"accept": "wide", "test_timeout_sec": 20}));
    project.run();
    project.assert_outcomes(&[(1, "exported"), (2, "exported"), (3, "exported")]);
    let cut = |targets: &[&str]| json!({"because": "timed_out", "targets": targets});
    assert_eq!(project.entry(1)["cut"], cut(&["tests/test_m1.py", "tests/test_user.py"]));
    assert_eq!(project.entry(2)["cut"], cut(&["tests/test_m2.py"]));
    let runs = (1..=3).flat_map(|pr| runs_of(&project, pr)).filter(|title| title == SUITE[0]);
    let tries = runs.count() - 3;
    assert!((1..=2).contains(&tries), "the whole suite was tried {tries} times");
}

#[test]
fn compiled_objects_serve_a_repositorys_other_commits_and_no_other_repository() {
    let setup = "from setuptools import Extension, setup\nsetup(name='calc', packages=['calc'], \
                 ext_modules=[Extension('calc.fast', ['calc/steady.c', 'calc/moving.c'])])";
    let (project, cache) = (Project::new(), user::new_folder());
    let files = [
        ("setup.py", setup),
        (SOURCE, BUGGY),
        ("calc/steady.c", "int a;"),
        ("calc/moving.c", "int b;"),
    ];
    let repo = Repo::new(&project.path("repo"), &files);
    repo.add_fixes(2);
    repo.commit("Move on", &[("calc/moving.c", "int c;")]);
    repo.add_fixes_numbered(3..=3);
    repo.git(&["clone", "-q", ".", "../fork"]);
    let objects_after = |name: &str| {
        project.configure(
            json!({"source": {"repo": name}, "output": {"destination": format!("{name}-out")}}),
        );
        Finished::of(project.run_command().env("SLIPWAY_CACHE_DIR", cache.path())).expect(0);
        let folders = fs::read_dir(cache.path().join("objects")).unwrap().flatten();
        Vec::from_iter(
            folders
                .filter_map(|folder| Some(fs::read_dir(folder.path().join("files")).ok()?.count())),
        )
    };
    assert_eq!(objects_after("repo"), [3]);
    assert_eq!(objects_after("fork"), [3, 3]);
}
