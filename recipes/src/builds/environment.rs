//! What a project is built in: a layer of pinned dependencies, and its own install on top.

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};

use super::cause::Cause;
use super::plan::{BuildPlan, Step};
use super::spec::{Change, EnvironmentSpec};
use super::steps::online;
use crate::base::digest::Digest;
use crate::base::tree::FileTree;
use crate::project::layout::Layout;
use crate::vocabulary::language::Language;
use crate::vocabulary::rules::{Profile, Rules};

/// The file in [`VENV`](super::plan::VENV) that a resolution leaves its result in.
pub const PINS_FILE: &str = "pins.txt";

/// How a language's projects are built.
pub(crate) trait Toolchain: Sync {
    /// The steps that all its tasks on this image share.
    fn base(&self, image: &str) -> BuildPlan;

    /// The specs to start from, best first. There is at least one.
    fn guesses(&self, trees: &Trees, profile: &Profile, origin: &Origin) -> Vec<EnvironmentSpec>;

    fn resolution(&self, spec: &EnvironmentSpec, trees: &Trees, origin: &Origin) -> Resolution;

    /// How to build each of [`Self::guesses`].
    fn resolutions(&self, trees: &Trees, profile: &Profile, origin: &Origin) -> Vec<Resolution> {
        let guesses = self.guesses(trees, profile, origin);
        guesses.iter().map(|spec| self.resolution(spec, trees, origin)).collect()
    }

    /// The causes that only this language's tools report.
    fn causes(&self, _log: &str, _: &Trees) -> Vec<Cause> {
        Vec::new()
    }

    /// The changes that might each mend a cause, best first.
    fn remedies(&self, _: &Cause, _: &EnvironmentSpec, _: &Trees, _: &Origin) -> Vec<Change> {
        Vec::new()
    }

    /// Whether a change to this file, by its path from the project's folder, begins a new era.
    /// A language whose layers already hold all that can fail to build needs no eras.
    fn is_build_file(&self, _path: &str) -> bool {
        false
    }

    /// Whether its programs read the time through libc, so that a preloaded library can move it.
    fn asks_libc_for_the_time(&self) -> bool {
        true
    }
}

/// The two trees that one environment must serve.
pub(crate) struct Trees<'a> {
    pub layout: &'a Layout,
    pub start: &'a FileTree,
    pub solved: &'a FileTree,
}

/// The nearest tag that a commit descends from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NearestTag {
    pub name: String,
    pub commits_since: u32,
}

/// What a campaign and a commit's history contribute to an environment.
pub struct Origin<'a> {
    /// The Python image that the campaign's sandbox needs no download for.
    pub default_image: &'a str,
    /// No release from this day on is ever installed.
    pub cutoff: NaiveDate,
    pub committed: NaiveDate,
    /// The tag nearest to the task state.
    pub tag: Option<&'a NearestTag>,
}

/// How to build one pull request's project, once its dependencies are pinned.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment {
    pub language: Language,
    pub base_image: String,
    /// The day as of which the dependencies were resolved, unless the project pins them itself.
    pub as_of: Option<NaiveDate>,
    /// The commands that install the dependencies.
    pub layer: Vec<String>,
    /// Installs the project from the workspace, offline.
    pub install: String,
    /// What it was made from. The first release stored none.
    #[serde(default)]
    pub spec: Option<EnvironmentSpec>,
}

impl Environment {
    pub(crate) fn new(
        language: Language,
        spec: &EnvironmentSpec,
        layer: Vec<String>,
        install: String,
    ) -> Self {
        let (base_image, as_of) = (spec.base_image.clone(), spec.as_of);
        Self { language, base_image, as_of, layer, install, spec: Some(spec.clone()) }
    }

    /// The campaign's rules, with the tests run as this environment needs.
    pub fn rules(&self, rules: &Rules) -> Rules {
        let profile = self.spec.as_ref().map(|spec| spec.testing(&rules.profile));
        Rules { profile: profile.unwrap_or_else(|| rules.profile.clone()), ..rules.clone() }
    }

    /// The steps that build the dependencies with `toolchain`, which is that of its language.
    pub(crate) fn layer_with(&self, toolchain: &dyn Toolchain) -> BuildPlan {
        let packages = self.spec.iter().flat_map(|spec| spec.system_packages.clone());
        let packages = Some(Vec::from_iter(packages)).filter(|names| !names.is_empty());
        toolchain
            .base(&self.base_image)
            .then(packages.map(Step::Packages))
            .then(online(self.layer.clone()))
    }

    /// Equal for environments in which tests must go alike, though their dates may differ.
    pub(crate) fn key_with(&self, toolchain: &dyn Toolchain) -> Digest {
        let runner =
            self.spec.as_ref().map(|spec| (spec.test_runner, &spec.test_args, &spec.features));
        let layer = self.layer_with(toolchain).key().to_string();
        Digest::of_parts([layer, self.install.clone(), serde_json::json!(runner).to_string()])
    }

    pub fn label(&self) -> String {
        match self.as_of {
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
    pub(crate) fn pinned(toolchain: &dyn Toolchain, environment: Environment) -> Self {
        Self {
            key: environment.layer_with(toolchain).key(),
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
