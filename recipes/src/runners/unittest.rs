//! `unittest`, and the runners that are built on it, such as Django's.

use serde_json::json;

use super::pytest::{PYTHON_HOOKS, Pytest, visible_suite};
use super::test_runner::{Launcher, TestRunner};
use crate::base::text::shell_words;
use crate::base::tree::join;
use crate::change::states::States;
use crate::vocabulary::rules::Profile;

pub struct Unittest;

impl TestRunner for Unittest {
    fn editable_tests<'a>(&self, states: &'a States) -> Box<dyn Fn(&str) -> bool + 'a> {
        Pytest.editable_tests(states)
    }

    fn launcher(&self, states: &States, profile: &Profile) -> Launcher {
        Launcher {
            files: &[
                ("run_unittest.py", include_str!("../../assets/verifier/run_unittest.py")),
                ("plain_functions.py", include_str!("../../assets/verifier/plain_functions.py")),
                PYTHON_HOOKS,
            ],
            options: json!({"command": profile.test_args}),
            ..Pytest.launcher(states, profile)
        }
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
