//! Fairness for compiled languages, whose tests do not build until every new name exists.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::fairness::{Evidence, Fairness, NewName, UndefinedName};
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
    /// Whether a test needs it only if it calls or picks it, since it is a method or a private field.
    pub is_hidden: bool,
}

/// How to read a compiled language.
pub(crate) struct Compiled {
    pub files: &'static Files,
    pub declarations: fn(&str) -> Vec<Declared>,
    /// The parts of a test file that are compared one by one, such as functions.
    pub units: for<'s> fn(&'s Source) -> Vec<Node<'s>>,
    pub is_test: fn(&Source, Node) -> bool,
    /// Whether the file with this path and text is a program that is one test. Its name is then its path.
    pub is_one_test: fn(&str, &str) -> bool,
    /// How an instruction names the place of a file's declarations. `None` if tests cannot name them.
    pub place: fn(&str) -> Option<String>,
    /// As [`Fairness::names_in`].
    pub names_in: for<'n> fn(&str, &'n BTreeSet<String>) -> Vec<&'n String>,
    /// Matches a compiler error about an unknown name, and captures the name.
    pub missing: LazyLock<Regex>,
    /// Matches where a test expects an error, and captures its name.
    pub expected_error: LazyLock<Regex>,
    /// As [`Fairness::compiled_reader`]. A search of machine code would tell nothing.
    pub compiled_reader: Option<&'static str>,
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

    fn compiled_reader(&self) -> Option<&'static str> {
        self.compiled_reader
    }

    fn defined_names(&self, text: &str) -> Vec<String> {
        (self.declarations)(text).into_iter().map(|declaration| declaration.name).collect()
    }

    fn names_in<'n>(&self, id: &str, names: &'n BTreeSet<String>) -> Vec<&'n String> {
        (self.names_in)(id, names)
    }

    fn changed_tests(&self, changes: &[FileChange]) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        self.each_changed_unit(changes, |source, unit| {
            names.extend((self.is_test)(source, unit).then(|| source.name_of(unit).into()));
        });
        let programs = changes.iter().filter(|own| {
            self.files.is_code(&own.path) && (self.is_one_test)(&own.path, &own.new_text())
        });
        let programs = programs
            .filter(|own| self.files.syntax.behaviour_differs(&own.old_text(), &own.new_text()));
        names.extend(programs.map(|own| own.path.clone()));
        names
    }

    /// Tests that compile on the old source need no new name. Otherwise a new or altered
    /// declaration is stated if the tests, the compiler's errors or another stated one mention it.
    fn new_names(&self, evidence: &Evidence) -> Result<Vec<NewName>, UndefinedName> {
        if evidence.collection_errors.is_empty() {
            return Ok(Vec::new());
        }
        // A hidden member is needed only where it is picked. Its name may well be a test's variable too.
        let (mut mentioned, mut picked) = (BTreeSet::new(), BTreeSet::new());
        self.each_changed_unit(evidence.test_changes, |source, unit| {
            let tokens = Vec::from_iter(source.shape(unit).into_iter().map(|(_, token)| token));
            mentioned.extend(tokens.iter().map(|token| token.to_string()));
            for pair in tokens.windows(2) {
                picked.extend([".", "::", "->"].contains(&pair[0]).then(|| pair[1].to_owned()));
                picked.extend(["(", ":"].contains(&pair[1]).then(|| pair[0].to_owned()));
            }
        });
        let (errors, missing) =
            (evidence.collection_errors.values(), evidence.missing_names(&self.missing));
        picked.extend(missing.iter().map(|name| name.to_string()));
        mentioned.extend(errors.flat_map(|error| words(error)).map(String::from));

        let mut candidates = Vec::new();
        for change in evidence.source_changes.iter().filter(|own| self.files.is_code(&own.path)) {
            let Some(place) = (self.place)(&change.path) else { continue };
            let before = (self.declarations)(&change.old_text());
            let now = (self.declarations)(&change.new_text()).into_iter();
            let now =
                now.filter(|d| !before.contains(d) && (!d.is_hidden || picked.contains(&d.name)));
            candidates.extend(now.map(|d| (place.clone(), d)));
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

        // A test that does not compile takes its helpers with it, and others then miss those.
        let tests = evidence.test_changes.iter().filter(|own| self.files.is_code(&own.path));
        let of_tests =
            BTreeSet::from_iter(tests.flat_map(|own| self.defined_names(&own.new_text())));
        let is_stated = |name: &&str| {
            of_tests.contains(*name)
                || candidates
                    .iter()
                    .any(|(place, d)| d.name == *name || place.ends_with(&format!("{name}`")))
        };
        if let Some(name) = missing.into_iter().find(|n| !is_stated(n)) {
            return Err(UndefinedName(name.into()));
        }
        candidates.dedup_by(|(_, one), (_, other)| {
            (&one.owner, &one.shown) == (&other.owner, &other.shown)
        });
        let state = |(place, Declared { owner, name, shown, .. })| {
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
