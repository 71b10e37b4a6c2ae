//! Each commit gets the interpreter and the dependencies of its time.

use serde_json::{Value, json};

use crate::support::project::Project;
use crate::support::repo::{BUGGY, FIXED, NEW_TEST, OLD_TEST, Repo, SOURCE, TESTS, TITLE};

/// Exports a fix from 2016, whose tests end with `more`.
fn export_old_fix(more: &str) -> (Value, Project) {
    let project = Project::new();
    let setup = "from setuptools import setup\nsetup(name='calc', packages=['calc'], install_requires=['six'])";
    let files = [(SOURCE, BUGGY), (TESTS, OLD_TEST), ("setup.py", setup)];
    let repo = Repo::dated(&project.path("repo"), "2016-06-01", &files);
    repo.squash(1, TITLE, &[(SOURCE, FIXED), (TESTS, &format!("{NEW_TEST}{more}\n"))]);
    project.configure(json!({}));
    project.run();
    project.assert_outcomes(&[(1, "exported")]);
    (project.entry(1), project)
}

#[test]
fn an_old_commit_runs_on_an_old_python_with_old_packages() {
    // Neither name exists today.
    let (entry, project) =
        export_old_fix("from collections import Mapping\nfrom time import clock");
    let dockerfile = project.read("out/tasks/repo-1/tests/Dockerfile");
    assert_eq!(
        [&entry["base_image"], &entry["dependencies_as_of"], &entry["fell_back_from"]],
        [&json!("python:3.7-slim"), &json!("2018-10-01"), &json!([])]
    );
    assert!(
        dockerfile.contains("'six==1.11.0'") && dockerfile.contains("'pytest==3.8."),
        "{dockerfile}"
    );
}

#[test]
fn tests_that_cannot_run_in_their_time_fall_back_to_today_and_say_so() {
    let (entry, project) = export_old_fix("import pytest\nassert hasattr(pytest, 'Stash')");
    let first =
        json!([{"environment": "python:3.7-slim as of 2018-10-01", "reason": "unhealthy_head"}]);
    assert_eq!(
        [&entry["dependencies_as_of"], &entry["fell_back_from"]],
        [&json!("2026-12-01"), &first]
    );

    let story = project.producer(&["explain", "1"]).expect(0).stdout;
    let headings = story.lines().filter_map(|line| line.strip_prefix("== ")?.split(" (").next());
    assert_eq!(
        headings.collect::<Vec<_>>(),
        [
            "source",
            "bootstrap, round 1",
            "contrast, round 1",
            "round 1 ends: contrast sends it back to bootstrap",
            "bootstrap, last round",
            "contrast, last round",
            "author",
            "verify",
            "export"
        ]
    );
    let round = &project.producer(&["explain", "1", "--json"]).expect(0).last_event()["rounds"][0];
    assert_eq!([&round["to"], &round["reason"]], ["bootstrap", "unhealthy_head"]);
    assert!(round["stages"][1]["logs"].to_string().contains("Stash"), "{round}");
}
