//! What a campaign asks of a provider, counted at its stand-in.

use serde_json::json;

use crate::figure::{self, Target::AtMost};
use crate::support::project::{Finished, Project};
use crate::support::providers::{BASE_IMAGE, Remote};
use crate::support::repo::Repo;

const TARGET: u64 = 10;

/// Every pull request is sound, which is the worst case for overshooting the target.
pub fn run() {
    for name in ["modal", "daytona"] {
        let (remote, project) = (Remote::start(name), Project::new());
        Repo::with_fixes(&project.path("repo"), 2 * TARGET);
        project.options(json!({"base_image": BASE_IMAGE, "target": TARGET}));
        let summary = Finished::of(remote.equip(&mut project.run_command())).expect(0).last_event();
        assert_eq!(summary["exported"], TARGET);
        let count = |call: &str| remote.state()["counts"][call].as_f64().unwrap_or(0.0);
        // One sandbox reads the layer's pins, and a task needs four.
        let (created, needed) = (count("create"), (4 * TARGET + 1) as f64);
        let from = format!("{created} for {TARGET} tasks");
        figure::print(
            &format!("Sandboxes a task, {name}"),
            created / TARGET as f64,
            AtMost(5.0),
            from,
        );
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
    }
}
