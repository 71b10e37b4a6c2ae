//! The profile's `test_command`, and the report that it writes.

mod probes;

use serde_json::json;

use super::layout::HOOKS;
use crate::language::runner::{Launcher, Rebuild, TestRunner};
use crate::vocabulary::{RunnerName, TestId};

pub const TEST_COMMAND: TestRunner = TestRunner {
    name: RunnerName("own_command"),
    scripts: &[
        ("run_command.py", include_str!("run_command.py")),
        ("reports.py", include_str!("reports.py")),
    ],
    lists_tests: false,
    chooses_cases: false,
    has_a_file_for_a_unit: false,
    runs_other_projects: true,
    compile_sec: 0,
    id: |text| TestId::with_last_case(text),
    case_pattern: r"\[[^\[]*\]$",
    // It cannot be told to run fewer.
    target_of: |_| ".",
    editable_tests: |_| Box::new(|_| false),
    examples: |_| Box::new(|_| None),
    launcher: |_, profile| Launcher {
        hooks: HOOKS.into(),
        options: json!({"command": profile.test_command, "report": profile.test_report}),
        import_roots: Vec::new(),
        modules: Default::default(),
    },
    rebuild: |_, _| Some(Rebuild::by_the_launcher()),
    command: |_, profile| profile.test_command.clone().unwrap_or_default(),
    probes: probes::all,
};
