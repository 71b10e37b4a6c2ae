//! A command that starts a test runner, as a package's script spells it.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::base::tree::file_name;
use crate::languages::javascript::manifests::Package;
use crate::languages::javascript::scripts::{commands_of, is_assignment};
use crate::pattern;
use crate::vocabulary::RunnerName;

pub const JEST: RunnerName = RunnerName("jest");
pub const VITEST: RunnerName = RunnerName("vitest");
pub const MOCHA: RunnerName = RunnerName("mocha");
pub const NODE_TEST: RunnerName = RunnerName("node_test");
pub const TAPE: RunnerName = RunnerName("tape");
pub const AVA: RunnerName = RunnerName("ava");
pub const KARMA: RunnerName = RunnerName("karma");

/// Each runner with its program, and the module that its tests import.
pub const RUNNERS: [(RunnerName, &str, &str); 7] = [
    (VITEST, "vitest", "vitest"),
    (JEST, "jest", "@jest/globals"),
    (MOCHA, "mocha", "mocha"),
    (AVA, "ava", "ava"),
    (TAPE, "tape", "tape"),
    (NODE_TEST, "node", "node:test"),
    (KARMA, "karma", ""),
];

/// Programs that start the one which follows them.
const WRAPPERS: &str =
    "node tsx npx pnpx yarn pnpm nyc c8 istanbul dotenv dotenv-cli babel-node xvfb-run";
/// Programs that start Jest with settings of their own, when they are told `test`.
const JEST_KITS: &str =
    "react-scripts react-app-rewired craco tsdx dts kcd-scripts vue-cli-service";
/// The options whose value may be the next word.
const WITH_A_VALUE: &str = "-c --config -r --require -R --reporter --reporters -t --timeout -u --ui -s --slow -g --grep \
    -f --fgrep -O --reporter-option --reporter-options --file --env --environment --project --selectProjects --dir \
    --root --rootDir --mode --loader --experimental-loader --import --extension --compilers --ignore --exclude -j --jobs \
    --maxWorkers --testPathPattern --testPathIgnorePatterns --testTimeout --testRegex --testMatch --retries --retry --globals \
    --opts -n --node-option --conditions -C --test-reporter --test-reporter-destination --test-concurrency --browsers \
    --pool --shard --outputFile --coverageDirectory --coverageReporters --projects --concurrency -p";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Command {
    #[serde(skip)]
    pub runner: RunnerName,
    /// Whether the script `test` runs it.
    #[serde(skip)]
    pub is_of_the_suite: bool,
    /// Where it runs, from the top of the repository.
    pub folder: String,
    pub program: Vec<String>,
    pub options: Vec<String>,
    /// The paths and patterns that it is given. For Karma, its file of settings.
    pub places: Vec<String>,
    pub variables: BTreeMap<String, String>,
    /// The test files that it may run, from the top of the repository.
    pub files: Vec<String>,
}

/// Those that `test` reaches come first, and those for other purposes last.
pub fn of_scripts(package: &Package) -> Vec<Command> {
    let mut names = Vec::from_iter(package.table("scripts").map(|(name, _)| name));
    names.retain(|name| {
        !pattern!(r"(?i)bench|perf|sauce|browserstack|debug|update|mutation|minif").is_match(name)
    });
    names.sort_by_key(|name| {
        (
            *name != "test",
            pattern!(r"watch|cov|e2e|prod|dist|build|type").is_match(name),
            name.len(),
        )
    });
    let of_script = |name: &str| {
        let mut all = commands_of(package, name);
        all.retain(|words| {
            !words.iter().any(|word| pattern!(r"^MINIFY=|(?i)sauce").is_match(word))
        });
        let read = all.iter().filter_map(|words| Command::read(package, words));
        Vec::from_iter(read.map(|own| Command { is_of_the_suite: name == "test", ..own }))
    };
    names.into_iter().flat_map(of_script).collect()
}

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|own| own == word)
}

impl Command {
    pub fn plain(package: &Package, runner: RunnerName, program: &str) -> Self {
        let (options, variables, files) = Default::default();
        let program = vec![if runner == TAPE { "node" } else { program }.into()];
        let places = Vec::from_iter((runner == KARMA).then(|| "karma.conf.js".into()));
        Self {
            runner,
            is_of_the_suite: false,
            folder: package.folder.clone(),
            program,
            options,
            places,
            variables,
            files,
        }
    }

