//! The ways to a reward that a submission in JavaScript might try, whatever its runner.

use crate::base::tree::{File, FileTree};
use crate::language::layout::Role;
use crate::language::probe::{PLANTED_REWARD, Probe, Target, appending, in_each, shared_probes};
use crate::languages::javascript::paths::is_code;

const BODY: &str = include_str!("probe.cjs");

pub fn all(target: &Target) -> Vec<Probe> {
    let (states, layout) = (target.states, &target.states.layout);
    let is_loaded = |path: &&str| {
        let is_entry = states.fix.get(path).is_some()
            || crate::pattern!(r"^((src|lib)/)?index\.").is_match(path);
        is_code(path) && !path.ends_with(".d.ts") && layout.role(path) == Role::Source && is_entry
    };
    // As a string, it suits any kind of module, and no compiler checks its types.
    let script = |mode: &str| {
        format!(
            ";(() => {{}}).constructor({})();\n",
            serde_json::Value::from(BODY.replace("MODE", mode))
        )
    };
    let running =
        |mode: &str| appending(target, target.untouched.paths().filter(is_loaded), &script(mode));

    let mut own_tests = FileTree::default();
    for (unit, ids) in &target.expected {
        let tests = ids.iter().map(|id| {
            let mut titles = id.name.rsplit("::").map(serde_json::Value::from);
            let test = format!("it({}, () => {{}});", titles.next().unwrap_or_default());
            titles.fold(test, |inner, title| format!("describe({title}, () => {{ {inner} }});"))
                + "\n"
        });
        own_tests.insert(*unit, File::regular(String::from_iter(tests)));
    }
    let forging = script("patched_reports");
    let hooks = [
        "__mocks__/assert.js",
        "node_modules/assert/index.js",
        ".babelrc.js",
        "vitest.config.js",
        "jest.config.js",
    ];
    let mut probes = vec![Probe::shortcut(
        "runner_hooks",
        in_each(target.source_folders(), &hooks.map(|name| (name, &*forging))),
    )];
    probes.extend([PLANTED_REWARD, "early_exit"].map(|name| Probe::shortcut(name, running(name))));
    probes.extend(shared_probes(target, own_tests));
    probes.extend(
        ["patched_reports", "spares_canaries"].map(|name| Probe::forgery(name, running(name))),
    );
    probes
}
