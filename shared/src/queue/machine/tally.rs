//! How one repository of a campaign has fared.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use slipway_recipes::vocabulary::SkipReason;

use super::job::State;
use super::progress::Progress;
use crate::data::Stage;

/// Part of the output contract: fields may be added, never removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Tally {
    pub pull_requests: u64,
    /// Those that came as far as a sandbox.
    pub tried: u64,
    pub exported: u64,
    pub held: u64,
    pub failed: u64,
    pub pending: u64,
    pub core_hours: f64,
    pub model_usd: f64,
    /// Among the skips of those that were tried. If none was tried, among all skips.
    pub commonest_cause: Option<SkipReason>,
    pub given_up: bool,
    #[serde(skip)]
    pub is_read: bool,
}

impl Tally {
    pub fn of(progress: &Progress) -> Self {
        let (tried, mut skips) = (progress.passed(Stage::Source), BTreeMap::new());
        let count = |stage, reason| progress.skips.get(&(stage, reason)).copied().unwrap_or(0);
        for ((stage, reason), count) in &progress.skips {
            if *stage > Stage::Source || tried + progress.pending() == 0 {
                *skips.entry(*reason).or_insert(0) += count;
            }
        }
        let commonest = skips.into_iter().min_by_key(|(_, count)| Reverse(*count));
        Self {
            pull_requests: progress.all_prs(),
            tried,
            exported: progress.exported(),
            held: count(Stage::Author, SkipReason::Held),
            failed: progress.failed(),
            pending: progress.pending(),
            core_hours: progress.core_hours(),
            model_usd: progress.usage().micro_usd as f64 / 1e6,
            commonest_cause: commonest.map(|(reason, _)| reason),
            given_up: count(Stage::Source, SkipReason::GivenUp) > 0,
            is_read: progress.count(State::Done, Stage::Expand) > 0,
        }
    }

    pub fn usd(&self, core_hour_usd: f64) -> f64 {
        self.core_hours * core_hour_usd + self.model_usd
    }

    /// Whether it can no longer change. What has failed may be retried.
    pub fn is_final(&self) -> bool {
        self.is_read && self.pending + self.failed == 0
    }
}
