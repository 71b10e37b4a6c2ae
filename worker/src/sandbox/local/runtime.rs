//! The Python that Slipway's own scripts run on, which the `local` sandbox borrows from its host.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;
use slipway_recipes::runtime::{NAME, OLDEST_MINOR, PROGRAM};
use slipway_shared::support::fault::{Fault, Result};

/// Where it keeps what it has compiled.
pub const BYTECODE_FOLDER: &str = "__pycache__";

const DESCRIBE: &str = "import ctypes, json, os, sys, importlib.util as u
assert sys.implementation.name == 'cpython'
print(json.dumps(dict(
    minor='%d.%d' % sys.version_info[:2], version=sys.version, prefix=os.path.realpath(sys.base_prefix),
    executable=os.path.realpath(sys.executable), has_pip=bool(u.find_spec('ensurepip') or u.find_spec('pip')))))";

#[derive(Debug, Deserialize)]
pub struct Runtime {
    /// Such as `3.12`.
    pub minor: String,
    pub version: String,
    pub prefix: PathBuf,
    pub executable: PathBuf,
    has_pip: bool,
}

impl Runtime {
    /// The names under which programs look for it.
    pub const NAMES: [&str; 2] = [NAME, PROGRAM];

    /// The folders of the packages that the host has installed for it.
    pub fn package_folders(&self) -> [PathBuf; 3] {
        let Self { prefix, minor, .. } = self;
        [
            "/usr/lib/python3/dist-packages".into(),
            format!("/usr/local/lib/python{minor}/dist-packages").into(),
            prefix.join(format!("lib/python{minor}/site-packages")),
        ]
    }

    /// Debian's packages for running it, and for compiling against it. None unless it is Debian's.
    pub fn debian_packages(&self) -> (Vec<String>, Vec<String>) {
        let minor = &self.minor;
        match self.prefix == Path::new("/usr") {
            true => (
                vec![format!("python{minor}"), format!("python{minor}-venv"), PROGRAM.into()],
                vec![format!("libpython{minor}"), format!("libpython{minor}-dev")],
            ),
            false => Default::default(),
        }
    }

    /// The host's default Python, of whatever version.
    pub fn any(preferred: Option<&Path>) -> Result<Self> {
        Self::find(None, preferred).ok_or_else(|| {
            Fault::Permanent(format!(
                "the local sandbox needs Python 3 with pip or venv (3.{OLDEST_MINOR} at the oldest), and found none; \
                 install it, or point SLIPWAY_PYTHON at it"
            ))
        })
    }

    /// `wanted` is a minor version.
    pub fn find(wanted: Option<&str>, preferred: Option<&Path>) -> Option<Self> {
        let mut candidates: Vec<PathBuf> = preferred.into_iter().map(PathBuf::from).collect();
        if let Some(minor) = &wanted {
            // Prefer the system's Python, so that no part of the home folder has to be mounted.
            candidates.extend(
                [format!("/usr/bin/python{minor}"), format!("python{minor}")].map(PathBuf::from),
            );
        }
        candidates.extend(["python3", "/usr/bin/python3"].map(PathBuf::from));
        candidates.extend(wanted.iter().flat_map(|minor| managed_interpreters(minor)));

        let is_recent = |minor: &str| {
            minor.strip_prefix("3.").and_then(|n| n.parse().ok()) >= Some(OLDEST_MINOR)
        };
        let suits = |python: &Self| {
            python.has_pip
                && is_recent(&python.minor)
                && wanted.is_none_or(|minor| minor == python.minor)
        };
        candidates.iter().filter_map(|path| Self::describe(path)).find(suits)
    }

    fn describe(path: &Path) -> Option<Self> {
        let output =
            Command::new(path).args(["-I", "-c", DESCRIBE]).stdin(Stdio::null()).output().ok()?;
        serde_json::from_slice(&output.stdout).ok()
    }

    /// The paths to mount for this Python to run, unless it is the system's own. Its prefix may be a
    /// whole home folder, so only parts of the prefix are listed.
    pub fn own_parts(&self) -> Vec<PathBuf> {
        let parts = ["lib", "lib64", "include"].map(|part| self.prefix.join(part));
        let parts = parts.into_iter().chain([self.executable.clone()]);
        parts.filter(|path| self.prefix != Path::new("/usr") && path.exists()).collect()
    }

    /// Its prefix, if that is a folder such as `/usr/local`.
    pub fn home_inside_usr(&self) -> Option<&Path> {
        Some(&*self.prefix)
            .filter(|prefix| prefix.starts_with("/usr") && *prefix != Path::new("/usr"))
    }
}

/// Interpreters that pyenv or uv installed.
fn managed_interpreters(minor: &str) -> Vec<PathBuf> {
    let home = std::env::home_dir().unwrap_or_default();
    let pyenv = std::env::var_os("PYENV_ROOT").map_or(home.join(".pyenv"), PathBuf::from);
    let stores = [pyenv.join("versions"), home.join(".local/share/uv/python")];
    let installs = stores.iter().flat_map(std::fs::read_dir).flatten().flatten();
    let mut found: Vec<_> =
        installs.map(|install| install.path().join(format!("bin/python{minor}"))).collect();
    found.retain(|path| path.exists());
    found.sort();
    found
}
