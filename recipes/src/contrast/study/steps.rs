//! Finding the examples, by a few launches of the tests on each side.
//!
//! Every step asks the lab for what it needs to have run. If some of that has not been, the study stops
//! with the launch to make, and is asked again afterwards.

use std::collections::BTreeSet;
use std::ops::Range;

use super::lab::Setting::{New, Old as OnOld, OldElsewhere};
use super::lab::{ExampleTrial, Lab, Specimen, Tried};
use super::likeness::{self, Special, kind_of, skeleton};
use super::outline::{Literal, Outline, Role};
use super::twins::{self, Twin};
use super::{Example, Old, page};
use crate::change::Suite;
use crate::change::wording::writes_texts;
use crate::contrast::{Contrast, changed_tests};
use crate::contrast::{Examples, Unseen};
use crate::language::states::Divided;
use crate::languages;
use crate::vocabulary::TestReport;

const MAX_TESTS: usize = 24;
const MAX_PARTS: usize = 40;
/// Of a test with more parts, only those that the pull request wrote are tried.
const MAX_OLD_PARTS: usize = 12;
/// New checks that the old source passes too say where a fix must stop.
const MAX_PASSING_TESTS: usize = 2;
const MAX_PASSING_PARTS: usize = 3;
const MAX_TWINNED_TESTS: usize = 3;
const MAX_PAGE_BYTES: usize = 8_000;
const MAX_PAGE_BYTES_WITH_PASSING: usize = 3_000;
/// The copies of one test may take about so long in one launch.
const MAX_TEST_SEC: f64 = 5.0;

pub struct Study<'a> {
    suite: Suite<'a>,
    changes: Divided,
    special: Special,
    /// With what the old source does with the whole of each, and the seconds that it takes.
    tests: Vec<Outline>,
    wholes: Vec<(Old, f64)>,
    /// Why some failing test is not among them.
    gap: Option<String>,
    has_texts: bool,
    lab: Lab,
}

impl<'a> Study<'a> {
    pub fn of(
        contrast: &Contrast,
        (old, new): (&TestReport, &TestReport),
        suite: Suite<'a>,
    ) -> Self {
        let (states, changes) = (suite.states, suite.states.divided());
        let (special, has_texts) = (Special::of(states, &changes), writes_texts(states, &changes));
        let (tests, wholes, gap, lab) = Default::default();
        let mut study = Self { suite, changes, special, tests, wholes, gap, has_texts, lab };
        let checks = languages::of(states.layout.language()).checks;
        let (find, mut seen) = ((checks.finder)(states), BTreeSet::new());
        let passing = contrast.pass_to_pass.iter().filter(changed_tests(suite));
        for (id, fails) in
            contrast.fix_tests.iter().map(|id| (id, true)).chain(passing.map(|id| (id, false)))
        {
            let name = suite.id(id).test();
            let passing = study.wholes.iter().filter(|(old, _)| *old == Old::Passes).count();
            if !seen.insert(name) || (!fails && passing >= MAX_PASSING_TESTS) {
                continue;
            }
            if study.tests.len() >= MAX_TESTS {
                study.gap = study
                    .gap
                    .or(fails.then(|| format!("more than {MAX_TESTS} tests show the fix")));
                break;
            }
            let outline = find(suite.id(name)).and_then(|test| {
                let learners = states.start.text(&test.path).unwrap_or_default();
                Outline::of(name, test, &learners, states.layout.syntax(), &checks.anatomy)
            });
            let is_its = |case: &str| suite.id(case).test() == name;
            let whole = match fails {
                false => Old::Passes,
                _ if old.hung.iter().any(|case| is_its(case)) => Old::Hangs,
                _ if !old.outcomes.contains_key(id) => Old::DoesNotRun,
                _ => Old::Fails(String::new()),
            };
            let is_known = |own: &Outline| {
                study
                    .tests
                    .iter()
                    .any(|other| (&other.test.path, &other.whole) == (&own.test.path, &own.whole))
            };
            match outline {
                Some(outline) if !is_known(&outline) && (fails || outline.is_new) => {
                    let seconds = new
                        .seconds
                        .iter()
                        .filter(|(case, _)| is_its(case))
                        .map(|(_, seconds)| *seconds);
                    study.wholes.push((whole, seconds.fold(0.0, f64::max)));
                    study.tests.push(outline);
                }
                None if fails => {
                    study.gap =
                        Some(format!("{name} is not a function that an example can be cut from"))
                }
                _ => {}
            }
        }
        study
    }

