//! A campaign's counters. Reading them costs the same for ten pull requests as for a million.

use std::collections::BTreeMap;

use slipway_recipes::verdict::SkipReason;

use super::{Job, Status, Usage};
use crate::stage::Stage;

const SPENT: &str = "ms";
const SANDBOX_SPENT: &str = "sandbox_ms";
const USAGE: [&str; 3] = ["input_tokens", "output_tokens", "micro_usd"];

/// A counter. The ledger knows it as `state:stage[:reason]`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Counter(&'static str, Stage, Option<SkipReason>);

impl Counter {
    pub fn name(self) -> String {
        match self {
            Self(state, stage, Some(reason)) => format!("{state}:{stage}:{reason}"),
            Self(state, stage, None) => [state, stage.into()].join(":"),
        }
    }
}

/// What a job in this state adds to the counters.
pub(super) fn counters_of(job: &Job) -> impl Iterator<Item = (Counter, i64)> {
    let reason = match &job.status {
        Status::Skipped(skip) => Some(skip.reason),
        _ => None,
    };
    let times = [(SPENT, &job.spent), (SANDBOX_SPENT, &job.sandbox_ms)].into_iter();
    let times = times.flat_map(|(name, by_stage)| {
        by_stage.iter().map(move |(stage, ms)| (Counter(name, *stage, None), *ms as i64))
    });
    let amounts = job.usage.into_iter().flat_map(|usage| {
        USAGE.into_iter().zip([usage.input_tokens, usage.output_tokens, usage.micro_usd])
    });
    times
        .chain(amounts.map(|(name, amount)| (Counter(name, Stage::Author, None), amount as i64)))
        .chain([(Counter(job.status.name(), job.stage, reason), 1)])
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    counts: BTreeMap<(String, Stage), u64>,
    pub skips: BTreeMap<(Stage, SkipReason), u64>,
}

impl std::ops::AddAssign<&Self> for Progress {
    fn add_assign(&mut self, other: &Self) {
        for (key, count) in &other.counts {
            *self.counts.entry(key.clone()).or_default() += count;
        }
        for (key, count) in &other.skips {
            *self.skips.entry(*key).or_default() += count;
        }
    }
}

impl Progress {
    pub(super) fn from_counters(counters: &BTreeMap<String, i64>) -> Self {
        let mut progress = Self::default();
        for (name, &count) in counters {
            let mut parts = name.split(':');
            let (Some(state), Some(Ok(stage))) = (parts.next(), parts.next().map(str::parse))
            else {
                continue;
            };
            *progress.counts.entry((state.into(), stage)).or_default() += count as u64;
            if let Some(Ok(reason)) = parts.next().map(str::parse) {
                progress.skips.insert((stage, reason), count as u64);
            }
        }
        progress
    }

    /// Jobs in `stage` whose status has the name `state`.
    pub fn at(&self, state: &str, stage: Stage) -> u64 {
        self.counts.get(&(state.into(), stage)).copied().unwrap_or(0)
    }

    /// Pull requests whose status has the name `state`.
    pub fn prs(&self, state: &str) -> u64 {
        self.sum(|name, stage| name == state && stage.is_per_pr())
    }

    pub fn all_prs(&self) -> u64 {
        self.sum(|_, stage| stage.is_per_pr())
    }

    pub fn exported(&self) -> u64 {
        self.at("done", Stage::Export)
    }

    /// Failed pull requests, and repositories that could not be expanded.
    pub fn failed(&self) -> u64 {
        self.sum(|state, _| state == "failed")
    }

    /// Pull requests that have come through `stage`.
    pub fn passed(&self, stage: Stage) -> u64 {
        self.sum(|state, at| {
            at.is_per_pr() && (at > stage || (at == stage && ["done", "verified"].contains(&state)))
        })
    }

    pub fn spent_ms(&self, stage: Stage) -> u64 {
        self.at(SPENT, stage)
    }

    pub fn usage(&self) -> Usage {
        let [input_tokens, output_tokens, micro_usd] =
            USAGE.map(|name| self.at(name, Stage::Author));
        Usage { input_tokens, output_tokens, micro_usd }
    }

    /// Whether a campaign that is out of budget has done all that it still can.
    pub fn has_used_what_it_paid_for(&self) -> bool {
        self.active(|stage| stage > Stage::Author) == self.prs("verified")
            && self.prs("running") == 0
    }

    pub fn sandbox_ms(&self) -> u64 {
        Stage::ALL.iter().map(|stage| self.sandbox_ms_in(*stage)).sum()
    }

    pub fn sandbox_ms_in(&self, stage: Stage) -> u64 {
        self.at(SANDBOX_SPENT, stage)
    }

    /// Jobs that are queued, running or verified, in the stages that `include` picks.
    pub(super) fn active(&self, include: impl Fn(Stage) -> bool) -> u64 {
        self.sum(|state, stage| {
            ["queued", "running", "verified"].contains(&state) && include(stage)
        })
    }

    fn sum(&self, include: impl Fn(&str, Stage) -> bool) -> u64 {
        let jobs = self.counts.iter().filter(|((state, stage), _)| {
            !USAGE.iter().chain(&[SPENT, SANDBOX_SPENT]).any(|amount| amount == state)
                && include(state, *stage)
        });
        jobs.map(|(_, count)| count).sum()
    }
}
