//! A build, described once. Sandboxes with images render it as a Dockerfile; `local` runs its steps.

use crate::base::digest::Digest;
use crate::base::tree::FileTree;

pub const WORKSPACE: &str = "/workspace";
/// Holds the dependencies, in every language.
pub const VENV: &str = "/opt/venv";
/// The verifier's copy of the workspace as it was built. The learner cannot open it.
pub const PRISTINE: &str = "/opt/pristine";
/// The verifier's own files.
pub const TESTS: &str = "/tests";
/// A command that follows the source has a network only if it begins so.
pub(crate) const ONLINE: &str = ": online; ";
pub const LEARNER: &str = "learner";
/// What [`Step::system`] installs in a new task.
pub const SYSTEM_PACKAGES: &str = "build-essential ca-certificates curl git procps tmux";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildPlan {
    pub base_image: String,
    pub steps: Vec<Step>,
    /// Where its steps fetch the language's packages from, if they do.
    pub registry: Option<&'static Registry>,
}

/// Where a language's packages come from.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Registry {
    /// A command that fetches a small, old release that is sure to exist, with the tool that builds use.
    pub(crate) probe: &'static str,
    /// What that tool prints when the registry cannot be reached.
    pub(crate) outage_signs: &'static [&'static str],
    /// The user's variables that name a mirror, each with a name under which a build gets it.
    pub mirror_variables: &'static [(&'static str, &'static str)],
    /// What stands between the mirrors, where one variable may list several.
    pub mirror_separators: &'static [char],
    /// The key of an archive's whole address, in a registry whose pages are packages' manifests.
    pub archive_key: Option<&'static str>,
    /// The variables that tell its tools which certificates to trust.
    pub certificate_variables: &'static [&'static str],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// The system tools that builds and agents expect, and the learner's account.
    System(String),
    /// What the verifier runs on, in an image that may lack it.
    Runtime,
    /// Installs Debian packages. Each name should pass [`is_package_name`].
    Packages(Vec<String>),
    /// Puts the given release of the runtime's installer in its folder.
    Installer(String),
    Env(Vec<(String, String)>),
    /// A shell command, run in [`WORKSPACE`]. It may write in [`VENV`], and in a copied workspace.
    Run {
        command: String,
        network: bool,
    },
    /// Copies the folder `from` of the build context, which holds `files`, to the folder `to`.
    Copy {
        from: String,
        to: String,
        files: FileTree,
    },
    /// Copies [`WORKSPACE`] to [`PRISTINE`].
    KeepPristine,
    /// Gives [`WORKSPACE`] to the learner, after the command that makes it a git repository. The
    /// tasks of release 0.2 have none.
    HandOver {
        commit: Option<String>,
    },
    /// Links `/testbed` to [`WORKSPACE`], for the tools that were written for SWE-bench.
    Alias,
}

/// Whether Debian could have a package of this name. To apt, a final `-` would mean "remove it".
pub fn is_package_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    (2..=100).contains(&name.len())
        && name.starts_with(is_plain)
        && !name.ends_with(['-', '.'])
        && name.chars().all(|c| is_plain(c) || "+-.".contains(c))
}

impl Step {
    pub fn system() -> Self {
        Self::System(SYSTEM_PACKAGES.into())
    }

    /// Identifies the result of running this step on whatever `previous` identifies.
    pub fn key_after(&self, previous: Digest) -> Digest {
        let content = match self {
            Self::Copy { to, files, .. } => format!("{to} {}", files.digest()),
            Self::Run { network: true, .. } => format!("online {}", self.instructions()),
            _ => self.instructions(),
        };
        Digest::of_parts([previous.to_string(), content])
    }
}

impl BuildPlan {
    /// The image as it is.
    pub fn on(image: &str) -> Self {
        Self { base_image: image.into(), steps: Vec::new(), registry: None }
    }

    pub fn then(mut self, steps: impl IntoIterator<Item = Step>) -> Self {
        self.steps.extend(steps);
        self
    }

    /// The content hash that names the plan's image.
    pub fn key(&self) -> Digest {
        self.steps.iter().fold(Digest::of(&self.base_image), |key, step| step.key_after(key))
    }
}
