//! An export with an audited task for each language, and for Python under two test runners.

use serde_json::json;

use super::sample::{Sample, assert_holds};

pub const ARCHIVE: &str = "tasks.tar.zst";

/// `local` builds no Dockerfile, so it must know each line of the stored ones.
fn assert_verified_and_audited(task: &str) {
    let sample = Sample::of("9ec5e8f", ARCHIVE);
    let verified = &sample.events(&format!("verify out/tasks/{task} --sandbox local"))[0];
    let sound = json!({"task": task, "nop": 0.0, "oracle": 1.0, "passed": true, "warnings": []});
    assert_holds(verified, &sound);

    let evidence = format!("out/audits/{task}.json");
    let before = sample.json(&evidence);
    let fresh = "--checks leaks,shortcuts,unfair_tests,instruction --sandbox local --out fresh";
    sample.ask(&format!("audit out/tasks/{task} {fresh}"));
    let now = sample.json(&format!("fresh/{task}.json"));
    assert_holds(&now, &json!({"digest": before["digest"], "passed": true}));
    for check in ["leaks", "shortcuts"] {
        assert!(now["checks"][check]["tried"][0].is_string(), "{now}");
    }

    // The stored evidence is added to.
    sample.ask(&format!("audit out/tasks/{task} --checks instruction --sandbox local"));
    for check in ["rewards", "leaks", "shortcuts", "forgery", "stability"] {
        assert!(before["checks"][check]["tried"][0].is_string(), "{check}");
        assert_holds(&sample.json(&evidence)["checks"][check], &before["checks"][check]);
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
