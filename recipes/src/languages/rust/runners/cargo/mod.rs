//! `cargo test`.

mod doctests;
mod inline;
mod probes;

use std::cell::LazyCell;
use std::collections::BTreeSet;

use serde_json::json;

use crate::base::text::words;
use crate::base::tree::{file_name, folder_of};
use crate::language::fairness::Fairness;
use crate::language::layout::Role;
use crate::language::runner::{ANY_SIGN, Launcher, TestFilter, TestRunner};
use crate::language::states::States;
use crate::languages::rust::fairness::RUST_FAIRNESS;
use crate::languages::rust::gates::variants;
use crate::languages::rust::manifests::{feature_option, own_harnesses, variables};
use crate::languages::rust::syntax::TEST_ATTRIBUTE;
use crate::pattern;
use crate::vocabulary::{Profile, RunnerName, TestId};
pub use inline::inline_tests;

pub const CARGO: TestRunner = TestRunner {
    name: RunnerName("cargo"),
    scripts: &[
        ("run_cargo.py", include_str!("run_cargo.py")),
        ("cargo_build.py", include_str!("cargo_build.py")),
        ("inline_tests.py", include_str!("inline_tests.py")),
        ("rust_text.py", include_str!("rust_text.py")),
    ],
    lists_tests: false,
    chooses_cases: false,
    has_a_file_for_a_unit: false,
    runs_other_projects: false,
    compile_sec: 600,
    id: |text| TestId::without_case(text),
    case_pattern: ANY_SIGN,
    target_of: |path| path,
    editable_tests,
    examples: doctests::examples,
    launcher,
    rebuild: |_, _| None,
    command,
    probes: probes::all,
};

fn editable_tests(states: &States) -> TestFilter<'_> {
    let private = LazyCell::new(|| {
        let text = text_of_private_tests(states);
        let functions =
            pattern!(r"\bfn\s+(\w+)").captures_iter(&text).map(|found| found[1].to_owned());
        (BTreeSet::from_iter(words(&text).map(String::from)), BTreeSet::from_iter(functions))
    });
    // A unit test that no private text names was written, or generated, by the source itself. An
    // attribute that makes many tests of one function puts them in a module of its name.
    Box::new(move |id| {
        let is_private = || {
            let (words, functions) = &*private;
            words.contains(id.function())
                || id.name.rsplit("::").nth(1).is_some_and(|module| functions.contains(module))
        };
        states.layout.role(id.unit) != Role::Test && !is_private()
    })
}

fn launcher(states: &States, profile: &Profile) -> Launcher {
    let solved = states.solved();
    let with_tests = solved.iter().filter(|(path, file)| {
        states.layout.is_test_module(path)
            && (file_name(folder_of(path)) == "tests" || file.text().contains("test]"))
    });
    let (features, inline) = (profile.features.clone().unwrap_or_default(), inline_tests(states));
    Launcher {
        hooks: vec!["cargo.toml", "cargo.lock", ".cargo"],
        options: json!({
            "features": features,
            "variants": variants(states, &features),
            "variables": variables(&solved, states.layout.project_dir()),
            "own_harnesses": own_harnesses(&solved),
            "changed_tests": RUST_FAIRNESS.changed_tests(&states.test_changes()),
            "test_attribute": TEST_ATTRIBUTE,
            "inline_tests": inline,
            "test_macros": BTreeSet::from_iter(inline.values().flat_map(|own| own.macro_names())),
            "doctests": doctests::items(states),
            "test_files": Vec::from_iter(with_tests.map(|(path, _)| path)),
        }),
        import_roots: Vec::new(),
        modules: BTreeSet::new(),
    }
}

fn command(_: &States, profile: &Profile) -> String {
    format!("cargo test --workspace{}", feature_option(profile.features.iter().flatten()))
}

/// All the tests that the verifier supplies.
fn text_of_private_tests(states: &States) -> String {
    let solved = states.solved();
    let files = solved.iter().filter(|(path, _)| states.layout.is_test_module(path));
    let inline = inline_tests(states).into_values().map(|own| own.macros + &own.tests);
    files.map(|(_, file)| file.text().into_owned() + "\n").chain(inline).collect()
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
            is_editable("src/lib.rs::made::by_macro")
                && !is_editable("src/lib.rs::tests::new::case_1")
        );
    }
}
