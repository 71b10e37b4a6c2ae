//! A learner cannot guess a name. Every new one that the private tests need must be stated.

use std::collections::BTreeSet;

use regex::Regex;

use crate::contrast::Contrast;
use crate::diff::FileChange;
use crate::language::Language;
use crate::states::States;
use crate::syntax::{Node, Source};
use crate::text::{code_span, words};
use crate::verdict::{Skip, SkipReason, Verdict};

/// A name that the instruction must give, as the solved source defines it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewName {
    pub name: String,
    /// Its module, file or package.
    pub place: String,
    /// One line of Markdown that states it.
    pub statement: String,
}

pub(crate) fn unfair(name: &str) -> Skip {
    SkipReason::Unfair
        .because(format!("the tests need the new name `{name}`, which has no definition to state"))
}

/// The names that `pattern`'s groups find in what went wrong on the old source.
pub(crate) fn missing_names<'a>(contrast: &'a Contrast, pattern: &Regex) -> BTreeSet<&'a str> {
    let messages = contrast.failures.values().chain(contrast.collection_errors.values());
    let matches = messages.flat_map(|message| pattern.captures_iter(message));
    matches.filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str())).collect()
}

/// Something that a compiled language's source declares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Declaration {
    /// The type, trait or inner module that it belongs to, or nothing.
    pub owner: String,
    pub name: String,
    /// Markdown: its header, or else words for it.
    pub shown: String,
}

/// How to read a compiled language.
pub(crate) struct Compiled {
    pub language: Language,
    pub declarations: fn(&str) -> Vec<Declaration>,
    /// The parts of a test file that change one by one.
    pub units: for<'s> fn(&'s Source) -> Vec<Node<'s>>,
    pub is_test: fn(&Source, Node) -> bool,
    /// Where the declarations of a file are said to be.
    pub place: fn(&str) -> String,
    /// Finds a name that the compiler missed.
    pub missing: Regex,
}

impl Compiled {
    pub fn defined_names(&self, text: &str) -> Vec<String> {
        (self.declarations)(text).into_iter().map(|declaration| declaration.name).collect()
    }

    /// The names of the tests that are new or altered.
    pub fn changed_tests(&self, changes: &[FileChange]) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        self.each_changed_unit(changes, |source, unit| {
            names.extend((self.is_test)(source, unit).then(|| source.field(unit, "name").into()));
        });
        names
    }

    /// Tests that compile on the old source need no new name. Otherwise each new or altered
    /// declaration is stated that they, the compiler's errors or another stated one mention.
    pub fn new_names(&self, states: &States, contrast: &Contrast) -> Verdict<Vec<NewName>> {
        if contrast.collection_errors.is_empty() {
            return Ok(Vec::new());
        }
        let mut mentioned = BTreeSet::new();
        self.each_changed_unit(&states.test_changes(), |source, unit| {
            mentioned.extend(source.shape(unit).into_iter().map(|(_, token)| token.to_owned()));
        });
        let errors = contrast.collection_errors.values().flat_map(|error| words(error));
        mentioned.extend(errors.map(String::from));

        let mut candidates = Vec::new();
        for change in states.source_changes() {
            if self.language.is_code(&change.path) {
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
        if let Some(name) = missing_names(contrast, &self.missing).iter().find(|n| !is_stated(n)) {
            return Err(unfair(name));
        }
        candidates.dedup_by(|(_, one), (_, other)| {
            (&one.owner, &one.shown) == (&other.owner, &other.shown)
        });
        let state = |(place, Declaration { owner, name, shown })| {
            let owner =
                if owner.is_empty() { owner } else { format!(", in {}", code_span(&owner)) };
            NewName { name, statement: format!("In {place}{owner}: {shown}"), place }
        };
        Ok(candidates.into_iter().map(state).collect())
    }

    fn each_changed_unit(&self, changes: &[FileChange], mut visit: impl FnMut(&Source, Node)) {
        for change in changes.iter().filter(|change| self.language.is_code(&change.path)) {
            let (old, new) = (change.old_text(), change.new_text());
            let (old, new) =
                (Source::parse(self.language, &old), Source::parse(self.language, &new));
            new.changed(&old, self.units).into_iter().for_each(|unit| visit(&new, unit));
        }
    }
}
