//! A build, described once. Sandboxes with images render it as a Dockerfile; `local` runs its steps.

use crate::base::digest::Digest;
use crate::base::tree::FileTree;

pub const WORKSPACE: &str = "/workspace";
/// Holds the dependencies, in every language.
pub const VENV: &str = "/opt/venv";
pub const INSTALLER: &str = "/opt/uv";
/// The verifier's copy of the workspace as it was built.
pub const PRISTINE: &str = "/opt/pristine";
pub const LEARNER: &str = "learner";
/// What [`Step::System`] installs.
pub const SYSTEM_PACKAGES: &str = "build-essential ca-certificates curl git procps tmux";

/// The release of uv that resolves and installs dependencies, in every task.
pub const INSTALLER_PIN: &str = "uv==0.13.15";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildPlan {
    pub base_image: String,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// The system tools that builds and agents expect, and the learner's account.
    System,
    /// A Python for the verifier, in the image of another language.
    Python,
    /// Installs Debian packages. Each name should pass [`is_package_name`].
    Packages(Vec<String>),
    /// Puts the given release of uv in [`INSTALLER`].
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
    /// Gives [`WORKSPACE`] to the learner.
    HandOver,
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
    pub fn then(mut self, steps: impl IntoIterator<Item = Step>) -> Self {
        self.steps.extend(steps);
        self
    }

    /// The content hash that names the plan's image.
    pub fn key(&self) -> Digest {
        self.steps.iter().fold(Digest::of(&self.base_image), |key, step| step.key_after(key))
    }
}
