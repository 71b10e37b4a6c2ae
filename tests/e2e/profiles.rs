//! Ordinary Python projects, with no profile and with an explicit one.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::project::{Finished, Project, names_in};
use crate::support::repo::{BUGGY, FIXED, Files, NEW_TEST, OLD_TEST, Repo, SOURCE, TESTS, TITLE};

const SETUPTOOLS: &str = "[project]\nname = 'calc'\nversion = '1'\n";

/// Exports a fix to `src/calc` in a project that also has `files`, and whose tests end with `more`.
fn export(files: Files, more: &str, options: Value) -> Project {
    let project = Project::new();
    let repo = Repo::new(
        &project.path("repo"),
        &[&[("src/calc/__init__.py", BUGGY), (TESTS, OLD_TEST)], files].concat(),
    );
    repo.git(&["tag", "v2.5.0"]);
    repo.commit("Wait", &[]);
    repo.squash(
        1,
        TITLE,
        &[("src/calc/__init__.py", FIXED), (TESTS, &format!("{NEW_TEST}\n{more}\n"))],
    );
    project.options(options);
    project.run();
    project
}

#[track_caller]
fn assert_exported(project: &Project) -> Value {
    project.assert_outcomes(&[(1, "exported")]);
    project.list("manifest").remove(0)
}

#[test]
fn a_version_from_git_and_the_file_generated_for_it_survive() {
    let pyproject = "build-system.requires = ['setuptools', 'setuptools-scm']\n\
                     project = {name = 'calc', dynamic = ['version']}\n\
                     tool.setuptools_scm.version_file = 'src/calc/_version.py'";
    let check = "def test_version():\n    from calc._version import version\n    assert version == '2.5.1.dev1'";
    assert_exported(&export(&[("pyproject.toml", pyproject)], check, json!({})));
}

#[test]
fn a_build_that_insists_on_git_gets_a_tag_and_no_history() {
    let pyproject = "build-system.requires = ['setuptools', 'setuptools-git-versioning']\n\
                     project = {name = 'calc', dynamic = ['version']}\n\
                     tool.setuptools-git-versioning.enabled = true";
    let check = "import importlib.metadata, os\n\
                 def test_version(): assert importlib.metadata.version('calc') == '2.5.0' and not os.path.exists('.git')";
    assert_exported(&export(&[("pyproject.toml", pyproject)], check, json!({})));
}

