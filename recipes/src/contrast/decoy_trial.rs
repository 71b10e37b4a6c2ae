//! Proving decoys on the reference: each must fail there, and its real test must pass.

use std::collections::BTreeMap;

use serde::Serialize;

use super::classes::Runs;
use super::decoy_choice::{Candidate, MAX_FORMS};
use super::decoys::{Company, Decoyed, Decoys, Form};
use super::lists::Contrast;
use crate::change::Suite;
use crate::language::checks::{Kind, Switch};
use crate::languages;
use crate::vocabulary::{DecoyRule, Outcome, TestReport};

/// In so many rounds each test is real once, and has each of its forms once.
const SQUARE: usize = MAX_FORMS + 1;
const MAX_WIDE: usize = 3;

/// The rounds of the square come first, then one for each wide form, and then one with the blanks.
#[derive(Clone, Serialize)]
pub struct DecoyTrial {
    decoys: Decoys,
    deals: Vec<Vec<Form>>,
    #[serde(skip)]
    candidates: Vec<Candidate>,
}

impl Contrast {
    /// What to try, until one succeeds. The later ones are for tests that do not compile when they are
    /// altered, that disturb each other, or that need the tests before them.
    pub fn decoy_trials(&self, runs: &Runs, suite: Suite, rule: DecoyRule) -> Vec<DecoyTrial> {
        if rule == DecoyRule::None {
            return Vec::new();
        }
        let all = self.decoy_candidates(runs, suite);
        if rule == DecoyRule::Blanks && all.iter().all(|test| test.telling_blanks.is_empty()) {
            return Vec::new();
        }
        let has_forms =
            |own: &&Candidate| own.shows_fix && !(own.forms.is_empty() && own.wide.is_empty());
        let Some(mut first) = all.iter().find(has_forms).cloned() else { return Vec::new() };
        let switch = languages::of(suite.states.layout.language()).checks.switch.clone();
        let switch =
            switch.map(|own| Switch { condition: own.condition.into(), stop: own.stop.into() });
        let mut choices = vec![(all.clone(), Company::Alone)];
        if switch.is_some() {
            let mut plain = all;
            plain
                .iter_mut()
                .chain([&mut first])
                .for_each(|own| own.forms.retain(|(kind, _)| *kind != Kind::Value));
            choices.push((plain, Company::Alone));
        }
        choices.extend(
            [Company::Alone, Company::Unit, Company::Suite]
                .map(|company| (vec![first.clone()], company)),
        );
        let mut trials = Vec::from_iter(
            choices
                .into_iter()
                .map(|(tests, company)| DecoyTrial::new(tests, company, switch.clone())),
        );
        trials.dedup_by(|a, b| a.decoys == b.decoys);
        trials
    }
}

/// The form that a test has in a round of the square. Those that show the fix are real while the
/// neighbours are decoys, since a test that fails early may leave something behind.
fn dealt(place: usize, test: &Candidate, round: usize) -> Option<&Form> {
    let real_in = if test.shows_fix { place % MAX_FORMS } else { MAX_FORMS };
    let turn = (round + SQUARE - real_in) % SQUARE;
    test.forms.iter().cycle().nth(turn.checked_sub(1)?).map(|(_, form)| form)
}

fn blank_of(test: &Candidate, is_kept: impl Fn(&str) -> bool) -> Option<Form> {
    let edits = Vec::from_iter(
        test.blanks.iter().filter(|(name, _)| is_kept(name)).map(|(_, edit)| edit.clone()),
    );
    (!edits.is_empty()).then(|| Form {
        path: test.inside.0.clone(),
        edits,
        about: String::new(),
        unless: None,
        switched: None,
    })
}

fn wide_forms(candidates: &[Candidate]) -> Vec<&Form> {
    let mut all = Vec::new();
    for form in candidates.iter().flat_map(|test| &test.wide) {
        all.extend((all.len() < MAX_WIDE && !all.contains(&form)).then_some(form));
    }
    all
}

