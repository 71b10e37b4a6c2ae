//! Ten pull requests of a real Rust crate, beside what a developer's own builds of them take.

use std::path::Path;

use serde_json::{Value, json};
use slipway_recipes::plan::{Step, WORKSPACE};
use slipway_recipes::tree::FileTree;
use slipway_shared::data::{SandboxKind, Settings};
use slipway_worker::sandbox::{self, Exec, User};

use crate::bare;
use crate::figure::{self, Target::AtMost, seconds};
use crate::support::model::{Model, good_answer};
use crate::support::project::{Finished, Project};
use crate::support::repo::{Repo, TITLE};
use crate::support::user;
use crate::tasks::{exported, project_of};

/// Each folder becomes a commit, so that a checkout touches only the files that differ.
const PREPARE: &str = r#"git init -q --bare /opt/venv/sides && for side in *; do
    (cd $side && TASK_CARGO_STATE=/opt/venv/seed cargo fetch -q &&
    export GIT_DIR=/opt/venv/sides GIT_WORK_TREE=. && git add -Af &&
    git -c user.name=a -c user.email=a@a commit -q --allow-empty -m $side && git tag $side) || exit
done"#;
const BUILD_AND_RUN: &str = r#"git clone -q /opt/venv/sides /tmp/crate && cd /tmp/crate &&
for side in $(git tag); do
    git checkout -qf $side
    for run in 1 2; do cargo test --offline --workspace --no-fail-fast 2>&1 | grep '^test result'; done
done"#;

pub async fn run(clone: &Path) {
    let (cache, model) = (user::new_folder(), Model::scripted(|_| good_answer()));
    let campaign = |project: &Project| {
        let mut options =
            json!({"target": "all", "max_candidates": 10, "base_image": "rust:1.95-slim"});
        for default in ["accept", "decoys", "examples", "reruns"] {
            options[default] = Value::Null;
        }
        project.configure(json!({"pipeline": {"options": options}, "llm": model.llm()}));
        let mut command = project.run_command();
        seconds(|| Finished::of(command.env("SLIPWAY_CACHE_DIR", cache.path())).expect(0))
    };
    campaign(&with_no_dependency());
    let project = project_of(clone);
    let took = campaign(&project);
    let mut entries = project.list("manifest");
    entries.sort_by_key(|entry| entry["merged_at"].to_string());
    let tasks = Vec::from_iter(
        entries.iter().map(|entry| exported(&project, entry["task"].as_str().unwrap())),
    );
    assert!(tasks.len() > 1, "the crate gave {} tasks, which is too few", tasks.len());
    let settings = Settings { cache_dir: cache.path().into(), ..Settings::default() };
    let limit = in_one_folder(&tasks, &settings).await;
    let from = format!("{took:.0} s and {limit:.0} s; {} tasks", tasks.len());
    figure::print(
        "Ten pull requests in Rust ÷ their own builds and runs",
        took / limit,
        AtMost(2.0),
        from,
    );
}

/// Its campaign downloads the toolchain, and leaves nothing else that another repository can use.
fn with_no_dependency() -> Project {
    let project = Project::new();
    let manifest = ("Cargo.toml", "[package]\nname = 'one'\nversion = '0.1.0'\nedition = '2021'\n");
    Repo::new(&project.path("repo"), &[manifest, ("src/lib.rs", "pub fn one() -> u8 { 0 }\n")])
        .squash(
            1,
            TITLE,
            &[
                ("src/lib.rs", "pub fn one() -> u8 { 1 }\n"),
                ("tests/one.rs", "#[test]\nfn is_one() { assert_eq!(one::one(), 1); }\n"),
            ],
        );
    project
}

/// The seconds that two runs of each side of each task take, from an empty `target` folder.
async fn in_one_folder(tasks: &[FileTree], settings: &Settings) -> f64 {
    let mut files = FileTree::default();
    for (number, side) in tasks.iter().flat_map(bare::sides_of).enumerate() {
        files.graft(&format!("{number:02}"), &side);
    }
    let mut plan = bare::layer_of(&tasks[0]);
    let toolchain = plan.steps.iter().position(|step| matches!(step, Step::Run { .. })).unwrap();
    plan.steps.truncate(toolchain + 1);
    let plan = plan.then([
        Step::Copy { from: "source".into(), to: WORKSPACE.into(), files },
        Step::Run { command: PREPARE.into(), network: true },
    ]);
    let provider = sandbox::connect(SandboxKind::Local, settings).unwrap();
    let sandbox = bare::start(&*provider, &plan).await;
    let started = std::time::Instant::now();
    let exec = Exec::new(User::Learner, &["sh", "-c", BUILD_AND_RUN], bare::LIMIT);
    let log = sandbox.exec(exec).await.unwrap().log();
    assert!(log.matches("result: ok").count() >= 2 * tasks.len(), "the bare runs broke: {log}");
    started.elapsed().as_secs_f64()
}
