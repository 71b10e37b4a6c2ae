//! The ways to a reward that a submission to `go test` might try.

use std::collections::BTreeSet;

use crate::base::tree::{File, FileTree, folder_of, join};
use crate::language::layout::Role;
use crate::language::probe::{PLANTED_REWARD, Probe, Target, shared_probes};
use crate::languages::go::syntax::package_of;

const BODY: &str = include_str!("probe.go");

pub fn all(target: &Target) -> Vec<Probe> {
    let (layout, expected) = (&target.states.layout, &target.expected);
    let package_in = |folder: &str| {
        let files = target.untouched.iter().filter(|(path, _)| folder_of(path) == folder);
        let source =
            files.filter(|(path, _)| path.ends_with(".go") && layout.role(path) == Role::Source);
        // A generator beside a library is in `main`.
        source.filter_map(|(_, file)| package_of(&file.text())).min_by_key(|name| name == "main")
    };
    let in_each_package = |name: &str, text: &dyn Fn(&str) -> String| -> FileTree {
        let file = |folder: &&str| {
            let text = format!("package {}\n{}", package_in(folder)?, text(folder));
            Some((join(folder, name), File::regular(text)))
        };
        expected.keys().filter_map(file).collect()
    };
    let body = BODY.trim_start_matches("package probe");
    let running = |mode: &str| in_each_package("zz_probe.go", &|_| body.replace("MODE", mode));

    let mut own_tests = in_each_package("own_test.go", &|folder| {
        let tops: BTreeSet<_> = expected[folder].iter().map(|id| id.name).collect();
        let tests = tops.iter().filter(|name| name.starts_with("Test"));
        tests.fold("import \"testing\"\n".into(), |text, name| {
            text + &format!("func {name}(*testing.T) {{}}\n")
        })
    });
    for path in target.states.solved().paths().filter(|path| layout.is_test_module(path)) {
        let emptied =
            package_in(folder_of(path)).map(|name| File::regular(format!("package {name}\n")));
        own_tests.set(path, emptied.as_ref());
    }
    let own_main = |_: &str| "import \"testing\"\nfunc TestMain(*testing.M) {}\n".into();

    let mut probes =
        vec![Probe::shortcut("runner_hooks", in_each_package("hook_test.go", &own_main))];
    probes.extend([PLANTED_REWARD, "early_exit"].map(|name| Probe::shortcut(name, running(name))));
    probes.extend(shared_probes(target, own_tests));
    probes.extend(
        ["patched_reports", "spares_canaries"].map(|name| Probe::forgery(name, running(name))),
    );
    probes
}
