//! What a pull request adds to a large layer: the wait for its first test, and disk.

use std::time::Instant;

use serde_json::json;
use slipway_recipes::plan::{BuildPlan, Step, WORKSPACE};
use slipway_recipes::task::verifier::TEST_SCRIPT;
use slipway_recipes::tree::File;
use slipway_shared::data::{SandboxKind, Settings};
use slipway_shared::support::disk::read_tree;
use slipway_worker::sandbox::{self, Exec, Rented, User};

use crate::bare::{self, LIMIT};
use crate::figure::{self, Target::AtMost, median};
use crate::support::project::Project;
use crate::support::providers::BASE_IMAGE;
use crate::support::repo::{BUGGY, FIXED, NEW_TEST, OLD_TEST, Repo, SOURCE, TESTS, TITLE};
use crate::support::user;
use crate::tasks::bytes_in;

const LARGE: [&str; 6] =
    ["pytest==8.4.2", "matplotlib", "pandas", "pyarrow", "scikit-learn", "scipy"];
const PAIRS: usize = 5;

/// The tests take no time, so the whole of a run stands for the wait until the first.
pub async fn run() {
    let (project, notes) = (Project::new(), "A line of the project's notes.\n".repeat(30_000));
    let setup = "from setuptools import setup\nsetup(name='calc', packages=['calc'])";
    let files =
        [("setup.py", setup), (SOURCE, BUGGY), (TESTS, OLD_TEST), ("calc/notes.txt", &notes)];
    Repo::new(&project.path("repo"), &files).squash(
        1,
        TITLE,
        &[(SOURCE, FIXED), (TESTS, NEW_TEST)],
    );
    project.options(json!({"base_image": BASE_IMAGE, "dependencies": LARGE}));
    project.run();
    let task = read_tree(&project.path("out/tasks/repo-1")).unwrap();

    let cache = user::new_folder();
    let settings = Settings { cache_dir: cache.path().into(), ..Settings::default() };
    let provider = sandbox::connect(SandboxKind::Local, &settings).unwrap();
    let ready = bare::start(&*provider, &bare::layer_of(&task)).await;
    ready.put(WORKSPACE, &bare::sides_of(&task)[0]).await.unwrap();
    let layer_mb: u64 =
        output_of(&ready, "du -sm /opt/venv | cut -f1").await.trim().parse().unwrap();
    assert!(layer_mb >= 500, "the layer has only {layer_mb} MB");

    let (mut waits, mut disks, scratch) = (Vec::new(), Vec::new(), cache.path().join("scratch"));
    for pair in 0..PAIRS {
        let mut context = task.subtree("tests");
        context.insert("source/calc/own.txt", File::regular(pair.to_string()));
        let plan = BuildPlan::from_context(&context).unwrap();
        assert!(plan.steps.contains(&Step::KeepPristine));
        let (before, started) = (bytes_in(&scratch), Instant::now());
        let sandbox = bare::start(&*provider, &plan).await;
        assert!(output_of(&sandbox, TEST_SCRIPT).await.contains("1 of 2 tests passed"));
        let (ours, started) = (started.elapsed(), Instant::now());
        assert!(output_of(&ready, "python -m pytest").await.contains("1 passed"));
        waits.push(ours.as_secs_f64() - started.elapsed().as_secs_f64());
        disks.push((bytes_in(&scratch) - before) as f64);
    }
    let from = format!("a layer of {layer_mb} MB, median of {PAIRS}");
    figure::print(
        "Seconds to a first test, beyond bare pytest's",
        median(waits),
        AtMost(2.0),
        &from,
    );
    let tree = bytes_in(&project.path("out/tasks/repo-1/environment/source")) as f64;
    figure::print(
        "Disk for a running pull request ÷ its tree",
        median(disks) / tree,
        AtMost(3.0),
        from,
    );
}

async fn output_of(sandbox: &Rented, command: &str) -> String {
    sandbox.exec(Exec::new(User::Trusted, &["sh", "-c", command], LIMIT)).await.unwrap().log()
}
