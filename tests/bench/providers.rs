//! What a campaign asks of a provider, counted at its stand-in.

use serde_json::json;

use crate::figure::{self, Target::AtMost};
use crate::support::project::{Finished, Project};
use crate::support::providers::{BASE_IMAGE, Remote};
use crate::support::repo::{Repo, SOURCE, TESTS, TITLE};

const TARGET: u64 = 10;

/// Every pull request is sound, which is the worst case for overshooting the target.
pub fn run() {
    for name in ["modal", "daytona"] {
        let (remote, project) = (Remote::start(name), Project::new());
        Repo::calc(&project.path("repo")).add_fixes(2 * TARGET);
        project.options(json!({"base_image": BASE_IMAGE, "target": TARGET}));
        let summary = Finished::of(remote.equip(&mut project.run_command())).expect(0).last_event();
        assert_eq!(summary["exported"], TARGET);
        let count = |call: &str| remote.state()["counts"][call].as_f64().unwrap_or(0.0);
        // One sandbox reads the layer's pins, another lists the era's tests, and a task needs four.
        let (created, needed) = (count("create"), (4 * TARGET + 2) as f64);
        let builds = count("dependency_build");
        assert!(builds > 0.0, "the stand-in saw no dependency build");
        figure::print(
            &format!("Dependency builds a layer, {name}"),
            builds,
            AtMost(1.0),
            "one layer",
        );
        let from = format!("{} sandboxes beyond the {needed} needed", created - needed);
        figure::print(
            &format!("Waste past `target`, {name}"),
            created / needed - 1.0,
            AtMost(0.25),
            from,
        );
        count_one_more(name);
    }
}

/// What one more pull request adds to a campaign under `wide`, once its layer is built.
fn count_one_more(name: &'static str) {
    let (remote, project) = (Remote::start(name), Project::new());
    let idle = [(SOURCE, "def double(n): return 2 + n"), (TESTS, "def test_idle(): pass")];
    let repo = Repo::calc(&project.path("repo"));
    repo.add_fixes(2);
    repo.squash(3, TITLE, &idle);
    let counts =
        || ["create", "build"].map(|call| remote.state()["counts"][call].as_f64().unwrap_or(0.0));
    let [_, alone, task, skip] = [&[1][..], &[1], &[1, 2], &[1, 3]].map(|prs| {
        crate::tasks::start_afresh(&project);
        project.options(
            json!({"base_image": BASE_IMAGE, "accept": "wide", "reruns": 1, "pr_numbers": prs}),
        );
        let before = counts();
        Finished::of(remote.equip(&mut project.run_command())).expect(0);
        [0, 1].map(|at| counts()[at] - before[at])
    });
    project.assert_outcomes(&[(1, "exported"), (3, "no_contrast")]);
    for (what, more, most) in [
        ("Sandboxes for a task", task[0] - alone[0], 4.0),
        ("Sandboxes for a skip", skip[0] - alone[0], 1.0),
        ("Image builds for a skip", skip[1] - alone[1], 0.0),
    ] {
        figure::print(&format!("{what}, {name}"), more, AtMost(most), "one more pull request");
    }
}
