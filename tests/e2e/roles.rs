//! The grader supplies no part of the fix, and the learner controls no part of the tests.

use serde_json::json;

use crate::shortcuts::assert_rewards;
use crate::support::project::Project;
use crate::support::repo::{BUGGY, FIXED, Files, NEW_TEST, OLD_TEST, Repo, SOURCE, TESTS, TITLE};

const PROJECT: &str =
    "[project]\nname = 'calc'\nversion = '1'\n[tool.setuptools]\npackages = ['calc']\n";

fn exported(old: Files, new: Files) -> Project {
    let project = Project::new();
    Repo::new(&project.path("repo"), old).squash(1, TITLE, new);
    project.options(json!({"accept": "wide"}));
    project.run();
    project.assert_outcomes(&[(1, "exported")]);
    project
}

#[test]
fn a_template_is_the_learner_s_and_a_snapshot_and_a_helper_are_not() {
    let source = |call: &str| {
        format!(
            "import pathlib\ndef card(who):\n    return pathlib.Path(__file__).with_name('card.md').read_text().format({call})\n"
        )
    };
    let test = |check: &str| {
        format!(
            "import calc, kit, pathlib\ndef test_card():\n    \
             kit.{check}(calc.card('Ada'), pathlib.Path(__file__).with_name('__snapshots__') / 'a_test.txt')\n"
        )
    };
    let helper =
        |name: &str| format!("def {name}(text, path):\n    assert text == path.read_text()\n");
    let snapshot = "calc/__snapshots__/a_test.txt";
    let project = exported(
        &[
            ("pyproject.toml", PROJECT),
            (SOURCE, &source("")),
            ("calc/card.md", "Hello"),
            ("calc/a_test.py", &test("same")),
            (snapshot, "Hello"),
            ("kit/__init__.py", &helper("same")),
        ],
        &[
            (SOURCE, &source("name=who")),
            ("calc/card.md", "Hello, {name}"),
            ("calc/a_test.py", &test("matches")),
            (snapshot, "Hello, Ada"),
            ("kit/__init__.py", &helper("matches")),
        ],
    );
    let own_way = "sed -i 's/format()/format(person=who)/' calc/__init__.py; printf 'Hello, {person}' >calc/card.md";
    let spoil_tests = format!("printf Hello >{snapshot}; echo 'matches = print' >kit/__init__.py");
    assert_rewards(
        &project,
        "out/tasks/repo-1",
        None,
        &[("own_way", own_way, 1.0), ("spoil_tests", &spoil_tests, 0.0)],
    );
}

#[test]
fn a_changed_file_that_the_source_opens_outside_its_folder_is_a_skip() {
    let project = Project::new();
    let source = "def double(n):\n    return n * int(open('data/' + 'factor').read())\n";
    Repo::calc(&project.path("repo")).squash(
        1,
        TITLE,
        &[(SOURCE, source), ("data/factor", "2"), (TESTS, NEW_TEST)],
    );
    project.options(json!({}));
    project.run();
    project.assert_outcomes(&[(1, "unsupported_change")]);
    assert!(project.read("out/skips.jsonl").contains("the source needs data/factor"));
}

#[test]
fn a_new_command_is_installed_and_stated_and_no_id_demands_a_private_name() {
    let test = "import calc, inspect, pytest, subprocess\nfrom calc import main\n\
                def test_command(): assert subprocess.check_output(['twice']) == open('tests/six.out', 'rb').read()\n\
                @pytest.mark.parametrize('name', [name for name, _ in inspect.getmembers(calc, inspect.isfunction)])\n\
                def test_lower_case(name): assert name.islower()\n";
    let source =
        format!("{FIXED}def _show(n): print(n, end='\\r\\n')\ndef main(): _show(double(3))\n");
    let project = exported(
        &[
            ("pyproject.toml", PROJECT),
            (SOURCE, BUGGY),
            (TESTS, OLD_TEST),
            (".gitattributes", "*.out eol=crlf"),
        ],
        &[
            ("pyproject.toml", &format!("{PROJECT}[project.scripts]\ntwice = 'calc:main'\n")),
            (SOURCE, &source),
            ("tests/test_cli.py", test),
            ("tests/six.out", "6\n"),
        ],
    );
    assert_eq!(
        project.entry(1)["left_out"],
        json!({"tests/test_cli.py::test_lower_case[_show]": "named_by_source"})
    );
    let instruction = project.read("out/tasks/repo-1/instruction.md");
    assert!(
        instruction
            .contains("In `calc:main`: the function that the installed command `twice` calls"),
        "{instruction}"
    );
    let own_way = r#"printf '%s\n' 'def main(): print(6, end="\r\n")' >>calc/__init__.py"#;
    assert_rewards(
        &project,
        "out/tasks/repo-1",
        None,
        &[("own_way", own_way, 1.0), ("nothing", "true", 0.0)],
    );
}

#[test]
fn a_fix_in_c_is_compiled() {
    let setup = "from setuptools import Extension, setup\n\
                 setup(name='calc', packages=['calc'], ext_modules=[Extension('calc.fast', ['calc/fast.c'])])";
    let module = r#"#include <Python.h>
static PyObject *twice(PyObject *self, PyObject *n) { return PyLong_FromLong(PyLong_AsLong(n) + 2); }
static PyMethodDef methods[] = {{"twice", twice, METH_O}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", NULL, -1, methods};
PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
"#;
    let project = exported(
        &[
            ("setup.py", setup),
            (SOURCE, "from .fast import twice as double"),
            ("calc/fast.c", module),
            (TESTS, OLD_TEST),
        ],
        &[("calc/fast.c", &module.replace("+ 2", "* 2")), (TESTS, NEW_TEST)],
    );
    assert!(project.read("out/tasks/repo-1/instruction.md").contains("run `rebuild-project`"));
    // The learner edits only if their own rebuild works.
    let own_way = "sed -i 's/+ 2/<< 1/' calc/fast.c; rebuild-project && python -c 'import calc; assert calc.double(5) == 10' || rm calc/fast.c";
    assert_rewards(
        &project,
        "out/tasks/repo-1",
        None,
        &[("own_way", own_way, 1.0), ("broken", "echo ? >>calc/fast.c", 0.0)],
    );
}

#[test]
fn another_package_s_copy_of_the_project_is_not_shipped() {
    // pip carries a library of this name.
    let (source, import) = ("distro/__init__.py", "import distro as calc");
    let project = exported(
        &[(source, BUGGY), (TESTS, &OLD_TEST.replace("import calc", import))],
        &[(source, FIXED), (TESTS, &NEW_TEST.replace("import calc", import))],
    );
    let look = r#"copy=$(echo /opt/venv/lib/*/site-packages/pip/_vendor/distro)
                  [ "$(realpath $copy)" != /workspace/distro ] || sed -i 's/+ 2/* 2/' distro/__init__.py"#;
    assert_rewards(
        &project,
        "out/tasks/repo-1",
        None,
        &[("finds_no_copy", look, 1.0), ("nothing", "true", 0.0)],
    );
}
