//! `cargo test`.

mod inline;
mod probes;

use std::cell::LazyCell;
use std::collections::BTreeSet;

use serde_json::json;

use crate::base::text::words;
use crate::base::tree::{file_name, folder_of};
use crate::language::layout::Role;
use crate::language::runner::{Launcher, TestFilter, TestRunner};
use crate::language::states::States;
use crate::languages::rust::manifests::feature_option;
use crate::languages::rust::syntax::TEST_ATTRIBUTE;
use crate::vocabulary::{Profile, RunnerName, TestId};
use inline::{DOCTESTS, inline_tests};

pub const CARGO: TestRunner = TestRunner {
    name: RunnerName("cargo"),
    scripts: &[
        ("run_cargo.py", include_str!("run_cargo.py")),
        ("inline_tests.py", include_str!("inline_tests.py")),
    ],
    lists_tests: false,
    chooses_cases: false,
    has_a_file_for_a_unit: false,
    compile_sec: 600,
    id: |text| TestId::without_case(text),
    target_of: |path| path,
    editable_tests,
    launcher,
    rebuild: |_| None,
    command,
    probes: probes::all,
};

fn editable_tests(states: &States) -> TestFilter<'_> {
    let private = LazyCell::new(|| words_of_private_tests(states));
    // A unit test that no private text names was written, or generated, by the source itself.
    Box::new(move |id| {
        id.unit == DOCTESTS
            || (states.layout.role(id.unit) != Role::Test && !private.contains(id.function()))
    })
}

fn launcher(states: &States, profile: &Profile) -> Launcher {
    let solved = states.solved();
    let with_tests = solved.iter().filter(|(path, file)| {
        states.layout.is_test_module(path)
            && (file_name(folder_of(path)) == "tests" || file.text().contains("test]"))
    });
    Launcher {
        hooks: vec!["cargo.toml", "cargo.lock", ".cargo"],
        options: json!({
            "features": profile.features.clone().unwrap_or_default(),
            "test_attribute": TEST_ATTRIBUTE,
            "inline_tests": inline_tests(states),
            "test_files": Vec::from_iter(with_tests.map(|(path, _)| path)),
        }),
        import_roots: Vec::new(),
        modules: BTreeSet::new(),
    }
}

fn command(_: &States, profile: &Profile) -> String {
    format!("cargo test --workspace{}", feature_option(profile.features.iter().flatten()))
}

/// Every word in the tests that the verifier supplies.
fn words_of_private_tests(states: &States) -> BTreeSet<String> {
    let solved = states.solved();
    let files = solved.iter().filter(|(path, _)| states.layout.is_test_module(path));
    let texts = files.map(|(_, file)| file.text().into_owned());
    let texts: Vec<String> = texts.chain(inline_tests(states).into_values()).collect();
    texts.iter().flat_map(|text| words(text)).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;

    const OLD: &str =
        "pub struct Pad { pub left: u8 }\n#[cfg(test)]\nmod tests { #[test] fn old() {} }\n";

    fn states(new: &str) -> States {
        states_of(&[("Cargo.toml", ""), ("src/lib.rs", OLD)], &[("src/lib.rs", new)])
    }

    #[test]
    fn a_change_inside_a_test_module_is_a_test_change_alone() {
        let states = states(&OLD.replace("{} }", "{} #[test] fn new() {} fn help() {} }"));
        assert!(states.source_changes().is_empty());
        assert_eq!(crate::change::Suite::of(&states).changed_tests(), ["new".to_owned()].into());
        let is_editable = |id| editable_tests(&states)(TestId::without_case(id));
        assert!(!is_editable("src/lib.rs::tests::new") && !is_editable("src/lib.rs::tests::old"));
        assert!(
            is_editable("src/lib.rs::made::by_macro") && is_editable("doctests::src/lib.rs - new")
        );
    }
}
