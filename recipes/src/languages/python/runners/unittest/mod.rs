//! `unittest`, and the runners that are built on it, such as Django's.

mod probes;

use serde_json::json;

use super::common::{self, visible_suite};
use super::doctests;
use crate::base::text::shell_words;
use crate::base::tree::join;
use crate::language::runner::{ANY_SIGN, TestRunner};
use crate::language::states::States;
use crate::languages::python::runner_choice::{DJANGO, UNITTEST};
use crate::vocabulary::{Profile, TestId};

pub const RUNNER: TestRunner = TestRunner {
    name: UNITTEST,
    scripts: &[
        ("run_unittest.py", include_str!("run_unittest.py")),
        ("plain_functions.py", include_str!("plain_functions.py")),
        common::PYTHON_HOOKS,
        common::BLANK,
        doctests::SCRIPT,
    ],
    lists_tests: true,
    chooses_cases: false,
    has_a_file_for_a_unit: true,
    runs_other_projects: false,
    compile_sec: 0,
    launcher: |states, profile| {
        common::launcher(
            states,
            json!({"command": profile.test_args, "names": states.layout.test_patterns}),
        )
    },
    id: |text| TestId::with_case(text, "[", "]"),
    case_pattern: ANY_SIGN,
    target_of: |path| path,
    editable_tests: common::editable_tests,
    examples: doctests::examples,
    rebuild: common::rebuild,
    command,
    probes: probes::all,
};

/// It differs only in its `test_args`.
pub const DJANGO_RUNNER: TestRunner = TestRunner { name: DJANGO, ..RUNNER };

fn command(states: &States, profile: &Profile) -> String {
    let is_folder =
        |root: &&str| states.start.get(&join(states.layout.project_dir(), root)).is_none();
    let words = match (&profile.test_args[..], visible_suite(states).find(is_folder)) {
        ([], Some(folder)) => vec!["-m", "unittest", "discover", "-s", folder],
        ([], None) => vec!["-m", "unittest"],
        (own, _) => own.iter().map(String::as_str).collect(),
    };
    let own_names = states
        .layout
        .test_patterns
        .last()
        .filter(|own| !own.starts_with("test") && *own != "*_test.py");
    let names = own_names.filter(|_| words.contains(&"discover") && profile.test_args.is_empty());
    let names = names.into_iter().flat_map(|own| ["-p", own]);
    format!("python {}", shell_words(words.into_iter().chain(names)))
}
