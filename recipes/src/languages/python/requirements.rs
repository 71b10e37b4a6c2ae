//! What a project says it needs to build, to run and to be tested. Nothing is executed to find out.

use std::collections::{BTreeMap, BTreeSet};

use toml::Value;

use super::automation::installed_for_tests;
use super::ini::ini_section;
use super::pytest_settings::PytestSettings;
use super::requirement_text::{is_archive, is_requirement, package_name};
use super::setup_call::SetupCall;
use super::tox::Tox;
use crate::base::text::decode;
use crate::base::toml_file::{Toml, strings};
use crate::base::tree::{FileTree, beside};
use crate::pattern;

pub(super) const TEST_SETS: [&str; 4] = ["test", "tests", "testing", "unittest"];
const DEVELOPMENT_SETS: [&str; 3] = ["dev", "develop", "development"];

/// Linters, doc builders and release tools: slow to install, and tests do not import them.
const NOT_FOR_TESTS: [&str; 28] = [
    "pip",
    "poetry",
    "setuptools",
    "wheel",
    "black",
    "build",
    "bump2version",
    "bumpversion",
    "codecov",
    "coveralls",
    "flake8",
    "furo",
    "hatch",
    "ipython",
    "isort",
    "jupyter",
    "mkdocs",
    "mypy",
    "nox",
    "pre-commit",
    "pylint",
    "pyright",
    "ruff",
    "sphinx",
    "tox",
    "twine",
    "types",
    "uv",
];

