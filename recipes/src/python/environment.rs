//! The builds of a Python project: resolving its dependencies, their layer, and its own install.

use std::collections::BTreeSet;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::requirements::{Requirements, is_requirement, package_name, unbounded};
use super::version::{NearestTag, version_at};
use crate::digest::Digest;
use crate::plan::{BuildPlan, INSTALLER, INSTALLER_PIN, Step, VENV, WORKSPACE};
use crate::rules::Profile;
use crate::states::States;
use crate::text::{shell_word, shell_words};
use crate::tree::{FileTree, file_name};

/// The file in [`VENV`] that a resolution leaves its result in.
pub const PINS_FILE: &str = "pins.txt";

/// Older releases do not run on a current Python.
const FLOORS: [&str; 2] = ["pytest>=7", "pip"];

/// Releases that removed what older commits rely on, and the day that each came out.
const CEILINGS: [(&str, (i32, u32, u32)); 2] =
    [("pytest<9", (2025, 11, 8)), ("setuptools<81", (2026, 2, 6))];

/// Build plugins that accept a version through the environment, and the variable that each reads.
const VERSION_VARIABLES: [(&str, &str); 7] = [
    ("setuptools-scm", "SETUPTOOLS_SCM_PRETEND_VERSION"),
    ("hatch-vcs", "SETUPTOOLS_SCM_PRETEND_VERSION"),
    ("flit-scm", "SETUPTOOLS_SCM_PRETEND_VERSION"),
    ("pdm-backend", "PDM_BUILD_SCM_VERSION"),
    ("pbr", "PBR_VERSION"),
    ("poetry-dynamic-versioning", "POETRY_DYNAMIC_VERSIONING_BYPASS"),
    ("uv-dynamic-versioning", "UV_DYNAMIC_VERSIONING_BYPASS"),
];
/// Build plugins that insist on asking git.
const GIT_READERS: [&str; 3] = ["setuptools-git-versioning", "versioningit", "dunamai"];

/// What a campaign and a commit's history contribute to an environment.
pub struct Origin<'a> {
    pub base_image: &'a str,
    /// Only releases from before this day are installed.
    pub cutoff: NaiveDate,
    pub committed: NaiveDate,
    /// The tag nearest to the task state.
    pub tag: Option<&'a NearestTag>,
}

/// How to build one pull request's project, once its dependencies are pinned.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment {
    pub base_image: String,
    pub pins: Vec<String>,
    /// Installs the project from [`WORKSPACE`], offline.
    pub install: String,
}

impl Environment {
    /// The dependencies alone. Tasks with equal pins share these steps byte for byte.
    pub fn layer(&self) -> BuildPlan {
        let pins = shell_words(&self.pins);
        let command =
            format!("{} && uv pip install --no-deps --compile-bytecode {pins}", new_venv());
        base(&self.base_image).then([Step::Run { command, network: true }])
    }

    /// The layer with `source` installed on top.
    pub fn project(&self, source: &FileTree) -> BuildPlan {
        let install = Step::Run { command: self.install.clone(), network: false };
        self.layer().then([copy_source(source), install])
    }
}

/// The way from a project's declared requirements to exact pins.
pub struct Resolution {
    /// A hash of all that determines the pins. Pull requests with equal keys share a layer.
    pub key: Digest,
    /// Leaves [`PINS_FILE`] in its image.
    pub plan: BuildPlan,
    /// Whether the plan runs the project's own code, so that a failure may be this commit's alone.
    pub runs_project: bool,
    project_name: Option<String>,
    install: String,
}

