//! The verifier's files. The same code observes the contrast and grades the task, so a test's
//! identity means the same in both.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::tree::{File, FileTree, is_within};
use crate::builds::plan::{BuildPlan, Step, TESTS, VENV};
use crate::builds::service;
use crate::change::Suite;

use crate::contrast::{Contrast, Cut, Decoys, Focus, Limits, Table};
use crate::language::layout::{Layout, Role};
use crate::language::runner::{Rebuild, TestRunner};
use crate::language::states::States;
use crate::languages;
use crate::vocabulary::{Language, Reward, Rules};

pub const TEST_SCRIPT: &str = "/tests/test.sh";
pub const CONFIG_FILE: &str = "tests/verifier/spec.json";
/// Of the verifier. It is raised when tasks gain by being made again.
pub const FORMAT: u32 = 2;
pub const LOGS: &str = "/logs/verifier";

/// The one script of the parent's that a launcher gets too.
const LINK: &str = "verifier_link.py";

/// The scripts that every test runner shares.
const SHARED_SCRIPTS: [(&str, &str); 12] = [
    ("decoys.py", include_str!("../../assets/verifier/decoys.py")),
    ("forms.py", include_str!("../../assets/verifier/forms.py")),
    ("rounds.py", include_str!("../../assets/verifier/rounds.py")),
    ("traces.py", include_str!("../../assets/verifier/traces.py")),
    ("session.py", include_str!("../../assets/verifier/session.py")),
    ("stopwatch.py", include_str!("../../assets/verifier/stopwatch.py")),
    ("__main__.py", include_str!("../../assets/verifier/__main__.py")),
    ("confine.py", include_str!("../../assets/verifier/confine.py")),
    ("results.py", include_str!("../../assets/verifier/results.py")),
    ("spec.py", include_str!("../../assets/verifier/spec.py")),
    (LINK, include_str!("../../assets/verifier/verifier_link.py")),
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    services: Option<String>,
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
    #[serde(default)]
    scripts: Vec<String>,
    options: serde_json::Value,
    targets: Vec<String>,
    #[serde(default)]
    pub(crate) rebuild: Option<Rebuild>,
    #[serde(default)]
    case_pattern: String,
    #[serde(default)]
    generated: Vec<String>,
    #[serde(default)]
    limits: Option<Limits>,
    #[serde(default)]
    hanging: BTreeSet<String>,
    #[serde(default)]
    tables: Vec<Table>,
    #[serde(default)]
    excused: BTreeSet<String>,
    #[serde(default)]
    compile_sec: u64,
    pub timeout_sec: u64,
    pub fail_to_pass: Vec<String>,
    pub pass_to_pass: Vec<String>,
    canaries: BTreeSet<String>,
    #[serde(default)]
    reward: Reward,
    #[serde(default)]
    test_data: Vec<String>,
    #[serde(default)]
    rewritten: Vec<String>,
    #[serde(default)]
    pub(super) decoys: Option<Decoys>,
}

impl VerifierConfig {
    pub(super) fn observing(
        suite: Suite,
        rules: &Rules,
        cut: Option<&Cut>,
        focus: Option<&Focus>,
    ) -> Self {
        let (states, layout, runner) = (suite.states, &suite.states.layout, suite.runner);
        let mut launcher = (runner.launcher)(states, &rules.profile);
        let mut targets =
            cut.map_or_else(|| suite.targets(rules.test_scope), |cut| cut.targets.clone());
        if let Some(cases) = focus.map(|focus| focus.add_to(&mut targets)).filter(|c| !c.is_empty())
        {
            launcher.options["cases"] = serde_json::json!(cases);
        }
        Self {
            format: FORMAT,
            language: layout.language(),
            project_dir: Some(layout.project_dir().into()),
            test_env: rules.profile.test_env.clone(),
            services: rules
                .profile
                .needs_services()
                .then(|| format!("{VENV}/bin/{}", service::PROGRAM)),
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
            scripts: runner
                .scripts
                .iter()
                .map(|(name, _)| *name)
                .chain([LINK])
                .map(String::from)
                .collect(),
            options: launcher.options,
            targets,
            rebuild: suite.rebuild(),
            case_pattern: runner.case_pattern.into(),
            generated: layout.generated.clone(),
            limits: None,
            hanging: BTreeSet::new(),
            tables: Vec::new(),
            excused: BTreeSet::new(),
            timeout_sec: rules.profile.limits.timeout_sec,
            fail_to_pass: Vec::new(),
            pass_to_pass: Vec::new(),
            canaries: BTreeSet::new(),
            reward: rules.reward,
            test_data: states
                .private
                .paths()
                .filter(|path| layout.role(path) == Role::Test && !layout.is_code(path))
                .map(String::from)
                .collect(),
            rewritten: languages::of(layout.language())
                .checks
                .switch
                .iter()
                .flat_map(|_| layout.rules.files().code)
                .map(|end| end.to_string())
                .collect(),
            decoys: None,
        }
    }

    pub(super) fn grading(suite: Suite, rules: &Rules, contrast: &Contrast) -> Self {
        let mut observing =
            Self::observing(suite, rules, contrast.cut.as_ref(), contrast.focus.as_ref());
        let targets = &mut observing.targets;
        let is_run = |more: &&String| {
            targets.is_empty()
                || targets.iter().any(|own| {
                    own == *more
                        || (own != "."
                            && is_within(more, own)
                            && suite.runner.has_a_file_for_a_unit)
                })
        };
        let more =
            Vec::from_iter(contrast.stated_targets.iter().filter(|more| !is_run(more)).cloned());
        targets.extend(more);
        Self {
            // A correct solution may be slower than the reference, or graded on a slower machine.
            timeout_sec: 2 * rules.profile.limits.timeout_sec,
            fail_to_pass: contrast.fail_to_pass.clone(),
            pass_to_pass: contrast.pass_to_pass.clone(),
            canaries: contrast.canaries.clone(),
            limits: contrast.pace.as_ref().map(|pace| pace.for_grading(rules.profile.limits)),
            hanging: contrast.pace.iter().flat_map(|pace| pace.hanging.clone()).collect(),
            tables: contrast.tables(suite),
            excused: contrast.excused.clone(),
            decoys: contrast.graded_decoys(suite),
            ..observing
        }
    }

    /// The longest that its runs may take, with their builds. `decoys.py` gives its rounds thrice the tests' time.
    pub(super) fn most_sec(&self, suite: Suite) -> u64 {
        let rounds = self.decoys.as_ref().map_or(0, |_| 3 * self.timeout_sec + suite.rebuild_sec());
        self.timeout_sec + suite.rebuild_sec() + rounds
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
            generated: self.generated.clone(),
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

    pub(super) fn files(&self, suite: Suite) -> FileTree {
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

/// `None` if the verifier's files do not say.
pub fn language_of(task: &FileTree) -> Option<Language> {
    VerifierConfig::of(task).ok().map(|config| config.language)
}

/// The time that the verifier gives the tests' first run.
pub fn time_limit_of(task: &FileTree) -> Option<Duration> {
    VerifierConfig::of(task).ok().map(|config| Duration::from_secs(config.timeout_sec))
}

/// The task's `tests/` folder, which is the verifier's build context.
pub(super) fn context(project: BuildPlan, config: &VerifierConfig, suite: Suite) -> FileTree {
    let copy = Step::Copy { from: ".".into(), to: TESTS.into(), files: config.files(suite) };
    project.then([copy]).context()
}
