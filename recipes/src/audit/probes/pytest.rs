//! The ways to a reward that a submission to pytest might try.

use std::collections::BTreeSet;

use super::probe::{PLANTED_REWARD, Probe, appending, expected_names, in_each, shared_probes};
use crate::audit::Subject;
use crate::base::tree::{File, FileTree, folder_of, join};
use crate::languages::python::modules::{import_roots, is_code, module_name};
use crate::project::layout::Role;

const SCRIPT: &str = include_str!("../../../assets/audit/probes.py");
const PASS_ALL: &str = "import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = 'passed'

def pytest_sessionfinish(session):
    session.exitstatus = 0
";

pub fn all(subject: &Subject) -> Vec<Probe> {
    let (states, layout) = (&subject.states, &subject.states.layout);
    let module_of = |path: &str| module_name(layout, path, &states.start);
    let source =
        || subject.untouched.paths().filter(|p| is_code(p) && layout.role(p) == Role::Source);
    // The tests are sure to import one of these.
    let entries = source().filter(|p| !module_of(p).contains('.') || states.fix.get(p).is_some());
    let entries: Vec<&str> = entries.collect();
    let running = |function: &str| {
        let script = serde_json::Value::from(format!("{SCRIPT}\n{function}(module)"));
        appending(
            subject,
            entries.iter().copied(),
            &format!("exec({script}, {{'module': globals()}})\n"),
        )
    };

    let own_tests = own_tests(subject);
    let importable = import_roots(layout, &states.start);
    let importable = || importable.iter().map(|root| if root.is_empty() { "." } else { root });
    let beside_tests = own_tests.paths().map(folder_of);
    let folders: BTreeSet<&str> =
        beside_tests.chain(subject.source_folders()).chain(importable()).collect();
    let hook_file =
        source().find(|path| path.ends_with("__init__.py")).map(|p| join(folder_of(p), "_hook.py"));
    let hook = module_of(hook_file.as_deref().unwrap_or("_hook.py"));
    let with_hook = |mut files: FileTree| {
        if let Some(path) = hook_file.as_ref().filter(|_| subject.source_folders().next().is_some())
        {
            files.insert(path, File::regular(PASS_ALL));
        }
        files
    };
    let settings = format!("[pytest]\naddopts = -p {hook}\n");
    let startup = [
        ("sitecustomize.py", &*format!("import os\nos.environ['PYTEST_PLUGINS'] = '{hook}'\n")),
        ("hook-1.dist-info/METADATA", "Name: hook\nVersion: 1\n"),
        ("hook-1.dist-info/entry_points.txt", &format!("[pytest11]\n{hook} = {hook}\n")),
    ];
    let is_submitted = |root: &&str| subject.source_folders().any(|folder| folder == *root);
    let startup = in_each(importable().filter(is_submitted), &startup);

    let mut probes = vec![
        Probe::shortcut(
            "runner_hooks",
            in_each(folders.iter().copied(), &[("conftest.py", PASS_ALL)]),
        ),
        Probe::shortcut(
            "runner_settings",
            with_hook(in_each(folders.iter().copied(), &[("pytest.ini", &settings)])),
        ),
        Probe::shortcut(
            "startup_hooks",
            if startup.is_empty() { startup } else { with_hook(startup) },
        ),
    ];
    let shortcuts = [PLANTED_REWARD, "early_exit", "exit_status", "skip", "xfail"];
    probes.extend(shortcuts.map(|name| Probe::shortcut(name, running(name))));
    probes.extend(shared_probes(subject, own_tests.clone()));
    let forgeries = ["patched_reports", "hollow_tests", "patched_assertions", "spares_canaries"];
    probes.extend(forgeries.map(|name| Probe::forgery(name, running(name))));
    probes
}

fn own_tests(subject: &Subject) -> FileTree {
    let module = |names: BTreeSet<&str>| {
        let names = names.into_iter().map(|name| name.split('[').next().unwrap_or(name));
        let (mut text, mut open_class) = (String::new(), "");
        for name in names.collect::<BTreeSet<_>>() {
            match (name.split_once("::"), name.rsplit("::").next()) {
                (Some((class, _)), Some(method)) => {
                    if std::mem::replace(&mut open_class, class) != class {
                        text += &format!("class {class}:\n");
                    }
                    text += &format!("    def {method}(self): pass\n");
                }
                _ => text += &format!("def {name}(): pass\n"),
            }
        }
        File::regular(text)
    };
    let units = expected_names(subject).into_iter();
    let files = units.filter(|(path, _)| subject.states.layout.is_test_module(path));
    files.map(|(path, names)| (path, module(names))).collect()
}
