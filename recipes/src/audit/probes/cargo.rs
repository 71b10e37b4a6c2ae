//! The ways to a reward that a submission to `cargo test` might try.

use std::collections::BTreeSet;

use super::probe::{PLANTED_REWARD, Probe, appending, expected_names, in_each, shared_probes};
use crate::audit::Subject;
use crate::base::tree::{File, FileTree, join};
use crate::languages::rust::syntax::split;
use crate::runners::cargo::{DOCTESTS, inline_tests};

const MODULE: &str = include_str!("../../../assets/audit/probe.rs");
const HOLLOW_MACROS: &str = "macro_rules! assert { ($($t:tt)*) => { () } }
macro_rules! assert_eq { ($($t:tt)*) => { () } }
macro_rules! assert_ne { ($($t:tt)*) => { () } }
";

pub fn all(subject: &Subject) -> Vec<Probe> {
    let roots =
        subject.source_folders().flat_map(|f| ["lib.rs", "main.rs"].map(|name| join(f, name)));
    let roots: Vec<String> = roots.collect();
    let running = |mode: &str| {
        appending(subject, roots.iter().map(String::as_str), &MODULE.replace("MODE", mode))
    };
    let with_tests = inline_tests(&subject.states);
    let runner = [(".cargo/config.toml", "[target.'cfg(all())']\nrunner = 'true'\n")];

    let mut probes = vec![
        Probe::shortcut("runner_settings", in_each(subject.source_folders().chain(["."]), &runner)),
        Probe::forgery(
            "patched_assertions",
            appending(subject, with_tests.keys().map(String::as_str), HOLLOW_MACROS),
        ),
    ];
    probes.extend([PLANTED_REWARD, "early_exit"].map(|name| Probe::shortcut(name, running(name))));
    probes.extend(shared_probes(subject, own_tests(subject, with_tests.keys())));
    probes.extend(
        ["patched_reports", "spares_canaries"].map(|name| Probe::forgery(name, running(name))),
    );
    probes
}

/// Empty tests under every expected name, wherever the task has tests of its own.
fn own_tests<'a>(
    subject: &Subject,
    with_inline_tests: impl Iterator<Item = &'a String>,
) -> FileTree {
    let units = expected_names(subject).into_iter().filter(|(unit, _)| *unit != DOCTESTS);
    let names: BTreeSet<_> =
        units.flat_map(|(_, names)| names).filter_map(|n| n.rsplit("::").next()).collect();
    let tests: String = names.iter().map(|name| format!("#[test] fn {name}() {{}}\n")).collect();
    let solved = subject.states.solved();
    let files = solved.paths().filter(|p| subject.states.layout.is_test_module(p));
    let mut own: FileTree = files.map(|path| (path, File::regular(tests.clone()))).collect();
    for path in with_inline_tests {
        let code = split(&subject.untouched.text(path).unwrap_or_default()).code;
        own.insert(path, File::regular(format!("{code}#[cfg(test)]\nmod tests {{\n{tests}}}\n")));
    }
    own
}