impl Resolution {
    pub fn new(states: &States, profile: &Profile, origin: &Origin) -> Self {
        let solved = states.solved();
        let needs = needs_of(&states.start, &solved, profile);
        let custom = profile.install_command.as_deref();
        let runs_project = needs.dynamic || custom.is_some();
        let editable = "uv pip install --no-build-isolation --no-sources --editable .";
        let install = match custom {
            Some(command) => format!("sh -ec {}", shell_word(command)),
            None if needs.installable => editable.into(),
            None => add_to_path(&states.layout.import_roots(&states.start)),
        };

        let cutoff = format!("{}T00:00:00Z", origin.cutoff);
        let prepare = format!("export UV_EXCLUDE_NEWER={cutoff} PIP_UPLOADED_PRIOR_TO={cutoff}");
        let attempt = |list: &String| match runs_project {
            true => format!("uv pip install {list}"),
            false => format!(
                "printf '%s\\n' {list} | uv pip compile --no-header --no-annotate - >{VENV}/{PINS_FILE}"
            ),
        };
        let attempts: Vec<_> =
            attempts(&needs, profile, origin.committed).iter().map(attempt).collect();
        let command = format!("{prepare} && {} && ({})", new_venv(), attempts.join(" || "));
        let mut plan = base(origin.base_image).then([Step::Run { command, network: true }]);

        let mut key = plan.key();
        if runs_project {
            // The version differs with every commit, and has no bearing on the pins.
            let inputs =
                [key.to_string(), install.clone(), build_files(&solved).digest().to_string()];
            key = Digest::of_parts(inputs);
            let command = format!(
                "{prepare} PIP_NO_BUILD_ISOLATION=0 && {} && uv pip freeze >{VENV}/{PINS_FILE}",
                with_version(&install, &needs, origin.tag)
            );
            plan = plan.then([copy_source(&solved), Step::Run { command, network: true }]);
        }
        // To pip, this variable's 0 means "no isolation".
        let offline = "export UV_OFFLINE=1 PIP_NO_INDEX=1 PIP_NO_DEPS=1 PIP_NO_BUILD_ISOLATION=0 \
                       UV_NO_BUILD_ISOLATION=1";
        let install = if custom.is_none() && needs.installable {
            format!("{install} --no-deps")
        } else {
            install
        };
        let install = format!("{offline} && {}", with_version(&install, &needs, origin.tag));
        Self { key, plan, runs_project, project_name: needs.name, install }
    }

