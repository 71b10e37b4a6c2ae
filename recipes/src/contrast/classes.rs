//! What all the runs of both sides show of each test.

use std::collections::{BTreeMap, BTreeSet};

use super::lists::LeftOut;
use super::runs::Side;
use crate::vocabulary::{Outcome, TestReport};

/// Each side has at least one run.
#[derive(Default)]
pub struct Runs {
    pub old: Vec<TestReport>,
    pub new: Vec<TestReport>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    /// It fails or cannot be collected on the old source, and passes on the new.
    Fixed,
    Kept,
    Broken,
    /// Its outcome, or else its id, changes between the runs of this side.
    Unsteady(Side, LeftOut),
    OnOneSide,
    FailsOnBothSides,
    SkippedOnBothSides,
    /// Skipped, or expected to fail, in some other way.
    Unproven,
}

/// What the runs of one side show.
#[derive(Clone, Copy)]
enum Seen {
    Steady(Outcome),
    Absent,
    Unsteady(LeftOut),
}

impl Runs {
    pub(super) fn classes(&self) -> BTreeMap<&String, Class> {
        let ids = self.old.iter().chain(&self.new).flat_map(|run| run.outcomes.keys());
        BTreeSet::from_iter(ids).into_iter().map(|id| (id, self.class_of(id))).collect()
    }

    fn class_of(&self, id: &str) -> Class {
        use Outcome::{Error, Failed, Passed, Skipped};
        use Seen::{Absent, Steady, Unsteady};
        match (seen(&self.old, id), seen(&self.new, id)) {
            (Steady(Passed), Steady(Failed | Error)) => Class::Broken,

            (_, Unsteady(why)) => Class::Unsteady(Side::New, why),
            (Unsteady(why), _) => Class::Unsteady(Side::Old, why),
            (Absent, _) | (_, Absent) => Class::OnOneSide,
            (Steady(Passed), Steady(Passed)) => Class::Kept,
            (Steady(Failed | Error), Steady(Passed)) => Class::Fixed,
            (Steady(Failed | Error), Steady(Failed | Error)) => Class::FailsOnBothSides,
            (Steady(Skipped), Steady(Skipped)) => Class::SkippedOnBothSides,
            (Steady(_), Steady(_)) => Class::Unproven,
        }
    }
}

/// A test that an error kept from being collected counts as one whose set-up failed.
fn seen(runs: &[TestReport], id: &str) -> Seen {
    let outcomes: Vec<_> = runs.iter().filter_map(|run| run.outcomes.get(id)).collect();
    match outcomes[..] {
        [] if runs.iter().all(|run| run.kept_from_running(id).is_some()) => {
            Seen::Steady(Outcome::Error)
        }
        [] => Seen::Absent,
        _ if outcomes.len() < runs.len() => Seen::Unsteady(LeftOut::UnstableId),
        [first, ..] if outcomes.iter().all(|outcome| *outcome == first) => Seen::Steady(*first),
        _ => Seen::Unsteady(LeftOut::Varies),
    }
}
