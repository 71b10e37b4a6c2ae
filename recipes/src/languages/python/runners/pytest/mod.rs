//! pytest.

mod probes;

use serde_json::json;

use super::common;
use crate::base::text::shell_word;
use crate::base::tree::is_within;
use crate::language::probe::{Probe, Target};
use crate::language::runner::{Abilities, Launcher, Rebuild, TestRunner};
use crate::language::states::States;
use crate::languages::python::runner_choice::PYTEST;
use crate::vocabulary::rules::Profile;
use crate::vocabulary::test_id::TestId;

pub struct Pytest;

impl TestRunner for Pytest {
    fn abilities(&self) -> Abilities {
        Abilities {
            name: PYTEST,
            scripts: &[("run_pytest.py", include_str!("run_pytest.py")), common::PYTHON_HOOKS],
            lists_tests: true,
            chooses_cases: true,
            has_a_file_for_a_unit: true,
            compile_sec: 0,
        }
    }

    fn id<'a>(&self, text: &'a str) -> TestId<'a> {
        TestId::with_case(text, "[", "]")
    }

    fn test_target(&self, path: &str) -> String {
        path.into()
    }

    fn editable_tests<'a>(&self, states: &'a States) -> Box<dyn Fn(TestId) -> bool + 'a> {
        common::editable_tests(states)
    }

    fn rebuild(&self, states: &States) -> Option<Rebuild> {
        common::rebuild(states)
    }

    fn probes(&self, target: &Target) -> Vec<Probe> {
        probes::all(target)
    }

    fn launcher(&self, states: &States, profile: &Profile) -> Launcher {
        let neighbour = states.private.paths().chain(states.start.paths()).find(|path| {
            is_within(path, states.layout.project_dir())
                && states.layout.is_test_module(path)
                && !states.removed.iter().any(|gone| gone == path)
        });
        common::launcher(
            states,
            json!({"arguments": profile.pytest_args, "canaries_beside": neighbour}),
        )
    }

    fn test_command(&self, states: &States, _: &Profile) -> String {
        common::visible_suite(states)
            .fold("python -m pytest".into(), |command, root| command + " " + &shell_word(root))
    }
}
