//! All that differs by language, as one trait for other crates. It only forwards each call.

use std::collections::BTreeSet;

use crate::audit::Subject;
use crate::audit::probes::{self, Probe};
use crate::base::diff::FileChange;
use crate::base::tree::FileTree;
use crate::builds::environment::{Origin, Resolution, Trees};
use crate::builds::plan::BuildPlan;
use crate::change::states::States;
use crate::contrast::Contrast;
use crate::languages;
use crate::project::fairness::NewName;
use crate::project::layout::Layout;
use crate::project::syntax::{Grammar, Node, Split};
use crate::runners::Runner;
use crate::runners::test_runner::Launcher;
use crate::vocabulary::language::Language;
use crate::vocabulary::rules::Profile;
use crate::vocabulary::verdict::Verdict;

pub struct Python;
pub struct Rust;
pub struct Go;

/// A type that names one of the crate's languages.
trait BuiltIn: Sync {
    const LANGUAGE: Language;
}

impl BuiltIn for Python {
    const LANGUAGE: Language = Language::Python;
}

impl BuiltIn for Rust {
    const LANGUAGE: Language = Language::Rust;
}

impl BuiltIn for Go {
    const LANGUAGE: Language = Language::Go;
}

// A call through `Deref` needs no import. The unit tests are built without it, so such a call from a
// lower layer fails to compile.
#[cfg(not(test))]
impl std::ops::Deref for Language {
    type Target = dyn LanguageProfile;

    fn deref(&self) -> &'static Self::Target {
        match self {
            Self::Python => &Python,
            Self::Rust => &Rust,
            Self::Go => &Go,
        }
    }
}

pub trait LanguageProfile: Sync {
    /// Files whose presence at the top of a repository shows the language.
    fn manifests(&self) -> &'static [&'static str];

    /// Detects what `profile` leaves out. `paths` are those of both sides of a change, and
    /// `settings` holds the new side's [`Layout::settings_files`].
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

impl<T: BuiltIn> LanguageProfile for T {
    fn manifests(&self) -> &'static [&'static str] {
        languages::of(T::LANGUAGE).layout.manifests()
    }

    fn layout(&self, paths: &[&str], settings: &FileTree, profile: &Profile) -> Layout {
        languages::of(T::LANGUAGE).layout.detect(paths, settings, profile)
    }

    fn is_code(&self, path: &str) -> bool {
        languages::of(T::LANGUAGE).layout.is_code(path)
    }

    fn may_be_source(&self, path: &str) -> bool {
        languages::of(T::LANGUAGE).layout.may_be_source(path)
    }

    fn serves_tests(&self, name: &str) -> bool {
        languages::of(T::LANGUAGE).layout.serves_tests(name)
    }

    fn is_test_module(&self, layout: &Layout, path: &str) -> bool {
        languages::of(T::LANGUAGE).layout.is_test_module(layout, path)
    }

    fn test_target(&self, path: &str) -> String {
        Runner::of(T::LANGUAGE).rules().test_target(path)
    }

    fn has_tests_in_source(&self) -> bool {
        languages::of(T::LANGUAGE).syntax.has_tests_in_source()
    }

    fn split(&self, text: &str) -> Split {
        languages::of(T::LANGUAGE).syntax.split(text)
    }

    fn grammar(&self) -> Grammar {
        languages::of(T::LANGUAGE).syntax.grammar()
    }

    fn is_prose(&self, node: Node, text: &str) -> bool {
        languages::of(T::LANGUAGE).syntax.is_prose(node, text)
    }

    fn plainly_differ(&self, old: &str, new: &str) -> bool {
        languages::of(T::LANGUAGE).syntax.plainly_differ(old, new)
    }

    fn logic_lines<'a>(&self, text: &'a str) -> Vec<&'a str> {
        languages::of(T::LANGUAGE).syntax.logic_lines(text)
    }

    fn defined_names(&self, text: &str) -> Vec<String> {
        languages::of(T::LANGUAGE).fairness.defined_names(text)
    }

    fn changed_tests(&self, changes: &[FileChange]) -> BTreeSet<String> {
        languages::of(T::LANGUAGE).fairness.changed_tests(changes)
    }

    fn editable_tests<'a>(&self, states: &'a States) -> Box<dyn Fn(&str) -> bool + 'a> {
        Runner::of(T::LANGUAGE).rules().editable_tests(states)
    }

    fn new_names(&self, states: &States, contrast: &Contrast) -> Verdict<Vec<NewName>> {
        Ok(contrast.new_names(states, &states.divided())?)
    }

    fn base(&self, image: &str) -> BuildPlan {
        languages::of(T::LANGUAGE).toolchain.base(image)
    }

    fn resolutions(&self, states: &States, profile: &Profile, origin: &Origin) -> Vec<Resolution> {
        let trees =
            Trees { layout: &states.layout, start: &states.start, solved: &states.solved() };
        languages::of(T::LANGUAGE).toolchain.resolutions(&trees, profile, origin)
    }

    fn launcher(&self, states: &States, profile: &Profile) -> Launcher {
        Runner::chosen(T::LANGUAGE, profile).launcher(states, profile)
    }

    fn has_later_clock(&self) -> bool {
        Runner::of(T::LANGUAGE).rules().can_list_tests_later()
    }

    fn asks_libc_for_the_time(&self) -> bool {
        languages::of(T::LANGUAGE).toolchain.asks_libc_for_the_time()
    }

    fn probes(&self, subject: &Subject) -> Vec<Probe> {
        probes::against(Runner::of(T::LANGUAGE), subject)
    }

    fn test_command(&self, states: &States) -> String {
        states.test_command(&Profile::default())
    }
}
