//! Whole campaigns on `local`, beside four bare runs of the suite for each task; and a task's disk.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use slipway_recipes::tree::FileTree;
use slipway_shared::support::disk::{read_tree, remove_folder};

use crate::bare;
use crate::figure::{self, Target::AtMost, seconds};
use crate::support::project::{Finished, Project};
use crate::support::providers::BASE_IMAGE;
use crate::support::repo::{BUGGY, FIXED, OLD_TEST, Repo, SOURCE, TESTS};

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
    let project = project_of(clone);
    compare("the clone", &project, json!({"reruns": 1}), 1.35).await;
    let tasks = project.task_names();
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

/// Half of its pull requests show no contrast.
pub async fn heavy() {
    let project = generated("import numpy", "numpy.sort(numpy.arange(9999.0))", 60.0, 2, 2);
    let options = json!({"reruns": 1, "dependencies": ["pytest==8.4.2", "numpy"]});
    compare("a suite of a minute", &project, options, 1.25).await;
}

pub async fn quick() {
    compare("a suite of a second", &generated("", "pass", 0.7, 12, 0), json!({}), 1.5).await;
}

/// A package whose tests keep a core busy with `work`, for so many `seconds` on any machine.
pub fn generated(imports: &str, work: &str, seconds: f64, fixes: u64, idle: u64) -> Project {
    let busy = format!(
        "import time\n{imports}\ndef test_busy():\n    end = time.process_time() + {seconds}\n    \
         while time.process_time() < end: {work}\n"
    );
    let setup = "from setuptools import setup\nsetup(name='calc', packages=['calc'])";
    let (project, busy) = (Project::new(), ("tests/test_busy.py", busy.as_str()));
    let repo = Repo::new(
        &project.path("repo"),
        &[("setup.py", setup), (SOURCE, BUGGY), (TESTS, OLD_TEST), busy],
    );
    repo.add_fixes(fixes);
    for number in fixes + 1..=fixes + idle {
        let (module, test) = (format!("calc/m{number}.py"), format!("tests/test_m{number}.py"));
        repo.commit("Add a module", &[(&module, BUGGY)]);
        repo.squash(
            number,
            "Doubling is slow",
            &[(&module, FIXED), (&test, "def test_idle(): pass")],
        );
    }
    project
}

/// Times a campaign that has the default checks, with its layers built.
async fn compare(name: &str, project: &Project, more: Value, most: f64) {
    let mut options = profile();
    ["accept", "decoys", "examples"].iter().for_each(|default| options[default] = Value::Null);
    options.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let mut warming = options.clone();
    (warming["test_scope"], warming["reruns"]) = ("changed".into(), 0.into());
    project.options(warming);
    project.run();
    start_afresh(project);
    project.options(options);
    let took = seconds(|| project.run());
    let tasks = project.task_names();
    assert!(tasks.len() > 1, "{name} gave {} tasks, which is too few", tasks.len());
    let tasks = Vec::from_iter(tasks.iter().map(|task| exported(project, task)));
    let limit = bare::four_runs_each(&tasks).await;
    let skips = project.list("skips").iter().filter(|skip| skip["stage"] != "source").count();
    let from =
        format!("{took:.0} s and {limit:.0} s; {} tasks, {skips} tried and skipped", tasks.len());
    figure::print(
        &format!("A campaign ÷ four bare runs a task, on {name}"),
        took / limit,
        AtMost(most),
        from,
    );
}

pub fn exported(project: &Project, task: &str) -> FileTree {
    read_tree(&project.path(&format!("out/tasks/{task}"))).unwrap()
}

pub fn bytes_in(folder: &Path) -> u64 {
    let files =
        walkdir::WalkDir::new(folder).into_iter().flatten().filter(|e| e.file_type().is_file());
    files.map(|file| file.metadata().unwrap().len()).sum()
}
