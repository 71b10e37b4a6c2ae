//! What a language must tell the rules. Each is one module that implements [`LanguageProfile`].

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::audit::Subject;
use crate::audit::probes::Probe;
use crate::contrast::Contrast;
use crate::diff::FileChange;
use crate::environment::{Origin, Resolution};
use crate::fairness::NewName;
use crate::layout::Layout;
use crate::plan::BuildPlan;
use crate::rules::Profile;
use crate::states::States;
use crate::syntax::{Grammar, Node};
use crate::task::verifier::Launcher;
use crate::tree::FileTree;
use crate::verdict::Verdict;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Language {
    #[default]
    Python,
    Rust,
    Go,
}

impl Language {
    /// Python comes first: a Python project may hold an extension in another language.
    pub fn detect(paths: &[&str]) -> Self {
        let has_manifest = |language: &Self| language.manifests().iter().any(|m| paths.contains(m));
        [Self::Python, Self::Rust, Self::Go].into_iter().find(has_manifest).unwrap_or_default()
    }
}

impl std::ops::Deref for Language {
    type Target = dyn LanguageProfile;

    fn deref(&self) -> &'static Self::Target {
        match self {
            Self::Python => &crate::python::Python,
            Self::Rust => &crate::rust::Rust,
            Self::Go => &crate::go::Go,
        }
    }
}

/// A source file that holds tests, taken apart.
pub struct Split {
    pub code: String,
    pub tests: String,
}

pub trait LanguageProfile: Sync {
    /// Files whose presence at the top of a repository shows the language.
    fn manifests(&self) -> &'static [&'static str];

    /// Detects what `profile` leaves out. `paths` are those of both sides of a change, and
    /// `settings` holds the new side's [`crate::layout::SETTINGS_FILES`].
    fn layout(&self, paths: &[&str], settings: &FileTree, profile: &Profile) -> Layout;

    fn is_code(&self, path: &str) -> bool;

    /// Whether a file that lies in a source root may count as source.
    fn may_be_source(&self, _path: &str) -> bool {
        true
    }

    /// Whether a file of this name serves the tests wherever it lies.
    fn serves_tests(&self, _name: &str) -> bool {
        false
    }

    /// Whether the test runner would look for tests in this file.
    fn is_test_module(&self, layout: &Layout, path: &str) -> bool;

    /// What to give the test runner to run the tests in this file.
    fn test_target(&self, path: &str) -> String {
        path.into()
    }

    fn has_tests_in_source(&self) -> bool {
        false
    }

    fn split(&self, text: &str) -> Split {
        Split { code: text.into(), tests: String::new() }
    }

    fn grammar(&self) -> Grammar;

    /// Whether a node, which reads as `text`, is only for people.
    fn is_prose(&self, node: Node, text: &str) -> bool;

    /// A quick look that may settle that two versions behave differently, without parsing them.
    fn plainly_differ(&self, _old: &str, _new: &str) -> bool {
        false
    }

    /// The lines that hold logic, without their comments. Imports and signatures are not logic.
    fn logic_lines<'a>(&self, text: &'a str) -> Vec<&'a str>;

    /// The names that a source file defines.
    fn defined_names(&self, text: &str) -> Vec<String>;

    /// The names of the tests that the changes add or alter.
    fn changed_tests(&self, changes: &[FileChange]) -> BTreeSet<String>;

    /// Picks out the ids of tests that the learner could edit, and that so cannot prove a fix.
    fn editable_tests<'a>(&self, states: &'a States) -> Box<dyn Fn(&str) -> bool + 'a>;

    /// The new names that the private tests need; `unfair` if one cannot be stated.
    fn new_names(&self, states: &States, contrast: &Contrast) -> Verdict<Vec<NewName>>;

    /// The steps that all its tasks on this image share.
    fn base(&self, image: &str) -> BuildPlan;

    /// The environments to try, in order. There is at least one.
    fn resolutions(&self, states: &States, profile: &Profile, origin: &Origin) -> Vec<Resolution>;

    /// The verifier's script that runs the tests and parses their report.
    fn launcher(&self, states: &States, profile: &Profile) -> Launcher;

    /// Whether the launcher can list the tests under a later clock.
    fn has_later_clock(&self) -> bool {
        false
    }

    /// Whether a preloaded library can move the clock of its tests.
    fn asks_libc_for_the_time(&self) -> bool {
        true
    }

    /// What a learner might submit in place of a fix.
    fn probes(&self, subject: &Subject) -> Vec<Probe>;

    /// How the learner runs the tests that they can see.
    fn test_command(&self, states: &States) -> String;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manifest_at_the_top_decides() {
        for (paths, language) in [
            ("Cargo.toml tools/setup.py", Language::Rust),
            ("go.mod gen.py", Language::Go),
            ("Cargo.toml pyproject.toml", Language::Python),
            ("a.py ext/Cargo.toml", Language::Python),
        ] {
            assert_eq!(Language::detect(&Vec::from_iter(paths.split(' '))), language, "{paths}");
        }
    }
}
