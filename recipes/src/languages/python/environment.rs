//! The builds of a Python project: resolving its dependencies, their layer, and its own install.

use std::collections::BTreeSet;

use chrono::NaiveDate;

use super::interpreter::minor_of;
use super::layout::PYTHON;
use super::runner_choice::{DJANGO, PYTEST, UNITTEST, change_to_runner};
use super::runners::{pytest, unittest};
use super::tools::REGISTRY;
use crate::vocabulary::Part;

use super::locks::{LOCK_FILES, locked_versions};
use super::modules::{import_roots, top_modules};
use super::needs::Needs;
use super::requirement_text::{is_requirement, package_name, unbounded};
use super::requirements::is_requirements_file;
use super::version::{version_settings, with_version};
use super::{diagnoses, entry_points, guess, native, tox, vendored};
use crate::base::digest::Digest;
use crate::base::text::{shell_word, shell_words};
use crate::base::tree::{FileTree, file_name};
use crate::builds::cause::NEXT_ATTEMPT;
use crate::builds::plan::{BuildPlan, Step, VENV, WORKSPACE};
use crate::builds::runtime::{INSTALLER, INSTALLER_PIN};
use crate::builds::spec::{Adjustment, EnvironmentSpec};
use crate::builds::steps::{SYSTEM_PATH, copy_source, entering, online};
use crate::language::layout::Role;
use crate::language::toolchain::{
    Environment, Origin, PINS_FILE, Resolution, Toolchain, Trees, Wish,
};

/// By this day the common build tools could all install in editable mode, so none is taken older.
const BUILD_TOOLS_FROM: NaiveDate = NaiveDate::from_ymd_opt(2022, 10, 1).unwrap();

/// Releases that removed what older commits rely on, and the day that each came out.
const CEILINGS: [(&str, (i32, u32, u32)); 2] =
    [("pytest<9", (2025, 11, 8)), ("setuptools<81", (2026, 2, 6))];

const SETUP_FILES: [&str; 3] = ["setup.py", "setup.cfg", "pyproject.toml"];

pub const TOOLCHAIN: Part<Toolchain> = Part(
    PYTHON,
    &Toolchain {
        base,
        guesses: guess::guesses,
        resolution: |spec, trees, origin| {
            Build { spec, trees, origin, needs: Needs::of(trees) }.resolution()
        },
        runners: &[pytest::RUNNER, unittest::RUNNER, unittest::DJANGO_RUNNER],
        causes: diagnoses::causes,
        remedies: diagnoses::remedies,
        is_build_file,
        blames_commit: diagnoses::blames_commit,
        is_dependency: is_requirement,
        repair_notes: include_str!("repair.md"),
        granted,
    },
);

fn base(image: &str) -> BuildPlan {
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
        steps: vec![Step::system(), Step::Installer(INSTALLER_PIN.into()), variables],
        registry: Some(&REGISTRY),
    }
}

fn granted(wish: Wish, trees: &Trees, origin: &Origin) -> Option<Adjustment> {
    match wish {
        Wish::Version(text) => {
            guess::change_to_python(text.strip_prefix("3.")?.parse().ok()?, origin)
        }
        Wish::Day(day) => Some(Adjustment::DateAll(day.min(origin.cutoff))),
        Wish::Dependency(text) => (is_requirement(text) && !text.contains(['@', ':']))
            .then(|| Adjustment::Require(text.into())),
        Wish::Runner(name) => [PYTEST, UNITTEST, DJANGO]
            .contains(&name)
            .then(|| change_to_runner(name, &trees.solved.subtree(trees.layout.project_dir()))),
    }
}

fn is_build_file(path: &str) -> bool {
    SETUP_FILES.contains(&path)
        || LOCK_FILES.contains(&path)
        || tox::OWN_FILES.contains(&path)
        || is_requirements_file(path)
}

struct Build<'a> {
    spec: &'a EnvironmentSpec,
    trees: &'a Trees<'a>,
    origin: &'a Origin<'a>,
    needs: Needs,
}

