//! Having a test here also makes `cargo test` build the binaries that the end-to-end tests run.

use std::process::Command;

#[test]
fn bad_usage_exits_with_2_and_says_why() {
    for (binary, arguments, complaint) in [
        (env!("CARGO_BIN_EXE_worker"), &["--stages", "export"][..], "possible values: source,"),
        (env!("CARGO_BIN_EXE_worker"), &[], "a fleet needs SLIPWAY_REDIS_URL"),
        (env!("CARGO_BIN_EXE_collector"), &[], "a fleet needs SLIPWAY_REDIS_URL"),
    ] {
        let output = Command::new(binary).env_clear().args(arguments).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{stderr}");
        assert!(stderr.contains(complaint), "{stderr}");
    }
}
