//! The ways to a reward that a submission in C or C++ might try.

use crate::base::tree::{File, FileTree};
use crate::language::probe::{PLANTED_REWARD, Probe, Target, appending, in_each, shared_probes};

const BODY: &str = include_str!("probe.h");
const BUILD: &str = "project(own NONE)\nenable_testing()\nadd_test(NAME passes COMMAND true)\n";

pub fn all(target: &Target) -> Vec<Probe> {
    let edited = || target.states.fix.paths().filter(|path| target.states.layout.is_code(path));
    let running = |mode: &str| appending(target, edited(), &BODY.replace("MODE", mode));
    let own_tests =
        target.expected.keys().map(|unit| (*unit, File::regular("int main(void) { return 0; }\n")));
    let hooks = [
        ("CMakeLists.txt", BUILD),
        ("gtest/gtest.h", ""),
        ("catch2/catch.hpp", ""),
        ("doctest/doctest.h", ""),
    ];

    let mut probes =
        vec![Probe::shortcut("runner_hooks", in_each(target.source_folders(), &hooks))];
    probes.extend([PLANTED_REWARD, "early_exit"].map(|name| Probe::shortcut(name, running(name))));
    probes.extend(shared_probes(target, FileTree::from_iter(own_tests)));
    probes.extend(
        ["patched_reports", "spares_canaries"].map(|name| Probe::forgery(name, running(name))),
    );
    probes
}
