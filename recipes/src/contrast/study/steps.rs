//! Finding the examples, by a few launches of the tests on each side.
//!
//! Every step asks the lab for what it needs to have run. If some of that has not been, the study stops
//! with the launch to make, and is asked again afterwards.

use std::collections::BTreeSet;

use super::lab::Setting::{New, Old as OnOld};
use super::lab::{Specimen, Tried};
use super::likeness::{self, Special};
use super::subjects::Study;
use super::{Example, Old};
use crate::contrast::Examples;

const MAX_PARTS: usize = 40;
/// Of a test with more parts, only those that the pull request wrote are tried.
const MAX_OLD_PARTS: usize = 12;
const MAX_PASSING_PARTS: usize = 3;
/// The copies of one test may take about so long in one launch.
const MAX_TEST_SEC: f64 = 5.0;

impl Study<'_> {
    /// What the failing tests compare as they run on the reference. Only a text of the fix's matters,
    /// so nothing is run for a fix that has none.
    pub fn compared(&self, wants_examples: bool) -> Tried<Vec<String>> {
        let mut probes = Vec::new();
        for test in
            (0..self.tests.len()).filter(|at| self.has_texts && self.wholes[*at].0 != Old::Passes)
        {
            for [_, wide] in self
                .parts_of(test)
                .into_iter()
                .filter(|[own, _]| self.tests[test].is_new_part(&own.part))
            {
                probes.extend(
                    self.tests[test]
                        .probes(&wide.part)
                        .into_iter()
                        .map(|swap| Specimen { swap, ..wide.clone() }),
                );
            }
        }
        // The same launch serves the examples.
        let parts = (0..self.tests.len())
            .filter(|_| wants_examples && self.gap.is_none())
            .flat_map(|test| self.parts_of(test));
        self.lab.require(New, &self.tests, probes.iter().cloned().chain(parts.flatten()))?;
        let messages = probes.iter().filter_map(|probe| self.lab.message(New, probe));
        Ok(BTreeSet::from_iter(messages).into_iter().map(String::from).collect())
    }

    pub fn examples(&self) -> Tried<Examples> {
        if let Some(gap) = &self.gap {
            return Ok(Examples::Lacking(gap.clone()));
        }
        let mut examples = match self.of_each_test()? {
            Ok(examples) => examples,
            Err(why) => return Ok(Examples::Lacking(why)),
        };
        let special = Special::of(self.suite.states, &self.changes);
        likeness::withhold(&self.tests, &mut examples, &special);
        self.vary(&mut examples, &special)?;
        Ok(self.written(&examples).unwrap_or_else(Examples::Lacking))
    }

    fn whole(&self, test: usize) -> Specimen {
        Specimen { test, part: self.tests[test].all_of_it(), swap: Vec::new() }
    }

    fn parts_of(&self, test: usize) -> Vec<[Specimen; 2]> {
        let (outline, (old, seconds)) = (&self.tests[test], &self.wholes[test]);
        let mut parts = outline.parts();
        if parts.len() > MAX_OLD_PARTS || !self.runs_on_old(test) {
            parts.retain(|[part, _]| outline.is_new_part(part));
        }
        parts.truncate(if *old == Old::Passes { MAX_PASSING_PARTS } else { usize::MAX });
        if parts.len() > MAX_PARTS || parts.len() as f64 * seconds > MAX_TEST_SEC {
            return vec![[self.whole(test), self.whole(test)]];
        }
        parts
            .into_iter()
            .map(|sizes| sizes.map(|part| Specimen { test, part, swap: Vec::new() }))
            .collect()
    }

    /// A test whose parts do not stand alone, or all pass on the old source, is one example.
    fn of_each_test(&self) -> Tried<Result<Vec<Example>, String>> {
        let (lab, tests) = (&self.lab, &self.tests[..]);
        let parts = Vec::from_iter((0..tests.len()).map(|test| self.parts_of(test)));
        let run_both = |all: Vec<Specimen>| {
            lab.require(New, tests, all.clone())?;
            lab.require(
                OnOld,
                tests,
                all.into_iter().filter(|own| self.runs_on_old(own.test) && lab.passes(New, own)),
            )
        };
        run_both(parts.iter().flatten().flatten().cloned().collect())?;
        let mut found =
            Vec::from_iter(parts.iter().enumerate().map(|(test, parts)| self.chosen(test, parts)));
        let lacking = Vec::from_iter(
            (0..tests.len()).filter(|at| found[*at].is_none() && self.wholes[*at].0 != Old::Passes),
        );
        run_both(lacking.iter().map(|test| self.whole(*test)).collect())?;
        for test in lacking {
            found[test] = self.chosen(test, &[[self.whole(test), self.whole(test)]]);
            if found[test].is_none() {
                return Ok(Err(format!(
                    "{} does not show the fix when it runs alone",
                    tests[test].id
                )));
            }
        }
        Ok(Ok(found.into_iter().flatten().flatten().collect()))
    }

    /// The smaller size of each part that shows what the larger does.
    fn chosen(&self, test: usize, parts: &[[Specimen; 2]]) -> Option<Vec<Example>> {
        let (mut examples, mut passing) = (Vec::<Example>::new(), 0);
        for [small, wide] in parts {
            let gist = |own| self.lab.gist(OnOld, &self.tests, own);
            // It fails as a check before it does, which it holds.
            let is_not_reached = |own: &Specimen| {
                examples.iter().any(|other| {
                    let last = other.specimen.part.steps.last();
                    last != own.part.steps.last()
                        && last.is_some_and(|last| own.part.steps.contains(last))
                        && self.lab.gist(OnOld, &self.tests, own).map(Old::Fails).as_ref()
                            == Some(&other.old)
                })
            };
            let is_enough = self.lab.passes(New, small)
                && (gist(small).is_some() || gist(wide).is_none() || is_not_reached(wide));
            let specimen = Some(if is_enough { small } else { wide })
                .filter(|own| self.lab.passes(New, own))?;
            let old = match gist(specimen) {
                _ if !self.runs_on_old(test) => self.wholes[test].0.clone(),
                Some(_) if is_not_reached(specimen) => Old::NotReached,
                Some(gist) => Old::Fails(gist),
                None => Old::Passes,
            };
            let is_new = self.tests[test].is_new_part(&specimen.part);
            passing += usize::from(old == Old::Passes && is_new);
            if (old != Old::Passes || passing <= MAX_PASSING_PARTS)
                && (is_new || matches!(old, Old::Fails(_)))
            {
                examples.push(Example { specimen: specimen.clone(), old, is_shown: true });
            }
        }
        (!self.runs_on_old(test) || examples.iter().any(|own| matches!(own.old, Old::Fails(_))))
            .then_some(examples)
    }
}