    pub fn record(&mut self, trial: &ExampleTrial, report: &TestReport) {
        self.lab.record(trial, report, self.suite);
    }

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
        likeness::withhold(&self.tests, &mut examples, &self.special);
        let twins = self.twins(&examples)?;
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
        for example in &mut examples {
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
                && self.replace_by(&twin, &mut examples).is_some()
            {
                twinned.insert(twin.specimens[0].test);
            }
        }
        Ok(self.written(&examples).unwrap_or_else(Examples::Lacking))
    }

    fn runs_on_old(&self, test: usize) -> bool {
        matches!(self.wholes[test].0, Old::Fails(_))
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

    /// Those that the reference passes, for tests of which every example would be shown. Another number
    /// may be on the other side of a bound, so numbers change only if nothing else leaves a check unseen.
    fn twins(&self, examples: &[Example]) -> Tried<Vec<Twin>> {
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
            .map(|test| twins::of(&tests[test], &of_test(test), &self.special, is_last_resort));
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

    fn written(&self, examples: &[Example]) -> Result<Examples, String> {
        let failing = || examples.iter().filter(|own| own.old != Old::Passes);
        if !failing().any(|own| self.tests[own.specimen.test].is_new_part(&own.specimen.part)) {
            return Err("the failing tests are old, so what they now check lies elsewhere".into());
        }
        let page = |is_with_passing: bool| {
            let shown = examples
                .iter()
                .filter(|own| own.is_shown && (is_with_passing || own.old != Old::Passes));
            page::write(&self.tests, &Vec::from_iter(shown), self.suite.states, &self.changes)
        };
        let sizes = [(page(true)?, MAX_PAGE_BYTES_WITH_PASSING), (page(false)?, MAX_PAGE_BYTES)];
        let page = sizes.into_iter().find(|(page, most)| page.len() <= *most).map(|(page, _)| page);
        let page = page.ok_or("the failing tests check too much for a few short examples")?;
        let unseen =
            failing().filter(|own| !own.is_shown && own.old != Old::NotReached).filter_map(|own| {
                let test = &self.tests[own.specimen.test];
                let unseen = |input: &Literal| {
                    let is_only_input = |range: &&Range<usize>| {
                        test.literals
                            .iter()
                            .all(|own| own.role == Role::Input || !range.contains(&own.range.start))
                            && test.asides.iter().all(|aside| !range.contains(&aside.start))
                            && test
                                .tables
                                .iter()
                                .all(|table| !range.contains(&(table.inside.start - 1)))
                            && !range.contains(&test.name.start)
                    };
                    let contexts = input
                        .contexts
                        .iter()
                        .take_while(is_only_input)
                        .filter(|range| range.len() > 2);
                    contexts
                        .map(|range| Unseen {
                            test: test.id.clone(),
                            input: test.text(range).into(),
                        })
                        .find(|own| !own.is_in(&page))
                };
                test.literals_of(&own.specimen.part, Role::Input)
                    .filter_map(unseen)
                    .max_by_key(|own| own.input.len())
            });
        let unseen = Vec::from_iter(unseen);
        if unseen.is_empty() {
            return Err("an example would be the whole test, since no check has an input that can be varied".into());
        }
        Ok(Examples::Found {
            are_all_new: failing().all(|own| own.old == Old::DoesNotRun),
            page,
            unseen,
        })
    }
}

const CUT: &str = " …";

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