impl DecoyTrial {
    fn new(candidates: Vec<Candidate>, company: Company, switch: Option<Switch>) -> Self {
        let hand = |round| {
            candidates
                .iter()
                .enumerate()
                .filter_map(|(place, test)| dealt(place, test, round).cloned())
                .collect()
        };
        let mut deals: Vec<Vec<Form>> = (0..SQUARE).map(hand).collect();
        deals.extend(wide_forms(&candidates).into_iter().map(|form| vec![form.clone()]));
        let blanks = Vec::from_iter(candidates.iter().filter_map(|test| blank_of(test, |_| true)));
        deals.extend((!blanks.is_empty()).then_some(blanks));
        let unproved = |test: &Candidate| Decoyed {
            id: test.id.clone(),
            shows_fix: test.shows_fix,
            ungraded: test.ungraded.clone(),
            forms: test.forms.iter().map(|(_, form)| form.clone()).collect(),
            blank: None,
            has_telling_blank: false,
            answers: BTreeMap::new(),
        };
        let inside = candidates
            .iter()
            .filter(|test| !test.inside.1.is_empty())
            .map(|test| test.inside.clone())
            .collect();
        let decoys = Decoys {
            tests: candidates.iter().map(unproved).collect(),
            rounds: 0,
            company,
            blanks_first: false,
            switch,
            inside,
        };
        Self { decoys, deals, candidates }
    }

    /// `None` if no test that shows the fix is left with what the rule asks for.
    pub fn proved(&self, report: &TestReport, rule: DecoyRule) -> Option<Decoys> {
        let went = |round: usize, test: &str, how| {
            report.rounds.get(round).and_then(|seen| seen.get(test)) == Some(&how)
        };
        let (mut decoys, wide) = (self.decoys.clone(), wide_forms(&self.candidates));
        let mut is_sound = Vec::new();
        for ((place, test), proved) in self.candidates.iter().enumerate().zip(&mut decoys.tests) {
            let rounds = |form: Option<&Form>| {
                Vec::from_iter((0..SQUARE).filter(|round| dealt(place, test, *round) == form))
            };
            is_sound.push(rounds(None).iter().all(|round| went(*round, &test.id, Outcome::Passed)));
            proved.forms.retain(|form| {
                rounds(Some(form)).iter().all(|round| went(*round, &test.id, Outcome::Failed))
            });
            let answer = |name: &str| match Vec::from_iter(report.answers.get(name)?)[..] {
                [(answer, true)] if went(SQUARE + wide.len(), &test.id, Outcome::Passed) => {
                    Some(answer.clone())
                }
                _ => None,
            };
            proved.answers =
                test.blanks.keys().filter_map(|name| Some((name.clone(), answer(name)?))).collect();
            proved.has_telling_blank =
                test.telling_blanks.iter().any(|name| proved.answers.contains_key(name));
            proved.blank = blank_of(test, |name| proved.answers.contains_key(name));
        }
        // A wide form goes to the first test that it fails, and the others that it fails drop out.
        let mut owners = Vec::new();
        for (round, form) in (SQUARE..).zip(wide) {
            let failed =
                Vec::from_iter((0..is_sound.len()).filter(|at| {
                    is_sound[*at] && went(round, &decoys.tests[*at].id, Outcome::Failed)
                }));
            if let Some((&first, others)) = failed.split_first()
                && decoys.tests[first].shows_fix
                && !others.iter().any(|other| owners.contains(other))
            {
                decoys.tests[first].forms.insert(0, form.clone());
                others.iter().for_each(|other| is_sound[*other] = false);
                owners.push(first);
            }
        }
        let mut is_sound = is_sound.into_iter();
        decoys.tests.retain(|_| is_sound.next() == Some(true));
        decoys.blanks_first = rule == DecoyRule::Blanks;
        decoys.keeping(|_| true)
    }
}
