//! `producer serve`, beside bare pytest and beside Harbor on a container engine.

use std::time::Instant;

use serde_json::json;
use slipway_recipes::plan::BuildPlan;
use slipway_shared::data::{SandboxKind, Settings};
use slipway_shared::support::disk::read_tree;
use slipway_worker::sandbox::{self, Exec, User};

use crate::bare::{self, LIMIT};
use crate::figure::Target::{AtLeast, AtMost};
use crate::figure::{self, median, seconds};
use crate::support::engine::engine;
use crate::support::project::{Finished, Project};
use crate::support::providers::Remote;
use crate::support::served::{Client, Served, harbor_run};
use crate::support::{checkout, free_port, tool, user};
use crate::tasks::{generated, profile};

const TASK: &str = "repo-1";
const SAMPLES: usize = 15;
const TRIALS: usize = 6;
/// It breaks nothing else, so the whole suite runs.
const WRONG_FIX: &str = "--- a/calc/m1.py\n+++ b/calc/m1.py\n@@ -1,2 +1,2 @@\n def double(n):\n-    return n + 2\n+    return 2 + n\n";

pub async fn run() {
    let (project, mut options) = (generated("", "pass", 0.75, TRIALS as u64, 0), profile());
    (options["accept"], options["decoys"], options["test_runner"]) =
        ("wide".into(), "required".into(), "pytest".into());
    project.options(options);
    project.run();
    let served = Served::start(&project, "out", free_port(), |command| command);
    latencies(&project, &served.client).await;
    throughput(&project, &served.client);
}

async fn latencies(project: &Project, client: &Client) {
    let (task, cache) =
        (read_tree(&project.path(&format!("out/tasks/{TASK}"))).unwrap(), user::new_folder());
    let provider = sandbox::connect(
        SandboxKind::Local,
        &Settings { cache_dir: cache.path().into(), ..Settings::default() },
    )
    .unwrap();
    let sandbox =
        bare::start(&*provider, &BuildPlan::from_context(&task.subtree("environment")).unwrap())
            .await;
    sandbox.put("/workspace", &task.subtree("tests/private")).await.unwrap();
    // Timed from inside, so that the bare runs pay nothing for the sandbox.
    let bare = async |arguments: &str| {
        let script = format!("TIMEFORMAT=%R; time python -m pytest {arguments} >/dev/null 2>&1");
        let ran =
            sandbox.exec(Exec::new(User::Learner, &["bash", "-c", &script], LIMIT)).await.unwrap();
        String::from_utf8(ran.stderr).unwrap().trim().parse::<f64>().unwrap()
    };
    let mut samples = <[Vec<f64>; 4]>::default();
    for round in 0..=SAMPLES {
        let started = Instant::now();
        let rollout = client.open(TASK).unwrap();
        rollout.run("true");
        let opening = started.elapsed().as_secs_f64();
        rollout.close().unwrap();
        let grading =
            seconds(|| assert_eq!(client.grade(TASK, WRONG_FIX).unwrap()["ending"], "finished"));
        let taken = [opening, bare("--version").await, grading, bare("tests").await];
        // The first round warms both sides.
        samples.iter_mut().zip(taken).filter(|_| round > 0).for_each(|(all, one)| all.push(one));
    }
    let [opening, version, grading, suite] = samples.map(median);
    let from =
        |ours: f64, bare: f64| format!("{:.0} ms and {:.0} ms", ours * 1000.0, bare * 1000.0);
    figure::print(
        "Opening a warm rollout and running `true` ÷ `pytest --version`",
        opening / version,
        AtMost(0.5),
        from(opening, version),
    );
    figure::print(
        "Grading a failing patch ÷ the bare suite",
        grading / suite,
        AtMost(1.5),
        from(grading, suite),
    );
}

/// Each rollout applies the reference, and so also pays for the decoys. Two run at once.
fn throughput(project: &Project, client: &Client) {
    let tasks = project.task_names();
    let solve = |task: &String| {
        let rollout = client.open(task).unwrap();
        rollout
            .run(&format!("sed -i 's/n + 2/n * 2/' calc/m{}.py", task.trim_start_matches("repo-")));
        assert_eq!(rollout.submit().unwrap()["reward"], 1.0);
    };
    let direct = || {
        std::thread::scope(|scope| {
            tasks
                .chunks(tasks.len().div_ceil(2))
                .for_each(|half| drop(scope.spawn(move || half.iter().for_each(solve))))
        })
    };
    let on_serve = || {
        let rewards =
            harbor_run(project, client, "out/tasks", &["--agent", "oracle", "--n-concurrent", "2"]);
        assert!(tasks.iter().all(|task| rewards[task] == json!(1.0)), "{rewards}");
    };
    // The engine's own builds have no network, so Slipway gives it the dependencies first.
    let (remote, first) = (Remote::start("docker"), format!("out/tasks/{TASK}"));
    Finished::of(remote.equip(&mut project.command("producer", &["verify", &first]))).expect(0);
    let on_docker = || {
        let mut harbor = engine().command(tool("harbor/bin/python"));
        harbor
            .arg(checkout().join("tests/harbor/run.py"))
            .arg(project.path("out/tasks"))
            .args(["--agent", "oracle"]);
        assert!(
            Finished::of(&mut harbor).expect(0).events().iter().all(|trial| trial["reward"] == 1.0)
        );
    };
    let warm = |work: &dyn Fn()| (work(), seconds(work)).1;
    let (ours, through_harbor, theirs) = (warm(&direct), warm(&on_serve), warm(&on_docker));
    let an_hour = |took: f64| 3600.0 * tasks.len() as f64 / took;
    let from = format!(
        "{:.0} and {:.0}; with Harbor as the client of `serve`, {:.0}",
        an_hour(ours),
        an_hour(theirs),
        an_hour(through_harbor)
    );
    figure::print("Rollouts an hour ÷ Harbor's on Docker", theirs / ours, AtLeast(10.0), from);
}