impl Build<'_> {
    fn resolution(&self) -> Resolution {
        let Self { spec, trees, origin, needs } = self;
        let runs_project =
            needs.declared.dynamic || spec.install_command.is_some() || !spec.extras.is_empty();
        let unpinned =
            Environment::new(TOOLCHAIN, spec, self.other_layers(), self.offline_install());
        let day = format!("{}T00:00:00Z", self.as_of());
        let prepare = format!("export UV_EXCLUDE_NEWER={day} PIP_UPLOADED_PRIOR_TO={day}");
        let dates = self.package_dates();

        let locked = locked_versions(trees.solved, &spec.project_dir);
        let attempt = |list: &String, options: &str| match runs_project {
            true => format!("uv pip install{dates}{options} {list}"),
            false => format!(
                "printf '%s\\n' {list} | uv pip compile{dates}{options} --no-header --no-annotate - >{VENV}/{PINS_FILE}"
            ),
        };
        let lists = self.requirement_lists();
        let with_lock = (!locked.is_empty()).then(|| {
            format!(
                "(printf '%s\\n' {} >/tmp/locked && {})",
                shell_words(&locked),
                attempt(&lists[0], " -c /tmp/locked")
            )
        });
        let attempts =
            Vec::from_iter(with_lock.into_iter().chain(lists.iter().map(|list| attempt(list, ""))));
        let command = format!(
            "{prepare} && {} && ({})",
            new_venv(),
            attempts.join(&format!(" || ! echo {NEXT_ATTEMPT} >&2 || "))
        );
        let mut plan = unpinned.system().then(online(vec![command]));

        let mut key = plan.key();
        if runs_project {
            let extras = Vec::from_iter(spec.extras.iter().map(String::as_str)).join(",");
            let install = self
                .install(&if extras.is_empty() { extras } else { format!("[{extras}]") }, &dates);
            let entering = self.entering();
            // The version differs with every commit, and has no bearing on the pins.
            let files = build_files(trees.solved).digest().to_string();
            key = Digest::of_parts([key.to_string(), format!("{entering}{install}"), files]);
            let command = format!(
                "{entering}{prepare} PIP_NO_BUILD_ISOLATION=0 && {} && uv pip freeze >{VENV}/{PINS_FILE}",
                with_version(&install, needs, origin.tag)
            );
            plan = plan
                .then(online(self.other_layers()))
                .then([copy_source(trees.solved), Step::Run { command, network: true }]);
        }
        // A package with no wheel is built by the tools of its time, and so always alike.
        let last_day = spec
            .package_dates
            .values()
            .copied()
            .chain([self.as_of(), self.build_tools_day()])
            .max();
        let (own, last_day) = (needs.own_names(), last_day.unwrap_or_default());
        Resolution {
            key,
            plan: Some(plan),
            runs_project,
            unpinned,
            layer_from_pins: Box::new(move |listing| {
                let pins = shell_words(pins(listing, &own));
                let options =
                    format!("--no-deps --compile-bytecode --exclude-newer {last_day}T00:00:00Z");
                vec![format!("{} && uv pip install {options} {pins}", new_venv())]
            }),
        }
    }

    fn as_of(&self) -> NaiveDate {
        self.spec.as_of.unwrap_or(self.origin.cutoff)
    }

    fn build_tools_day(&self) -> NaiveDate {
        BUILD_TOOLS_FROM.min(self.origin.cutoff)
    }

    /// What the project's compiled code needs besides packages.
    fn other_layers(&self) -> Vec<String> {
        native::compiler_layer(&self.needs, self.trees.solved)
    }

    /// What goes before an install: the project's folder, its variables and its build steps.
    fn entering(&self) -> String {
        let steps =
            self.spec.build_steps.iter().map(|step| format!("sh -ec {} && ", shell_word(step)));
        [entering(WORKSPACE, self.spec)].into_iter().chain(steps).collect()
    }

    /// Installs the project with these `extras`, and its siblings. `options` are for uv.
    fn install(&self, extras: &str, options: &str) -> String {
        let siblings = self.needs.siblings.values().map(|folder| format!("{WORKSPACE}/{folder}"));
        let own = self.needs.declared.installable.then(|| format!(".{extras}"));
        let editable: String = siblings
            .chain(own.clone())
            .map(|place| format!(" --editable {}", shell_word(&place)))
            .collect();
        let tools = native::build_settings(&self.needs, self.trees);
        let with_uv =
            format!("{tools}uv pip install{options} --no-build-isolation --no-sources{editable}");
        match &self.spec.install_command {
            Some(command) => format!("sh -ec {}", shell_word(command)),
            None if own.is_some() => with_uv,
            None if editable.is_empty() => {
                add_to_path(&import_roots(self.trees.layout, self.trees.start))
            }
            None => format!(
                "{with_uv} && {}",
                add_to_path(&import_roots(self.trees.layout, self.trees.start))
            ),
        }
    }

    /// The install as a task has it, and all that makes it fit for one.
    fn offline_install(&self) -> String {
        let Trees { layout, start, solved } = *self.trees;
        // To pip, this variable's 0 means "no isolation".
        let offline = "export UV_OFFLINE=1 PIP_NO_INDEX=1 PIP_NO_DEPS=1 PIP_NO_BUILD_ISOLATION=0 \
                       UV_NO_BUILD_ISOLATION=1";
        let entering = self.entering();
        let target = native::own_target(&self.needs);
        let options = format!(" --no-deps{}", target.as_deref().unwrap_or(""));
        let install = with_version(&self.install("", &options), &self.needs, self.origin.tag);
        let is_changed_test = |(path, file): &(&str, &_)| {
            start.get(path) != Some(*file) && layout.role(path) == Role::Test
        };
        let tests: String =
            solved.iter().filter(is_changed_test).map(|(_, file)| file.text()).collect();
        let [old, new] = [start, solved].map(|tree| tree.subtree(&self.spec.project_dir));
        let added = entry_points::needed(&old, &new, &tests);
        let settings = version_settings(&self.needs, self.origin.tag)
            + &native::build_settings(&self.needs, self.trees);
        let commands = [
            Some(format!("{entering}{offline} && {install}")),
            target.map(|_| native::add_own_target()),
            (!added.is_empty()).then(|| entry_points::install(&old, &added)),
            native::is_compiled(layout, start)
                .then(|| native::install_rebuild(&format!("{entering}{settings}"), &self.needs)),
            Some(vendored::replace_copies(&top_modules(layout, start))),
        ];
        Vec::from_iter(commands.into_iter().flatten()).join(" && ")
    }

    /// Options for uv that give some packages a day of their own. Build tools get one if the
    /// environment's is too early for them.
    fn package_dates(&self) -> String {
        let declared = self.needs.declared.build.iter().map(|item| package_name(item));
        // pytest needed atomicwrites, whose releases were deleted, and uploaded again in July 2022.
        let tools =
            declared.chain(["atomicwrites", "pip", "setuptools", "wheel"].map(String::from));
        // These are compiled into the project, which was written for those of its own time.
        let tools = tools.filter(|name| {
            !["numpy", "cython", "cffi", "jinja2", "markupsafe"].contains(&name.as_str())
        });
        let mut dates = self.spec.package_dates.clone();
        for tool in tools.filter(|_| self.as_of() < self.build_tools_day()) {
            dates.entry(tool).or_insert(self.build_tools_day());
        }
        dates
            .iter()
            .map(|(name, day)| format!(" --exclude-newer-package {name}={day}T00:00:00Z"))
            .collect()
    }

    /// The requirement lists to try, most faithful first, each quoted for a shell.
    fn requirement_lists(&self) -> Vec<String> {
        let needs = &self.needs.declared;
        let wants = |bound: &&str| {
            package_name(bound) == "pytest" || self.needs.builds_with(&package_name(bound))
        };
        let is_later = |(year, month, day)| {
            NaiveDate::from_ymd_opt(year, month, day) > Some(self.origin.committed)
        };
        let ceilings = CEILINGS.iter().filter(|(_, day)| is_later(*day)).map(|(bound, _)| *bound);
        let ceilings: Vec<&str> = ceilings.filter(wants).collect();
        // The oldest pytest that runs on the interpreter.
        let is_old = minor_of(&self.spec.base_image).is_some_and(|minor| minor < 10);
        let pytest = if is_old { "pytest>=3.5" } else { "pytest>=6.2.5" };
        // Editable installs from `pyproject.toml` began with this release.
        let floors =
            [pytest, "pip"].into_iter().chain(["setuptools>=64"].into_iter().filter(wants));

        let list = |bounded: bool, ceilings: &[&str]| {
            // Only bounds that were detected give way, and not those of a profile or a repair.
            let relax = |item: &String| {
                let is_detected = needs.build.contains(item) || needs.test.contains(item);
                if bounded || !is_detected { item.clone() } else { unbounded(item) }
            };
            let bounds = floors.clone().chain(ceilings.iter().copied()).map(String::from);
            let chosen = needs.build.iter().chain(&self.spec.requirements).map(relax);
            shell_words(
                chosen.chain(bounds).chain(needs.runtime.iter().cloned()).collect::<BTreeSet<_>>(),
            )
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
}

/// A released copy of the project or a sibling could hold the fix, so `own` names are left out.
fn pins<'a>(listing: &'a str, own: &BTreeSet<String>) -> BTreeSet<&'a str> {
    let is_pin = |line: &&str| is_requirement(line) && !line.contains("file://");
    let pins = listing.lines().map(str::trim).filter(is_pin);
    pins.filter(|pin| !own.contains(&package_name(pin))).collect()
}

