//! What Slipway's own scripts run on. The verifier, the audit's scanner and the tools that fetch a
//! compiler are written in Python, whatever the language of the project.

use crate::base::text::shell_word;

/// Its official image's repository, and its name on a path that has no other.
pub const NAME: &str = "python";
/// Its program, and its Debian package.
pub const PROGRAM: &str = "python3";
/// Where every image of a task has it.
pub const IN_A_TASK: &str = "/opt/venv/bin/python";
/// The scripts use nothing that a later minor version added.
pub const OLDEST_MINOR: u32 = 7;
/// What a sandbox with images starts from, where a project has no wish.
pub const DEFAULT_VERSION: &str = "3.12";
/// Where the program that installs its packages is kept.
pub const INSTALLER: &str = "/opt/uv";
/// The release of that program, in every task.
pub const INSTALLER_PIN: &str = "uv==0.13.15";

/// Builds turn that program's cache off, but `verifiers` keeps its agents' own packages there.
pub(crate) const INSTALLER_CACHE_ON: (&str, &str) = ("UV_NO_CACHE", "0");

pub fn image_of(version: &str) -> String {
    format!("python:{version}-slim")
}

/// A shell command that runs `script`.
pub(crate) fn command(script: &str) -> String {
    format!("{PROGRAM} -c {}", shell_word(script))
}

/// Followed by a pin, it fills [`INSTALLER`]. uv is a binary, and serves older Pythons than its
/// package admits.
pub(crate) fn installer_command() -> String {
    format!(
        "python3 -m pip install --quiet --no-cache-dir --ignore-requires-python --target {INSTALLER} "
    )
}

pub(crate) fn is_installer_pin(pin: &str) -> bool {
    pin.starts_with("uv==")
}
