//! Fairness for compiled languages, whose tests do not build until every new name exists.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::fairness::{Evidence, Fairness, NewName, UndefinedName, function_names_in};
use super::layout::Files;
use super::syntax::{Node, Source};
use crate::base::diff::FileChange;
use crate::base::text::{code_span, words};

/// Something that a compiled language's source declares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Declared {
    /// The type, trait or inner module that it belongs to, or nothing.
    pub owner: String,
    pub name: String,
    /// Markdown: its header, or else words for it.
    pub shown: String,
}

/// How to read a compiled language.
pub(crate) struct Compiled {
    pub files: &'static Files,
    pub declarations: fn(&str) -> Vec<Declared>,
    /// The parts of a test file that are compared one by one, such as functions.
    pub units: for<'s> fn(&'s Source) -> Vec<Node<'s>>,
    pub is_test: fn(&Source, Node) -> bool,
    /// How an instruction names the place of a file's declarations.
    pub place: fn(&str) -> String,
    /// Matches a compiler error about an unknown name, and captures the name.
    pub missing: LazyLock<Regex>,
    /// Matches where a test expects an error, and captures its name.
    pub expected_error: LazyLock<Regex>,
}

impl Fairness for Compiled {
    fn expected_errors<'a>(&self, test: &'a str) -> Vec<&'a str> {
        let matches = self.expected_error.captures_iter(test);
        matches.filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str())).collect()
    }

    /// An error is a value there, and a failed comparison has no fixed words.
    fn shows_missing_error(&self, _: &str) -> bool {
        false
    }

    /// A search of machine code would tell nothing.
    fn compiled_reader(&self) -> Option<&'static str> {
        None
    }

    fn defined_names(&self, text: &str) -> Vec<String> {
        (self.declarations)(text).into_iter().map(|declaration| declaration.name).collect()
    }

    fn names_in<'n>(&self, id: &str, names: &'n BTreeSet<String>) -> Vec<&'n String> {
        function_names_in(id, names)
    }

    fn changed_tests(&self, changes: &[FileChange]) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        self.each_changed_unit(changes, |source, unit| {
            names.extend((self.is_test)(source, unit).then(|| source.field(unit, "name").into()));
        });
        names
    }

    /// Tests that compile on the old source need no new name. Otherwise a new or altered
    /// declaration is stated if the tests, the compiler's errors or another stated one mention it.
    fn new_names(&self, evidence: &Evidence) -> Result<Vec<NewName>, UndefinedName> {
        if evidence.collection_errors.is_empty() {
            return Ok(Vec::new());
        }
        let mut mentioned = BTreeSet::new();
        self.each_changed_unit(evidence.test_changes, |source, unit| {
            mentioned.extend(source.shape(unit).into_iter().map(|(_, token)| token.to_owned()));
        });
        let errors = evidence.collection_errors.values().flat_map(|error| words(error));
        mentioned.extend(errors.map(String::from));

        let mut candidates = Vec::new();
        for change in evidence.source_changes {
            if self.files.is_code(&change.path) {
                let before = (self.declarations)(&change.old_text());
                let now = (self.declarations)(&change.new_text()).into_iter();
                let place = (self.place)(&change.path);
                candidates.extend(now.filter(|d| !before.contains(d)).map(|d| (place.clone(), d)));
            }
        }
        loop {
            let needed = candidates.iter().filter(|(_, d)| mentioned.contains(&d.name));
            let leads = needed.flat_map(|(_, d)| words(&d.shown).chain(words(&d.owner)));
            // Types begin with a capital. Following parameters' names too would give helpers away.
            let further =
                leads.filter(|w| w.starts_with(char::is_uppercase) && !mentioned.contains(*w));
            let further: Vec<String> = further.map(String::from).collect();
            if further.is_empty() {
                break;
            }
            mentioned.extend(further);
        }
        candidates.retain(|(_, declaration)| mentioned.contains(&declaration.name));

        let is_stated = |name: &&str| candidates.iter().any(|(_, d)| d.name == *name);
        if let Some(name) =
            evidence.missing_names(&self.missing).into_iter().find(|n| !is_stated(n))
        {
            return Err(UndefinedName(name.into()));
        }
        candidates.dedup_by(|(_, one), (_, other)| {
            (&one.owner, &one.shown) == (&other.owner, &other.shown)
        });
        let state = |(place, Declared { owner, name, shown })| {
            let owner =
                if owner.is_empty() { owner } else { format!(", in {}", code_span(&owner)) };
            NewName { name, statement: format!("In {place}{owner}: {shown}"), place }
        };
        Ok(candidates.into_iter().map(state).collect())
    }
}

impl Compiled {
    fn each_changed_unit(&self, changes: &[FileChange], mut visit: impl FnMut(&Source, Node)) {
        for change in changes.iter().filter(|change| self.files.is_code(&change.path)) {
            let (old, new) = (change.old_text(), change.new_text());
            let (old, new) = (self.files.syntax.parse(&old), self.files.syntax.parse(&new));
            new.changed(&old, self.units).into_iter().for_each(|unit| visit(&new, unit));
        }
    }
}
