//! The verifier's files. The same runner observes the contrast and grades the task, so a test's
//! identity means the same in both.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::contrast::Contrast;
use crate::plan::{BuildPlan, Step};
use crate::python::layout::{Role, is_code};
use crate::python::settings::SETTINGS_FILES;
use crate::report::TestReport;
use crate::rules::Rules;
use crate::states::States;
use crate::tree::{File, FileKind, FileTree, file_name};

pub const TESTS: &str = "/tests";
pub const TEST_SCRIPT: &str = "/tests/test.sh";
pub const LOGS: &str = "/logs/verifier";

const RUNNER: [(&str, &str); 6] = [
    ("__main__.py", include_str!("../../assets/verifier/__main__.py")),
    ("confine.py", include_str!("../../assets/verifier/confine.py")),
    ("results.py", include_str!("../../assets/verifier/results.py")),
    ("run_pytest.py", include_str!("../../assets/verifier/run_pytest.py")),
    ("spec.py", include_str!("../../assets/verifier/spec.py")),
    ("workspace.py", include_str!("../../assets/verifier/workspace.py")),
];

/// `tests/verifier/spec.json`. `assets/verifier/spec.py` describes the fields.
#[derive(Debug, Serialize, Deserialize)]
pub struct Spec {
    format: u32,
    source_roots: Vec<String>,
    source_files: Vec<String>,
    import_roots: Vec<String>,
    modules: BTreeSet<String>,
    test_roots: Vec<String>,
    test_patterns: Vec<String>,
    removed: Vec<String>,
    targets: Vec<String>,
    #[serde(default)]
    pytest_args: Vec<String>,
    pub timeout_sec: u64,
    pub fail_to_pass: Vec<String>,
    pub pass_to_pass: Vec<String>,
}

impl Spec {
    fn observing(states: &States, rules: &Rules) -> Self {
        let layout = &states.layout;
        // Harbor drops a link that leaves its source root, so links come from the pristine tree.
        let is_editable = |(path, file): &(&str, &File)| {
            layout.role(path) == Role::Source
                && file.kind != FileKind::Link
                && !SETTINGS_FILES.contains(&file_name(path))
        };
        let source_files: Vec<String> =
            states.start.iter().filter(is_editable).map(|(path, _)| path.into()).collect();
        let top_module = |path: &String| {
            let module = layout.module_name(path, &states.start);
            module.split('.').next().unwrap_or(&module).to_owned()
        };
        Self {
            format: 1,
            source_roots: layout.source_roots.clone(),
            import_roots: layout.import_roots(&states.start),
            modules: source_files.iter().filter(|path| is_code(path)).map(top_module).collect(),
            source_files,
            test_roots: layout.test_roots.clone(),
            test_patterns: layout.test_patterns.clone(),
            removed: states.removed.clone(),
            targets: states.test_targets(rules.test_scope),
            pytest_args: rules.profile.pytest_args.clone(),
            timeout_sec: rules.profile.limits.timeout_sec,
            fail_to_pass: Vec::new(),
            pass_to_pass: Vec::new(),
        }
    }

    pub(super) fn grading(states: &States, rules: &Rules, contrast: &Contrast) -> Self {
        Self {
            // A correct solution may be slower than the reference, or graded on a slower machine.
            timeout_sec: 2 * rules.profile.limits.timeout_sec,
            fail_to_pass: contrast.fail_to_pass.clone(),
            pass_to_pass: contrast.pass_to_pass.clone(),
            ..Self::observing(states, rules)
        }
    }

    fn files(&self, states: &States) -> FileTree {
        let mut files = FileTree::default();
        files.insert("test.sh", File::executable(include_str!("../../assets/test.sh")));
        for (name, text) in RUNNER {
            files.insert(format!("verifier/{name}"), File::regular(text));
        }
        let spec = serde_json::to_string_pretty(self).expect("a spec is plain data");
        files.insert("verifier/spec.json", File::regular(spec + "\n"));
        files.graft("private", &states.private);
        files
    }
}

/// What to put in [`TESTS`] so that [`TEST_SCRIPT`] can `--observe` either side.
pub fn observer_files(states: &States, rules: &Rules) -> FileTree {
    let mut files = Spec::observing(states, rules).files(states);
    files.graft("fix", &states.fix);
    files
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
}

impl Grade {
    pub const FILES: [&str; 3] = ["reward.json", "reward.txt", "reward-details.json"];

    /// The tests that a task says fail while it is untouched, sorted.
    pub fn expected_to_fail(task: &FileTree) -> Option<BTreeSet<String>> {
        let spec: Spec = serde_json::from_str(&task.text("tests/verifier/spec.json")?).ok()?;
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
