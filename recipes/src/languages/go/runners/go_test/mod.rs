//! `go test`.

mod probes;

use serde_json::json;

use crate::base::tree::folder_of;
use crate::language::runner::{Launcher, TestRunner};
use crate::language::states::States;
use crate::languages::go::layout::HOOKS;
use crate::languages::go::modules::siblings;
use crate::vocabulary::{Profile, RunnerName, TestId};

pub const GO_TEST: TestRunner = TestRunner {
    name: RunnerName("go_test"),
    scripts: &[("run_go.py", include_str!("run_go.py"))],
    lists_tests: false,
    chooses_cases: false,
    has_a_file_for_a_unit: false,
    compile_sec: 0,
    // A subtest is a case.
    id: |text| TestId::with_case(text, "/", ""),
    target_of: folder_of,
    editable_tests: |_| Box::new(|_| false),
    launcher,
    rebuild: |_| None,
    command: |_, _| "go test ./...".into(),
    probes: probes::all,
};

fn launcher(states: &States, _profile: &Profile) -> Launcher {
    Launcher {
        hooks: HOOKS.into(),
        options: json!({"siblings": siblings(&states.solved(), states.layout.project_dir())}),
        import_roots: Vec::new(),
        modules: Default::default(),
    }
}
