//! `cargo test`.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::test_runner::{Launcher, TestRunner};
use crate::base::text::words;
use crate::base::tree::{file_name, folder_of};
use crate::change::states::States;
use crate::languages::rust::environment::feature_option;
use crate::languages::rust::syntax::{TEST_ATTRIBUTE, split};
use crate::project::layout::Role;
use crate::vocabulary::report::unit_of;
use crate::vocabulary::rules::Profile;

/// The unit of every doctest's id.
pub const DOCTESTS: &str = "doctests";

pub struct Cargo;

impl TestRunner for Cargo {
    fn editable_tests<'a>(&self, states: &'a States) -> Box<dyn Fn(&str) -> bool + 'a> {
        let private = LazyCell::new(|| words_of_private_tests(states));
        // A unit test that no private text names was written, or generated, by the source itself.
        Box::new(move |id| {
            unit_of(id) == DOCTESTS
                || (states.layout.role(unit_of(id)) != Role::Test
                    && !private.contains(id.rsplit("::").next().unwrap_or(id)))
        })
    }

    fn launcher(&self, states: &States, profile: &Profile) -> Launcher {
        let solved = states.solved();
        let with_tests = solved.iter().filter(|(path, file)| {
            states.layout.is_test_module(path)
                && (file_name(folder_of(path)) == "tests" || file.text().contains("test]"))
        });
        Launcher {
            files: &[
                ("run_cargo.py", include_str!("../../assets/verifier/run_cargo.py")),
                ("inline_tests.py", include_str!("../../assets/verifier/inline_tests.py")),
            ],
            hooks: vec!["cargo.toml", "cargo.lock", ".cargo"],
            options: json!({
                "features": profile.features.clone().unwrap_or_default(),
                "test_attribute": TEST_ATTRIBUTE,
                "inline_tests": inline_tests(states),
                "test_files": Vec::from_iter(with_tests.map(|(path, _)| path)),
            }),
            ..Launcher::default()
        }
    }

    fn compile_sec(&self) -> u64 {
        600
    }

    fn test_command(&self, _: &States, profile: &Profile) -> String {
        format!("cargo test --workspace{}", feature_option(profile.features.iter().flatten()))
    }
}

/// Every word in the tests that the verifier supplies.
fn words_of_private_tests(states: &States) -> BTreeSet<String> {
    let solved = states.solved();
    let files = solved.iter().filter(|(path, _)| states.layout.is_test_module(path));
    let texts = files.map(|(_, file)| file.text().into_owned());
    let texts: Vec<String> = texts.chain(inline_tests(states).into_values()).collect();
    texts.iter().flat_map(|text| words(text)).map(String::from).collect()
}

/// The solved state's tests inside those source files that the learner starts with.
pub fn inline_tests(states: &States) -> BTreeMap<String, String> {
    let tests_in = |path: String| {
        let old = states.start.get(&path).filter(|_| !states.deleted.contains(&path))?;
        let text = states.fix.get(&path).unwrap_or(old).text();
        // Every test attribute has this word, and parsing is slow.
        let tests = text.contains("test").then(|| split(&text).tests)?;
        (!tests.is_empty()).then_some((path, tests))
    };
    let files = states.editable_files().into_iter();
    files.filter(|path| states.layout.is_code(path)).filter_map(tests_in).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::states::states_of;

    const OLD: &str =
        "pub struct Pad { pub left: u8 }\n#[cfg(test)]\nmod tests { #[test] fn old() {} }\n";

    fn states(new: &str) -> States {
        states_of(&[("Cargo.toml", ""), ("src/lib.rs", OLD)], &[("src/lib.rs", new)])
    }

    #[test]
    fn a_change_inside_a_test_module_is_a_test_change_alone() {
        let states = states(&OLD.replace("{} }", "{} #[test] fn new() {} fn help() {} }"));
        assert!(states.source_changes().is_empty());
        assert_eq!(
            states.layout.support().fairness.changed_tests(&states.test_changes()),
            ["new".to_owned()].into()
        );
        let is_editable = Cargo.editable_tests(&states);
        assert!(!is_editable("src/lib.rs::tests::new") && !is_editable("src/lib.rs::tests::old"));
        assert!(
            is_editable("src/lib.rs::made::by_macro") && is_editable("doctests::src/lib.rs - new")
        );
    }
}
