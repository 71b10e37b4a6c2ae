//! The verifier's files. The same code observes the contrast and grades the task, so a test's
//! identity means the same in both.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::base::text::some_of;
use crate::base::tree::{File, FileTree};
use crate::builds::plan::{BuildPlan, Step};
use crate::change::states::States;
use crate::contrast::{Contrast, Cut, Focus, Sighting};
use crate::project::layout::{Layout, Role};
use crate::runners::Runner;
pub use crate::runners::test_runner::Launcher;
use crate::runners::test_runner::Rebuild;
use crate::vocabulary::language::Language;
use crate::vocabulary::report::TestReport;
use crate::vocabulary::rules::{Reward, Rules};

pub const TESTS: &str = "/tests";
pub const TEST_SCRIPT: &str = "/tests/test.sh";
pub const SPEC_FILE: &str = "tests/verifier/spec.json";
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

/// [`SPEC_FILE`]. `assets/verifier/spec.py` describes the fields.
#[derive(Debug, Serialize, Deserialize)]
pub struct Spec {
    format: u32,
    language: Language,
    #[serde(default)]
    project_dir: Option<String>,
    #[serde(default)]
    test_env: BTreeMap<String, String>,
    source_roots: Vec<String>,
    source_files: BTreeSet<String>,
    import_roots: Vec<String>,
    modules: BTreeSet<String>,
    test_roots: Vec<String>,
    test_patterns: Vec<String>,
    #[serde(default)]
    roles: BTreeMap<String, Role>,
    hooks: Vec<String>,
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
    #[serde(skip)]
    launcher_files: &'static [(&'static str, &'static str)],
}

impl Spec {
    fn observing(states: &States, rules: &Rules, cut: Option<&Cut>, focus: Option<&Focus>) -> Self {
        let layout = &states.layout;
        let mut launcher =
            Runner::chosen(layout.language, &rules.profile).launcher(states, &rules.profile);
        let mut targets =
            cut.map_or_else(|| states.test_targets(rules.test_scope), |cut| cut.targets.clone());
        if let Some(cases) = focus.map(|focus| focus.add_to(&mut targets)).filter(|c| !c.is_empty())
        {
            launcher.options["cases"] = serde_json::json!(cases);
        }
        Self {
            format: 1,
            language: layout.language,
            project_dir: Some(layout.project_dir().into()),
            test_env: rules.profile.test_env.clone(),
            compile_sec: states.runner().compile_sec(),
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
            launcher: launcher.files[0].0.into(),
            options: launcher.options,
            targets,
            rebuild: states.runner().rebuild(states),
            watched: states.files_to_watch().into_iter().map(String::from).collect(),
            timeout_sec: rules.profile.limits.timeout_sec,
            fail_to_pass: Vec::new(),
            pass_to_pass: Vec::new(),
            canaries: BTreeSet::new(),
            reward: rules.reward,
            launcher_files: launcher.files,
        }
    }

    pub(super) fn grading(states: &States, rules: &Rules, contrast: &Contrast) -> Self {
        Self {
            // A correct solution may be slower than the reference, or graded on a slower machine.
            timeout_sec: 2 * rules.profile.limits.timeout_sec,
            fail_to_pass: contrast.fail_to_pass.clone(),
            pass_to_pass: contrast.pass_to_pass.clone(),
            canaries: contrast.canaries.clone(),
            watched: Vec::new(),
            ..Self::observing(states, rules, contrast.cut.as_ref(), contrast.focus.as_ref())
        }
    }

    pub(crate) fn layout(&self) -> Layout {
        Layout {
            language: self.language,
            source_roots: self.source_roots.clone(),
            test_roots: self.test_roots.clone(),
            test_patterns: self.test_patterns.clone(),
            suite: self.targets.clone(),
            roles: self.roles.clone(),
            nested_in: self.project_dir.clone().filter(|folder| folder != "."),
        }
    }

    /// The change that a finished task was made from. `None` if its spec cannot be read.
    pub(crate) fn states_of(task: &FileTree) -> Option<States> {
        let spec: Self = serde_json::from_str(&task.text(SPEC_FILE)?).ok()?;
        Some(States {
            layout: spec.layout(),
            start: task.subtree("tests/source"),
            fix: task.subtree("solution/files"),
            deleted: spec.deleted_by_fix,
            private: task.subtree("tests/private"),
            removed: spec.removed,
        })
    }

    fn files(&self, states: &States) -> FileTree {
        let mut files = FileTree::default();
        files.insert("test.sh", File::executable(include_str!("../../assets/test.sh")));
        for (name, text) in SHARED_SCRIPTS.iter().chain(self.launcher_files) {
            files.insert(format!("verifier/{name}"), File::regular(*text));
        }
        let spec = serde_json::to_string_pretty(self).expect("a spec is plain data");
        files.insert("verifier/spec.json", File::regular(spec + "\n"));
        files.graft("private", &states.private);
        files
    }
}

/// What to put in [`TESTS`] so that [`TEST_SCRIPT`] can `--observe` either side.
pub fn observer_files(states: &States, rules: &Rules, cut: Option<&Cut>) -> FileTree {
    focused_observer_files(states, rules, cut, None)
}

/// [`observer_files`], with the tests that read the changed data.
pub fn focused_observer_files(
    states: &States,
    rules: &Rules,
    cut: Option<&Cut>,
    focus: Option<&Focus>,
) -> FileTree {
    let mut files = Spec::observing(states, rules, cut, focus).files(states);
    files.graft("fix", &states.fix);
    files
}

/// The seconds that the verifier may spend compiling a submission, before the tests start.
pub fn rebuild_sec(states: &States) -> u64 {
    let runner = states.runner();
    runner.compile_sec() + runner.rebuild(states).map_or(0, |rebuild| rebuild.timeout_sec)
}

pub fn read_observation(output: &[u8]) -> Option<TestReport> {
    serde_json::from_slice(output).ok()
}

/// The task's `tests/` folder, which is the verifier's build context.
pub(super) fn context(project: BuildPlan, spec: &Spec, states: &States) -> FileTree {
    let copy = Step::Copy { from: ".".into(), to: TESTS.into(), files: spec.files(states) };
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
        let spec: Spec = serde_json::from_str(&task.text(SPEC_FILE)?).ok()?;
        Some(spec.fail_to_pass.into_iter().collect())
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
