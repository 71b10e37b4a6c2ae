//! A project's pytest settings, which say where its tests are and which plugins they need.

use std::collections::BTreeMap;

use toml::Value;

use super::ini::ini_section;
use crate::base::toml_file::{Toml, strings};
use crate::base::tree::FileTree;

/// The files that can configure pytest, in the order that it tries them.
pub const SETTINGS_FILES: [&str; 7] = [
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
];

/// The project's pytest options, each as a list of words.
#[derive(Default)]
pub struct PytestSettings(BTreeMap<String, Vec<String>>);

impl PytestSettings {
    pub fn read(tree: &FileTree) -> Self {
        SETTINGS_FILES.iter().find_map(|path| Self::from_file(tree, path)).unwrap_or_default()
    }

    pub fn exist(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn words(&self, option: &str) -> &[String] {
        self.0.get(option).map_or(&[], Vec::as_slice)
    }

    fn from_file(tree: &FileTree, path: &str) -> Option<Self> {
        let split = |text: &str| shlex::split(text).unwrap_or_default();
        if !path.ends_with(".toml") {
            let section = if path == "setup.cfg" { "tool:pytest" } else { "pytest" };
            let options = ini_section(tree, path, section)?;
            return Some(Self(
                options.into_iter().map(|(key, text)| (key, split(&text))).collect(),
            ));
        }
        let toml = Toml::read(tree, path);
        let tables = ["tool.pytest.ini_options", "tool.pytest", "pytest"];
        let table = tables.into_iter().find(|table| toml.get(table).is_some())?;
        let words = |value: &Value| value.as_str().map_or_else(|| strings(Some(value)), split);
        Some(Self(toml.table(table).map(|(key, value)| (key.clone(), words(value))).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;

    #[test]
    fn the_first_file_with_a_pytest_section_wins() {
        let tree = tree_of(&[
            ("pyproject.toml", "[project]\nname = 'x'"),
            ("tox.ini", "[tox]\na = b\n[pytest]\r\ntestpaths =\r\n  # no\r\n  one\r\n  two\r\n[x]"),
            ("setup.cfg", "[tool:pytest]\ntestpaths = three"),
        ]);
        assert_eq!(PytestSettings::read(&tree).words("testpaths"), ["one", "two"]);
    }
}
