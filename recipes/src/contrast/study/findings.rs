//! What a study ends with: a page of examples, and the inputs that it does not show.

use std::ops::Range;

use super::likeness::one_default_passes;
use super::outline::{Literal, Role};
use super::subjects::Study;
use super::{Example, Old, page};
use crate::contrast::{Examples, Unseen};

const MAX_PAGE_BYTES: usize = 8_000;
const MAX_PAGE_BYTES_WITH_PASSING: usize = 3_000;

impl Study<'_> {
    pub(super) fn written(&self, examples: &[Example]) -> Result<Examples, String> {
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
        let page = match page(true)? {
            short if short.len() <= MAX_PAGE_BYTES_WITH_PASSING => short,
            _ => page(false)?,
        };
        if page.len() > MAX_PAGE_BYTES {
            return Err("the failing tests check too much for a few short examples".into());
        }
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
        if one_default_passes(&self.tests, examples) {
            return Err("a submission could answer the examples, and pass the other checks with one default".into());
        }
        Ok(Examples::Found {
            are_all_new: failing().all(|own| own.old == Old::DoesNotRun),
            page,
            unseen,
        })
    }
}