    /// Reads [`PINS_FILE`]. A released copy of the project could hold the fix, so it is left out.
    pub fn pins(&self, listing: &str) -> Vec<String> {
        let is_pin = |line: &&str| is_requirement(line) && !line.contains("file://");
        let pins = listing.lines().map(str::trim).filter(is_pin);
        let others = pins.filter(|pin| Some(package_name(pin)) != self.project_name);
        others.map(String::from).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn environment(&self, pins: Vec<String>) -> Environment {
        Environment {
            base_image: self.plan.base_image.clone(),
            pins,
            install: self.install.clone(),
        }
    }
}

/// Whether a failed build's log blames the network or the disk, and not the project.
pub fn is_outage(log: &str) -> bool {
    const SIGNS: [&str; 13] = [
        "error sending request",
        "Request failed after",
        "HTTP status server error",
        "429 Too Many Requests",
        "403 Forbidden",
        "401 Unauthorized",
        "network timeout",
        "error decoding response body",
        "Could not resolve host",
        "Temporary failure in name resolution",
        "after connection broken by",
        "Read timed out",
        "No space left on device",
    ];
    // uv wraps its messages.
    let words: Vec<_> = log.split_whitespace().filter(|word| *word != "│").collect();
    let log = words.join(" ");
    SIGNS.iter().any(|sign| log.contains(sign))
}

/// What the solved state needs, and whatever only the old source still imports.
fn needs_of(start: &FileTree, solved: &FileTree, profile: &Profile) -> Requirements {
    let (old, mut needs) = (Requirements::read(start), Requirements::read(solved));
    for (kept, earlier) in [(&mut needs.runtime, old.runtime), (&mut needs.build, old.build)] {
        let names: BTreeSet<_> = kept.iter().map(|item| package_name(item)).collect();
        kept.extend(earlier.into_iter().filter(|item| !names.contains(&package_name(item))));
    }
    needs.installable = old.installable;
    if let Some(given) = &profile.dependencies {
        needs.test = given.iter().cloned().collect();
    }
    needs
}

/// The requirement lists to try, most faithful first, each quoted for a shell.
fn attempts(needs: &Requirements, profile: &Profile, committed: NaiveDate) -> Vec<String> {
    let wants = |bound: &&str| {
        let name = package_name(bound);
        name == "pytest" || needs.build.iter().any(|item| package_name(item) == name)
    };
    let is_later = |(year, month, day)| NaiveDate::from_ymd_opt(year, month, day) > Some(committed);
    let ceilings = CEILINGS.iter().filter(|(_, day)| is_later(*day)).map(|(bound, _)| *bound);
    let ceilings: Vec<&str> = ceilings.filter(wants).collect();
    // Editable installs from `pyproject.toml` began with this release.
    let floors = FLOORS.into_iter().chain(["setuptools>=64"].into_iter().filter(wants));

    let list = |bounded: bool, ceilings: &[&str]| {
        let relax = |item: &String, keep| if keep { item.clone() } else { unbounded(item) };
        let build = needs.build.iter().map(|item| relax(item, bounded));
        let test =
            needs.test.iter().map(|item| relax(item, bounded || profile.dependencies.is_some()));
        let bounds = floors.clone().chain(ceilings.iter().copied()).map(String::from);
        let all = build.chain(test).chain(bounds).chain(needs.runtime.iter().cloned());
        shell_words(all.collect::<BTreeSet<_>>())
    };
    let mut lists: Vec<String> = Vec::new();
    for candidate in
        [list(true, &ceilings), list(true, &[]), list(false, &ceilings), list(false, &[])]
    {
        if !lists.contains(&candidate) {
            lists.push(candidate);
        }
    }
    lists
}

/// Wraps an install command so that the build finds the version that git would have given it.
fn with_version(install: &str, needs: &Requirements, tag: Option<&NearestTag>) -> String {
    let uses = |plugin: &str| needs.build.iter().any(|item| package_name(item) == plugin);
    let variables: BTreeSet<_> =
        VERSION_VARIABLES.iter().filter(|(p, _)| uses(p)).map(|v| v.1).collect();
    let settings: String =
        variables.iter().map(|name| format!("{name}={} ", version_at(tag))).collect();
    if !GIT_READERS.into_iter().any(uses) {
        return format!("{settings}{install}");
    }
    let name = shell_word(tag.map_or("0.1", |tag| &tag.name));
    format!(
        "export GIT_AUTHOR_DATE='@0 +0000' GIT_COMMITTER_DATE='@0 +0000' && git init -q \
         && git add -A && git -c user.name=build -c user.email=- commit -qm - && git tag -- {name} \
         && {settings}{install} && rm -rf .git"
    )
}

/// For a project with no build files: a `.pth` file does what an editable install would.
fn add_to_path(import_roots: &[String]) -> String {
    let folders = shell_words(import_roots.iter().map(|root| format!("{WORKSPACE}/{root}")));
    format!("printf '%s\\n' {folders} >\"$(echo {VENV}/lib/*/site-packages)/workspace.pth\"")
}

fn build_files(tree: &FileTree) -> FileTree {
    let mut files = tree.clone();
    files.retain(|path| {
        let listing = [".txt", ".in", ".pip"].iter().any(|end| path.ends_with(end));
        ["setup.py", "setup.cfg", "pyproject.toml"].contains(&file_name(path))
            || (listing && path.contains("require"))
    });
    files
}

fn base(image: &str) -> BuildPlan {
    let system = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
    let variables = [
        ("PATH", format!("{VENV}/bin:{INSTALLER}/bin:{system}")),
        ("VIRTUAL_ENV", VENV.into()),
        ("LANG", "C.UTF-8".into()),
        ("UV_NO_CONFIG", "1".into()),
        ("UV_NO_CACHE", "1".into()),
        ("PIP_NO_CACHE_DIR", "1".into()),
    ];
    let variables = Step::Env(variables.map(|(name, value)| (name.into(), value)).into());
    BuildPlan {
        base_image: image.into(),
        steps: vec![Step::System, Step::Installer(INSTALLER_PIN.into()), variables],
    }
}

fn new_venv() -> String {
    format!("uv venv --quiet --no-project --no-python-downloads --python python3 {VENV}")
}

fn copy_source(files: &FileTree) -> Step {
    Step::Copy { from: "source".into(), to: WORKSPACE.into(), files: files.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::states::states_of;

    fn resolution(project: &str, source: &str, tag: &str) -> Resolution {
        let project = format!("[project]\nname = 'pkg'\n{project}");
        let states = states_of(&[("pyproject.toml", &project), ("pkg/__init__.py", source)], &[]);
        let day = NaiveDate::from_ymd_opt(2026, 6, 1).unwrap();
        let tag = NearestTag { name: tag.into(), commits_since: 0 };
        let origin =
            Origin { base_image: "python:3.12", cutoff: day, committed: day, tag: Some(&tag) };
        Resolution::new(&states, &Profile::default(), &origin)
    }

    #[test]
    fn the_key_follows_the_requirements_and_not_the_commit() {
        for project in ["dependencies = ['six']", "dynamic = ['dependencies']"] {
            assert_eq!(resolution(project, "a", "1").key, resolution(project, "b", "2").key);
            assert_ne!(resolution(project, "a", "1").key, resolution("", "a", "1").key);
        }
        assert_eq!(resolution("version = '1'", "a", "1").key, resolution("", "a", "1").key);
    }

    #[test]
    fn pins_never_hold_the_project_or_an_option() {
        let listing = "six==1.0\nPkg==9\n-e file:///workspace\nx @ file:///tmp\n--index-url=y\n";
        assert_eq!(resolution("", "", "1").pins(listing), ["six==1.0"]);
    }

    #[test]
    fn an_outage_is_told_from_a_missing_package() {
        assert!(is_outage("  ├─▶ error sending\n  │   request for url"));
        assert!(!is_outage("Because nothing was not found in the package registry"));
    }
}
