//! What all of Python's test runners share.

use crate::base::tree::is_within;
use crate::language::layout::Role;
use crate::language::runner::{Launcher, Rebuild, TestFilter};
use crate::language::states::States;
use crate::languages::python::modules::{NATIVE, import_roots, is_code, name_below};
use crate::languages::python::native;
use crate::languages::python::pytest_settings::SETTINGS_FILES;

/// Names, besides the settings files, that pytest or Python load without being asked to.
const HOOKS: [&str; 13] = [
    "conftest",
    "conftest.*",
    "sitecustomize*",
    "usercustomize*",
    "*.pth",
    "*.dist-info",
    "*.egg-info",
    "*.egg-link",
    "*.egg",
    "__pycache__",
    "*.pyc",
    "*.pyo",
    "*.so",
];
const REBUILD_TIMEOUT_SEC: u64 = 900;
pub const BLANK: (&str, &str) = ("verifier_blank.py", include_str!("verifier_blank.py"));
pub const PYTHON_HOOKS: (&str, &str) = ("python_hooks.py", include_str!("python_hooks.py"));

pub fn editable_tests(states: &States) -> TestFilter<'_> {
    Box::new(|id| states.layout.role(id.unit) == Role::Source)
}

pub fn launcher(states: &States, mut options: serde_json::Value) -> Launcher {
    options["docstrings"] = serde_json::json!(super::doctests::outlines(states));
    let import_roots = import_roots(&states.layout, &states.start);
    let top_module = |path: &String| {
        let module = name_below(&import_roots, path);
        module.split('.').next().unwrap_or(&module).to_owned()
    };
    let modules =
        states.editable_files().iter().filter(|path| is_code(path)).map(top_module).collect();
    Launcher { hooks: [&HOOKS[..], &SETTINGS_FILES].concat(), modules, import_roots, options }
}

pub fn rebuild(states: &States, _has_build_steps: bool) -> Option<Rebuild> {
    native::is_compiled(&states.layout, &states.start).then(|| Rebuild {
        command: native::REBUILD.into(),
        endings: NATIVE.map(String::from).into(),
        timeout_sec: REBUILD_TIMEOUT_SEC,
    })
}

/// The parts of the suite that the learner has, from the project's folder.
pub fn visible_suite(states: &States) -> impl Iterator<Item = &str> {
    let exists = |root: &&String| states.start.paths().any(|path| is_within(path, root));
    states.layout.suite.iter().filter(exists).filter_map(|root| states.layout.in_project(root))
}
