//! A learner cannot guess a name. Every new one that the private tests need must be stated.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use super::layout::{Layout, Role};
use crate::base::diff::FileChange;
use crate::base::text::words;
use crate::base::tree::FileTree;
use crate::vocabulary::{Skip, SkipReason, TestId, unit_of};

/// A name that the instruction must give, as the solved source defines it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewName {
    pub name: String,
    /// Its module, file or package.
    pub place: String,
    /// One line of Markdown that states it.
    pub statement: String,
}

/// A new name that the tests need, and that has no definition to quote.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct UndefinedName(pub String);

impl From<UndefinedName> for Skip {
    fn from(UndefinedName(name): UndefinedName) -> Self {
        SkipReason::Unfair.because(format!(
            "the tests need the new name `{name}`, which has no definition to state"
        ))
    }
}

/// What shows which new names a task's tests need.
pub(crate) struct Evidence<'a> {
    pub layout: &'a Layout,
    /// The files that the learner starts with.
    pub start: &'a FileTree,
    /// The changed files that the grader supplies.
    pub private: &'a FileTree,
    pub source_changes: &'a [FileChange],
    pub test_changes: &'a [FileChange],
    /// How each test failed on the old source.
    pub failures: &'a BTreeMap<String, String>,
    /// What kept tests from being imported or compiled on the old source.
    pub collection_errors: &'a BTreeMap<String, String>,
}

impl<'a> Evidence<'a> {
    /// The names that `pattern`'s groups find in what went wrong on the old source.
    pub fn missing_names(&self, pattern: &Regex) -> BTreeSet<&'a str> {
        let messages = self.failures.values().chain(self.collection_errors.values());
        let matches = messages.flat_map(|message| pattern.captures_iter(message));
        matches.filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str())).collect()
    }
}

/// How to find the names that a language's source defines and its tests need.
pub(crate) trait Fairness: Sync {
    /// The names that a source file defines.
    fn defined_names(&self, text: &str) -> Vec<String>;

    /// The names of the tests that the changes add or alter.
    fn changed_tests(&self, changes: &[FileChange]) -> BTreeSet<String>;

    /// Those of [`Self::changed_tests`] that an id belongs to.
    fn names_in<'n>(&self, id: &str, names: &'n BTreeSet<String>) -> Vec<&'n String>;

    /// The new names that the private tests need.
    fn new_names(&self, evidence: &Evidence) -> Result<Vec<NewName>, UndefinedName>;

    /// The types of error or warning that the code of a test expects.
    fn expected_errors<'a>(&self, test: &'a str) -> Vec<&'a str>;

    /// Whether a test's failure says that an error or a warning which it names did not come.
    fn shows_missing_error(&self, failure: &str) -> bool;

    /// How an audit finds a changed source file in a compiled form: a script for its scanner.
    fn compiled_reader(&self) -> Option<&'static str>;
}

/// Every word in the source files among `files`, but for the tests inside them.
pub(crate) fn source_words(layout: &Layout, files: &FileTree) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for (_, file) in files.iter().filter(|(path, _)| layout.role(path) == Role::Source) {
        found.extend(words(&layout.syntax().split(&file.text()).code).map(String::from));
    }
    found
}

/// [`Fairness::names_in`], where tests are functions.
pub(crate) fn function_names_in<'n>(id: &str, names: &'n BTreeSet<String>) -> Vec<&'n String> {
    words(&id[unit_of(id).len()..]).filter_map(|word| names.get(word)).collect()
}

/// [`Fairness::names_in`], where a name may hold any character, and a case follows it in brackets.
pub(crate) fn whole_names_in<'n>(id: &str, names: &'n BTreeSet<String>) -> Vec<&'n String> {
    let test = TestId::with_last_case(id).test();
    let is_its =
        |name: &&String| test.strip_suffix(name.as_str()).is_some_and(|rest| rest.ends_with("::"));
    names.iter().filter(is_its).collect()
}
