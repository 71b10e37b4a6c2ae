//! Stopping a run, however rudely, and running it again.

use std::fs;

use serde_json::json;

use crate::support::model::{self, Model};
use crate::support::project::{Finished, Project, names_in};
use crate::support::repo::{FIXED, NEW_TEST, Repo, SOURCE, TESTS, TITLE};
use crate::support::{is_running, wait_until};

#[test]
fn interrupted_runs_end_with_the_tasks_of_a_calm_one() {
    let model = Model::scripted(|_| model::good_answer());
    let [calm, rough] = [(); 2].map(|()| {
        let project = Project::new();
        Repo::with_fixes(&project.path("repo"), 6);
        project.configure(json!({"pipeline": {"options": {"target": 4}}, "llm": model.llm()}));
        project
    });
    assert_eq!(calm.run().last_event()["unused"], 2);
    assert_eq!(calm.task_names(), ["repo-3", "repo-4", "repo-5", "repo-6"]);
    assert_eq!(model.requests().len(), 4, "nothing is spent past the target");

    for (signal, after, code) in
        [("KILL", "bootstrap", None), ("KILL", "contrast", None), ("INT", "export", Some(130))]
    {
        let mut run = rough.spawn(rough.run_command().args(["-j", "1"]), "run.log");
        wait_until(after, || rough.read("run.log").contains(&format!(r#""stage":"{after}""#)));
        run.signal(signal);
        assert_eq!(run.exit_code(), code);
    }
    assert!(!rough.list("manifest").is_empty(), "Ctrl-C leaves a manifest of what was exported");
    rough.run();
    assert_eq!(rough.read("out/manifest.jsonl"), calm.read("out/manifest.jsonl"));
    assert_eq!(names_in(&rough.path("out")), names_in(&calm.path("out")));

    let calls = model.requests().len();
    fs::remove_dir_all(calm.path("out")).unwrap();
    calm.run();
    assert_eq!((calm.task_names(), model.requests().len()), (rough.task_names(), calls));
}

#[test]
fn nothing_survives_a_killed_run_and_a_second_run_is_refused_meanwhile() {
    let (project, mark) = (Project::new(), format!("600.{}", fastrand::u32(..)));
    let test = format!(
        "{NEW_TEST}import os\ndef test_wait(): os.system('setsid sleep {mark} & sleep 600')\n"
    );
    Repo::calc(&project.path("repo")).squash(1, TITLE, &[(SOURCE, FIXED), (TESTS, &test)]);
    project.configure(json!({}));
    let run = project.spawn(&mut project.run_command(), "run.log");
    wait_until("the test has started its daemon", || is_running(&mark));
    assert!(
        Finished::of(&mut project.run_command())
            .expect(2)
            .stderr
            .contains("another `producer run`")
    );
    assert_eq!(
        project.producer(&["status", "--json"]).expect(0).last_event()["stages"]["contrast"]["running"],
        1
    );
    run.signal("KILL");
    wait_until("the daemon is gone", || !is_running(&mark));
}

#[test]
fn a_changed_file_under_the_same_run_id_is_refused() {
    let project = Project::new();
    Repo::calc(&project.path("repo"));
    project.configure(json!({"execution": {"run_id": "mine"}}));
    assert!(project.run().stdout.contains("No merged pull request was found"));
    project.configure(json!({"execution": {"run_id": "mine"}, "output": {"org": "other"}}));
    assert!(Finished::of(&mut project.run_command()).expect(2).stderr.contains("different file"));
}
