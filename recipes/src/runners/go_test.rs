//! `go test`.

use serde_json::json;

use super::test_runner::{Launcher, TestRunner};
use crate::base::tree::folder_of;
use crate::change::states::States;
use crate::languages::go::environment::siblings;
use crate::languages::go::layout::HOOKS;
use crate::vocabulary::rules::Profile;

pub struct GoTest;

impl TestRunner for GoTest {
    fn test_target(&self, path: &str) -> String {
        folder_of(path).into()
    }

    fn editable_tests<'a>(&self, _states: &'a States) -> Box<dyn Fn(&str) -> bool + 'a> {
        Box::new(|_| false)
    }

    fn launcher(&self, states: &States, _profile: &Profile) -> Launcher {
        Launcher {
            files: &[("run_go.py", include_str!("../../assets/verifier/run_go.py"))],
            hooks: HOOKS.into(),
            options: json!({"siblings": siblings(&states.solved(), states.layout.project_dir())}),
            ..Launcher::default()
        }
    }

    fn test_command(&self, _: &States, _: &Profile) -> String {
        "go test ./...".into()
    }
}
