//! The cache's limit, and what it never removes.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::json;
use slipway_shared::support::cache::Hold;

use crate::support::fleet::Fleet;
use crate::support::project::{Finished, Project, names_in};
use crate::support::repo::Repo;
use crate::support::{user, wait_until};

/// Layers of a megabyte each, the oldest first, as an earlier release left them.
fn fill(project: &Project, names: &[&str]) {
    for (name, days_ago) in names.iter().zip((1..=names.len() as u64).rev()) {
        let layer = layer(project, name);
        fs::create_dir_all(&layer).unwrap();
        fs::write(layer.with_extension("lock"), "").unwrap();
        fs::write(layer.join("file"), vec![1; 1_000_000]).unwrap();
        let used = SystemTime::now() - Duration::from_secs(days_ago * 86_400);
        fs::File::open(layer).unwrap().set_modified(used).unwrap();
    }
    user::hand_over(&project.path("cache"));
}

fn layer(project: &Project, digits: &str) -> PathBuf {
    project.path(&format!("cache/layers/{digits:0>64}"))
}

fn layers(project: &Project) -> Vec<String> {
    let names =
        names_in(&project.path("cache/layers")).into_iter().filter(|name| !name.contains('.'));
    names.map(|name| name.trim_start_matches('0').into()).collect()
}

#[test]
fn the_least_recently_used_goes_first_and_what_is_in_use_stays() {
    let project = Project::new();
    fill(&project, &["ee", "a", "b", "c", "d"]);
    let _hold = Hold::take(&layer(&project, "ee")).unwrap();
    let mark = fs::File::open(layer(&project, "ee").with_extension("used")).unwrap();
    mark.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    user::hand_over(&project.path("cache"));
    let producer = |arguments: &[&str]| {
        Finished::of(
            project.command("producer", arguments).env("SLIPWAY_CACHE_DIR", project.path("cache")),
        )
        .expect(0)
    };
    let shown = producer(&["cache", "--json"]).last_event();
    assert_eq!(
        (&shown["kinds"][0]["entries"], &shown["kinds"][0]["in_use"]),
        (&json!(5), &json!(1))
    );
    for (flag, left) in [
        ("--max-gb=0.0045", &["b", "c", "d", "ee"][..]),
        ("--older-than=2", &["d", "ee"]),
        ("--all", &["ee"]),
    ] {
        producer(&["cache", "prune", flag]);
        assert_eq!(layers(&project), left, "{flag}");
    }
}

#[test]
fn the_limit_holds_by_itself_after_a_command_and_on_a_worker() {
    let mut fleet = Fleet::new(Project::new());
    let cache = fleet.project.path("cache").display().to_string();
    fleet
        .variables
        .extend([("SLIPWAY_CACHE_DIR", cache), ("SLIPWAY_CACHE_LIMIT_GB", "0.0015".into())]);
    Repo::calc(&fleet.project.path("repo"));
    fill(&fleet.project, &["a", "b"]);
    fleet.producer(&["plan", "repo"]).expect(0);
    assert_eq!(layers(&fleet.project), ["b"]);

    let _worker = fleet.start("worker", &["--stages", "source"], "worker.log");
    fill(&fleet.project, &["c", "d"]);
    wait_until("the worker has pruned", || layers(&fleet.project).len() == 1);
}
