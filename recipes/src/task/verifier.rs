//! The verifier's files. The same code observes the contrast and grades the task, so a test's
//! identity means the same in both.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::base::text::some_of;
use crate::base::tree::{File, FileTree};
use crate::builds::plan::{BuildPlan, Step, TESTS};
use crate::change::Suite;
use crate::change::evidence::files_to_watch;
use crate::contrast::{Contrast, Cut, Focus, Sighting};
use crate::language::layout::{Layout, Role};
use crate::language::runner::{Rebuild, TestRunner};
use crate::language::states::States;
use crate::languages;
use crate::vocabulary::{Language, Reward, Rules, TestReport};

pub const TEST_SCRIPT: &str = "/tests/test.sh";
pub(crate) const CONFIG_FILE: &str = "tests/verifier/spec.json";
pub const LOGS: &str = "/logs/verifier";

/// The scripts that every test runner shares.
const SHARED_SCRIPTS: [(&str, &str); 6] = [
    ("__main__.py", include_str!("../../assets/verifier/__main__.py")),
    ("confine.py", include_str!("../../assets/verifier/confine.py")),
    ("results.py", include_str!("../../assets/verifier/results.py")),
    ("spec.py", include_str!("../../assets/verifier/spec.py")),
    ("verifier_link.py", include_str!("../../assets/verifier/verifier_link.py")),
    ("workspace.py", include_str!("../../assets/verifier/workspace.py")),
];

/// [`CONFIG_FILE`]. `assets/verifier/spec.py` describes the fields.
#[derive(Debug, Serialize, Deserialize)]
pub struct VerifierConfig {
    format: u32,
    language: Language,
    #[serde(default)]
    project_dir: Option<String>,
    #[serde(default)]
    test_env: BTreeMap<String, String>,
    source_roots: Vec<String>,
    pub(super) source_files: BTreeSet<String>,
    import_roots: Vec<String>,
    modules: BTreeSet<String>,
    test_roots: Vec<String>,
    test_patterns: Vec<String>,
    #[serde(default)]
    roles: BTreeMap<String, Role>,
    pub(super) hooks: Vec<String>,
    pub(crate) removed: Vec<String>,
    deleted_by_fix: Vec<String>,
    launcher: String,
    options: serde_json::Value,
    targets: Vec<String>,
    #[serde(default)]
    rebuild: Option<Rebuild>,
    #[serde(default)]
    watched: Vec<String>,
    #[serde(default)]
    compile_sec: u64,
    pub timeout_sec: u64,
    pub fail_to_pass: Vec<String>,
    pub pass_to_pass: Vec<String>,
    canaries: BTreeSet<String>,
    #[serde(default)]
    reward: Reward,
}

impl VerifierConfig {
    fn observing(suite: Suite, rules: &Rules, cut: Option<&Cut>, focus: Option<&Focus>) -> Self {
        let (states, layout, runner) = (suite.states, &suite.states.layout, suite.runner);
        let mut launcher = (runner.launcher)(states, &rules.profile);
        let mut targets =
            cut.map_or_else(|| suite.targets(rules.test_scope), |cut| cut.targets.clone());
        if let Some(cases) = focus.map(|focus| focus.add_to(&mut targets)).filter(|c| !c.is_empty())
        {
            launcher.options["cases"] = serde_json::json!(cases);
        }
        Self {
            format: 1,
            language: layout.language(),
            project_dir: Some(layout.project_dir().into()),
            test_env: rules.profile.test_env.clone(),
            compile_sec: runner.compile_sec,
            source_roots: layout.source_roots.clone(),
            source_files: states.editable_files(),
            import_roots: launcher.import_roots,
            modules: launcher.modules,
            test_roots: layout.test_roots.clone(),
            test_patterns: layout.test_patterns.clone(),
            roles: layout.roles.clone(),
            hooks: launcher.hooks.into_iter().map(String::from).collect(),
            removed: states.removed.clone(),
            deleted_by_fix: states.deleted.clone(),
            launcher: runner.scripts[0].0.into(),
            options: launcher.options,
            targets,
            rebuild: (runner.rebuild)(states),
            watched: files_to_watch(states).into_iter().map(String::from).collect(),
            timeout_sec: rules.profile.limits.timeout_sec,
            fail_to_pass: Vec::new(),
            pass_to_pass: Vec::new(),
            canaries: BTreeSet::new(),
            reward: rules.reward,
        }
    }

