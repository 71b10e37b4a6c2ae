//! How a language's tests check results, and the ways in which a check can be made a decoy.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::anatomy::Anatomy;
use super::states::States;
use crate::vocabulary::TestId;

pub(crate) struct Checks {
    pub finder: fn(&States) -> TestFinder,
    pub anatomy: Anatomy,
    /// A path for one more file of tests, by its number, near the unit of a test that exists.
    pub place_for_more: fn(&States, &str, usize) -> String,
    /// What a model is told of how to write such a file.
    pub notes_on_more: &'static str,
    /// A language that compiles its tests has one.
    pub switch: Option<Switch<&'static str>>,
}

/// Finds the code of a test.
pub(crate) type TestFinder<'a> = Box<dyn Fn(TestId) -> Option<WrittenTest> + 'a>;

/// How a compiled test chooses its form as it runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Switch<Text = String> {
    /// Whether the variable `VERIFIER_ROUND` holds `{word}`.
    pub condition: Text,
    /// What a test does when none of its conditions holds.
    pub stop: Text,
}

/// Puts a text in place of the bytes from the first number up to the second.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Edit(pub usize, pub usize, pub String);

impl Edit {
    pub fn over(range: Range<usize>, text: impl Into<String>) -> Self {
        Self(range.start, range.end, text.into())
    }

    pub fn at(place: usize, text: impl Into<String>) -> Self {
        Self(place, place, text.into())
    }
}

pub(crate) struct WrittenTest {
    pub path: String,
    /// As it is written there.
    pub name: String,
    /// All ranges are in this text: the file's, or else the one at `inside` in the launcher's options.
    pub text: String,
    pub inside: Vec<String>,
    pub whole: Range<usize>,
    pub switched: Option<Switched>,
    pub alterations: Vec<Alteration>,
    /// Alterations of the helpers that it calls, each with its file. Other tests may feel those.
    pub in_helpers: Vec<(String, Vec<Edit>)>,
}

/// `assets/verifier/forms.py` describes the fields.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Switched {
    pub body: (usize, usize),
    pub guard: Option<String>,
    pub prelude: Option<Edit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// It expects another value, or another type of error.
    Value,
    /// It expects a constant where the real test works a value out.
    Stranger,
    /// It expects the opposite.
    Reversed,
    /// It fails once all its checks have passed. Until then nothing tells it from the real test.
    Sealed,
    /// Not a decoy: in place of its value it has an object that reports what it is compared with.
    Blank,
}

pub(crate) struct Alteration {
    pub kind: Kind,
    /// The statement that checks, and the part of the test that is altered.
    pub check: Range<usize>,
    pub subject: Range<usize>,
    /// All of the value that the subject is a part of, if it is one.
    pub expected: Range<usize>,
    pub edits: Vec<Edit>,
    /// A word that a submission must not have used, if this is to fail it surely. A blank has its name here.
    pub word: Option<String>,
}

impl Alteration {
    pub fn of_check(kind: Kind, check: Range<usize>, edits: Vec<Edit>) -> Self {
        Self { kind, subject: check.clone(), expected: 0..0, check, edits, word: None }
    }

    pub fn of_value(
        check: &Range<usize>,
        value: &Range<usize>,
        (subject, edit): (Range<usize>, Edit),
    ) -> Self {
        Self {
            kind: Kind::Value,
            check: check.clone(),
            subject,
            expected: value.clone(),
            edits: vec![edit],
            word: None,
        }
    }
}

/// The other word of the pair that has this one.
pub(crate) fn opposite(pairs: &[(&'static str, &'static str)], word: &str) -> Option<&'static str> {
    pairs.iter().find_map(|&(a, b)| (word == a).then_some(b).or((word == b).then_some(a)))
}

/// The parts of a test that have alterations of this kind.
#[cfg(test)]
pub(crate) fn described(test: &WrittenTest, kind: Kind) -> std::collections::BTreeSet<String> {
    let subjects = test.alterations.iter().filter(|own| own.kind == kind);
    subjects.map(|own| test.text[own.subject.clone()].to_owned()).collect()
}
