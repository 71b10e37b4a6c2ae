//! How long each test may take, from its time on the reference.
//!
//! The limits come in a few wide steps, so that a task's bytes seldom depend on the machine's speed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::vocabulary::{TestLimits, TestReport};

const USUAL_SEC: u64 = 15;
/// A test gets at least so many times its own time.
const MARGIN: f64 = 10.0;
const STEP: u64 = 4;
/// Stands for imports and fixtures. They wait for cold disks, so their least limit is a step higher.
const SHARED: &str = "";
/// A test that is only slow would end in time on a faster machine. So the first to count as a hang
/// must take this many times its limit.
const PATIENCE: f64 = 2.0;
/// For a quick test that has been seen to hang on this very source.
const KNOWN_HANG_SEC: u64 = 1;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pace {
    /// The limits that are above the usual one.
    slow_sec: BTreeMap<String, u64>,
    /// The tests that never end on the old source.
    pub(crate) hanging: BTreeSet<String>,
}

/// `assets/verifier/stopwatch.py` describes the fields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Limits {
    usual_sec: u64,
    slow_sec: BTreeMap<String, u64>,
    memory_mb: u64,
    greedy: Option<BTreeSet<String>>,
    patience: f64,
}

impl Pace {
    /// The time that one run may lose to quick tests that hang: the verifier stops eight at most.
    pub const MOST_LOST_SEC: u64 = 10 * USUAL_SEC;

    pub fn of(new: &[TestReport], old: &[TestReport]) -> Self {
        let mut slow_sec = BTreeMap::from([(SHARED.to_owned(), STEP * USUAL_SEC)]);
        let hanging = BTreeSet::from_iter(old.iter().flat_map(|run| run.hung.iter().cloned()));
        let times = new.iter().flat_map(|run| &run.seconds);
        let on_old = old.iter().flat_map(|run| &run.seconds);
        let on_old = on_old.filter(|(id, _)| *id != SHARED && !hanging.contains(*id));
        for (id, seconds) in
            times.chain(on_old).filter(|(_, seconds)| **seconds * MARGIN > USUAL_SEC as f64)
        {
            let limit = slow_sec.entry(id.clone()).or_insert(USUAL_SEC);
            while (*limit as f64) < seconds * MARGIN {
                *limit *= STEP;
            }
        }
        Self { slow_sec, hanging }
    }

    pub fn for_grading(&self, sandbox: TestLimits) -> Limits {
        Limits {
            usual_sec: USUAL_SEC,
            slow_sec: self.slow_sec.clone(),
            // A loop that never ends often fills the memory first.
            memory_mb: sandbox.memory_mb * 4 / 5,
            greedy: Some(self.hanging.clone()),
            patience: 1.0,
        }
    }

    /// For a run on the old source, after these on the new. The `known` tests have hung there before.
    pub fn for_finding_hangs(
        new: &[TestReport],
        known: &BTreeSet<String>,
        sandbox: TestLimits,
    ) -> Limits {
        let mut limits = Self::of(new, &[]).for_grading(sandbox);
        let quick = known.iter().filter(|id| new.iter().all(|run| !run.seconds.contains_key(*id)));
        limits.slow_sec.extend(quick.map(|id| (id.clone(), KNOWN_HANG_SEC)));
        Limits { greedy: None, patience: PATIENCE, ..limits }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_quick_test_that_has_hung_before_is_stopped_soon() {
        let new = TestReport { seconds: [("steady".into(), 0.5)].into(), ..TestReport::default() };
        let known = ["quick", "steady"].map(String::from).into();
        let limits = Pace::for_finding_hangs(&[new], &known, TestLimits::default()).slow_sec;
        assert_eq!((limits.get("quick"), limits.get("steady")), (Some(&KNOWN_HANG_SEC), None));
    }

    #[test]
    fn a_limit_is_the_first_step_above_ten_times_the_test_s_time() {
        let run = |seconds: &[(&str, f64)], hung: &[&str]| TestReport {
            seconds: seconds.iter().map(|(id, seconds)| (id.to_string(), *seconds)).collect(),
            hung: hung.iter().map(|id| id.to_string()).collect(),
            ..TestReport::default()
        };
        let new = run(&[("quick", 1.4), ("slow", 1.6), ("slower", 7.0), (SHARED, 2.0)], &[]);
        let pace = Pace::of(&[new], &[run(&[("hangs", 30.0), ("was slow", 5.0)], &["hangs"])]);
        let limits = Vec::from_iter(pace.slow_sec.iter().map(|(id, limit)| (id.as_str(), *limit)));
        assert_eq!(limits, [(SHARED, 60), ("slow", 60), ("slower", 240), ("was slow", 60)]);
    }
}