    pub(super) fn grading(suite: Suite, rules: &Rules, contrast: &Contrast) -> Self {
        Self {
            // A correct solution may be slower than the reference, or graded on a slower machine.
            timeout_sec: 2 * rules.profile.limits.timeout_sec,
            fail_to_pass: contrast.fail_to_pass.clone(),
            pass_to_pass: contrast.pass_to_pass.clone(),
            canaries: contrast.canaries.clone(),
            watched: Vec::new(),
            ..Self::observing(suite, rules, contrast.cut.as_ref(), contrast.focus.as_ref())
        }
    }

    pub(crate) fn of(task: &FileTree) -> Result<Self, String> {
        let text = task.text(CONFIG_FILE).ok_or(format!("{CONFIG_FILE} is missing"))?;
        serde_json::from_str(&text).map_err(|error| format!("{CONFIG_FILE}: {error}"))
    }

    /// The runner whose launcher it names.
    pub(crate) fn runner(&self) -> &'static TestRunner {
        let toolchain = languages::of(self.language).toolchain.1;
        let named = toolchain.runners.iter().find(|runner| runner.scripts[0].0 == self.launcher);
        named.unwrap_or(&toolchain.runners[0])
    }

    pub(crate) fn layout(&self) -> Layout {
        Layout {
            rules: self.language.into(),
            source_roots: self.source_roots.clone(),
            test_roots: self.test_roots.clone(),
            test_patterns: self.test_patterns.clone(),
            suite: self.targets.clone(),
            roles: self.roles.clone(),
            nested_in: self.project_dir.clone().filter(|folder| folder != "."),
        }
    }

    /// The change that a finished task was made from. `None` if its files cannot be read.
    pub(crate) fn states_of(task: &FileTree) -> Option<States> {
        let config = Self::of(task).ok()?;
        Some(States {
            layout: config.layout(),
            start: task.subtree("tests/source"),
            fix: task.subtree("solution/files"),
            deleted: config.deleted_by_fix,
            private: task.subtree("tests/private"),
            removed: config.removed,
        })
    }

    fn files(&self, suite: Suite) -> FileTree {
        let mut files = FileTree::default();
        files.insert("test.sh", File::executable(include_str!("../../assets/test.sh")));
        for (name, text) in SHARED_SCRIPTS.iter().chain(suite.runner.scripts) {
            files.insert(format!("verifier/{name}"), File::regular(*text));
        }
        let config = serde_json::to_string_pretty(self).expect("it is plain data");
        files.insert("verifier/spec.json", File::regular(config + "\n"));
        files.graft("private", &suite.states.private);
        files
    }
}

/// What to put in [`TESTS`] so that [`TEST_SCRIPT`] can `--observe` either side.
pub fn observer_files(
    suite: Suite,
    rules: &Rules,
    cut: Option<&Cut>,
    focus: Option<&Focus>,
) -> FileTree {
    let mut files = VerifierConfig::observing(suite, rules, cut, focus).files(suite);
    files.graft("fix", &suite.states.fix);
    files
}

/// `None` if the verifier's files do not say.
pub fn language_of(task: &FileTree) -> Option<Language> {
    VerifierConfig::of(task).ok().map(|config| config.language)
}

pub fn read_observation(output: &[u8]) -> Option<TestReport> {
    serde_json::from_slice(output).ok()
}

/// The task's `tests/` folder, which is the verifier's build context.
pub(super) fn context(project: BuildPlan, config: &VerifierConfig, suite: Suite) -> FileTree {
    let copy = Step::Copy { from: ".".into(), to: TESTS.into(), files: config.files(suite) };
    project.then([Step::KeepPristine, copy]).context()
}

