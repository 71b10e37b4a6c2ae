//! Having a test here also makes `cargo test` build the binary that the end-to-end tests run.

use std::process::Command;

#[test]
fn both_names_give_the_version_and_examples_of_their_own() {
    for (name, path) in
        [("producer", env!("CARGO_BIN_EXE_producer")), ("slipway", env!("CARGO_BIN_EXE_slipway"))]
    {
        let said = |arguments: &[&str]| {
            String::from_utf8(Command::new(path).args(arguments).output().unwrap().stdout).unwrap()
        };
        assert_eq!(said(&["--version"]), format!("{name} {}\n", env!("CARGO_PKG_VERSION")));
        assert!(
            said(&["dataset", "build", "--help"])
                .contains(&format!("\n  {name} dataset build out"))
        );
    }
}

#[test]
fn bad_usage_exits_with_2_and_says_why() {
    for (arguments, complaint) in [
        (&["run"][..], "<REPO|"),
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
