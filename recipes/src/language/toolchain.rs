//! What a project is built in: a layer of pinned dependencies, and its own install on top.

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};

use super::layout::Layout;
use super::runner::TestRunner;
use crate::base::diff::FileChange;
use crate::base::digest::Digest;
use crate::base::tree::FileTree;
use crate::builds::cause::Cause;
use crate::builds::plan::{BuildPlan, ONLINE, Step};
use crate::builds::spec::{Adjustment, EnvironmentSpec};
use crate::builds::steps::{copy_source, online};
use crate::builds::{service, tool};

use crate::vocabulary::{Language, Part, Profile, Rules, RunnerName, TestScope};

/// The file in [`VENV`](crate::builds::plan::VENV) that a resolution leaves its result in.
pub const PINS_FILE: &str = "pins.txt";

/// How a language's projects are built.
pub(crate) struct Toolchain {
    /// The steps that all its tasks on an image share.
    pub base: fn(&str) -> BuildPlan,
    /// The specs to start from, best first. There is at least one.
    pub guesses: fn(&Trees, &Profile, &Origin) -> Vec<EnvironmentSpec>,
    pub resolution: fn(&EnvironmentSpec, &Trees, &Origin) -> Resolution,
    /// The first serves every spec that names none.
    pub runners: &'static [TestRunner],
    /// The causes in a log that only this language's tools report.
    pub causes: fn(&str, &Trees) -> Vec<Cause>,
    /// The adjustments that might each mend a cause, best first.
    pub remedies: fn(&Cause, &EnvironmentSpec, &Trees, &Origin) -> Vec<Adjustment>,
    /// Whether a change to a file, by its path from the project's folder, begins a new era.
    pub is_build_file: fn(&str) -> bool,
    /// Whether a build that failed with this log might succeed at another commit of its era. Where
    /// all that can fail is in a layer, whose failure is remembered, each commit may as well try.
    pub blames_commit: fn(&str) -> bool,
    /// Whether `dependencies` may list a text.
    pub is_dependency: fn(&str) -> bool,
    /// The part of the prompt for a repair that tells a model what it may ask for in this language.
    pub repair_notes: &'static str,
    /// What a model's wish amounts to. `None` if this language does not allow it.
    pub granted: fn(Wish, &Trees, &Origin) -> Option<Adjustment>,
}

/// What a model may ask for that means something else in each language.
pub(crate) enum Wish<'a> {
    /// A release of the language.
    Version(&'a str),
    /// Packages as of this day.
    Day(NaiveDate),
    Dependency(&'a str),
    Runner(RunnerName),
}

/// The two trees that one environment must serve.
pub(crate) struct Trees<'a> {
    pub layout: &'a Layout,
    pub start: &'a FileTree,
    pub solved: &'a FileTree,
}

impl Trees<'_> {
    pub(crate) fn changed_test_modules(&self) -> Vec<String> {
        let changed = FileChange::between(self.start, self.solved).into_iter().map(|own| own.path);
        changed.filter(|path| self.layout.is_test_module(path)).collect()
    }
}

/// The nearest tag that a commit descends from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NearestTag {
    pub name: String,
    pub commits_since: u32,
}

/// What a campaign and a commit's history contribute to an environment.
pub struct Origin<'a> {
    /// The image that the campaign's sandbox needs no download for.
    pub default_image: &'a str,
    /// No release from this day on is ever installed.
    pub cutoff: NaiveDate,
    pub committed: NaiveDate,
    /// The tag nearest to the task state.
    pub tag: Option<&'a NearestTag>,
    pub test_scope: TestScope,
}

/// How to build one pull request's project, once its dependencies are pinned.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment {
    #[serde(rename = "language")]
    pub(crate) toolchain: Part<Toolchain>,
    pub base_image: String,
    /// The day as of which the dependencies were resolved, unless the project pins them itself.
    pub as_of: Option<NaiveDate>,
    /// The commands that install the dependencies.
    pub layer: Vec<String>,
    /// Installs the project from the workspace.
    pub install: String,
    /// What it was made from. The first release stored none.
    #[serde(default)]
    pub spec: Option<EnvironmentSpec>,
}

