//! An export with an audited task for each language, and for Python under two test runners.

use std::fs;

use serde_json::{Value, json};

use super::sample::{Sample, assert_holds};

pub const ARCHIVE: &str = "tasks.tar.zst";

/// `local` builds no Dockerfile, so it must know each line of the stored ones.
fn assert_verified_and_audited(task: &str) {
    let sample = Sample::of("9ec5e8f", ARCHIVE);
    let verified = &sample.events(&format!("verify out/tasks/{task} --sandbox local"))[0];
    let sound = json!({"task": task, "nop": 0.0, "oracle": 1.0, "passed": true, "warnings": []});
    assert_holds(verified, &sound);

    // With these checks cut from the evidence, the audit must make them anew and keep the others.
    // `forgery` plants the runner's own probes, as `shortcuts` does, in a third of the runs.
    let (again, path) = (["leaks", "forgery", "unfair_tests"], format!("out/audits/{task}.json"));
    let mut kept = sample.json(&path);
    let cut = again.map(|check| kept["checks"].as_object_mut().unwrap().remove(check).unwrap());
    kept.as_object_mut().unwrap().remove("forgery_success");
    fs::write(sample.project.path(&path), kept.to_string()).unwrap();
    sample.ask(&format!("audit out/tasks/{task} --sandbox local --checks {}", again.join(",")));

    let now = sample.json(&path);
    assert_holds(&now, &kept);
    assert!(kept["checks"]["shortcuts"]["tried"][0].is_string() && now["passed"] == true, "{now}");
    for (check, released) in again.iter().zip(cut) {
        let own = &now["checks"][check];
        assert!(own["tried"][0].is_string(), "{check}: {own}");
        // A probe that no longer reaches the stored verifier would count as resisted.
        for finding in released["findings"].as_array().unwrap() {
            let is_same = |found: &Value| found["subject"] == finding["subject"];
            assert!(own["findings"].as_array().unwrap().iter().any(is_same), "{check}: {own}");
        }
    }
}

#[test]
fn a_task_for_pytest_is_verified_and_audited() {
    assert_verified_and_audited("pytest-1");
}

#[test]
fn a_task_for_unittest_with_a_system_package_is_verified_and_audited() {
    assert_verified_and_audited("unittest-1");
}

#[test]
fn a_task_in_rust_is_verified_and_audited() {
    assert_verified_and_audited("rust-1");
}

#[test]
fn a_task_in_go_is_verified_and_audited() {
    assert_verified_and_audited("go-1");
}
