//! Which top-level modules a project's build files give to its users.

use toml::Value;
use wildmatch::WildMatch;

use super::ini::ini_section;
use super::requirement_text::package_name;
use super::setup_call::SetupCall;
use crate::base::toml_file::{Toml, strings};
use crate::base::tree::{FileTree, file_name};

/// Build back ends that, unless told otherwise, package only the module with the project's name.
const BY_NAME: [&str; 4] = ["flit_core", "hatchling", "poetry", "uv_build"];

#[derive(Default)]
pub struct Packaging {
    name: Option<String>,
    /// Patterns for dotted names.
    included: Vec<String>,
    excluded: Vec<String>,
    /// Whether the build looks for further packages by itself.
    is_searched: bool,
}

impl Packaging {
    pub fn read(tree: &FileTree) -> Self {
        let call = tree.text("setup.py").map(|script| SetupCall::find(&script)).unwrap_or_default();
        let mut packaging = Self {
            name: call.name,
            included: call.packages,
            excluded: call.excluded_packages,
            is_searched: call.searches_packages,
        };
        packaging.read_setup_cfg(tree);
        packaging.read_pyproject(&Toml::read(tree, "pyproject.toml"));
        packaging
    }

    /// `None` where the build files do not say.
    pub fn includes(&self, module: &str) -> Option<bool> {
        let matches = |pattern: &str| WildMatch::new(pattern).matches(module);
        let is_listed =
            self.included.iter().any(|name| name.split('.').next().is_some_and(matches));
        if self.excluded.iter().any(|pattern| matches(pattern)) {
            Some(false)
        } else if is_listed || self.name.as_deref().map(package_name) == Some(package_name(module))
        {
            Some(true)
        } else {
            (!self.included.is_empty() && !self.is_searched).then_some(false)
        }
    }

    fn read_setup_cfg(&mut self, tree: &FileTree) {
        let list = |section, key: &str| {
            let text = ini_section(tree, "setup.cfg", section).and_then(|mut all| all.remove(key));
            Vec::from_iter(
                text.unwrap_or_default().replace(',', " ").split_whitespace().map(String::from),
            )
        };
        let (search, listed): (Vec<_>, _) =
            list("options", "packages").into_iter().partition(|name| name.ends_with(':'));
        let wanted = list("options.packages.find", "include");
        self.is_searched |= !search.is_empty() && wanted.is_empty();
        self.included.extend([listed, wanted, list("options", "py_modules")].concat());
        self.excluded.extend(list("options.packages.find", "exclude"));
        self.name = list("metadata", "name").pop().or(self.name.take());
    }

    fn read_pyproject(&mut self, toml: &Toml) {
        let text = |key| toml.get(key).and_then(Value::as_str);
        let list = |key| strings(toml.get(key));
        self.name = text("project.name")
            .or(text("tool.poetry.name"))
            .map(String::from)
            .or(self.name.take());
        let wanted = list("tool.setuptools.packages.find.include");
        self.is_searched |=
            toml.get("tool.setuptools.packages.find").is_some() && wanted.is_empty();
        self.excluded.extend(list("tool.setuptools.packages.find.exclude"));
        self.included.extend(
            [wanted, list("tool.setuptools.packages"), list("tool.setuptools.py-modules")].concat(),
        );

        let poetry =
            toml.get("tool.poetry.packages").and_then(Value::as_array).into_iter().flatten();
        let poetry =
            poetry.filter_map(|package| package.get("include")?.as_str()?.split('/').next());
        let modules = poetry
            .chain(text("tool.flit.module.name"))
            .chain(text("tool.uv.build-backend.module-name"));
        self.included.extend(modules.map(String::from));
        let folders =
            [list("tool.hatch.build.targets.wheel.packages"), list("tool.hatch.build.packages")]
                .concat();
        self.included
            .extend(folders.iter().map(|folder| file_name(folder.trim_end_matches('/')).into()));

        let backend =
            text("build-system.build-backend").and_then(|backend| backend.split('.').next());
        let chooses_files =
            ["include", "only-include", "targets.wheel.include", "targets.wheel.only-include"];
        self.is_searched |=
            chooses_files.iter().any(|key| toml.get(&format!("tool.hatch.build.{key}")).is_some());
        if backend.is_some_and(|backend| BY_NAME.contains(&backend)) {
            self.included.extend(self.name.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;

    #[test]
    fn each_back_end_s_way_of_choosing_packages_is_read() {
        let flit = "project.name = 'P-kg'\nbuild-system.build-backend = 'flit_core.buildapi'";
        for (path, text, expected) in [
            ("setup.py", "setup(packages=['p_kg.sub'])", [Some(true), Some(false)]),
            (
                "setup.py",
                "setup(packages=find_packages(), py_modules=['p_kg'])",
                [Some(true), None],
            ),
            ("setup.py", "setup(packages=find_packages(exclude=['k*']))", [None, Some(false)]),
            (
                "setup.py",
                "setup(packages=find_packages(include=['p_kg*']))",
                [Some(true), Some(false)],
            ),
            (
                "setup.cfg",
                "[options]\npackages = find:\n[options.packages.find]\nexclude =\n  kit",
                [None, Some(false)],
            ),
            (
                "pyproject.toml",
                "tool.poetry.packages = [{include = 'kit'}]",
                [Some(false), Some(true)],
            ),
            (
                "pyproject.toml",
                "tool.hatch.build.targets.wheel.packages = ['src/kit']",
                [Some(false), Some(true)],
            ),
            ("pyproject.toml", flit, [Some(true), Some(false)]),
            ("pyproject.toml", "", [None, None]),
        ] {
            let packaging = Packaging::read(&tree_of(&[(path, text)]));
            assert_eq!(["p_kg", "kit"].map(|name| packaging.includes(name)), expected, "{text}");
        }
    }
}