impl Environment {
    pub(crate) fn new(
        toolchain: Part<Toolchain>,
        spec: &EnvironmentSpec,
        layer: Vec<String>,
        install: String,
    ) -> Self {
        let (base_image, as_of) = (spec.base_image.clone(), spec.as_of);
        Self { toolchain, base_image, as_of, layer, install, spec: Some(spec.clone()) }
    }

    /// The campaign's rules, with the tests run as this environment needs.
    pub fn rules(&self, rules: &Rules) -> Rules {
        let profile = self.spec.as_ref().map(|spec| spec.testing(&rules.profile));
        Rules { profile: profile.unwrap_or_else(|| rules.profile.clone()), ..rules.clone() }
    }

    pub fn language(&self) -> Language {
        self.toolchain.0
    }

    /// The test runner that was chosen with its spec.
    pub(crate) fn runner(&self) -> &'static TestRunner {
        let (runners, name) =
            (self.toolchain.runners, self.spec.as_ref().and_then(|spec| spec.test_runner));
        runners.iter().find(|runner| Some(runner.name) == name).unwrap_or(&runners[0])
    }

    /// Only a user's own command does, in a language whose dependencies Slipway cannot read.
    pub fn installs_online(&self) -> bool {
        self.install.starts_with(ONLINE)
    }

    /// The layer with `source` installed on top.
    pub fn project(&self, source: &FileTree) -> BuildPlan {
        let install = Step::Run { command: self.install.clone(), network: self.installs_online() };
        self.layer().then([copy_source(source), install])
    }

    /// The dependencies alone. Tasks with equal pins share these steps byte for byte.
    pub fn layer(&self) -> BuildPlan {
        let services = self.spec.iter().flat_map(|spec| service::commands(&spec.services));
        self.system().then(online(self.layer.iter().cloned().chain(services).collect()))
    }

    /// What lies below the dependencies.
    pub(crate) fn system(&self) -> BuildPlan {
        let packages = self.spec.iter().flat_map(|spec| spec.system_packages.clone());
        let packages = Some(Vec::from_iter(packages)).filter(|names| !names.is_empty());
        (self.toolchain.base)(&self.base_image).then(packages.map(Step::Packages))
    }

    /// Equal for environments in which tests must go alike, though their dates may differ.
    pub fn key(&self) -> Digest {
        let runner =
            self.spec.as_ref().map(|spec| (spec.test_runner, &spec.test_args, &spec.features));
        let layer = self.layer().key().to_string();
        Digest::of_parts([layer, self.install.clone(), serde_json::json!(runner).to_string()])
    }

    pub fn label(&self) -> String {
        let tools = Vec::from_iter(self.layer.iter().filter_map(|own| tool::pin_in(own)));
        match self.as_of {
            None if !tools.is_empty() => format!("{} on {}", tools.join(", "), self.base_image),
            Some(day) => format!("{} as of {day}", self.base_image),
            None => format!("{} with the project's own pins", self.base_image),
        }
    }
}

type MakeLayer = dyn Fn(&str) -> Vec<String> + Send + Sync;

/// How to turn a project's declared requirements into exact pins.
pub struct Resolution {
    /// A hash of all that determines the pins. Pull requests with equal keys share a layer.
    pub key: Digest,
    /// Leaves [`PINS_FILE`] in its image. There is none where nothing is left to resolve.
    pub plan: Option<BuildPlan>,
    /// Whether the plan runs the project's own code, so that a failure may be this commit's alone.
    pub runs_project: bool,
    /// The environment without the commands that depend on the pins.
    pub unpinned: Environment,
    pub(crate) layer_from_pins: Box<MakeLayer>,
}

impl Resolution {
    /// For an environment whose dependencies are pinned already.
    pub(crate) fn pinned(environment: Environment) -> Self {
        Self {
            key: environment.layer().key(),
            plan: None,
            runs_project: false,
            unpinned: environment,
            layer_from_pins: Box::new(|_| Vec::new()),
        }
    }

    /// `pins` is the text of [`PINS_FILE`].
    pub fn environment(&self, pins: &str) -> Environment {
        let mut environment = self.unpinned.clone();
        environment.layer.extend((self.layer_from_pins)(pins));
        environment
    }
}

/// The first day of the quarter. Rounding lets a repository's commits share few layers.
pub(crate) fn quarter_of(day: NaiveDate) -> NaiveDate {
    NaiveDate::from_ymd_opt(day.year(), day.month0() / 3 * 3 + 1, 1).unwrap_or(day)
}
