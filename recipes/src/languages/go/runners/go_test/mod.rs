//! `go test`.

mod probes;

use serde_json::json;

use crate::base::tree::folder_of;
use crate::language::probe::{Probe, Target};
use crate::language::runner::{Abilities, Launcher, Rebuild, TestRunner};
use crate::language::states::States;
use crate::languages::go::layout::HOOKS;
use crate::languages::go::modules::siblings;
use crate::vocabulary::names::RunnerName;
use crate::vocabulary::rules::Profile;
use crate::vocabulary::test_id::TestId;

pub struct GoTest;

impl TestRunner for GoTest {
    fn abilities(&self) -> Abilities {
        Abilities {
            name: RunnerName("go_test"),
            scripts: &[("run_go.py", include_str!("run_go.py"))],
            lists_tests: false,
            chooses_cases: false,
            has_a_file_for_a_unit: false,
            compile_sec: 0,
        }
    }

    /// A subtest is a case.
    fn id<'a>(&self, text: &'a str) -> TestId<'a> {
        TestId::with_case(text, "/", "")
    }

    fn test_target(&self, path: &str) -> String {
        folder_of(path).into()
    }

    fn editable_tests<'a>(&self, _states: &'a States) -> Box<dyn Fn(TestId) -> bool + 'a> {
        Box::new(|_| false)
    }

    fn launcher(&self, states: &States, _profile: &Profile) -> Launcher {
        Launcher {
            hooks: HOOKS.into(),
            options: json!({"siblings": siblings(&states.solved(), states.layout.project_dir())}),
            import_roots: Vec::new(),
            modules: Default::default(),
        }
    }

    fn rebuild(&self, _: &States) -> Option<Rebuild> {
        None
    }

    fn probes(&self, target: &Target) -> Vec<Probe> {
        probes::all(target)
    }

    fn test_command(&self, _: &States, _: &Profile) -> String {
        "go test ./...".into()
    }
}
