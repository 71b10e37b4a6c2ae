//! Every test that a pull request adds or alters is in a list, or is left out with a reason.

use std::collections::BTreeSet;

use super::classes::Class;
use super::lists::{Contrast, LeftOut};
use crate::base::diff::FileChange;
use crate::base::tree::File;
use crate::change::Suite;
use crate::vocabulary::{Outcome, TestReport};

impl Contrast {
    /// Records a test that is in neither list. It is ungraded if it might have shown the fix.
    pub(super) fn account_for(
        &mut self,
        id: &str,
        class: Class,
        is_changed: bool,
        (old, new): (&TestReport, &TestReport),
        suite: Suite,
    ) {
        let is_sign = new.passed(id) && !old.passed(id);
        let (why, is_ungraded) = match class {
            Class::Unsteady(_, why) => (why, is_changed),
            Class::OnOneSide => (LeftOut::OnOneSide, is_sign),
            Class::FailsOnBothSides => (LeftOut::FailsOnBothSides, is_changed),
            Class::SkippedOnBothSides if is_changed => (LeftOut::SkippedOnBothSides, true),
            Class::Unproven if is_changed => {
                (LeftOut::Unproven, new.outcomes.get(id) != Some(&Outcome::Xfailed))
            }
            _ => return,
        };
        self.leave_out(id, why, suite);
        self.ungraded.extend(is_ungraded.then(|| id.to_owned()));
    }

    /// A crash on the old source hides the cases after it. They are graded all the same if their test
    /// has a result of its own, and spells them out: a row of a table in the source could be left out.
    pub(super) fn account_for_hidden_cases(&mut self, suite: Suite) {
        let letters = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
        self.ungraded.retain(|id| {
            let id = suite.id(id);
            let is_hidden = self.left_out.get(id.test()) == Some(&LeftOut::OnOneSide)
                && self.fail_to_pass.iter().any(|listed| listed == id.test());
            let is_spelled = |case: &str| {
                let mut files = suite
                    .states
                    .private
                    .iter()
                    .filter(|(path, _)| suite.target_of(path) == id.unit);
                files.any(|(_, file)| letters(&file.text()).contains(&letters(case)))
            };
            !(is_hidden && id.case.is_some_and(|case| letters(case).len() > 3 && is_spelled(case)))
        });
    }

    /// Records the changed tests that none of `ids` stands for.
    pub(super) fn account_for_absent<'a>(
        &mut self,
        ids: impl Iterator<Item = &'a String>,
        suite: Suite,
    ) {
        let mut names = suite.changed_tests();
        names.extend(tests_in_added_source(suite));
        let seen = BTreeSet::from_iter(ids.flat_map(|id| suite.fairness().names_in(id, &names)));
        for name in names.iter().filter(|name| !seen.contains(name)) {
            self.left_out.insert(name.clone(), LeftOut::NeverRan);
            self.ungraded.insert(name.clone());
        }
    }
}

/// These never run, since the learner may lay new code out otherwise.
fn tests_in_added_source(suite: Suite) -> BTreeSet<String> {
    let (states, layout) = (suite.states, &suite.states.layout);
    let added = states
        .fix
        .iter()
        .filter(|(path, _)| layout.is_code(path) && states.start.get(path).is_none());
    let tests = added.map(|(path, file)| {
        let tests = layout.syntax().split(&file.text()).tests;
        FileChange { path: path.into(), old: None, new: Some(File::regular(tests)) }
    });
    suite.fairness().changed_tests(&Vec::from_iter(tests))
}
