//! Plain pytest on a task's trees, with everything made ready beforehand.

use std::time::{Duration, Instant};

use serde_json::Value;
use slipway_recipes::plan::{BuildPlan, Step};
use slipway_recipes::task::config::Resources;
use slipway_recipes::text::shell_words;
use slipway_recipes::tree::FileTree;
use slipway_shared::data::{SandboxKind, Settings};
use slipway_worker::sandbox::{self, Build, Exec, Provider, Rented, Tenant, User};

use crate::support::user;

pub const LIMIT: Duration = Duration::from_secs(7200);

/// The plan of a task's dependencies alone.
pub fn layer_of(task: &FileTree) -> BuildPlan {
    let mut plan = BuildPlan::from_context(&task.subtree("environment")).unwrap();
    plan.steps
        .truncate(plan.steps.iter().position(|step| matches!(step, Step::Copy { .. })).unwrap());
    plan
}

pub async fn start(provider: &dyn Provider, plan: &BuildPlan) -> Rented {
    let Build::Ready(image) = provider.ensure_image(plan).await.unwrap() else {
        panic!("it does not build")
    };
    Tenant::default()
        .start(&*image, Resources { cpus: 1, memory_mb: 1 << 16 }, LIMIT)
        .await
        .unwrap()
}

/// The old and the new source, each with the new tests.
pub fn sides_of(task: &FileTree) -> [FileTree; 2] {
    let mut old = task.subtree("tests/source");
    old.graft(".", &task.subtree("tests/private"));
    let mut new = old.clone();
    new.graft(".", &task.subtree("solution/files"));
    [old, new]
}

/// The seconds that two runs of each side of each task take, one run to a core, all in one sandbox.
pub async fn four_runs_each(tasks: &[FileTree]) -> f64 {
    let cache = user::new_folder();
    let settings = Settings { cache_dir: cache.path().into(), ..Settings::default() };
    let provider = sandbox::connect(SandboxKind::Local, &settings).unwrap();
    let sandbox = start(&*provider, &layer_of(&tasks[0])).await;
    let trees = tasks.iter().flat_map(|task| [sides_of(task), sides_of(task)]).flatten();
    for (number, tree) in trees.enumerate() {
        sandbox.put(&format!("/workspace/{number}"), &tree).await.unwrap();
    }
    let spec: Value =
        serde_json::from_str(&tasks[0].text("tests/verifier/spec.json").unwrap()).unwrap();
    let suite = shell_words(spec["targets"].as_array().unwrap().iter().filter_map(Value::as_str));
    let one = format!(
        "cd $0 && PYTHONPATH=src timeout 600 python -m pytest --continue-on-collection-errors {suite} | tail -n 1"
    );
    let all = r#"ls | xargs -n 1 -P "$(nproc)" sh -c "$0""#;
    let started = Instant::now();
    let ran =
        sandbox.exec(Exec::new(User::Learner, &["sh", "-c", all, &one], LIMIT)).await.unwrap();
    let took = started.elapsed().as_secs_f64();
    assert!(
        ran.log().matches(" passed").count() > 2 * tasks.len(),
        "the bare runs broke: {}",
        ran.log()
    );
    took
}
