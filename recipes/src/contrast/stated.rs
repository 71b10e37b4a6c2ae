//! Adding a model's tests to a task's own, if their runs bear them out.

use serde::{Deserialize, Serialize};

use super::lists::Contrast;
use crate::base::text::head;
use crate::base::tree::File;
use crate::change::Suite;
use crate::language::layout::Role;
use crate::language::states::States;
use crate::languages;
use crate::vocabulary::{Ending, Outcome, TestReport};

/// A file with a test for one sentence of an instruction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatedTest {
    pub sentence: String,
    pub code: String,
}

/// What came of running one on the reference.
#[derive(Debug, PartialEq, Eq)]
pub enum Borne {
    /// With its ids.
    Out(Vec<String>),
    /// The reference fails it, so its sentence is false. This says so to the instruction's author.
    Refuted(String),
    /// It does not compile, is not found, or disturbs another test.
    Unusable,
}

impl StatedTest {
    /// The states with it among the private tests, and what to give the runner to run it.
    pub fn added_to(
        &self,
        contrast: &Contrast,
        suite: Suite,
        number: usize,
    ) -> Option<(States, String)> {
        let place = languages::of(suite.states.layout.language()).checks.place_for_more;
        let path = place(suite.states, suite.id(contrast.fix_tests.first()?).unit, number);
        if suite.states.solved().get(&path).is_some() {
            return None;
        }
        let mut states = suite.states.clone();
        states.private.insert(&path, File::regular(self.code.clone()));
        states.layout.roles.insert(path.clone(), Role::Test);
        Some((states, suite.target_of(&path)))
    }

    /// `new` is a run of its unit on the reference.
    pub fn borne(&self, contrast: &Contrast, new: &TestReport, suite: Suite) -> Borne {
        let is_known = |id: &String| contrast.is_listed(id) || contrast.left_out.contains_key(id);
        let is_own = |id: &&String| !is_known(id) && self.code.contains(suite.id(id).function());
        let own = Vec::from_iter(new.outcomes.keys().filter(is_own).cloned());
        let is_disturbed = new.failures().any(|id| contrast.is_listed(id))
            || new.outside.keys().any(|unit| !contrast.excused.contains(unit));
        match own.iter().find(|id| new.outcomes[*id] == Outcome::Failed) {
            _ if new.ending != Ending::Finished || is_disturbed => Borne::Unusable,
            Some(id) => Borne::Refuted(format!(
                "The right change does not do this: \"{}\". It fails the test below. Correct or drop those words, unless the test misreads them.\n{}\n{}",
                self.sentence,
                head(&self.code, 2000),
                head(new.messages.get(id).map_or("", String::as_str), 500)
            )),
            None if !own.is_empty() && own.iter().all(|id| new.passed(id)) => Borne::Out(own),
            None => Borne::Unusable,
        }
    }
}

impl Contrast {
    fn is_listed(&self, id: &String) -> bool {
        self.fail_to_pass.contains(id) || self.pass_to_pass.contains(id)
    }

    /// With these tests in the lists that `old` puts them in. `None` if, on the old source, they keep
    /// others from passing. `new` is the run that bore them out.
    pub fn with_stated(
        &self,
        ids: &[String],
        target: String,
        (old, new): (&TestReport, &TestReport),
    ) -> Option<Self> {
        let mut kept = self.pass_to_pass.iter().filter(|id| new.passed(id));
        if old.ending != Ending::Finished || !old.hung.is_empty() || !kept.all(|id| old.passed(id))
        {
            return None;
        }
        let mut contrast = self.clone();
        for id in ids {
            match old.passed(id) {
                true => contrast.pass_to_pass.push(id.clone()),
                false => {
                    contrast.add_fixed(id, old);
                    contrast.fix_tests.push(id.clone());
                }
            }
        }
        contrast.fail_to_pass.sort();
        contrast.pass_to_pass.sort();
        contrast.stated.extend(ids.iter().cloned());
        contrast.stated_targets.insert(target);
        Some(contrast)
    }
}
