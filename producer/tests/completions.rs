//! The completion scripts, as a shell meets them.

use std::process::Command;

const PRODUCER: &str = env!("CARGO_BIN_EXE_producer");

/// What bash offers for the last word of `line`.
fn offers(line: &str) -> Vec<String> {
    let script = r#"
        source <("$0" completions bash)
        [[ $(complete -p producer) =~ -F\ ([^ ]+) ]] || exit 1
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        "${BASH_REMATCH[1]}" producer "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}"
    "#;
    let output = Command::new("bash")
        .args(["-c", script, PRODUCER])
        .args(line.split(' '))
        .output()
        .expect("bash is missing: install it");
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8_lossy(&output.stdout).split_whitespace().map(String::from).collect()
}

#[test]
fn bash_completes_commands_flags_and_values() {
    assert_eq!(offers("producer rep"), ["report"]);
    assert_eq!(offers("producer report --max"), ["--max-log-kb", "--max-details-mb"]);
    assert_eq!(offers("producer export --format s"), ["swe-bench"]);
}

#[test]
fn every_shell_gets_a_script_even_where_the_settings_are_broken() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let mut producer = Command::new(PRODUCER);
        producer.args(["completions", shell]).env("SLIPWAY_SETTINGS", "nowhere.yaml");
        let output = producer.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stdout).contains("max-details-mb"), "{shell}");
    }
}
