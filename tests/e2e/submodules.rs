//! Submodules become files of the task, if they can be had.

use serde_json::json;

use crate::support::project::{Project, names_in};
use crate::support::repo::{FIXED, NEW_TEST, Repo, SOURCE, TESTS, TITLE};

#[test]
fn one_is_taken_at_its_pin_and_one_from_another_host_is_left_out() {
    let project = Project::new();
    let cases = Repo::new(&project.path("cases"), &[("six", "6")]);
    let pin = cases.git(&["rev-parse", "HEAD"]);
    cases.commit("Move on", &[("six", "7"), ("later", "")]);

    let repo = Repo::calc(&project.path("repo"));
    let modules = "[submodule \"a\"]\npath = tests/cases\nurl = ../cases\n\
                   [submodule \"b\"]\npath = private\nurl = https://other.invalid/private.git\n";
    for path in ["tests/cases", "private"] {
        std::fs::create_dir(repo.0.join(path)).unwrap();
        repo.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{pin},{path}")]);
    }
    repo.commit("Add submodules", &[(".gitmodules", modules)]);
    let test = NEW_TEST.replace("== 6", "== int(open('tests/cases/six').read())");
    repo.squash(1, TITLE, &[(SOURCE, FIXED), (TESTS, &test)]);
    project.configure(json!({}));
    project.run();

    project.assert_outcomes(&[(1, "exported")]);
    assert_eq!(names_in(&project.path("out/tasks/repo-1/environment/source/tests/cases")), ["six"]);
    let story = project.producer(&["explain", "1"]).expect(0).stdout;
    assert!(
        story.contains("-- private is left out\nother.invalid is not in submodule_hosts"),
        "{story}"
    );
}