/// Options in `addopts`, and the plugin that pytest needs to accept each.
const PLUGIN_OPTIONS: [(&str, &str); 5] = [
    ("--cov", "pytest-cov"),
    ("--numprocesses", "pytest-xdist"),
    ("-n", "pytest-xdist"),
    ("--timeout", "pytest-timeout"),
    ("--benchmark", "pytest-benchmark"),
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Requirements {
    /// The project's normalised name, where it is written down.
    pub name: Option<String>,
    /// Whether the project has build files.
    pub installable: bool,
    /// Whether only a real install can tell what the project needs at run time.
    pub dynamic: bool,
    pub build: BTreeSet<String>,
    pub runtime: BTreeSet<String>,
    pub test: BTreeSet<String>,
    /// Whether it has extras that only a real install can read.
    pub has_computed_extras: bool,
    /// Every requirement that the project's own files name, for whatever purpose.
    pub mentioned: BTreeSet<String>,
    /// The names of what it needs to run, where Poetry lists that.
    pub poetry_runtime: BTreeSet<String>,
}

impl Requirements {
    pub fn read(tree: &FileTree) -> Self {
        let mut declared = Declared::default();
        declared.read_setup_files(tree);
        declared.read_pyproject(tree);
        declared.read_requirements_files(tree);

        let sets =
            |names: &[&str]| declared.expand(names.iter().flat_map(|name| declared.set(name)));
        let mut test = sets(&TEST_SETS);
        // A project that installs itself keeps a bare `requirements.txt` for its developers.
        let general = requirements_file(tree, "requirements.txt", 0);
        let tox = requirement_lines(tree, "tox.ini", &Tox::read(tree).needs, 0);
        let (tox, general) = (declared.expand(tox.iter()), declared.expand(general.iter()));
        let automation =
            requirement_lines(tree, "noxfile.py", &installed_for_tests(tree).join("\n"), 0);
        let automation = declared.expand(automation.iter());
        let named_alike = declared
            .sets
            .keys()
            .filter(|name| name.split('-').any(|part| TEST_SETS.contains(&part)));
        let named_alike =
            sets(&Vec::from_iter(named_alike.min_by_key(|name| name.len()).map(String::as_str)));
        let listings = tree.paths().filter(|path| is_requirements_file(path));
        let listed = Vec::from_iter(listings.flat_map(|path| requirements_file(tree, path, 0)));
        let everywhere =
            declared.sets.values().flatten().chain(&listed).chain(&tox).chain(&automation);
        let mentioned = declared.expand(everywhere);
        let development = Some(sets(&DEVELOPMENT_SETS)).filter(|set| !set.is_empty());
        for looser in [tox, named_alike, automation, development.unwrap_or(general)] {
            if test.is_empty() && !declared.has_computed_extras {
                test = looser;
                test.retain(|requirement| !is_tool(&package_name(requirement)));
            }
        }
        for word in PytestSettings::read(tree).words("addopts") {
            let plugins = PLUGIN_OPTIONS.iter().filter(|(option, _)| word.starts_with(option));
            test.extend(plugins.map(|(_, plugin)| plugin.to_string()));
        }
        let mut runtime = declared.runtime.clone();
        if !declared.installable {
            runtime.extend(requirements_file(tree, "requirements.txt", 0));
        }
        Self {
            build: declared.expand(declared.build.iter()),
            runtime: declared.expand(runtime.iter()),
            test,
            mentioned,
            has_computed_extras: declared.has_computed_extras,
            poetry_runtime: Toml::read(tree, "pyproject.toml")
                .table("tool.poetry.dependencies")
                .map(|(name, _)| package_name(name))
                .collect(),
            installable: declared.installable,
            dynamic: declared.dynamic || (declared.installable && declared.name.is_none()),
            name: declared.name,
        }
    }
}

pub fn is_requirements_file(path: &str) -> bool {
    let is_listing = [".txt", ".in", ".pip"].iter().any(|end| path.ends_with(end));
    is_listing && path.contains("require") && path.matches('/').count() < 3
}

fn is_tool(name: &str) -> bool {
    NOT_FOR_TESTS.iter().any(|tool| name == *tool || name.starts_with(&format!("{tool}-")))
}

#[derive(Default)]
struct Declared {
    name: Option<String>,
    installable: bool,
    dynamic: bool,
    has_computed_extras: bool,
    build: Vec<String>,
    runtime: Vec<String>,
    /// Extras, groups and requirements files, merged by name.
    sets: BTreeMap<String, Vec<String>>,
}

impl Declared {
    fn set(&self, name: &str) -> &[String] {
        self.sets.get(&package_name(name)).map_or(&[], Vec::as_slice)
    }

    fn add_set(&mut self, name: &str, requirements: impl IntoIterator<Item = String>) {
        self.sets.entry(package_name(name)).or_default().extend(requirements);
    }

    /// Replaces mentions of the project itself by the extras that they ask for.
    fn expand<'a>(&'a self, requirements: impl Iterator<Item = &'a String>) -> BTreeSet<String> {
        let mut pending: Vec<&String> = requirements.collect();
        let (mut seen, mut expanded) = (BTreeSet::new(), BTreeSet::new());
        while let Some(requirement) = pending.pop() {
            let text = requirement.trim();
            if text.starts_with(".[") || Some(package_name(text)) == self.name {
                let extras = text.split(['[', ']']).nth(1).unwrap_or("").split(',');
                pending.extend(extras.filter(|e| seen.insert(*e)).flat_map(|e| self.set(e)));
            } else if is_requirement(text) && !is_archive(text) {
                expanded.insert(text.to_owned());
            }
        }
        expanded
    }

    fn read_setup_files(&mut self, tree: &FileTree) {
        let section = |name| ini_section(tree, "setup.cfg", name).unwrap_or_default();
        let lines = |text: &str| text.lines().map(without_comment).collect::<Vec<_>>();
        let options = section("options");
        let option = |key: &str| options.get(key).map(|text| lines(text)).unwrap_or_default();
        self.name = section("metadata").get("name").map(|name| package_name(name));
        self.runtime = option("install_requires");
        self.dynamic = self.runtime.iter().any(|line| line.starts_with("file:"));
        self.build = option("setup_requires");
        self.add_set("test", option("tests_require"));
        for (extra, text) in section("options.extras_require") {
            self.add_set(&extra, lines(&text));
        }
        let Some(script) = tree.text("setup.py") else { return };
        let call = SetupCall::find(&script);
        self.installable = true;
        self.dynamic |= call.dynamic;
        self.has_computed_extras = call.has_computed_extras;
        self.name = call.name.map(|name| package_name(&name)).or(self.name.take());
        self.runtime.extend(call.install_requires);
        self.build.extend(call.setup_requires);
        self.add_set("test", call.tests_require);
        call.extras.into_iter().for_each(|(extra, list)| self.add_set(&extra, list));
    }

    fn read_pyproject(&mut self, tree: &FileTree) {
        let toml = Toml::read(tree, "pyproject.toml");
        // With setuptools' own defaults and nothing to name it, the file only configures tools.
        let backend = toml.get("build-system.build-backend").and_then(Value::as_str);
        let is_described =
            self.name.is_some() || backend.is_some_and(|own| !own.starts_with("setuptools"));
        self.installable |=
            toml.get("project").is_some() || (toml.get("build-system").is_some() && is_described);
        let name =
            toml.get("project.name").or(toml.get("tool.poetry.name")).and_then(Value::as_str);
        self.name = name.map(package_name).or(self.name.take());
        self.runtime.extend(strings(toml.get("project.dependencies")));
        self.dynamic |=
            strings(toml.get("project.dynamic")).iter().any(|key| key == "dependencies")
                || toml.table("tool.poetry.dependencies").any(|(name, _)| name != "python");

        self.has_computed_extras |=
            strings(toml.get("project.dynamic")).iter().any(|key| key == "optional-dependencies");

        self.build.extend(strings(toml.get("build-system.requires")));
        // Backends ask for these only once they run, and the install runs offline.
        match backend.unwrap_or("setuptools").split('.').next() {
            _ if !self.installable => {}
            Some("setuptools") => self.build.extend(["setuptools".into(), "wheel".into()]),
            Some("hatchling" | "pdm") => self.build.push("editables".into()),
            Some("mesonpy") => self.build.push("ninja".into()),
            Some("scikit_build_core") => {
                self.build.extend(["cmake", "ninja", "pathspec"].map(String::from))
            }
            // A back end of the project's own mostly wraps setuptools.
            _ if toml.get("build-system.backend-path").is_some() => self.build.push("wheel".into()),
            _ => {}
        }

        for table in ["project.optional-dependencies", "tool.pdm.dev-dependencies"] {
            toml.table(table).for_each(|(name, list)| self.add_set(name, strings(Some(list))));
        }
        for (group, members) in toml.table("dependency-groups") {
            let member = |value: &Value| match value.get("include-group") {
                Some(other) => Some(format!(".[{}]", other.as_str()?)),
                None => value.as_str().map(String::from),
            };
            self.add_set(group, members.as_array().into_iter().flatten().filter_map(member));
        }
        self.add_set("dev", strings(toml.get("tool.uv.dev-dependencies")));
        for (environment, set) in [("test", "test"), ("hatch-test", "test"), ("default", "dev")] {
            let list =
                |key: &str| strings(toml.get(&format!("tool.hatch.envs.{environment}.{key}")));
            self.add_set(set, [list("dependencies"), list("extra-dependencies")].concat());
        }
        self.runtime.extend(strings(toml.get("tool.flit.metadata.requires")));
        toml.table("tool.flit.metadata.requires-extra")
            .for_each(|(name, list)| self.add_set(name, strings(Some(list))));
        // Poetry has its own syntax for bounds, so only the names carry over.
        let names =
            |table: &str| toml.table(table).map(|(name, _)| name.clone()).collect::<Vec<_>>();
        self.add_set("dev", names("tool.poetry.dev-dependencies"));
        for (group, _) in toml.table("tool.poetry.group") {
            self.add_set(group, names(&format!("tool.poetry.group.{group}.dependencies")));
        }
    }

    fn read_requirements_files(&mut self, tree: &FileTree) {
        for set in TEST_SETS.into_iter().chain(DEVELOPMENT_SETS) {
            for path in [
                format!("requirements-{set}.txt"),
                format!("requirements_{set}.txt"),
                format!("requirements.{set}.txt"),
                format!("{set}-requirements.txt"),
                format!("{set}_requirements.txt"),
                format!("requirements/{set}.txt"),
                format!("{set}/requirements.txt"),
            ] {
                self.add_set(set, requirements_file(tree, &path, 0));
            }
        }
    }
}

