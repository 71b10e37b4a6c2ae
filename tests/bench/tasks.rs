//! A real campaign on `local`, beside its test runs alone; and the disk that its tasks take.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use slipway_recipes::plan::{BuildPlan, Step};
use slipway_recipes::task::config::Resources;
use slipway_recipes::text::shell_words;
use slipway_recipes::tree::FileTree;
use slipway_shared::archive;
use slipway_shared::campaign::SandboxKind;
use slipway_shared::disk::{read_tree, remove_folder};
use slipway_shared::settings::Settings;
use slipway_worker::sandbox::{self, Build, Exec, Tenant, User};

use crate::figure::{self, Target::AtMost, seconds};
use crate::support::project::{Finished, Project};
use crate::support::providers::BASE_IMAGE;
use crate::support::user;

/// One interpreter and one pytest, so that the bare runs and the peer can have the very same.
pub fn profile() -> Value {
    json!({"base_image": BASE_IMAGE, "dependencies": ["pytest==8.4.2"], "reruns": 0})
}

/// A project whose `repo` is a copy of the clone.
pub fn project_of(clone: &Path) -> Project {
    let project = Project::new();
    Finished::of(
        Command::new("git")
            .args(["clone", "-q", "--mirror", "--no-hardlinks"])
            .arg(clone)
            .arg(project.path("repo")),
    )
    .expect(0);
    project
}

/// Forgets the last campaign, and all that it exported.
pub fn start_afresh(project: &Project) {
    [".slipway", "out"].iter().for_each(|folder| remove_folder(&project.path(folder)).unwrap());
}

pub async fn run(clone: &Path) {
    let (project, cache, mut options) = (project_of(clone), user::new_folder(), profile());
    options["test_scope"] = "suite".into();
    project.options(options);
    let campaign = || {
        start_afresh(&project);
        seconds(|| {
            Finished::of(project.run_command().env("SLIPWAY_CACHE_DIR", cache.path())).expect(0)
        })
    };
    let (cold, warm) = (campaign(), campaign());
    let (runs, tasks) = (test_runs(&project), project.task_names());
    assert!(tasks.len() > 1, "the clone gave {} tasks, which is too few", tasks.len());
    let task = read_tree(&project.path(&format!("out/tasks/{}", tasks[0]))).unwrap();
    let bare = run_bare(&task, &runs).await;
    let from =
        format!("{warm:.0} s and {bare:.0} s; {} tasks, {} test runs", tasks.len(), runs.len());
    figure::print("A campaign ÷ its bare test runs, layers warm", warm / bare, AtMost(1.5), from);
    figure::print("The same from cold", cold / bare, AtMost(2.0), format!("{cold:.0} s"));

    let sources = tasks
        .iter()
        .map(|task| bytes_in(&project.path(&format!("out/tasks/{task}/environment/source"))));
    let [source, export, state] =
        [sources.sum(), bytes_in(&project.path("out")), bytes_in(&project.path(".slipway"))]
            .map(|bytes: u64| bytes as f64 / 1e6 / tasks.len() as f64);
    let from = format!(
        "{export:.1} MB of export and {state:.1} MB of artifacts and ledger, for {source:.1} MB of source"
    );
    figure::print(
        "Disk for a task ÷ its source tree",
        (export + state) / source,
        AtMost(4.0),
        from,
    );
}

fn bytes_in(folder: &Path) -> u64 {
    let files =
        walkdir::WalkDir::new(folder).into_iter().flatten().filter(|e| e.file_type().is_file());
    files.map(|file| file.metadata().unwrap().len()).sum()
}

/// The tree of each run of the tests that the campaign's logs tell of, skipped pull requests' too.
fn test_runs(project: &Project) -> Vec<FileTree> {
    let tree_at = |commit: &Value| {
        let mut git = Command::new("git");
        git.args(["-c", "safe.directory=*", "archive", commit.as_str().unwrap()]);
        archive::unpack(&git.current_dir(project.path("repo")).output().unwrap().stdout).unwrap()
    };
    let skipped = project.list("skips").into_iter().filter(|skip| skip["stage"] != "source");
    let mut runs = Vec::new();
    for line in project.list("manifest").into_iter().chain(skipped) {
        let story = project
            .producer(&["explain", &line["pr"].to_string(), "--json"])
            .expect(0)
            .last_event();
        let logs = story["stages"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|stage| stage["logs"].as_array().unwrap());
        let (base, new) =
            (tree_at(&story["commits"]["base"]), tree_at(&story["commits"]["solved"]));
        let mut old = new.clone();
        for log in logs {
            match log["title"].as_str().unwrap() {
                "source change" => {
                    let paths = log["text"]
                        .as_str()
                        .unwrap()
                        .lines()
                        .filter_map(|l| l.strip_prefix("--- a/"));
                    paths.for_each(|path| old.set(path, base.get(path)));
                }
                "run 1 on the old source" | "test.sh, nop" => runs.push(old.clone()),
                "run 1 on the new source" | "test.sh, oracle" => runs.push(new.clone()),
                _ => {}
            }
        }
    }
    runs
}

/// Plain pytest in trees that are laid out beforehand, one run to a core. All share one sandbox,
/// which is started beforehand too.
async fn run_bare(task: &FileTree, runs: &[FileTree]) -> f64 {
    let mut layer = BuildPlan::from_context(&task.subtree("environment")).unwrap();
    layer
        .steps
        .truncate(layer.steps.iter().position(|step| matches!(step, Step::Copy { .. })).unwrap());
    let cache = user::new_folder();
    let settings = Settings { cache_dir: cache.path().into(), ..Settings::default() };
    let provider = sandbox::connect(SandboxKind::Local, &settings).unwrap();
    let Build::Ready(image) = provider.ensure_image(&layer).await.unwrap() else {
        panic!("the layer does not build")
    };
    let (resources, limit) = (Resources { cpus: 1, memory_mb: 1 << 16 }, Duration::from_secs(7200));
    let sandbox = Tenant::default().start(&*image, resources, limit).await.unwrap();
    for (number, tree) in runs.iter().enumerate() {
        sandbox.put(&format!("/workspace/{number}"), tree).await.unwrap();
    }
    let spec: Value =
        serde_json::from_str(&task.text("tests/verifier/spec.json").unwrap()).unwrap();
    let suite = shell_words(spec["targets"].as_array().unwrap().iter().filter_map(Value::as_str));
    let one = format!(
        "cd $0 && PYTHONPATH=src timeout 90 python -m pytest --continue-on-collection-errors {suite} | tail -n 1"
    );
    let all = r#"ls | xargs -n 1 -P "$(nproc)" sh -c "$0""#;
    let started = Instant::now();
    let ran =
        sandbox.exec(Exec::new(User::Learner, &["sh", "-c", all, &one], limit)).await.unwrap();
    let took = started.elapsed().as_secs_f64();
    assert!(
        2 * ran.log().matches(" passed").count() > runs.len(),
        "the bare runs broke: {}",
        ran.log()
    );
    took
}
