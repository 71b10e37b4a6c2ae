//! The profile of Python projects tested with pytest.

mod environment;
mod fairness;
pub mod interpreter;
mod layout;
mod probes;
pub mod requirements;
pub mod settings;
mod setup_call;
mod syntax;
pub mod version;

use std::collections::BTreeSet;

use serde_json::json;

use crate::audit::Subject;
use crate::audit::probes::Probe;
use crate::contrast::Contrast;
use crate::diff::FileChange;
use crate::environment::{Origin, Resolution};
use crate::fairness::NewName;
use crate::language::LanguageProfile;
use crate::layout::{Layout, Role};
use crate::plan::BuildPlan;
use crate::report::unit_of;
use crate::rules::Profile;
use crate::states::States;
use crate::syntax::{Grammar, Node};
use crate::task::verifier::Launcher;
use crate::text::shell_word;
use crate::tree::{FileTree, is_within};
use crate::verdict::Verdict;

/// Names, besides the settings files, through which pytest or Python would run or believe
/// something unasked.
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

pub struct Python;

impl LanguageProfile for Python {
    fn manifests(&self) -> &'static [&'static str] {
        &["pyproject.toml", "setup.py"]
    }

    fn layout(&self, paths: &[&str], settings: &FileTree, profile: &Profile) -> Layout {
        layout::detect(paths, settings, profile)
    }

    fn is_code(&self, path: &str) -> bool {
        layout::is_code(path)
    }

    fn serves_tests(&self, name: &str) -> bool {
        name == "conftest.py"
    }

    fn is_test_module(&self, layout: &Layout, path: &str) -> bool {
        layout::is_test_module(layout, path)
    }

    fn grammar(&self) -> Grammar {
        tree_sitter_python::LANGUAGE.into()
    }

    fn is_prose(&self, node: Node, _text: &str) -> bool {
        syntax::is_prose(node)
    }

    fn plainly_differ(&self, old: &str, new: &str) -> bool {
        syntax::plainly_differ(old, new)
    }

    fn logic_lines<'a>(&self, text: &'a str) -> Vec<&'a str> {
        syntax::logic_lines(text)
    }

    fn defined_names(&self, text: &str) -> Vec<String> {
        syntax::definitions(text).into_iter().map(|definition| definition.name).collect()
    }

    fn changed_tests(&self, changes: &[FileChange]) -> BTreeSet<String> {
        let functions = fairness::changed_uses(changes).functions.into_iter();
        functions.filter(|name| name.starts_with("test")).collect()
    }

    fn editable_tests<'a>(&self, states: &'a States) -> Box<dyn Fn(&str) -> bool + 'a> {
        Box::new(|id| states.layout.role(unit_of(id)) == Role::Source)
    }

    fn new_names(&self, states: &States, contrast: &Contrast) -> Verdict<Vec<NewName>> {
        fairness::new_names(states, contrast)
    }

    fn base(&self, image: &str) -> BuildPlan {
        environment::base(image)
    }

    fn resolutions(&self, states: &States, profile: &Profile, origin: &Origin) -> Vec<Resolution> {
        environment::resolutions(states, profile, origin)
    }

    fn launcher(&self, states: &States, profile: &Profile) -> Launcher {
        let top_module = |path: &String| {
            let module = layout::module_name(&states.layout, path, &states.start);
            module.split('.').next().unwrap_or(&module).to_owned()
        };
        let files = states.editable_files();
        let neighbour = states.private.paths().chain(states.start.paths()).find(|path| {
            states.layout.is_test_module(path) && !states.removed.iter().any(|gone| gone == path)
        });
        Launcher {
            files: &[("run_pytest.py", include_str!("../../assets/verifier/run_pytest.py"))],
            hooks: [&HOOKS[..], &settings::SETTINGS_FILES].concat(),
            import_roots: layout::import_roots(&states.layout, &states.start),
            modules: files.iter().filter(|path| self.is_code(path)).map(top_module).collect(),
            options: json!({"arguments": profile.pytest_args, "canaries_beside": neighbour}),
        }
    }

    fn has_later_clock(&self) -> bool {
        true
    }

    fn probes(&self, subject: &Subject) -> Vec<Probe> {
        probes::all(subject)
    }

    fn test_command(&self, states: &States) -> String {
        let exists = |root: &&String| states.start.paths().any(|path| is_within(path, root));
        let suite = states.layout.suite.iter().filter(exists);
        suite.fold("python -m pytest".into(), |command, root| command + " " + &shell_word(root))
    }
}
