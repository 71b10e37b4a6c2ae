//! `go test`.

mod probes;

use std::collections::BTreeMap;

use serde_json::json;

use crate::base::tree::folder_of;
use crate::language::fairness::Fairness;
use crate::language::runner::{ANY_SIGN, Launcher, TestRunner};
use crate::language::states::States;
use crate::languages::go::fairness::GO_FAIRNESS;
use crate::languages::go::layout::HOOKS;
use crate::languages::go::modules::{siblings, workspace_of};
use crate::languages::go::tags::variants;
use crate::vocabulary::{Profile, RunnerName, TestId};

pub const GO_TEST: TestRunner = TestRunner {
    name: RunnerName("go_test"),
    scripts: &[
        ("run_go.py", include_str!("run_go.py")),
        ("clashes.go", include_str!("clashes.go")),
    ],
    lists_tests: false,
    chooses_cases: false,
    has_a_file_for_a_unit: false,
    runs_other_projects: true,
    compile_sec: 600,
    // A subtest is a case.
    id: |text| TestId::with_case(text, "/", ""),
    case_pattern: ANY_SIGN,
    target_of: folder_of,
    editable_tests: |_| Box::new(|_| false),
    examples: |_| Box::new(|_| None),
    launcher,
    rebuild: |_, _| None,
    command: |_, _| "go test ./...".into(),
    probes: probes::all,
};

fn launcher(states: &States, _profile: &Profile) -> Launcher {
    let (solved, own) = (states.solved(), states.layout.project_dir());
    let modules = workspace_of(&solved, own).into_iter().chain([own.into()]);
    let modules =
        BTreeMap::from_iter(modules.map(|folder| (folder.clone(), siblings(&solved, &folder))));
    Launcher {
        hooks: HOOKS.into(),
        options: json!({
        "modules": modules,
            "variants": variants(states),
            "changed_tests": GO_FAIRNESS.changed_tests(&states.test_changes()),
        }),
        import_roots: Vec::new(),
        modules: Default::default(),
    }
}
