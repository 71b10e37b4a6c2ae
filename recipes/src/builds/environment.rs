//! What a project is built in: a layer of pinned dependencies, and its own install on top.

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};

use super::plan::BuildPlan;
use super::steps::online;
use crate::base::digest::Digest;
use crate::base::tree::FileTree;
use crate::project::layout::Layout;
use crate::vocabulary::language::Language;
use crate::vocabulary::rules::Profile;

/// The file in [`VENV`](super::plan::VENV) that a resolution leaves its result in.
pub const PINS_FILE: &str = "pins.txt";

/// How a language's projects are built.
pub(crate) trait Toolchain: Sync {
    /// The steps that all its tasks on this image share.
    fn base(&self, image: &str) -> BuildPlan;

    /// The environments to try, in order. There is at least one.
    fn resolutions(&self, trees: &Trees, profile: &Profile, origin: &Origin) -> Vec<Resolution>;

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
}

impl Environment {
    /// The steps that build the dependencies with `toolchain`, which is that of its language.
    pub(crate) fn layer_with(&self, toolchain: &dyn Toolchain) -> BuildPlan {
        toolchain.base(&self.base_image).then(online(self.layer.clone()))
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
