//! The demo's TypeScript project, and workspaces under pnpm and Yarn.

use std::process::Command;

use serde_json::json;

use crate::support::checkout;
use crate::support::project::{Finished, Project};
use crate::support::repo::{Repo, TITLE};

#[test]
fn the_demo_s_typescript_gives_tasks_with_examples_and_an_interface() {
    let (project, script) = (Project::new(), checkout().join("examples/demo/build.sh"));
    Finished::of(Command::new(script).arg(project.path("repo")).arg("typescript")).expect(0);
    project.options(json!({"accept": null, "examples": null}));
    project.run();
    project.assert_outcomes(&[(1, "exported"), (2, "exported")]);
    let entry = project.entry(1);
    assert_eq!(entry["fail_to_pass"][0], "test/clock.test.ts::wraps 1510 minutes");
    assert_eq!(
        (&entry["licence"], &entry["base_image"]),
        (&json!("Apache-2.0"), &json!("node:22-bookworm-slim"))
    );
    let instruction = |pr| project.read(&format!("out/tasks/repo-{pr}/instruction.md"));
    assert!(instruction(1).contains("[1510, \"01:10\"]") && !instruction(1).contains("2185"));
    assert!(instruction(2).contains("in `HeightOptions`: `inFeet?: boolean`"));
}

const PNPM_LOCK: &str = "lockfileVersion: '9.0'
settings: {autoInstallPeers: true, excludeLinksFromLockfile: false}
importers:
  .:
    dependencies:
      is-number: {specifier: 'workspace:*', version: 'link:number'}
  number: {}
";
const YARN_LOCK: &str = "# yarn lockfile v1\n";

#[test]
fn a_sibling_comes_from_the_tree_under_each_manager() {
    let test = "require('node:test')('takes a text', () => require('assert').ok(require('is-number')('1')))";
    for (range, own) in [
        (
            "workspace:*",
            [("pnpm-lock.yaml", PNPM_LOCK), ("pnpm-workspace.yaml", "packages: [number]")],
        ),
        ("7.0.0", [("yarn.lock", YARN_LOCK), ("README.md", "")]),
    ] {
        let manifest = json!({
            "private": true, "workspaces": ["number"], "dependencies": {"is-number": range},
            "scripts": {"test": "node --test", "prepare": "exit 1"},
        });
        let (project, manifest) = (Project::new(), manifest.to_string());
        let files = [
            ("package.json", &*manifest),
            ("number/package.json", r#"{"name": "is-number", "version": "7.0.0"}"#),
            ("number/index.js", "module.exports = (value) => typeof value === 'number'"),
        ];
        let fix =
            [("number/index.js", "module.exports = (value) => !isNaN(value)"), ("test/a.js", test)];
        Repo::new(&project.path("repo"), &[&files[..], &own].concat()).squash(1, TITLE, &fix);
        project.options(json!({}));
        project.run();
        project.assert_outcomes(&[(1, "exported")]);
        assert_eq!(project.entry(1)["dependencies_as_of"], json!(null), "it used the lock file");
    }
}

#[test]
fn a_peer_that_only_the_lock_file_has_is_installed() {
    let project = Project::new();
    let manifest =
        r#"{"scripts": {"test": "node --test"}, "devDependencies": {"acorn-jsx": "5.3.2"}}"#;
    let test = "require('acorn'); require('node:test')('is two', () => require('assert').equal(require('..'), 2))";
    Repo::new(
        &project.path("repo"),
        &[("package.json", manifest), ("index.js", "module.exports = 1")],
    )
    .squash(1, TITLE, &[("index.js", "module.exports = 2"), ("test/a.js", test)]);
    project.options(json!({}));
    project.run();
    project.assert_outcomes(&[(1, "exported")]);
}

#[test]
fn a_project_with_another_runner_is_told_which_are_known() {
    let project = Project::new();
    let manifest = r#"{"scripts": {"test": "web-test-runner"}}"#;
    Repo::new(&project.path("repo"), &[("package.json", manifest), ("index.js", "f(1)")]).squash(
        1,
        TITLE,
        &[("index.js", "f(2)"), ("test/a.js", "it('a', () => {})")],
    );
    project.options(json!({}));
    project.run();
    project.assert_outcomes(&[(1, "bootstrap_failed")]);
    assert!(
        project.list("skips")[0]["detail"].to_string().contains("need a browser must use Karma")
    );
}
