//! Commands and plugins that a change declares in its build files, and that its tests use.
//!
//! A learner's build files are not graded, so the task installs these itself, and states them.

use std::collections::{BTreeMap, BTreeSet};

use super::ini::ini_section;
use super::setup_call::SetupCall;
use crate::base::text::{code_span, shell_word};
use crate::base::toml_file::Toml;
use crate::base::tree::FileTree;
use crate::builds::plan::VENV;
use crate::pattern;

const COMMANDS: &str = "console_scripts";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EntryPoint {
    group: String,
    pub name: String,
    /// `module` or `module:object`.
    pub target: String,
}

impl EntryPoint {
    pub fn statement(&self) -> String {
        let [group, name, target] =
            [&self.group, &self.name, &self.target].map(|text| code_span(text));
        match &*self.group {
            COMMANDS => {
                format!("In {target}: the function that the installed command {name} calls")
            }
            _ => format!("In {target}: what the installed entry point {name} of {group} loads"),
        }
    }

    fn script(&self) -> Option<String> {
        let (module, object) = self.target.split_once(':')?;
        // The verifier's trusted parent runs on this folder's Python.
        (self.group == COMMANDS && !self.name.starts_with("python")).then(|| {
            let imported = object.split('.').next().unwrap_or(object);
            format!("#!{VENV}/bin/python\nimport sys\nfrom {module} import {imported}\nsys.exit({object}())\n")
        })
    }
}

/// The entry points of `solved` that `start` lacks, and that the changed tests name.
pub fn needed(start: &FileTree, solved: &FileTree, tests: &str) -> Vec<EntryPoint> {
    let old = declared(start);
    let is_named = |point: &EntryPoint| {
        [&point.name, &point.group].iter().any(|name| tests.contains(name.as_str()))
            || point.group == "pytest11"
    };
    declared(solved).into_iter().filter(|point| !old.contains(point) && is_named(point)).collect()
}

/// A shell command that adds `needed` to the installed `start`.
pub fn install(start: &FileTree, needed: &[EntryPoint]) -> String {
    let mut groups: BTreeMap<&str, BTreeMap<&str, &str>> = BTreeMap::new();
    let old = declared(start);
    for point in old.iter().chain(needed) {
        groups.entry(&point.group).or_default().insert(&point.name, &point.target);
    }
    let mut listing = String::new();
    for (group, points) in groups {
        listing += &format!("[{group}]\n");
        listing.extend(points.iter().map(|(name, target)| format!("{name} = {target}\n")));
    }
    let mut command = format!(
        "for mark in $(grep -lsF \"file://$PWD\\\"\" {VENV}/lib/*/site-packages/*/direct_url.json) \
         $(find . -maxdepth 4 -path '*.egg-info/PKG-INFO'); do printf %s {} >\"${{mark%/*}}/entry_points.txt\"; done",
        shell_word(&listing)
    );
    for (point, script) in needed.iter().filter_map(|point| Some((point, point.script()?))) {
        let path = format!("{VENV}/bin/{}", point.name);
        command += &format!(" && printf %s {} >{path} && chmod 755 {path}", shell_word(&script));
    }
    command
}

fn declared(tree: &FileTree) -> BTreeSet<EntryPoint> {
    let entry = pattern!(r"(?m)^\s*(\w[\w.+-]*) *= *([\w.]+(?::[\w.]+)?) *(?:\[.*)?$");
    let call = tree.text("setup.py").map(|script| SetupCall::find(&script)).unwrap_or_default();
    let mut groups = Vec::from_iter(
        call.entry_points.into_iter().map(|(group, lines)| (group, lines.join("\n"))),
    );
    groups.extend(ini_section(tree, "setup.cfg", "options.entry_points").unwrap_or_default());
    let toml = Toml::read(tree, "pyproject.toml");
    let scripts = ["project.scripts", "tool.poetry.scripts", "tool.flit.scripts"];
    let scripts = scripts.into_iter().filter_map(|key| Some((COMMANDS, toml.get(key)?)));
    let plugins =
        ["project.entry-points", "tool.poetry.plugins"].into_iter().flat_map(|key| toml.table(key));
    for (group, table) in scripts.chain(plugins.map(|(group, table)| (group.as_str(), table))) {
        let entries = table.as_table().into_iter().flatten();
        let lines =
            entries.filter_map(|(name, target)| Some(format!("{name} = {}\n", target.as_str()?)));
        groups.push((group.into(), lines.collect()));
    }
    let mut points = BTreeSet::new();
    for (group, lines) in groups {
        let point = |line: regex::Captures| EntryPoint {
            group: group.clone(),
            name: line[1].into(),
            target: line[2].into(),
        };
        points.extend(entry.captures_iter(&lines).map(point));
    }
    points
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;

    #[test]
    fn only_new_entry_points_that_the_tests_name_are_needed() {
        for (path, text) in [
            (
                "pyproject.toml",
                "[project.scripts]\ncalc = 'a.cli:main'\nother = 'a:b'\n'$(calc)' = 'a:b'",
            ),
            ("setup.cfg", "[options.entry_points]\nconsole_scripts =\n  calc = a.cli:main [x]"),
            ("setup.py", "setup(entry_points={'console_scripts': ['calc=a.cli:main']})"),
        ] {
            let solved = tree_of(&[(path, text)]);
            let found = needed(&FileTree::default(), &solved, "run(['calc', '$(calc)'])");
            assert_eq!(
                Vec::from_iter(found.iter().map(|point| &point.target)),
                ["a.cli:main"],
                "{text}"
            );
            assert_eq!(needed(&solved, &solved, "calc"), []);
        }
    }
}