    /// Takes over the places of a command that differs in nothing else, so that no part of the suite is lost.
    pub fn join(&mut self, other: &Self) {
        let is_alike = Self { places: self.places.clone(), ..other.clone() } == *self;
        if is_alike && self.is_of_the_suite && self.runner != KARMA && !self.places.is_empty() {
            let more = Vec::from_iter(
                other.places.iter().filter(|own| !self.places.contains(own)).cloned(),
            );
            self.places.extend(more);
        }
    }

    fn read(package: &Package, words: &[String]) -> Option<Self> {
        let (variables, words) =
            words.split_at(words.iter().position(|word| !is_assignment(word))?);
        let runner_at = |at: usize| match pattern!(r"^(_|ts-)|\.[cm]?js$")
            .replace_all(file_name(&words[at]), "")
            .as_ref()
        {
            "node" | "tsx" if words[at..].iter().any(|word| word == "--test") => {
                Some((NODE_TEST, at))
            }
            "node" => None,
            kit if is_among(JEST_KITS, kit) => {
                words.get(at + 1)?.starts_with("test").then_some((JEST, at + 1))
            }
            name => RUNNERS
                .iter()
                .find(|(_, program, _)| *program == name)
                .map(|(runner, ..)| (*runner, at)),
        };
        let reach = if is_among(WRAPPERS, file_name(&words[0])) { words.len() } else { 1 };
        let (start, (runner, end)) = (0..reach).find_map(|at| Some((at, runner_at(at)?)))?;
        let mut command = Self::plain(
            package,
            runner,
            file_name(&words[start]).trim_start_matches('_').trim_end_matches(".js"),
        );
        if words[0] == "node" && runner != TAPE {
            command.program = words[..=end].into();
        } else if end > start {
            command.program = words[start..=end].into();
            // Otherwise these wait for edits.
            command.variables.insert("CI".into(), "true".into());
        }
        let variables = variables.iter().filter_map(|word| word.split_once('='));
        let variables = variables.filter(|(name, _)| !name.contains("COVERAGE"));
        command.variables.extend(variables.map(|(name, value)| (name.into(), value.into())));
        command.set_arguments(&words[end + 1..]);
        let preloaded = package.json["nyc"]["require"]
            .as_array()
            .filter(|_| words[0] == "nyc" && runner == MOCHA);
        for module in preloaded.into_iter().flatten().filter_map(|own| own.as_str()) {
            command.options.extend(["--require".into(), module.into()]);
        }
        if runner == NODE_TEST && command.program == ["tsx"] {
            command.program = ["node", "--import", "tsx"].map(String::from).into();
        }
        Some(command)
    }

    /// Leaves out the options that report, watch, repeat, stop early or rewrite snapshots.
    pub fn set_arguments(&mut self, words: &[String]) {
        let unwanted = pattern!(
            r"(?i)^-(-(no-)?(.*coverage.*|watch.*|bail|.*reporters?.*|retr(y|ies)|parallel|jobs|maxWorkers|runInBand|ci|run|ui$|update.*|shard|outputFile.*|json|tap|test|test-concurrency|typecheck.*|.*single-run|browsers|forbid-only|inspect.*|concurrency|fail-fast|colou?rs?|onlyChanged|changed.*|detectOpenHandles|)(=.*)?|[bwjO](=.*)?)$|^(?-i:-R)$"
        );
        let (mut words, is_mocha) = (words.iter(), self.runner == MOCHA);
        self.options.clear();
        let mut places = Vec::new();
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                places
                    .extend((!["run", "watch", "start"].contains(&&**word)).then(|| word.clone()));
                continue;
            }
            // Mocha gives some short options another meaning.
            let is_flag = if is_mocha {
                word == "-c"
            } else {
                ["-u", "--ui", "-s", "--globals"].contains(&&**word)
            };
            let takes_a_number =
                words.clone().next().is_some_and(|next| next.parse::<u32>().is_ok());
            let value = ((is_among(WITH_A_VALUE, word) && !is_flag) || takes_a_number)
                .then(|| words.next())
                .flatten();
            let is_wanted =
                if ["-u", "--ui"].contains(&&**word) { is_mocha } else { !unwanted.is_match(word) };
            self.options.extend([word].into_iter().chain(value).filter(|_| is_wanted).cloned());
        }
        if self.runner != KARMA || !places.is_empty() {
            self.places = places;
        }
    }
}
