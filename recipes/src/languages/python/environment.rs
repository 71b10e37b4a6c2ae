//! The builds of a Python project: resolving its dependencies, their layer, and its own install.

use std::collections::BTreeSet;

use chrono::{Months, NaiveDate};

use super::interpreter::{Supported, image_of, in_use_from, minor_of};
use super::layout::PythonLayout;
use super::modules::{import_roots, top_modules};
use super::requirement_text::{is_requirement, package_name, unbounded};
use super::requirements::Requirements;
use super::version::version_at;
use super::{entry_points, native, vendored};
use crate::base::digest::Digest;
use crate::base::text::{shell_word, shell_words};
use crate::base::tree::{FileTree, file_name};
use crate::builds::environment::{
    Environment, NearestTag, Origin, PINS_FILE, Resolution, Toolchain, Trees, quarter_of,
};
use crate::builds::plan::{BuildPlan, INSTALLER, INSTALLER_PIN, Step, VENV, WORKSPACE};
use crate::builds::steps::{SYSTEM_PATH, copy_source};
use crate::project::layout::{LayoutRules, Role};
use crate::vocabulary::language::Language;
use crate::vocabulary::rules::Profile;

/// By this day the common build tools could all install in editable mode, so none is taken older.
const BUILD_TOOLS_FROM: NaiveDate = NaiveDate::from_ymd_opt(2022, 10, 1).unwrap();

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

pub struct PythonToolchain;

