//! Projects that are not one package at the top of a repository, tested by pytest.

use serde_json::{Value, json};

use crate::shortcuts::assert_rewards;
use crate::support::project::Project;
use crate::support::repo::{BUGGY, FIXED, Files, NEW_TEST, OLD_TEST, Repo, SOURCE, TITLE};

fn exported(old: Files, new: Files) -> (Value, Project) {
    let project = Project::new();
    Repo::new(&project.path("repo"), old).squash(1, TITLE, new);
    project.options(json!({"accept": "wide"}));
    project.run();
    project.assert_outcomes(&[(1, "exported")]);
    (project.entry(1), project)
}

#[test]
fn a_monorepo_s_project_gets_its_sibling_from_the_tree() {
    let manifest = |name: &str, needs: &str| {
        format!("[project]\nname = '{name}'\nversion = '0'\ndependencies = [{needs}]")
    };
    // The index has a package of this name too.
    let test = format!(
        "{NEW_TEST}    import os, six\n    assert six.IS_OURS and os.path.exists('tests')\n"
    );
    let (entry, project) = exported(
        &[
            ("libs/calc/pyproject.toml", &manifest("calc", "'six>=1'")),
            ("libs/calc/src/calc/__init__.py", BUGGY),
            ("libs/six/pyproject.toml", &manifest("six", "")),
            ("libs/six/src/six.py", "IS_OURS = True"),
            ("libs/six/tests/test_six.py", "def test_other(): pass"),
        ],
        &[("libs/calc/src/calc/__init__.py", FIXED), ("libs/calc/tests/test_calc.py", &test)],
    );
    assert_eq!(entry["fail_to_pass"], json!(["libs/calc/tests/test_calc.py::test_three"]));
    assert_eq!(entry["pass_to_pass"], json!(["libs/calc/tests/test_calc.py::test_two"]));
    assert!(
        project
            .read("out/tasks/repo-1/instruction.md")
            .contains("`cd libs/calc && python -m pytest`")
    );
    assert!(!project.read("out/tasks/repo-1/tests/Dockerfile").contains("six=="));
}

#[test]
fn tests_beside_the_projects_get_each_that_they_import() {
    let manifest = |name: &str| format!("[project]\nname = '{name}'\nversion = '0'");
    let test = format!(
        "{NEW_TEST}    import calc_pool\n    assert calc_pool.SIZE == 4\n    import pytest\n    with pytest.raises(ImportError):\n        from calc_c import fast\n"
    );
    let (entry, _) = exported(
        &[
            ("pyproject.toml", "[tool.black]\nline-length = 80"),
            ("calc/pyproject.toml", &manifest("calc")),
            ("calc/calc/__init__.py", BUGGY),
            ("calc_c/pyproject.toml", &manifest("calc-c")),
            ("calc_c/calc_c/__init__.py", ""),
            ("calc_c/calc_c/fast/parts.pyx", ""),
            ("calc_pool/pyproject.toml", &manifest("calc-pool")),
            ("calc_pool/calc_pool/__init__.py", "SIZE = 4"),
            ("tests/test_calc.py", OLD_TEST),
        ],
        &[("calc/calc/__init__.py", FIXED), ("tests/test_calc.py", &test)],
    );
    assert_eq!(entry["fail_to_pass"], json!(["tests/test_calc.py::test_three"]));
}

#[test]
fn tests_are_found_by_the_pattern_that_the_project_gives_to_unittest() {
    let test = "import unittest\nfrom calc import double\nclass Double(unittest.TestCase):\n    \
                def test_three(self):\n        self.assertEqual(double(3), 6)\n";
    let command = "[testenv]\ncommands = python -m unittest discover -s tests -p '*cases.py'";
    let (entry, _) = exported(
        &[("tox.ini", command), (SOURCE, BUGGY), ("tests/__init__.py", "")],
        &[(SOURCE, FIXED), ("tests/double_cases.py", test)],
    );
    assert_eq!(entry["fail_to_pass"], json!(["tests/double_cases.py::Double::test_three"]));
}

#[test]
fn django_s_runner_gives_ids_in_pytest_s_form() {
    let settings = "SECRET_KEY = 'k'\nINSTALLED_APPS = ['django.contrib.contenttypes']\n\
                    DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}";
    let tests = |n: u32| {
        format!(
            "import calc\nfrom django.contrib.contenttypes.models import ContentType\nfrom django.test import TestCase\n\
             class Calc(TestCase):\n    def test_database(self): ContentType.objects.count()\n    \
             def test_double(self): self.assertEqual(calc.double({n}), {n} + {n})\n"
        )
    };
    let (entry, project) = exported(
        &[
            ("requirements.txt", "django"),
            (SOURCE, BUGGY),
            ("tests/__init__.py", ""),
            ("tests/settings.py", settings),
            ("tests/test_calc.py", &tests(2)),
        ],
        &[(SOURCE, FIXED), ("tests/test_calc.py", &tests(3))],
    );
    assert_eq!(entry["environment"]["test_runner"], "django");
    assert_eq!(entry["fail_to_pass"], json!(["tests/test_calc.py::Calc::test_double"]));
    assert_eq!(entry["pass_to_pass"], json!(["tests/test_calc.py::Calc::test_database"]));
    let hollow = "echo 'import unittest; unittest.TestCase.assertEqual = print' >>calc/__init__.py";
    assert_rewards(&project, "out/tasks/repo-1", None, &[("hollow", hollow, 0.0)]);
}

#[test]
fn a_rust_test_gets_the_feature_that_it_is_gated_on() {
    let source = |body: &str| {
        format!("#[cfg(feature = \"more\")]\npub fn double(n: u32) -> u32 {{ {body} }}\n")
    };
    let test =
        "#![cfg(feature = \"more\")]\n#[test]\nfn three() { assert_eq!(calc::double(3), 6); }\n";
    let manifest =
        "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n[features]\nmore = []";
    let (entry, _) = exported(
        &[("native/Cargo.toml", manifest), ("native/src/lib.rs", &source("n + 2"))],
        &[("native/src/lib.rs", &source("n * 2")), ("native/tests/more.rs", test)],
    );
    assert_eq!(entry["environment"]["features"], json!(["calc/more"]));
    assert_eq!(entry["fail_to_pass"], json!(["native/tests/more.rs::three"]));
}

#[test]
fn a_nested_go_module_gets_cgo_and_its_sibling() {
    let source = |sign: char| {
        format!(
            "package calc\n// static int apply(int a, int b) {{ return a {sign} b; }}\nimport \"C\"\nimport \"example.test/top\"\n\
                 func Double(n int) int {{ return int(C.apply(C.int(n), top.Two)) }}\n"
        )
    };
    let test = "package calc\nimport \"testing\"\nfunc TestThree(t *testing.T) { if Double(3) != 6 { t.Fail() } }\n";
    let (entry, _) = exported(
        &[
            ("go.mod", "module example.test/top\ngo 1.21\n"),
            ("top.go", "package top\nconst Two = 2\n"),
            (
                "calc/go.mod",
                "module example.test/top/calc\ngo 1.21\nrequire example.test/top v1.0.0\n",
            ),
            ("calc/calc.go", &source('+')),
        ],
        &[("calc/calc.go", &source('*')), ("calc/calc_test.go", test)],
    );
    assert_eq!(entry["fail_to_pass"], json!(["calc::TestThree"]));
}
