//! What `accept: wide` recovers, and what it still refuses.

use serde_json::{Value, json};

use crate::shortcuts::assert_rewards;
use crate::support::project::Project;
use crate::support::repo::{BUGGY, FIXED, Files, NEW_TEST, OLD_TEST, Repo, SOURCE, TESTS, TITLE};

pub fn project_with(more: Files) -> (Project, Repo) {
    let project = Project::new();
    let repo =
        Repo::new(&project.path("repo"), &[&[(SOURCE, BUGGY), (TESTS, OLD_TEST)], more].concat());
    (project, repo)
}

fn run(project: &Project, mut options: Value) {
    options["accept"] = "strict".into();
    project.options(options);
    let arguments = ["run", "--config", "campaign.yaml", "--json", "--accept", "wide"];
    assert_eq!(project.producer(&arguments).expect(0).last_event()["wide_might_recover"], 0);
}

#[test]
fn broken_and_unsteady_tests_are_left_out_and_the_rest_of_the_suite_grades() {
    let others = "import calc, datetime, os, pytest, time\n\
                  def test_text(): assert calc.__name__ == 'calc' and not hasattr(calc, 'spoiled')\n\
                  def test_never(): assert 0\n\
                  def test_luck(): assert os.environ['PYTHONHASHSEED'] == '0'\n\
                  @pytest.mark.parametrize('at', [time.time()])\ndef test_now(at): pass\n\
                  @pytest.mark.parametrize('week', [datetime.date.today().toordinal() // 7])\ndef test_week(week): pass\n";
    let (project, repo) =
        project_with(&[("tests/test_others.py", others), ("tests/test_gone.py", "import gone")]);
    repo.squash(1, TITLE, &[(SOURCE, FIXED), (TESTS, NEW_TEST)]);
    run(&project, json!({"reruns": 1}));
    project.assert_outcomes(&[(1, "exported")]);
    let entry = project.entry(1);
    assert_eq!(entry["fail_to_pass"], json!([format!("{TESTS}::test_three")]));
    assert_eq!(
        entry["pass_to_pass"],
        json!([format!("{TESTS}::test_two"), "tests/test_others.py::test_text"])
    );
    let left_out = json!({
        "tests/test_others.py::test_never": "fails_on_both_sides", "tests/test_others.py::test_luck": "varies",
        "tests/test_others.py::test_now": "unstable_id", "tests/test_others.py::test_week": "unstable_id",
    });
    assert_eq!((&entry["left_out"], &entry["cut"]), (&left_out, &Value::Null));
    let breaks_another = "echo 'double = lambda n: n * 2; spoiled = 1' >calc/__init__.py";
    assert_rewards(&project, "out/tasks/repo-1", None, &[("breaks_another", breaks_another, 0.0)]);
}

#[test]
fn files_may_be_added_renamed_and_deleted_under_either_recipe() {
    for (recipe, task) in [("swe_next", "repo-1"), ("swe_gen", "repo-1-gen")] {
        let (project, repo) = project_with(&[("calc/old/__init__.py", BUGGY)]);
        repo.delete("calc/old/__init__.py");
        let module = "import pathlib\ndef scale(n):\n    return n * int(pathlib.Path(__file__).with_name('factor.txt').read_text())\n";
        let test = "import importlib.util\nfrom calc.new.table import scale\n\
                    def test_scale(): assert scale(3) == 6\n\
                    def test_gone(): assert not importlib.util.find_spec('calc.old')\n";
        let files = [
            ("calc/new/table.py", module),
            ("calc/new/factor.txt", "2"),
            ("tests/test_table.py", test),
        ];
        repo.squash(1, "Replace the old package by scaling from a table", &files);
        project.configure(json!({"pipeline": {"recipe": recipe, "options": {"accept": "wide"}}}));
        project.run();
        project.assert_outcomes(&[(1, "exported")]);
        let ids = ["test_gone", "test_scale"].map(|name| format!("tests/test_table.py::{name}"));
        assert_eq!(project.entry(1)["fail_to_pass"], json!(ids));
        let instruction = project.read(&format!("out/tasks/{task}/instruction.md"));
        assert!(
            instruction.contains("In module `calc.new.table`: `def scale(n)`"),
            "{instruction}"
        );
        assert!(!project.path(&format!("out/tasks/{task}/environment/source/calc/new")).exists());

        project.producer(&["export", "--format", "swe-bench", "--out", "lines"]).expect(0);
        let line: Value = serde_json::from_str(&project.read("lines/swe-bench.jsonl")).unwrap();
        assert!(
            line["patch"].as_str().unwrap().contains("--- a/calc/old/__init__.py\n+++ /dev/null")
        );
    }
}

