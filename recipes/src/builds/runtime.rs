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

/// Fetches a small, old package from the runtime's index.
pub(crate) const PROBE: &str = "{ ! python3 -m pip --version || python3 -m pip download --no-cache-dir --no-deps six==1.16.0; }";

/// Builds turn the installer's cache off, but `verifiers` keeps its agents' own packages there.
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

/// A shell command after which `$pip` installs its packages. Debian's has that program only inside a
/// venv, or as a package of its own.
const FIND_PIP: &str = "pip='python3 -m pip' && { $pip --version >/dev/null 2>&1 \
    || { python3 -m venv /tmp/v >/dev/null 2>&1 && pip=/tmp/v/bin/pip; } \
    || { apt-get update && apt-get install -y --no-install-recommends python3-pip; }; }";

/// A shell command after which [`fetching`] takes only a release that is built for this runtime.
pub(crate) const ONLY_PREBUILT: &str = "export PIP_ONLY_BINARY=:all:";

/// A shell command that puts a package in a folder.
pub fn fetching(pin: &str, folder: &str) -> String {
    format!(
        "{FIND_PIP} && $pip install --quiet --no-cache-dir --retries 2 --ignore-requires-python --target {folder} {}",
        shell_word(pin)
    )
}

/// A shell command that runs `script`, with a package that it imports. Neither is left behind.
pub(crate) fn command_with(pin: &str, script: &str, arguments: &str) -> String {
    let (home, run) = ("/tmp/with-package", command(script));
    format!(
        "{} && HOME={home} PYTHONPATH={home} {run} {arguments} && rm -rf {home}",
        fetching(pin, home)
    )
}