fn requirements_file(tree: &FileTree, path: &str, depth: u8) -> Vec<String> {
    // uv's `-r` takes a project's build files too, whose keys would be read as packages.
    let is_listing = ![".toml", ".py", ".cfg"].iter().any(|end| path.ends_with(end));
    let text = tree
        .get(path)
        .filter(|_| is_listing && depth < 5)
        .map(|file| decode(&file.content))
        .unwrap_or_default();
    requirement_lines(tree, path, &text, depth)
}

/// `text` stands in the file `path`.
fn requirement_lines(tree: &FileTree, path: &str, text: &str, depth: u8) -> Vec<String> {
    let mut found = Vec::new();
    let text = pattern!(r"(?m)^([^#\n]*)\\\r?\n").replace_all(text, "$1 ");
    for line in text.lines().map(without_comment) {
        match ["--requirement", "-r", "-Ur"].iter().find_map(|option| line.strip_prefix(option)) {
            Some(included) => {
                let included = beside(path, included.trim_start_matches([' ', '=']));
                found.extend(requirements_file(tree, &included, depth + 1));
            }
            None => {
                // What is installed as editable is a folder, however much it looks like a name.
                let editable =
                    ["--editable", "-e"].iter().find_map(|option| line.strip_prefix(option));
                let editable = editable.map(|rest| rest.trim_start_matches([' ', '=']));
                let line = editable
                    .filter(|rest| rest.starts_with(".[") || rest.contains('@'))
                    .unwrap_or(&line);
                found.extend(line.split(" --").next().map(String::from));
            }
        }
    }
    found
}

