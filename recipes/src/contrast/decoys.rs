//! The decoys of a task: forms of its tests that no right result satisfies.
//!
//! `assets/verifier/decoys.py` says how they are used, and describes the fields.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::language::checks::{Edit, Switch, Switched};

/// A blind guess wins once in so many tries, or less often.
const LEAST_ODDS: u64 = 256;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decoys {
    pub(super) tests: Vec<Decoyed>,
    pub(super) rounds: u32,
    pub(super) company: Company,
    pub(super) blanks_first: bool,
    pub(super) switch: Option<Switch>,
    pub(super) inside: BTreeMap<String, Vec<String>>,
}

/// What runs together with the tests that have decoys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Company {
    Alone,
    Unit,
    Suite,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Decoyed {
    /// Without a case.
    pub id: String,
    pub shows_fix: bool,
    /// Its cases that are not graded, and so do not count here either.
    pub ungraded: Vec<String>,
    pub forms: Vec<Form>,
    pub blank: Option<Form>,
    /// Whether a value is blanked in a check at which the old source fails.
    pub has_telling_blank: bool,
    pub answers: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Form {
    pub path: String,
    pub edits: Vec<Edit>,
    /// For the evidence, it ends the sentence "…and so did its decoy,".
    pub about: String,
    #[serde(skip_serializing_if = "Option::is_none", default)]
    pub unless: Option<String>,
    #[serde(flatten)]
    pub switched: Option<Switched>,
}

/// What a task's line in the manifest says of its decoys.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DecoyRecord {
    /// The fail-to-pass tests that have any, without their cases.
    pub tests: Vec<String>,
    /// A blind guess at which of their runs are decoys is right once in so many.
    pub odds: u64,
}

impl Decoys {
    /// Keeps the tests for which `is_kept` holds, and gives them as many rounds as they need.
    pub(super) fn keeping(mut self, is_kept: impl Fn(&Decoyed) -> bool) -> Option<Self> {
        self.tests.retain(|test| !test.forms.is_empty() && is_kept(test));
        let has_forms_in = |path: &String| {
            self.tests.iter().flat_map(|test| &test.forms).any(|form| form.path == *path)
        };
        self.inside.retain(|path, _| has_forms_in(path));
        self.rounds = (3..16).find(|rounds| self.odds_in(*rounds) >= LEAST_ODDS)?;
        (!self.blanks_first || self.tests.iter().any(|test| test.has_telling_blank)).then_some(self)
    }

    /// A test that shows the fix is real at least once, and a decoy at least twice.
    fn odds_in(&self, rounds: u32) -> u64 {
        let patterns = (1_u64 << rounds) - 2 - u64::from(rounds);
        patterns.saturating_pow(self.tests.iter().filter(|test| test.shows_fix).count() as u32)
    }

    pub fn record(&self) -> DecoyRecord {
        let tests = self.tests.iter().filter(|test| test.shows_fix).map(|test| test.id.clone());
        DecoyRecord { tests: tests.collect(), odds: self.odds_in(self.rounds) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fewer_tests_take_more_rounds_to_reach_the_odds() {
        let with = |count: usize| {
            let form = Form {
                path: "t".into(),
                edits: Vec::new(),
                about: String::new(),
                unless: None,
                switched: None,
            };
            let test = |shows_fix| Decoyed {
                id: "t::a".into(),
                shows_fix,
                ungraded: Vec::new(),
                forms: vec![form.clone()],
                blank: None,
                has_telling_blank: false,
                answers: BTreeMap::new(),
            };
            let tests = std::iter::repeat_n(test(true), count).chain([test(false)]).collect();
            let decoys = Decoys {
                tests,
                rounds: 0,
                company: Company::Alone,
                blanks_first: false,
                switch: None,
                inside: BTreeMap::new(),
            };
            decoys.keeping(|_| true).map(|own| (own.rounds, own.record().odds))
        };
        assert_eq!(
            [0, 1, 2, 3, 6].map(with),
            [None, Some((9, 501)), Some((5, 625)), Some((4, 1000)), Some((3, 729))]
        );
    }
}