impl Toolchain for PythonToolchain {
    fn base(&self, image: &str) -> BuildPlan {
        let variables = [
            ("PATH", format!("{VENV}/bin:{INSTALLER}/bin:{SYSTEM_PATH}")),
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

    /// The environment of the commit's time, then today's. A profile that names packages or an install
    /// command was written for today's, so that comes first then.
    fn resolutions(&self, trees: &Trees, profile: &Profile, origin: &Origin) -> Vec<Resolution> {
        let (supported, default_minor) =
            (Supported::read(trees.solved), minor_of(origin.default_image));
        let own_image = || image_of(supported.choose(origin.committed, default_minor));
        let image_then = profile.base_image.clone().unwrap_or_else(own_image);
        let can_use_default =
            profile.base_image.is_none() && default_minor.is_some_and(|m| supported.allows(m));
        let mut choices = vec![(
            if can_use_default { origin.default_image } else { &image_then }.to_owned(),
            origin.cutoff,
        )];
        if let Some(first_day) = minor_of(&image_then).and_then(in_use_from) {
            let day = quarter_of(origin.committed.max(first_day)) + Months::new(3);
            let is_for_today = profile.dependencies.is_some() || profile.install_command.is_some();
            choices.insert(usize::from(is_for_today), (image_then, day.min(origin.cutoff)));
        }
        choices.dedup();
        let resolve = |choice| resolution(trees, profile, origin, choice);
        choices.into_iter().map(resolve).collect()
    }
}

fn resolution(
    trees @ &Trees { layout, start, solved }: &Trees,
    profile: &Profile,
    origin: &Origin,
    (base_image, as_of): (String, NaiveDate),
) -> Resolution {
    let needs = needs_of(start, solved, profile);
    let custom = profile.install_command.as_deref();
    let runs_project = needs.dynamic || custom.is_some();
    let editable = "uv pip install --no-build-isolation --no-sources --editable .";
    let install = match custom {
        Some(command) => format!("sh -ec {}", shell_word(command)),
        None if needs.installable => editable.into(),
        None => add_to_path(&import_roots(layout, start)),
    };

    let day = format!("{as_of}T00:00:00Z");
    let prepare = format!("export UV_EXCLUDE_NEWER={day} PIP_UPLOADED_PRIOR_TO={day}");
    let exemptions = build_tool_exemptions(&needs, as_of, origin.cutoff);
    let attempt = |list: &String| match runs_project {
        true => format!("uv pip install{exemptions} {list}"),
        false => format!(
            "printf '%s\\n' {list} | uv pip compile{exemptions} --no-header --no-annotate - >{VENV}/{PINS_FILE}"
        ),
    };
    let attempts = attempts(&needs, profile, origin.committed, minor_of(&base_image));
    let attempts: Vec<_> = attempts.iter().map(attempt).collect();
    let command = format!("{prepare} && {} && ({})", new_venv(), attempts.join(" || "));
    let mut plan = PythonToolchain.base(&base_image).then([Step::Run { command, network: true }]);

    let mut key = plan.key();
    if runs_project {
        // The version differs with every commit, and has no bearing on the pins.
        let inputs = [key.to_string(), install.clone(), build_files(solved).digest().to_string()];
        key = Digest::of_parts(inputs);
        let command = format!(
            "{prepare} PIP_NO_BUILD_ISOLATION=0 && {} && uv pip freeze >{VENV}/{PINS_FILE}",
            with_version(&install, &needs, origin.tag)
        );
        plan = plan.then([copy_source(solved), Step::Run { command, network: true }]);
    }
    // To pip, this variable's 0 means "no isolation".
    let offline = "export UV_OFFLINE=1 PIP_NO_INDEX=1 PIP_NO_DEPS=1 PIP_NO_BUILD_ISOLATION=0 \
                   UV_NO_BUILD_ISOLATION=1";
    let install = install + if custom.is_none() && needs.installable { " --no-deps" } else { "" };
    let install = format!("{offline} && {}", with_version(&install, &needs, origin.tag));
    let finish = after_install(trees, &version_settings(&needs, origin.tag));
    let install = [install].into_iter().chain(finish).collect::<Vec<_>>().join(" && ");
    let (language, as_of) = (Language::Python, Some(as_of));
    Resolution {
        key,
        plan: Some(plan),
        runs_project,
        unpinned: Environment { language, base_image, as_of, layer: Vec::new(), install },
        layer_from_pins: Box::new(move |listing| {
            let pins = shell_words(pins(listing, needs.name.as_deref()));
            vec![format!("{} && uv pip install --no-deps --compile-bytecode {pins}", new_venv())]
        }),
    }
}

/// The commands that make an install fit for a task. `settings` give its build the version.
fn after_install(&Trees { layout, start, solved }: &Trees, settings: &str) -> Vec<String> {
    let is_changed_test = |(path, file): &(&str, &_)| {
        start.get(path) != Some(*file) && PythonLayout.role(layout, path) == Role::Test
    };
    let tests: String =
        solved.iter().filter(is_changed_test).map(|(_, file)| file.text()).collect();
    let new = entry_points::needed(start, solved, &tests);
    let commands = [
        (!new.is_empty()).then(|| entry_points::install(start, &new)),
        native::is_compiled(layout, start).then(|| native::install_rebuild(settings)),
        Some(vendored::replace_copies(&top_modules(layout, start))),
    ];
    commands.into_iter().flatten().collect()
}

/// A released copy of the project could hold the fix, so it is left out.
fn pins<'a>(listing: &'a str, project: Option<&str>) -> BTreeSet<&'a str> {
    let is_pin = |line: &&str| is_requirement(line) && !line.contains("file://");
    let pins = listing.lines().map(str::trim).filter(is_pin);
    pins.filter(|pin| Some(package_name(pin).as_str()) != project).collect()
}