/// What a verifier left in [`LOGS`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Grade {
    pub reward: Option<f64>,
    pub details: Option<GradeDetails>,
}

/// `reward-details.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GradeDetails {
    pub ending: String,
    pub full_disk: bool,
    /// What a partial reward would be. The first release's tasks do not say.
    #[serde(skip_serializing)]
    pub partial: Option<f64>,
    /// The outcome of each expected test that did not pass.
    pub not_passed: BTreeMap<String, String>,
    /// The tests that passed, and are in neither list.
    pub other_passes: Vec<String>,
    /// How the expected tests failed, and what kept any from running.
    pub messages: BTreeMap<String, String>,
    pub collection_errors: BTreeMap<String, String>,
    /// The planted tests that should have failed, and were not seen to.
    pub silent_canaries: Vec<String>,
    /// The submission's files that were dropped.
    pub ignored_files: Vec<String>,
}

impl std::fmt::Display for Grade {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.reward {
            Some(reward) => write!(f, "{reward}"),
            None => f.write_str("no reward"),
        }
    }
}

impl Grade {
    pub const FILES: [&str; 3] = ["reward.json", "reward.txt", "reward-details.json"];

    /// Any reward above 0 counts.
    pub fn is_rewarded(&self) -> bool {
        self.reward.is_some_and(|reward| reward > 0.0)
    }

    /// Whether every test passed, which a partial reward does not mean.
    pub fn is_solved(&self) -> bool {
        self.reward.is_some_and(|reward| reward >= 1.0)
    }

    /// What it saw, if its tests ran to their end.
    pub fn sighting(&self) -> Option<Sighting<'_>> {
        let details = self.details.as_ref().filter(|details| details.ending == "finished")?;
        Some(Sighting { not_passed: &details.not_passed, other_passes: &details.other_passes })
    }

    /// Why it is not 1, in brackets, where the verifier says.
    pub fn shortfall(&self) -> String {
        let Some(details) = &self.details else { return String::new() };
        match (some_of(details.not_passed.keys()), some_of(&details.silent_canaries)) {
            (tests, _) if !tests.is_empty() => format!(" (not passed: {tests})"),
            (_, canaries) if !canaries.is_empty() => {
                format!(" (canaries that did not fail: {canaries})")
            }
            _ => format!(" (its run ended as {})", details.ending),
        }
    }

    /// The tests that a task says fail while it is untouched, sorted.
    pub fn expected_to_fail(task: &FileTree) -> Option<BTreeSet<String>> {
        let config = VerifierConfig::of(task).ok()?;
        Some(config.fail_to_pass.into_iter().collect())
    }

    /// The share of the fail-to-pass tests that pass, or 0 if another test broke or the run is
    /// unsound. It is the reward under `reward: partial`.
    pub fn partial(&self, task: &FileTree) -> f64 {
        let worked_out = || {
            let (seen, expected) = (self.sighting()?, Self::expected_to_fail(task)?);
            let is_sound = self.details.as_ref()?.silent_canaries.is_empty()
                && !seen.not_passed.is_empty()
                && seen.not_passed.keys().all(|test| expected.contains(test));
            is_sound
                .then(|| (expected.len() - seen.not_passed.len()) as f64 / expected.len() as f64)
        };
        let stated = self.details.as_ref().and_then(|details| details.partial);
        stated.or_else(worked_out).or(self.reward).unwrap_or(0.0)
    }

    /// Reads the reward as Harbor does: `reward.json` outranks `reward.txt`.
    pub fn read(logs: &FileTree) -> Self {
        let reward = match logs.text("reward.json") {
            Some(json) => serde_json::from_str::<serde_json::Value>(&json)
                .ok()
                .and_then(|rewards| rewards.get("reward")?.as_f64()),
            None => logs.text("reward.txt").and_then(|text| text.trim().parse().ok()),
        };
        let details = logs.text("reward-details.json").and_then(|t| serde_json::from_str(&t).ok());
        Self { reward, details }
    }
}
