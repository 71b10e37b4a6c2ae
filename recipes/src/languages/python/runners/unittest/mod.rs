//! `unittest`, and the runners that are built on it, such as Django's.

mod probes;

use serde_json::json;

use super::common::{self, visible_suite};
use crate::base::text::shell_words;
use crate::base::tree::join;
use crate::language::probe::{Probe, Target};
use crate::language::runner::{Abilities, Launcher, Rebuild, TestRunner};
use crate::language::states::States;
use crate::vocabulary::names::RunnerName;
use crate::vocabulary::rules::Profile;
use crate::vocabulary::test_id::TestId;

/// One launcher serves them all. They differ in their `test_args`.
pub struct Unittest(pub RunnerName);

impl TestRunner for Unittest {
    fn abilities(&self) -> Abilities {
        Abilities {
            name: self.0,
            scripts: &[
                ("run_unittest.py", include_str!("run_unittest.py")),
                ("plain_functions.py", include_str!("plain_functions.py")),
                common::PYTHON_HOOKS,
            ],
            lists_tests: true,
            chooses_cases: false,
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
        common::launcher(states, json!({"command": profile.test_args}))
    }

    fn test_command(&self, states: &States, profile: &Profile) -> String {
        let is_folder =
            |root: &&str| states.start.get(&join(states.layout.project_dir(), root)).is_none();
        let words = match (&profile.test_args[..], visible_suite(states).find(is_folder)) {
            ([], Some(folder)) => vec!["-m", "unittest", "discover", "-s", folder],
            ([], None) => vec!["-m", "unittest"],
            (own, _) => own.iter().map(String::as_str).collect(),
        };
        format!("python {}", shell_words(words))
    }
}