/// For a project with no build files: a `.pth` file does what an editable install would.
fn add_to_path(import_roots: &[String]) -> String {
    let folders = shell_words(import_roots.iter().map(|root| format!("{WORKSPACE}/{root}")));
    format!("printf '%s\\n' {folders} >\"$(echo {VENV}/lib/*/site-packages)/workspace.pth\"")
}

fn build_files(tree: &FileTree) -> FileTree {
    let mut files = tree.clone();
    files.retain(|path| SETUP_FILES.contains(&file_name(path)) || is_requirements_file(path));
    files
}

fn new_venv() -> String {
    format!(
        "uv venv --quiet --allow-existing --no-project --no-python-downloads --python python3 {VENV}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;
    use crate::language::toolchain::NearestTag;
    use crate::vocabulary::Profile;

    fn all(project: &str, source: &str, committed: &str, profile: &Profile) -> Vec<Resolution> {
        let project = format!("[project]\nname = 'pkg'\n{project}");
        let states = states_of(&[("pyproject.toml", &project), ("pkg/__init__.py", source)], &[]);
        let tag = NearestTag { name: source.len().to_string(), commits_since: 0 };
        let origin = Origin {
            test_scope: crate::vocabulary::TestScope::Suite,
            default_image: "python:3.12-slim",
            cutoff: "2026-12-01".parse().unwrap(),
            committed: committed.parse().unwrap(),
            tag: Some(&tag),
        };
        let trees =
            Trees { layout: &states.layout, start: &states.start, solved: &states.solved() };
        let guesses = (TOOLCHAIN.guesses)(&trees, profile, &origin);
        guesses.iter().map(|spec| (TOOLCHAIN.resolution)(spec, &trees, &origin)).collect()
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
    fn each_of_tox_s_files_begins_an_era() {
        assert!(
            ["tox.ini", "tox.toml", "setup.cfg", "pyproject.toml"].into_iter().all(is_build_file)
        );
    }

    #[test]
    fn pins_never_hold_the_project_or_an_option() {
        let listing = "six==1.0\nPkg==9\n-e file:///workspace\nx @ file:///tmp\n--index-url=y\n";
        assert_eq!(pins(listing, &["pkg".into()].into()), ["six==1.0"].into());
    }
}
