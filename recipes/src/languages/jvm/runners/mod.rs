//! What runs the tests. One launcher serves both build tools, and every framework that a module has.

mod probes;

use serde_json::json;

use super::layout::HOOKS;
use super::project::{GRADLE, MAVEN, Plan};
use crate::base::text::shell_words;
use crate::base::tree::below;
use crate::language::runner::{Launcher, TestRunner};
use crate::language::states::States;
use crate::language::toolchain::Trees;
use crate::vocabulary::{RunnerName, TestId};

pub const ALL: [TestRunner; 2] = [
    TestRunner {
        name: MAVEN,
        launcher: |states, _| launcher(MAVEN, states),
        command: |states, _| command(MAVEN, states),
        ..RUNNER
    },
    RUNNER,
];

const RUNNER: TestRunner = TestRunner {
    name: GRADLE,
    scripts: &[
        ("run_jvm.py", include_str!("run_jvm.py")),
        ("jvm_build.py", include_str!("jvm_build.py")),
        ("class_files.py", include_str!("class_files.py")),
        ("Tests.java", include_str!("Tests.java")),
        ("OnPlatform.java", include_str!("OnPlatform.java")),
        ("OnJUnit4.java", include_str!("OnJUnit4.java")),
        ("OnTestNg.java", include_str!("OnTestNg.java")),
    ],
    lists_tests: false,
    chooses_cases: false,
    has_a_file_for_a_unit: true,
    runs_other_projects: false,
    compile_sec: 900,
    id: |text| TestId::with_last_case(text),
    case_pattern: r"\[\d+\]$",
    target_of: |path| path,
    editable_tests: |_| Box::new(|_| false),
    examples: |_| Box::new(|_| None),
    launcher: |states, _| launcher(GRADLE, states),
    rebuild: |_, _| None,
    command: |states, _| command(GRADLE, states),
    probes: probes::all,
};

fn plan(tool: RunnerName, states: &States) -> Plan {
    Plan::of(
        &Trees { layout: &states.layout, start: &states.start, solved: &states.solved() },
        Some(tool),
    )
}

fn launcher(tool: RunnerName, states: &States) -> Launcher {
    Launcher {
        hooks: HOOKS.into(),
        options: json!({
            "modules": plan(tool, states).modules,
            "private": Vec::from_iter(states.private.paths()),
            "test_roots": states.layout.test_roots,
        }),
        import_roots: Vec::new(),
        modules: Default::default(),
    }
}

/// Other modules than the changed ones need not have been fetched for.
fn command(tool: RunnerName, states: &States) -> String {
    let plan = plan(tool, states);
    let modules = Vec::from_iter(plan.modules.iter().filter_map(|own| below(&plan.folder, own)));
    match (tool, &modules[..]) {
        (MAVEN, [] | ["."]) => "mvn test".into(),
        (MAVEN, _) => shell_words(["mvn", "test", "-am", "-pl", &modules.join(",")]),
        (_, [first, ..]) if *first != "." => shell_words(["gradle", "-p", first, "test"]),
        _ => "gradle test".into(),
    }
}
