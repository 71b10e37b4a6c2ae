//! Running the examples once more: to show only what is steady of a failure, and a twin where the
//! examples would be the whole test.

use std::collections::BTreeSet;

use super::lab::Setting::{New, OldElsewhere};
use super::lab::{Specimen, Tried};
use super::likeness::{Special, kind_of, skeleton};
use super::subjects::Study;
use super::twins::{self, Twin};
use super::{Example, Old};

const MAX_TWINNED_TESTS: usize = 3;
const CUT: &str = " …";

impl Study<'_> {
    pub(super) fn vary(&self, examples: &mut Vec<Example>, special: &Special) -> Tried<()> {
        let twins = self.twins(examples, special)?;
        let again = examples
            .iter()
            .filter(|own| matches!(own.old, Old::Fails(_)))
            .map(|own| own.specimen.clone());
        let of_twins = twins.iter().flat_map(|twin| {
            twin.touched().cloned().chain(twin.control(&self.tests[twin.specimens[0].test]))
        });
        self.lab.require(
            OldElsewhere,
            &self.tests,
            again.chain(of_twins.filter(|own| self.runs_on_old(own.test))),
        )?;
        for example in examples.iter_mut() {
            if let Old::Fails(gist) = &mut example.old {
                *gist = steady(
                    gist,
                    &self
                        .lab
                        .gist(OldElsewhere, &self.tests, &example.specimen)
                        .unwrap_or_default(),
                );
            }
        }
        let mut twinned = BTreeSet::new();
        for twin in twins {
            if !twinned.contains(&twin.specimens[0].test)
                && self.replace_by(&twin, examples).is_some()
            {
                twinned.insert(twin.specimens[0].test);
            }
        }
        Ok(())
    }

    /// Those that the reference passes, for tests of which every example would be shown. Another number
    /// may be on the other side of a bound, so numbers change only if nothing else leaves a check unseen.
    fn twins(&self, examples: &[Example], special: &Special) -> Tried<Vec<Twin>> {
        let (lab, tests) = (&self.lab, &self.tests[..]);
        let is_last_resort = examples.iter().all(|own| own.is_shown);
        let of_test =
            |test: usize| Vec::from_iter(examples.iter().filter(|own| own.specimen.test == test));
        let mut open = Vec::from_iter((0..tests.len()).filter(|test| {
            let (own, (old, seconds)) = (of_test(*test), &self.wholes[*test]);
            *old != Old::Passes
                && own.iter().all(|own| own.is_shown)
                && seconds * own.len() as f64 <= 1.0
        }));
        open.sort_by_key(|test| of_test(*test).len());
        let candidates = open
            .into_iter()
            .map(|test| twins::of(&tests[test], &of_test(test), special, is_last_resort));
        let mut all = Vec::from_iter(
            candidates.filter(|twins| !twins.is_empty()).take(MAX_TWINNED_TESTS).flatten(),
        );
        let control = |twin: &Twin| twin.control(&tests[twin.specimens[0].test]);
        lab.require(
            New,
            tests,
            all.iter().flat_map(|twin| twin.touched().cloned().chain(control(twin))),
        )?;

        let holds = |twin: &Twin| twin.touched().all(|own| lab.passes(New, own));
        let is_sure =
            |twin: &Twin| holds(twin) && control(twin).is_none_or(|own| !lab.passes(New, &own));
        if all.iter().any(|twin| twin.is_of_a_word && is_sure(twin)) {
            all.retain(|twin| twin.is_of_a_word);
        } else if is_last_resort && !all.iter().any(is_sure) {
            let mended = |own: &Specimen| {
                lab.gist(New, tests, own)
                    .map_or(Vec::new(), |gist| twins::mended(&tests[own.test], own, &gist))
            };
            lab.require(New, tests, all.iter().flat_map(Twin::touched).flat_map(mended))?;
            for twin in all.iter_mut().filter(|twin| !holds(twin)) {
                // That the result changed shows the input to matter.
                twin.is_of_a_word = false;
                for specimen in &mut twin.specimens {
                    *specimen = mended(specimen)
                        .into_iter()
                        .find(|own| lab.passes(New, own))
                        .unwrap_or(specimen.clone());
                }
            }
        }
        all.retain(holds);
        Ok(all)
    }

    /// Shows the twin in place of its originals, unless the old source treats it otherwise.
    fn replace_by(&self, twin: &Twin, examples: &mut Vec<Example>) -> Option<()> {
        let (lab, test) = (&self.lab, twin.specimens[0].test);
        if twin
            .control(&self.tests[test])
            .is_some_and(|own| lab.passes(New, &own) && !lab.passes(OldElsewhere, &own))
        {
            return None;
        }
        let places = (0..examples.len()).filter(|at| examples[*at].specimen.test == test);
        let mut replaced = Vec::new();
        for (at, specimen) in places.zip(&twin.specimens).filter(|(_, own)| !own.swap.is_empty()) {
            let gist = lab.gist(OldElsewhere, &self.tests, specimen);
            let old = match &examples[at].old {
                Old::Fails(original) => {
                    let gist = gist.filter(|gist| kind_of(gist) == kind_of(original))?;
                    match original.strip_suffix(CUT) {
                        Some(start) => Old::Fails(
                            String::from_iter(gist.chars().take(start.chars().count())) + CUT,
                        ),
                        None if twin.is_of_a_word && skeleton(&gist) != skeleton(original) => {
                            return None;
                        }
                        None => Old::Fails(gist),
                    }
                }
                Old::Passes if gist.is_some() => return None,
                other => other.clone(),
            };
            replaced.push((at, Example { specimen: specimen.clone(), old, is_shown: true }));
        }
        for (at, example) in replaced {
            let original = std::mem::replace(&mut examples[at], example);
            examples.push(Example { is_shown: false, ..original });
        }
        Some(())
    }
}

/// As much of a failure as is the same in two runs, since a task holds no time and no luck.
fn steady(one: &str, other: &str) -> String {
    if one == other {
        return one.into();
    }
    let same = one
        .char_indices()
        .zip(other.chars())
        .take_while(|((_, a), b)| a == b)
        .last()
        .map_or(0, |((at, _), _)| at);
    let end = one[..same].find(|c: char| c.is_ascii_digit()).unwrap_or(same);
    format!("{}{CUT}", &one[..one[..end].rfind(char::is_whitespace).unwrap_or(0)])
}
