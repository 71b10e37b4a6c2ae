//! An environment is found by trying, and what a repair learns is paid for once.

use serde_json::json;

use crate::support::model::{self, Model};
use crate::support::project::{Finished, Project};
use crate::support::repo::{BUGGY, FIXED, NEW_TEST, OLD_TEST, Repo, SOURCE, TESTS, TITLE};

const PROJECT: &str =
    "[project]\nname = 'calc'\nversion = '1'\n[tool.setuptools]\npackages = ['calc']\n";

#[test]
fn an_era_learns_what_its_tests_lack_and_a_pull_request_what_its_own_do() {
    let project = Project::new();
    let old = [
        ("pyproject.toml", PROJECT),
        (SOURCE, BUGGY),
        (TESTS, OLD_TEST),
        ("tests/conftest.py", "import six"),
    ];
    let repo = Repo::new(&project.path("repo"), &old);
    repo.add_fixes(1);
    let skipped = format!("import pytest\npytest.importorskip('pytz')\n{NEW_TEST}");
    repo.squash(2, TITLE, &[(SOURCE, FIXED), (TESTS, &skipped)]);
    project.configure(json!({}));
    project.run();
    project.assert_outcomes(&[(1, "exported"), (2, "exported")]);

    let [six, pytz] =
        ["six", "pytz"].map(|name| format!("the module {name} is missing: install {name}"));
    let (first, second) = (project.entry(1), project.entry(2));
    assert_eq!([&first["repairs"], &first["fell_back_from"]], [&json!([six]), &json!([])]);
    assert_eq!(second["repairs"], json!([six, pytz]));
    assert_eq!(second["environment"]["requirements"], json!(["pytz", "six"]));

    let doctor = project.producer(&["doctor", "--config", "campaign.yaml"]).expect(0).stdout;
    assert!(
        doctor.contains("ok       environment of #2")
            && doctor.contains(r#"dependencies: ["pytz","six"]"#),
        "{doctor}"
    );
}

#[test]
fn a_program_is_seen_only_once_its_package_is_in_the_dockerfile() {
    // Every host that runs these tests has this one, for RabbitMQ.
    assert!(std::path::Path::new("/usr/bin/erl").exists());
    let project = Project::new();
    let test = format!(
        "{NEW_TEST}    import os, subprocess\n    assert not os.path.exists('/usr/bin/erl')\n    \
         assert subprocess.check_output(['bc'], input=b'2*3\\n') == b'6\\n'\n"
    );
    Repo::calc(&project.path("repo")).squash(1, TITLE, &[(SOURCE, FIXED), (TESTS, &test)]);
    project.configure(json!({}));
    project.run();
    project.assert_outcomes(&[(1, "exported")]);
    assert_eq!(project.entry(1)["environment"]["system_packages"], json!(["bc"]));
    assert!(project.read("out/tasks/repo-1/tests/Dockerfile").contains(" bc && "));
}

#[test]
fn a_project_that_no_spec_builds_is_tried_once_for_all_its_pull_requests() {
    let project = Project::new();
    let setup = "from setuptools import Extension, setup\nsetup(name='calc', packages=['calc'], ext_modules=[Extension('fast', ['calc/fast.c'])])";
    let old = [("setup.py", setup), (SOURCE, BUGGY), ("calc/fast.c", "#include <private_sdk.h>")];
    Repo::new(&project.path("repo"), &old).add_fixes(3);
    project.options(json!({"repair_rounds": 1}));
    let log = Finished::of(project.run_command().env("SLIPWAY_LOG", "slipway_worker=debug"))
        .expect(0)
        .stderr;
    project.assert_outcomes(&[1, 2, 3].map(|pr| (pr, "bootstrap_failed")));
    for skip in project.list("skips") {
        let detail = skip["detail"].as_str().unwrap();
        assert!(
            detail.starts_with(
                "the header private_sdk.h is missing, which `system_packages` could mend"
            ),
            "{detail}"
        );
    }
    assert_eq!(log.matches("a build failed").count(), 1, "{log}");
}

#[test]
fn a_model_is_asked_only_when_the_rules_have_nothing_left() {
    let proposal =
        json!({"reason": "It wants a mode", "test_env": [{"name": "MODE", "value": "it's $on"}]});
    let model = Model::scripted(move |request| match request.contains("You repair") {
        true => model::completion(&proposal.to_string(), "stop"),
        false => model::good_answer(),
    });
    let project = Project::new();
    let test = format!("{NEW_TEST}    import os\n    assert os.getenv('MODE') == \"it's $on\"\n");
    Repo::calc(&project.path("repo")).squash(1, TITLE, &[(SOURCE, FIXED), (TESTS, &test)]);
    project.configure(json!({"llm": model.llm(), "pipeline": {"options": {"model_repair": true}}}));
    project.run();
    project.assert_outcomes(&[(1, "exported")]);
    assert_eq!(
        project.entry(1)["repairs"],
        json!(["a model says: It wants a mode: set MODE=it's $on"])
    );
    assert_eq!(model.requests().len(), 2, "one repair, and one instruction");
}

#[test]
fn init_writes_a_campaign_that_runs_and_never_overwrites_one() {
    let project = Project::new();
    Repo::with_fixes(&project.path("it's: #odd"), 1);
    project.configure(json!({}));
    let init = |file| project.producer(&["init", "./it's: #odd", "--config", file]);
    init("new.yaml").expect(0);
    let plan = project.producer(&["plan", "--config", "new.yaml", "--json"]).expect(0);
    assert_eq!(plan.last_event()["to_try"], 1);

    let before = project.read("campaign.yaml");
    init("campaign.yaml").expect(2);
    assert_eq!(project.read("campaign.yaml"), before);
}
