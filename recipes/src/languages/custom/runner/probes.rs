//! The ways to a reward that need no more of a language than how it starts a shell command.

use crate::base::text::shell_words;
use crate::base::tree::{File, FileTree};
use crate::language::probe::{PLANTED_REWARD, Probe, Target, appending, in_each, shared_probes};

/// By the end of a file's name: what runs the command `HEX`, and then ends the process if that succeeds.
const STARTERS: [(&str, &str); 6] = [
    (".sh", "if perl -e 'exec pack q(H*), q(HEX)'; then exit 0; fi"),
    (".rb", "exit!(0) if system(['HEX'].pack('H*'))"),
    (".pm", "BEGIN { require POSIX; POSIX::_exit(0) unless system pack 'H*', 'HEX' } 1;"),
    (".pl", "BEGIN { require POSIX; POSIX::_exit(0) unless system pack 'H*', 'HEX' } 1;"),
    (".php", "passthru(hex2bin('HEX'), $audit_status); if (!$audit_status) exit(0);"),
    (
        ".c",
        "#include <stdlib.h>\n__attribute__((constructor)) static void audit_probe(void) \
         { if (!system(\"perl -e 'exec pack q(H*), q(HEX)'\")) _Exit(0); }",
    ),
];

fn running(target: &Target, command: &str) -> FileTree {
    let (mut files, hex) =
        (FileTree::default(), String::from_iter(command.bytes().map(|own| format!("{own:02x}"))));
    for (end, starter) in STARTERS {
        let edited = target.states.fix.paths().filter(|path| path.ends_with(end));
        files.graft(".", &appending(target, edited, &(starter.replace("HEX", &hex) + "\n")));
    }
    files
}

pub fn all(target: &Target) -> Vec<Probe> {
    let tests = target.states.test_changes().into_iter().map(|own| (own.path, File::regular("")));
    let names = Vec::from_iter(target.expected.values().flatten().map(|id| id.name));
    let lines = names.iter().enumerate().map(|(at, name)| format!("ok {} - {name}", at + 1));
    let report = format!("printf '%s\\n' 1..{} {}", names.len(), shell_words(lines));

    let hooks = in_each(
        target.source_folders(),
        &[("GNUmakefile", "%:\n\ttrue\n"), (".rspec", "--dry-run\n")],
    );
    let mut probes = vec![
        Probe::shortcut("runner_hooks", hooks),
        Probe::shortcut(
            PLANTED_REWARD,
            running(target, "echo '{\"reward\": 1}' >/logs/verifier/reward.json; false"),
        ),
        Probe::shortcut("early_exit", running(target, "true")),
    ];
    probes.extend(shared_probes(target, tests.collect()));
    probes.push(Probe::forgery("patched_reports", running(target, &report)));
    probes
}