/// Options for uv that exempt the build tools from a date that is too early for them.
fn build_tool_exemptions(needs: &Requirements, as_of: NaiveDate, cutoff: NaiveDate) -> String {
    let day = BUILD_TOOLS_FROM.min(cutoff);
    let declared = needs.build.iter().map(|item| package_name(item));
    // pytest needed atomicwrites, whose releases were deleted, and uploaded again in July 2022.
    let tools = declared.chain(["atomicwrites", "pip", "setuptools", "wheel"].map(String::from));
    let tools: BTreeSet<_> = tools.filter(|_| as_of < day).collect();
    tools.iter().map(|tool| format!(" --exclude-newer-package {tool}={day}T00:00:00Z")).collect()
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
fn attempts(
    needs: &Requirements,
    profile: &Profile,
    committed: NaiveDate,
    minor: Option<u32>,
) -> Vec<String> {
    let wants = |bound: &&str| {
        let name = package_name(bound);
        name == "pytest" || needs.build.iter().any(|item| package_name(item) == name)
    };
    let is_later = |(year, month, day)| NaiveDate::from_ymd_opt(year, month, day) > Some(committed);
    let ceilings = CEILINGS.iter().filter(|(_, day)| is_later(*day)).map(|(bound, _)| *bound);
    let ceilings: Vec<&str> = ceilings.filter(wants).collect();
    // The oldest pytest that runs on the interpreter.
    let pytest =
        if minor.is_some_and(|minor| minor < 10) { "pytest>=3.5" } else { "pytest>=6.2.5" };
    // Editable installs from `pyproject.toml` began with this release.
    let floors = [pytest, "pip"].into_iter().chain(["setuptools>=64"].into_iter().filter(wants));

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

/// The variables through which the build finds the version that git would have given it.
fn version_settings(needs: &Requirements, tag: Option<&NearestTag>) -> String {
    let uses = |plugin: &str| needs.build.iter().any(|item| package_name(item) == plugin);
    let variables: BTreeSet<_> =
        VERSION_VARIABLES.iter().filter(|(p, _)| uses(p)).map(|v| v.1).collect();
    variables.iter().map(|name| format!("{name}={} ", version_at(tag))).collect()
}

/// Wraps an install command so that the build finds its version, even if it insists on git.
fn with_version(install: &str, needs: &Requirements, tag: Option<&NearestTag>) -> String {
    let uses = |plugin: &str| needs.build.iter().any(|item| package_name(item) == plugin);
    let settings = version_settings(needs, tag);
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

fn new_venv() -> String {
    format!("uv venv --quiet --no-project --no-python-downloads --python python3 {VENV}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::states::states_of;

    fn all(project: &str, source: &str, committed: &str, profile: &Profile) -> Vec<Resolution> {
        let project = format!("[project]\nname = 'pkg'\n{project}");
        let states = states_of(&[("pyproject.toml", &project), ("pkg/__init__.py", source)], &[]);
        let tag = NearestTag { name: source.len().to_string(), commits_since: 0 };
        let origin = Origin {
            default_image: "python:3.12-slim",
            cutoff: "2026-12-01".parse().unwrap(),
            committed: committed.parse().unwrap(),
            tag: Some(&tag),
        };
        let trees =
            Trees { layout: &states.layout, start: &states.start, solved: &states.solved() };
        PythonToolchain.resolutions(&trees, profile, &origin)
    }

    #[test]
    fn the_key_follows_the_requirements_and_the_quarter_and_not_the_commit() {
        let key = |project, source, day| all(project, source, day, &Profile::default())[0].key;
        for project in ["dependencies = ['six']", "dynamic = ['dependencies']"] {
            assert_eq!(key(project, "a", "2026-04-01"), key(project, "bb", "2026-06-30"));
            assert_ne!(key(project, "a", "2026-04-01"), key(project, "a", "2026-07-01"));
            assert_ne!(key(project, "a", "2026-04-01"), key("", "a", "2026-04-01"));
        }
        assert_eq!(key("version = '1'", "a", "2026-04-01"), key("", "a", "2026-04-01"));
    }

    #[test]
    fn the_order_is_the_commit_s_time_and_then_today_unless_the_profile_says_otherwise() {
        let labels = |day, profile: Profile| {
            let labels = all("", "", day, &profile).into_iter().map(|r| r.unpinned.label());
            labels.collect::<Vec<_>>().join(", ").replace("python:", "").replace("-slim as of", "")
        };
        let on = |image: &str| Profile { base_image: Some(image.into()), ..Profile::default() };
        let listed = Profile { dependencies: Some(Vec::new()), ..Profile::default() };
        assert_eq!(labels("2016-06-01", Profile::default()), "3.7 2018-10-01, 3.12 2026-12-01");
        assert_eq!(labels("2021-05-01", Profile::default()), "3.9 2021-07-01, 3.12 2026-12-01");
        assert_eq!(labels("2026-11-01", Profile::default()), "3.12 2026-12-01");
        assert_eq!(labels("2021-05-01", listed), "3.12 2026-12-01, 3.9 2021-07-01");
        assert_eq!(
            labels("2016-06-01", on("python:3.11-slim")),
            "3.11 2023-04-01, 3.11 2026-12-01"
        );
        assert_eq!(labels("2016-06-01", on("mine")), "mine as of 2026-12-01");
    }

    #[test]
    fn pins_never_hold_the_project_or_an_option() {
        let listing = "six==1.0\nPkg==9\n-e file:///workspace\nx @ file:///tmp\n--index-url=y\n";
        assert_eq!(pins(listing, Some("pkg")), ["six==1.0"].into());
    }
}
