//! Having a test here also makes `cargo test` build the binary that the end-to-end tests run.

use std::process::Command;

#[test]
fn bad_usage_exits_with_2_and_says_why() {
    for (arguments, complaint) in [
        (&["run"][..], "<REPO>"),
        (&["run", "./nowhere"], "not a folder, a git URL or OWNER/NAME"),
        (&["run", "--config", "nowhere.yaml"], "nowhere.yaml: cannot be read"),
        (&["plan", "a/b", "--recipe", "swe_gem"], "did you mean `swe_gen`?"),
        (&["status"], "no campaign has been run"),
        (&["verify", "src"], "holds no task"),
    ] {
        let output = Command::new(env!("CARGO_BIN_EXE_producer")).args(arguments).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{arguments:?}: {stderr}");
        assert!(stderr.contains(complaint), "{arguments:?}: {stderr}");
    }
}
