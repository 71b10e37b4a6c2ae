//! What runs the tests: the cases of GoogleTest, Catch2 and doctest one by one, and CTest the rest.

mod probes;

use serde_json::json;

use crate::base::tree::file_name;
use crate::language::layout::{Role, is_named};
use crate::language::runner::{Launcher, Rebuild, TestRunner};
use crate::language::states::States;
use crate::vocabulary::{Profile, RunnerName, TestId};

/// Names through which a submission would change the build, or stand in for a framework.
const HOOKS: [&str; 12] = [
    "cmakelists.txt",
    "*.cmake",
    "*.gch",
    "*.o",
    "*.a",
    "*.so",
    "gtest",
    "gmock",
    "catch2",
    "catch.hpp",
    "doctest",
    "doctest.h",
];

pub const CTEST: TestRunner = TestRunner {
    name: RunnerName("ctest"),
    scripts: &[
        ("run_ctest.py", include_str!("run_ctest.py")),
        ("cmake_build.py", include_str!("cmake_build.py")),
        ("compiling.py", include_str!("compiling.py")),
        ("frameworks.py", include_str!("frameworks.py")),
    ],
    lists_tests: false,
    chooses_cases: false,
    has_a_file_for_a_unit: true,
    runs_other_projects: false,
    compile_sec: 1200,
    id: |text| TestId::with_last_case(text),
    case_pattern: r"\[[^\[]*\]$",
    target_of: |path| path,
    editable_tests: |_| Box::new(|_| false),
    examples: |_| Box::new(|_| None),
    launcher,
    rebuild: |_, _| Some(Rebuild::by_the_launcher()),
    command: |_, _| "task-cmake test".into(),
    probes: probes::all,
};

fn launcher(states: &States, _: &Profile) -> Launcher {
    let (layout, solved) = (&states.layout, states.solved());
    let source = states.editable_files();
    let is_free = |hook: &&str| {
        !source.iter().flat_map(|path| path.split('/')).any(|part| is_named(hook, file_name(part)))
    };
    Launcher {
        hooks: HOOKS.into_iter().filter(is_free).collect(),
        options: json!({
            "source": source,
            "tests": Vec::from_iter(solved.paths().filter(|path| layout.role(path) == Role::Test && super::layout::is_compiled(path))),
            "changed": Vec::from_iter(states.private.paths().filter(|path| layout.is_test_module(path))),
            "test_roots": layout.test_roots,
        }),
        import_roots: Vec::new(),
        modules: Default::default(),
    }
}
