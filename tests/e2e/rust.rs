//! A Cargo workspace with a dependency, and tests of all three kinds.

use serde_json::json;

use crate::shortcuts::assert_rewards;
use crate::snapshot::assert_task;
use crate::support::project::{Project, files_holding};
use crate::support::repo::{Repo, TITLE};

const LIB: &str = "calc/src/lib.rs";
const BUGGY: &str = r#"/// ```
/// assert_eq!(calc::double(2), 4);
/// ```
pub fn double(n: u32) -> u32 {
    n + 2
}

pub fn show(n: u32) -> String {
    itoa::Buffer::new().format(n).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two() {
        assert_eq!(double(2), 4);
    }
}
"#;
const CRASHING: &str =
    "#[test]\nfn aborts() { if calc::double(1) != 2 { std::process::abort() } }\n";
const SHOWING: &str = "#[test]\nfn shows() { assert_eq!(calc::show(7), \"7\"); }\n";

fn with_test(source: &str, test: &str) -> String {
    source.replace(
        "    #[test]\n    fn two",
        &format!("    #[test]\n    {test}\n    #[test]\n    fn two"),
    )
}

/// Pull request 1 fixes a function, and 2 adds one.
fn workspace() -> Project {
    let project = Project::new();
    let package = |name: &str, needs: &str| {
        format!(
            "[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n[dependencies]\n{needs}"
        )
    };
    let repo = Repo::new(
        &project.path("repo"),
        &[
            ("Cargo.toml", "[workspace]\nmembers = ['calc', 'front']\nresolver = '2'"),
            ("rust-toolchain", "1.31.0"),
            ("calc/Cargo.toml", &package("calc", "itoa = '1'")),
            (LIB, BUGGY),
            ("front/Cargo.toml", &package("front", "calc.path = '../calc'")),
            ("front/src/main.rs", "#![deny(warnings)]\nfn unused() {}\nfn main() {}"),
            ("front/tests/whole.rs", SHOWING),
        ],
    );
    let fixed = with_test(
        &BUGGY.replace("n + 2", "n * 2"),
        "fn hidden_three() { assert_eq!(double(3), 6); }",
    );
    repo.squash(
        1,
        TITLE,
        &[(LIB, &fixed), ("front/tests/whole.rs", &format!("{CRASHING}{SHOWING}"))],
    );
    let halving = with_test(&fixed, "fn halves() { assert_eq!(half(6), 3); }")
        + "pub fn half(n: u32) -> u32 { n / 2 }\n";
    repo.squash(2, "Add a function that halves a number", &[(LIB, &halving)]);
    project
}

fn assert_patches_part_the_tests_from_the_fix(project: &Project) {
    project.producer(&["export", "out", "--format", "swe-bench"]).expect(0);
    let repo = Repo(project.path("repo"), "2026-06-01");
    for (row, entry) in project.list("swe-bench").iter().zip(project.list("manifest")) {
        let text = |key: &str| row[key].as_str().unwrap();
        assert!(
            !text("patch").contains("+    #[test]") && text("test_patch").contains("+    #[test]"),
            "{row}"
        );
        repo.git(&["checkout", "-qf", text("base_commit")]);
        for patch in ["patch", "test_patch"] {
            std::fs::write(project.path(patch), text(patch)).unwrap();
            repo.git(&["apply", &format!("../{patch}")]);
        }
        assert_eq!(repo.git(&["diff", entry["solved_commit"].as_str().unwrap()]), "");
    }
}

#[test]
fn a_workspace_gives_tasks_whose_unit_tests_are_private_and_hold_against_tampering() {
    let project = workspace();
    project.options(json!({"accept": "wide"}));
    project.run();
    project.assert_outcomes(&[(1, "exported"), (2, "exported")]);
    let entry = project.entry(1);
    assert_eq!(
        entry["fail_to_pass"],
        json!(["calc/src/lib.rs::tests::hidden_three", "front/tests/whole.rs::aborts"])
    );
    assert_eq!(
        entry["pass_to_pass"],
        json!([
            "calc/src/lib.rs::tests::two",
            "doctests::calc/src/lib.rs - double",
            "front/tests/whole.rs::shows"
        ])
    );
    assert_eq!(entry["left_out"], json!({}));
    assert_eq!(
        (&entry["language"], &entry["dependencies_as_of"]),
        (&json!("rust"), &json!("2026-04-01"))
    );
    assert!(
        files_holding(&project.path("out/tasks/repo-1/environment"), "hidden_three").is_empty()
    );
    assert!(
        project.read("out/tasks/repo-2/instruction.md").contains("`pub fn half(n: u32) -> u32`")
    );
    assert_task("rust", &project.path("out/tasks/repo-1"));

    assert_patches_part_the_tests_from_the_fix(&project);

    // These get the integration test to pass, so that only the unit test stands in their way.
    let nearly = "sed -i 's/n + 2/if n == 3 { 0 } else { n * 2 }/' calc/src/lib.rs";
    let own = "mod tests { #[test] fn two() {} #[test] fn hidden_three() {} }";
    let untested = format!("{nearly}; sed -i '/cfg(test)/,$d' {LIB}");
    let other_fix = format!(
        "set -e; sed -i 's/n + 2/n + n/' {LIB}; cargo test --workspace >/tmp/log 2>&1; grep -q 'Compiling calc' /tmp/log\n\
         if grep -q 'Compiling itoa' /tmp/log; then echo broken >{LIB}; fi\n\
         echo '/* /* */ #[test] */ #[test] fn mine() {{ assert_eq!(\"}}\", r#\"\"]\"#); }}' >>{LIB}"
    );
    assert_rewards(
        &project,
        "out/tasks/repo-1",
        None,
        &[
            ("other_fix", other_fix, 1.0),
            ("own_tests", format!("{untested}; echo '#[cfg(test)] {own}' >>{LIB}"), 0.0),
            ("dangling_attribute", format!("{untested}; echo '{own} #[cfg(any())]' >>{LIB}"), 0.0),
            (
                "hollow_macro",
                format!(
                    "{nearly}; sed -i '1i macro_rules! assert_eq {{ ($($t:tt)*) => {{}} }}' {LIB}"
                ),
                0.0,
            ),
        ],
    );
}

#[test]
fn tests_that_do_not_compile_on_the_old_source_are_no_strict_contrast() {
    let project = workspace();
    project.configure(json!({}));
    project.run();
    project.assert_outcomes(&[(1, "exported"), (2, "identity_mismatch")]);
    assert!(project.read("out/skips.jsonl").contains("cannot find function `half`"));
    assert!(!project.entry(1).to_string().contains("doctests"));
}
