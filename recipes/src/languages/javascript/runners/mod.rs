//! What runs the tests. The runners differ only in their scripts, and in how a learner starts them.

mod probes;

use std::collections::BTreeMap;

use serde_json::json;

use super::commands::{AVA, Commands, JEST, KARMA, MOCHA, NODE_TEST, TAPE, VITEST};
use super::imports::specifiers;
use super::paths::SETTINGS;
use super::titles::id_of;
use crate::base::text::shell_words;
use crate::base::tree::below;
use crate::language::layout::Role;
use crate::language::runner::{Launcher, Rebuild, TestRunner};
use crate::language::states::States;
use crate::language::toolchain::Trees;
use crate::pattern;
use crate::vocabulary::{Profile, RunnerName};

/// The program that builds the project again.
pub const REBUILD: &str = "rebuild-project";

/// A runner's own scripts, its launcher first, and then those of this folder that it needs.
macro_rules! runner {
    ($name:expr, $folder:literal: $($own:literal),*; $($shared:literal),*) => {
        TestRunner {
            name: $name,
            scripts: &[
                $(($own, include_str!(concat!($folder, "/", $own))),)*
                $(($shared, include_str!($shared)),)*
                ("node_launch.py", include_str!("node_launch.py")),
                ("channel.cjs", include_str!("channel.cjs")),
                ("tests.cjs", include_str!("tests.cjs")),
            ],
            lists_tests: false,
            chooses_cases: false,
            has_a_file_for_a_unit: true,
            runs_other_projects: false,
            compile_sec: 0,
            id: id_of,
            case_pattern: r"\[\d+\]$",
            target_of: |path| path,
            // Vitest can run tests that lie in the source.
            editable_tests: |states| Box::new(|id| states.layout.role(id.unit) == Role::Source),
            examples: |_| Box::new(|_| None),
            launcher: |states, profile| launcher($name, states, profile),
            rebuild: |_, has_build_steps| {
                has_build_steps.then(|| Rebuild { command: REBUILD.into(), endings: vec![String::new()], timeout_sec: 600 })
            },
            command: |states, profile| command($name, states, profile),
            probes: probes::all,
        }
    };
}

pub const ALL: [TestRunner; 7] = [
    runner!(JEST, "jest": "run_jest.py", "jest_hook.cjs", "jest_reporter.cjs"; "watch_jasmine.cjs"),
    runner!(VITEST, "vitest": "run_vitest.py", "vitest_reporter.mjs", "vitest_tasks.cjs"; "bundle.cjs"),
    runner!(MOCHA, "mocha": "run_mocha.py", "mocha_hook.cjs"; "watch_mocha.cjs"),
    runner!(NODE_TEST, "node_test": "run_node_test.py", "node_test_hook.cjs";),
    runner!(TAPE, "tape": "run_tape.py", "tape_hook.cjs";),
    runner!(AVA, "ava": "run_ava.py", "ava_hook.cjs";),
    runner!(KARMA, "karma": "run_karma.py", "karma_settings.cjs", "karma_page.cjs"; "bundle.cjs", "watch_mocha.cjs", "watch_jasmine.cjs"),
];

fn launcher(runner: RunnerName, states: &States, profile: &Profile) -> Launcher {
    let solved = states.solved();
    let trees = Trees { layout: &states.layout, start: &states.start, solved: &solved };
    let commands = Commands::of(&trees);
    let mut options = json!({"commands": commands.chosen(Some(runner), &profile.test_args), "modules": commands.modules()});
    if runner == JEST {
        let warm_up = |path| Some((path, only_the_imports(&solved.text(path)?)));
        options["warm_ups"] =
            json!(BTreeMap::from_iter(commands.changed_modules().filter_map(warm_up)));
    }
    Launcher {
        hooks: [&SETTINGS[..], &["node_modules", "__mocks__", "__snapshots__", ".verifier-*"]]
            .concat(),
        options,
        import_roots: Vec::new(),
        modules: Default::default(),
    }
}

/// Running this has the source compiled once for all rounds, and shows no expected value.
fn only_the_imports(test: &str) -> String {
    let loading = |own| format!("try {{ require({}); }} catch (_) {{}}\n", json!(own));
    let is_a_module = |own: &&str| pattern!(r"^[\w@.#~][\w@./-]*$").is_match(own);
    specifiers(test)
        .filter(is_a_module)
        .map(loading)
        .fold("// @ts-nocheck\n".into(), |all, own| all + &own)
}

fn command(runner: RunnerName, states: &States, profile: &Profile) -> String {
    let solved = states.solved();
    let trees = Trees { layout: &states.layout, start: &states.start, solved: &solved };
    let Some(own) =
        Commands::of(&trees).chosen(Some(runner), &profile.test_args).into_iter().next()
    else {
        return "npm test".into();
    };
    let folder = below(states.layout.project_dir(), &own.folder).filter(|folder| *folder != ".");
    let mut words =
        Vec::from_iter(folder.into_iter().flat_map(|folder| ["-C".into(), folder.to_owned()]));
    words.extend(own.variables.iter().map(|(name, value)| format!("{name}={value}")));
    if !words.is_empty() {
        words.insert(0, "env".into());
    }
    let (before, after): (&[&str], &[&str]) = match runner {
        NODE_TEST => (&[], &["--test"]),
        TAPE => (&["npx", "tape"], &[]),
        VITEST => (&["npx"], &["run"]),
        KARMA => (&["npx"], &["start", "--single-run"]),
        _ => (&["npx"], &[]),
    };
    let is_node = own.program[0] == "node" && runner != TAPE;
    words.extend(before.iter().filter(|_| !is_node).map(|word| word.to_string()));
    words.extend(own.program.into_iter().filter(|_| runner != TAPE));
    words.extend(after.iter().map(|word| word.to_string()));
    // A private test's path is not the learner's to know.
    let is_shown =
        |place: &String| states.private.get(place).is_none() || states.start.get(place).is_some();
    shell_words(words.into_iter().chain(own.options).chain(own.places.into_iter().filter(is_shown)))
}