#[test]
fn groups_and_the_project_s_pytest_settings_apply() {
    let pyproject = format!(
        "{SETUPTOOLS}[build-system]\nrequires = ['hatchling']\nbuild-backend = 'hatchling.build'\n\
         [dependency-groups]\ntest = ['six']\n\
         [tool.pytest.ini_options]\naddopts = '-x -n 2 -k \"not slow\"'\npython_functions = ['test', 'check']"
    );
    let more = r#"import pytest, six
def test_slow(): assert 0
@pytest.mark.parametrize('n', [5], ids=['a "b" [c] '])
def check_five(n): assert calc.double(n) == 10
@pytest.mark.xfail
def test_known_bad(): assert 0
def test_parts(subtests):
    for n in (7, 2):
        with subtests.test():
            assert calc.double(n) == n + n"#;
    let entry = assert_exported(&export(&[("pyproject.toml", &pyproject)], more, json!({})));
    let ids = [r#"check_five[a "b" [c] ]"#, "test_parts", "test_three"]
        .map(|name| format!("{TESTS}::{name}"));
    assert_eq!(entry["fail_to_pass"], json!(ids));
    assert_eq!(entry["pass_to_pass"], json!([format!("{TESTS}::test_two")]));
}

#[test]
fn requirements_that_setup_py_computes_are_found_and_pinned() {
    let setup = "from setuptools import setup\n\
                 setup(name='calc', packages=['calc'], package_dir={'': 'src'}, install_requires=open('needs').read().split())";
    let project = export(&[("setup.py", setup), ("needs", "six")], "import six", json!({}));
    assert_exported(&project);
    assert!(project.read("out/tasks/repo-1/environment/Dockerfile").contains("'six=="));
}

#[test]
fn an_explicit_profile_is_followed() {
    let options = json!({
        "source_paths": ["src/calc/"], "test_paths": ["./tests"], "dependencies": ["pytest==8.3.5", "six"],
        "install_command": "echo \"it's made\" >made.txt\npython -m pip install -e .",
    });
    let check = "import six\ndef test_made(): assert open('made.txt').read() == \"it's made\\n\"";
    let project = export(&[("pyproject.toml", SETUPTOOLS)], check, options);
    assert_exported(&project);
    assert!(
        project
            .read("out/tasks/repo-1/task.toml")
            .contains(r#"artifacts = ["/workspace/src/calc"]"#)
    );
    assert!(project.read("out/tasks/repo-1/tests/Dockerfile").contains("'pytest==8.3.5'"));
}

#[test]
fn tests_that_import_an_installed_copy_give_no_task() {
    let project = export(
        &[("pyproject.toml", SETUPTOOLS)],
        "",
        json!({"install_command": "uv pip install ."}),
    );
    project.assert_outcomes(&[(1, "bootstrap_failed")]);
    assert!(project.read("out/skips.jsonl").contains("not the working tree"));
}

#[test]
fn awkward_names_bytes_links_and_renames_stay_what_they_are() {
    let project = Project::new();
    let (odd, crlf) = ("calc/it's $(odd) `name`.py", |text: &str| text.replace('\n', "\r\n"));
    let repo = Repo::new(
        &project.path("repo"),
        &[(SOURCE, &crlf(BUGGY)), (odd, "x = 1"), (TESTS, OLD_TEST)],
    );
    symlink("/etc/passwd", project.path("repo/outside")).unwrap();
    symlink("../tests", project.path("repo/calc/inside")).unwrap();
    repo.commit("Add links", &[(".gitattributes", "tests/** export-ignore")]);
    fs::remove_file(project.path(&format!("repo/{TESTS}"))).unwrap();
    fs::write(project.path("repo/tests/data.bin"), b"\0\xff\r\n").unwrap();
    let test = format!(
        "{NEW_TEST}import os\ndef test_tree():\n    assert open('calc/inside/data.bin', 'rb').read() == b'\\0\\xff\\r\\n'\n    \
         assert not os.path.exists('{TESTS}')\n"
    );
    let title = "Doubling \"\"\" is $(touch /tmp/x) wrong\n\n[agent]\nuser = 'root'";
    repo.squash(
        1,
        title,
        &[(SOURCE, &crlf(FIXED)), (odd, "x = 2"), ("tests/test_-new name.py", &test)],
    );
    project.configure(json!({"pipeline": {"recipe": "swe_gen"}}));
    project.run();

    assert_eq!(
        assert_exported(&project)["fail_to_pass"],
        json!(["tests/test_-new name.py::test_three"])
    );
    let source = "out/tasks/repo-1-gen/environment/source";
    assert_eq!(project.read(&format!("{source}/{SOURCE}")), crlf(BUGGY));
    assert!(project.path(&format!("{source}/calc/inside")).is_symlink());
    assert_eq!(names_in(&project.path(source)), [".gitattributes", "calc", "tests"]);
    assert_eq!(names_in(&project.path(&format!("{source}/tests"))), ["test_calc.py"]);
}

#[test]
fn a_layer_is_built_once_and_an_outage_is_a_failure_not_a_skip() {
    let project = Project::new();
    Repo::with_fixes(&project.path("repo"), 3);
    project.options(json!({"dependencies": ["pytest", "six==1.15.0"]}));
    let run = || {
        let mut command = project.run_command();
        command.args(["-j", "3"]).env("SLIPWAY_LOG", "info").env("UV_HTTP_RETRIES", "0");
        command.env("SLIPWAY_CACHE_DIR", project.path("empty-cache"));
        command
    };
    let closed = format!("http://127.0.0.1:{}/simple", crate::support::free_port());
    Finished::of(
        run().env("UV_DEFAULT_INDEX", closed).env("SLIPWAY_MAX_ATTEMPTS", "1").args(["--pr", "1"]),
    )
    .expect(1);
    project.assert_outcomes(&[(1, "failed")]);

    let log = Finished::of(&mut run()).expect(0).stderr;
    project.assert_outcomes(&[(1, "exported"), (2, "exported"), (3, "exported")]);
    // One build resolves, and one installs.
    assert_eq!(log.matches("built a layer").count(), 2, "{log}");
}

#[test]
fn a_base_image_that_cannot_be_imitated_is_refused_before_any_work() {
    let project = Project::new();
    Repo::calc(&project.path("repo"));
    for (image, complaint) in
        [("ubuntu:24.04", "cannot imitate"), ("python:3.99-slim", "needs Python 3.99")]
    {
        project.options(json!({"base_image": image}));
        assert!(Finished::of(&mut project.run_command()).expect(2).stderr.contains(complaint));
    }
}