fn without_comment(line: &str) -> String {
    line.split(" #").next().unwrap_or("").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;

    fn read(files: &[(&str, &str)]) -> Requirements {
        Requirements::read(&tree_of(files))
    }

    fn joined(set: &BTreeSet<String>) -> String {
        Vec::from_iter(set.iter().cloned()).join(" ")
    }

    #[test]
    fn extras_and_groups_are_followed_but_the_project_is_never_its_own_dependency() {
        let found = read(&[(
            "pyproject.toml",
            r#"
            build-system = { requires = ["hatchling"], build-backend = "hatchling.build" }
            [project]
            name = "My_Tool"
            dependencies = ["six"]
            optional-dependencies = { test = ["my-tool[fast,test]"], fast = ["lxml"], doc = ["x"] }
            [dependency-groups]
            tests = ["mock", { include-group = "base" }]
            base = ["attrs>=20"]
            dev = ["unwanted"]
            "#,
        )]);
        assert_eq!(joined(&found.test), "attrs>=20 lxml mock");
        assert_eq!(joined(&found.runtime), "six");
        assert_eq!(joined(&found.build), "editables hatchling");
        assert!(found.installable && !found.dynamic);
    }

    #[test]
    fn requirements_files_give_packages_and_never_options() {
        let found = read(&[
            ("requirements/dev.txt", "-r ../base.txt\nsphinx-rtd-theme\n--index-url x\n-e .\n"),
            ("base.txt", "six==1.0 \\\n  --hash=sha256:0\ngit+https://x/y\nmock  # why\n"),
        ]);
        assert_eq!(joined(&found.test), "mock six==1.0");
    }

    #[test]
    fn no_option_s_value_is_taken_for_a_package() {
        let project = "[project]\nname = 'a'\nversion = '1'\n[dependency-groups]\nunit = ['mock']";
        let workflow = "run: |\n  poetry install --without docs\n  uv sync --only-group unit\n  \
            uv pip install -r pyproject.toml -e plugin -r ci.txt\n  pytest";
        let listing = "-e src\n--find-links \\\r\n  wheels\nsix --config-settings a=b\nown.whl\n";
        let found =
            read(&[("pyproject.toml", project), (".travis.yml", workflow), ("ci.txt", listing)]);
        assert_eq!(joined(&found.test), "mock six");
    }

    #[test]
    fn without_a_test_set_tox_says_what_tests_need_and_failing_that_the_general_list() {
        let project =
            ("pyproject.toml", "project = {name = 'a', optional-dependencies.cli = ['click']}");
        let general = ("requirements.txt", "mock\nflake8");
        let tox = "[testenv]\nextras = cli\ndeps =\n  freezegun\n  py27: enum34\n  -r{toxinidir}/more.txt\n";
        assert_eq!(
            joined(&read(&[project, general, ("tox.ini", tox), ("more.txt", "six")]).test),
            "click freezegun six"
        );
        let tox = "[env_run_base]\nextras = ['cli']\ndeps = ['-r {tox_root}/more.txt']";
        let found = read(&[project, general, ("tox.toml", tox), ("more.txt", "six")]);
        assert_eq!(joined(&found.test), "click six");
        assert_eq!(joined(&read(&[project, general]).test), "mock");
    }

    #[test]
    fn setup_py_is_static_only_while_its_lists_are_literal() {
        let literal = "NEEDS = ['six', 'attrs']\nsetup(name='a', install_requires=NEEDS,\n\
                       extras_require={'test': ['mock']})";
        let found = read(&[("setup.py", literal)]);
        assert_eq!(
            (joined(&found.runtime), joined(&found.test)),
            ("attrs six".into(), "mock".into())
        );
        assert!(!found.dynamic);
        for script in [
            "setup(name='a', install_requires=open('r.txt').readlines())",
            "setup(name='a', **more)",
            "NEEDS = ['six']\nif old:\n    NEEDS.append('mock')\nsetup(name='a', install_requires=NEEDS)",
        ] {
            assert!(read(&[("setup.py", script)]).dynamic, "{script}");
        }
    }
}
