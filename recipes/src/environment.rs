//! What a project is built in: a layer of pinned dependencies, and its own install on top.

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::language::Language;
use crate::plan::{BuildPlan, Step, VENV, WORKSPACE};
use crate::python::version::NearestTag;
use crate::rules::Profile;
use crate::text::shell_word;
use crate::tree::{FileTree, folder_of};

/// The file in [`VENV`] that a resolution leaves its result in.
pub const PINS_FILE: &str = "pins.txt";
/// Holds a project's manifests without its code, for building the dependencies alone.
pub(crate) const SKELETON: &str = "/opt/venv/skeleton";
pub(crate) const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// Docker reads at most 64 KiB on a line, and quoting makes text longer.
const MAX_WRITTEN_BYTES: usize = 20_000;

/// What a campaign and a commit's history contribute to an environment.
pub struct Origin<'a> {
    /// The Python image that the campaign's sandbox has at hand.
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
    /// Installs the project from [`WORKSPACE`], offline.
    pub install: String,
}

impl Environment {
    /// The dependencies alone. Tasks with equal pins share these steps byte for byte.
    pub fn layer(&self) -> BuildPlan {
        self.language.base(&self.base_image).then(online(self.layer.clone()))
    }

    /// The layer with `source` installed on top.
    pub fn project(&self, source: &FileTree) -> BuildPlan {
        let install = Step::Run { command: self.install.clone(), network: false };
        self.layer().then([copy_source(source), install])
    }

    pub fn label(&self) -> String {
        match self.as_of {
            Some(day) => format!("{} as of {day}", self.base_image),
            None => format!("{} with the project's own pins", self.base_image),
        }
    }
}

type MakeLayer = dyn Fn(&str) -> Vec<String> + Send + Sync;

/// The way from a project's declared requirements to exact pins.
pub struct Resolution {
    /// A hash of all that determines the pins. Pull requests with equal keys share a layer.
    pub key: Digest,
    /// Leaves [`PINS_FILE`] in its image. There is none where nothing is left to resolve.
    pub plan: Option<BuildPlan>,
    /// Whether the plan runs the project's own code, so that a failure may be this commit's alone.
    pub runs_project: bool,
    /// The environment, but for the commands that depend on the pins.
    pub unpinned: Environment,
    pub(crate) layer_from_pins: Box<MakeLayer>,
}

impl Resolution {
    /// For an environment that is complete as it is.
    pub(crate) fn settled(environment: Environment) -> Self {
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

/// Whether a failed build's log blames the network or the disk, and not the project.
pub fn is_outage(log: &str) -> bool {
    const SIGNS: [&str; 20] = [
        "error sending request",
        "Request failed after",
        "HTTP status server error",
        "429 Too Many Requests",
        "403 Forbidden",
        "401 Unauthorized",
        "500 Internal Server Error",
        "502 Bad Gateway",
        "503 Service Unavailable",
        "network timeout",
        "error decoding response body",
        "Could not resolve host",
        "Temporary failure in name resolution",
        "after connection broken by",
        "Read timed out",
        "spurious network error",
        "dial tcp",
        "read tcp",
        "TLS handshake timeout",
        "No space left on device",
    ];
    // uv wraps its messages.
    let words: Vec<_> = log.split_whitespace().filter(|word| *word != "│").collect();
    let log = words.join(" ");
    SIGNS.iter().any(|sign| log.contains(sign))
}

/// The first day of the quarter. Rounding lets a repository's commits share few layers.
pub(crate) fn quarter_of(day: NaiveDate) -> NaiveDate {
    NaiveDate::from_ymd_opt(day.year(), day.month0() / 3 * 3 + 1, 1).unwrap_or(day)
}

pub(crate) fn online(commands: Vec<String>) -> impl Iterator<Item = Step> {
    commands.into_iter().map(|command| Step::Run { command, network: true })
}

pub(crate) fn copy_source(files: &FileTree) -> Step {
    Step::Copy { from: "source".into(), to: WORKSPACE.into(), files: files.clone() }
}

/// Commands that write text files below [`SKELETON`]. A `COPY` would end what tasks can share.
pub(crate) fn write_skeleton(files: &FileTree) -> Vec<String> {
    let mut commands = vec![format!("mkdir -p {SKELETON}")];
    for (path, file) in files.iter() {
        let path = format!("{SKELETON}/{path}");
        let (folder, path) = (shell_word(folder_of(&path)), shell_word(&path));
        let mut parts = vec![String::new()];
        for character in file.text().chars() {
            match parts.last_mut() {
                Some(part) if part.len() < MAX_WRITTEN_BYTES / 2 => part.push(character),
                _ => parts.push(character.into()),
            }
        }
        for part in parts {
            let write = format!("mkdir -p {folder} && printf %s {} >>{path}", shell_word(&part));
            match commands.last_mut() {
                Some(last) if last.len() + write.len() < MAX_WRITTEN_BYTES => {
                    *last += &format!(" && {write}");
                }
                _ => commands.push(write),
            }
        }
    }
    commands
}

/// The base for a compiler that the image keeps in `tools`. `wrapper` goes on the path as `name`,
/// once `prepare` has run. The verifier needs a Python too.
pub(crate) fn compiler_base(
    image: &str,
    tools: &str,
    prepare: &str,
    wrapper: (&str, &str),
) -> BuildPlan {
    let variables =
        [("PATH", format!("{VENV}/bin:{tools}:{SYSTEM_PATH}")), ("LANG", "C.UTF-8".into())];
    let (path, script) = (format!("{VENV}/bin/{}", wrapper.0), shell_word(wrapper.1));
    let command = format!(
        "mkdir -p {VENV}/bin {VENV}/seed && ln -s \"$(command -v python3)\" {VENV}/bin/python \
         && {prepare} && printf %s {script} >{path} && chmod 755 {path}"
    );
    let variables = Step::Env(variables.map(|(name, value)| (name.into(), value)).into());
    BuildPlan { base_image: image.into(), steps: vec![Step::System, Step::Python, variables] }
        .then(online(vec![command]))
}

/// `install`, and then the profile's own command if it has one.
pub(crate) fn with_own_command(install: String, profile: &Profile) -> String {
    match &profile.install_command {
        Some(command) => format!("{install} && sh -ec {}", shell_word(command)),
        None => install,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::tree_of;

    #[test]
    fn an_outage_is_told_from_a_missing_package() {
        assert!(is_outage("  ├─▶ error sending\n  │   request for url"));
        assert!(!is_outage("Because nothing was not found in the package registry"));
    }

    #[test]
    fn a_long_file_is_written_whole_in_lines_that_docker_reads() {
        let text = "name = \"it's $(é)\"\n".repeat(9_000);
        let commands = write_skeleton(&tree_of(&[("a b/Cargo.lock", &text)]));
        assert!(online(commands.clone()).all(|step| step.instructions().len() < 65_000));
        let words = shlex::split(&commands.join(" && ")).unwrap();
        let written = words.windows(2).filter(|pair| pair[0] == "%s").map(|pair| pair[1].as_str());
        assert!(written.collect::<String>() == text);
    }
}
