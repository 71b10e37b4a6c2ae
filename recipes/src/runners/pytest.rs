//! pytest.

use serde_json::json;

use super::test_runner::{Launcher, Rebuild, TestRunner};
use crate::base::text::shell_word;
use crate::base::tree::is_within;
use crate::change::states::States;
use crate::languages::python::modules::{import_roots, is_code, name_below};
use crate::languages::python::native;
use crate::languages::python::pytest_settings::SETTINGS_FILES;
use crate::project::layout::Role;
use crate::vocabulary::report::unit_of;
use crate::vocabulary::rules::Profile;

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

pub const PYTHON_HOOKS: (&str, &str) =
    ("python_hooks.py", include_str!("../../assets/verifier/python_hooks.py"));

pub struct Pytest;

impl TestRunner for Pytest {
    fn editable_tests<'a>(&self, states: &'a States) -> Box<dyn Fn(&str) -> bool + 'a> {
        Box::new(|id| states.layout.role(unit_of(id)) == Role::Source)
    }

    fn launcher(&self, states: &States, profile: &Profile) -> Launcher {
        let import_roots = import_roots(&states.layout, &states.start);
        let top_module = |path: &String| {
            let module = name_below(&import_roots, path);
            module.split('.').next().unwrap_or(&module).to_owned()
        };
        let files = states.editable_files();
        let neighbour = states.private.paths().chain(states.start.paths()).find(|path| {
            is_within(path, states.layout.project_dir())
                && states.layout.is_test_module(path)
                && !states.removed.iter().any(|gone| gone == path)
        });
        Launcher {
            files: &[
                ("run_pytest.py", include_str!("../../assets/verifier/run_pytest.py")),
                PYTHON_HOOKS,
            ],
            hooks: [&HOOKS[..], &SETTINGS_FILES].concat(),
            modules: files.iter().filter(|path| is_code(path)).map(top_module).collect(),
            import_roots,
            options: json!({"arguments": profile.pytest_args, "canaries_beside": neighbour}),
        }
    }

    fn rebuild(&self, states: &States) -> Option<Rebuild> {
        native::is_compiled(&states.layout, &states.start).then(|| Rebuild {
            command: native::REBUILD.into(),
            endings: native::ENDINGS.map(String::from).into(),
            timeout_sec: REBUILD_TIMEOUT_SEC,
        })
    }

    fn can_list_tests_later(&self) -> bool {
        true
    }

    fn can_choose_cases(&self) -> bool {
        true
    }

    fn test_command(&self, states: &States, _: &Profile) -> String {
        visible_suite(states)
            .fold("python -m pytest".into(), |command, root| command + " " + &shell_word(root))
    }
}

/// The parts of the suite that the learner has, from the project's folder.
pub fn visible_suite(states: &States) -> impl Iterator<Item = &str> {
    let exists = |root: &&String| states.start.paths().any(|path| is_within(path, root));
    states.layout.suite.iter().filter(exists).filter_map(|root| states.layout.in_project(root))
}
