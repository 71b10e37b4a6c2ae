//! pytest.

mod probes;

use serde_json::json;

use super::{common, doctests};
use crate::base::text::shell_word;
use crate::base::tree::is_within;
use crate::language::runner::{ANY_SIGN, Launcher, TestRunner};
use crate::language::states::States;
use crate::languages::python::checks::is_place_for_more;
use crate::languages::python::runner_choice::PYTEST;
use crate::vocabulary::{Profile, TestId};

pub const RUNNER: TestRunner = TestRunner {
    name: PYTEST,
    scripts: &[
        ("run_pytest.py", include_str!("run_pytest.py")),
        common::PYTHON_HOOKS,
        common::BLANK,
        doctests::SCRIPT,
    ],
    lists_tests: true,
    chooses_cases: true,
    has_a_file_for_a_unit: true,
    runs_other_projects: false,
    compile_sec: 0,
    launcher,
    id: |text| TestId::with_case(text, "[", "]"),
    case_pattern: ANY_SIGN,
    target_of: |path| path,
    editable_tests: common::editable_tests,
    examples: doctests::examples,
    rebuild: common::rebuild,
    command,
    probes: probes::all,
};

fn launcher(states: &States, profile: &Profile) -> Launcher {
    let neighbour = states.private.paths().chain(states.start.paths()).find(|path| {
        is_within(path, states.layout.project_dir())
            && states.layout.is_test_module(path)
            // The canaries' ids were recorded before a model added any test.
            && !is_place_for_more(path)
            && !states.removed.iter().any(|gone| gone == path)
    });
    let mut files = states.private.iter().chain(states.start.iter()).chain(states.fix.iter());
    let names_running_test = files.any(|(path, file)| {
        states.layout.is_code(path) && file.text().contains("PYTEST_CURRENT_TEST")
    });
    common::launcher(
        states,
        json!({"arguments": profile.pytest_args, "canaries_beside": neighbour, "names_running_test": names_running_test}),
    )
}

fn command(states: &States, _: &Profile) -> String {
    common::visible_suite(states)
        .fold("python -m pytest".into(), |command, root| command + " " + &shell_word(root))
}