#[test]
fn a_conftest_that_needs_a_new_name_is_a_contrast_and_a_broken_import_a_regression() {
    let (project, repo) = project_with(&[
        ("calc/side.py", "KEPT = 1"),
        ("tests/test_side.py", "from calc.side import KEPT\ndef test_kept(): pass"),
    ]);
    let source = format!("{FIXED}def half(n): return n // 2\n");
    repo.squash(
        1,
        TITLE,
        &[(SOURCE, &source), ("tests/conftest.py", "from calc import half"), (TESTS, NEW_TEST)],
    );
    let test = format!("{NEW_TEST}def test_half(): assert calc.half(3) == 1.5\n");
    repo.squash(
        2,
        "Halving drops the fraction",
        &[(SOURCE, &source.replace("//", "/")), ("calc/side.py", ""), (TESTS, &test)],
    );
    run(&project, json!({}));
    project.assert_outcomes(&[(1, "exported"), (2, "regression")]);
    assert!(project.read("out/tasks/repo-1/instruction.md").contains("`def half(n)`"));
}

#[test]
fn a_test_that_is_only_data_gives_a_task_that_states_its_message() {
    let runner = "import calc, pathlib, pytest\nCASES = pathlib.Path(__file__).with_name('cases')\n\
                  @pytest.mark.parametrize('name', sorted(path.stem for path in CASES.iterdir()))\n\
                  def test_case(name):\n    given, wanted = (CASES / f'{name}.txt').read_text().split('=')\n    \
                  assert str(calc.double(int(given))) == wanted\n";
    let (project, repo) =
        project_with(&[("tests/test_cases.py", runner), ("tests/cases/two.txt", "2=4")]);
    let fix = "def double(n):\n    if n < 0:\n        return f'cannot double {n}, sorry'\n    return n + 2\n";
    repo.squash(
        1,
        "Doubling should refuse negative numbers",
        &[(SOURCE, fix), ("tests/cases/minus.txt", "-1=cannot double -1, sorry")],
    );
    for (scope, kept) in [("changed", 1), ("suite", 2)] {
        run(&project, json!({"test_scope": scope}));
        let entry = project.entry(1);
        assert_eq!(entry["fail_to_pass"], json!(["tests/test_cases.py::test_case[minus]"]));
        assert_eq!(entry["pass_to_pass"].as_array().unwrap().len(), kept);
    }
    assert!(
        project.read("out/tasks/repo-1/instruction.md").contains("- `cannot double {n}, sorry`")
    );
    assert!(!project.path("out/tasks/repo-1/environment/source/tests/cases/minus.txt").exists());
    project.producer(&["audit", "out", "--checks", "leaks,unfair_tests"]).expect(0);
}

#[test]
fn a_script_with_a_test_beside_it_is_the_learners_to_write() {
    let (project, repo) = project_with(&[]);
    let test = "from twice import double\ndef test_three(): assert double(3) == 6\n";
    repo.squash(1, TITLE, &[("script/twice.py", FIXED), ("script/test_twice.py", test)]);
    run(&project, json!({}));
    project.assert_outcomes(&[(1, "exported")]);
    let wrong = "mkdir -p script && echo 'double = lambda n: n + 2' >script/twice.py";
    assert_rewards(&project, "out/tasks/repo-1", None, &[("wrong", wrong, 0.0)]);
}
