//! A campaign's counters. Reading them costs the same for ten pull requests as for a million.

use std::collections::BTreeMap;

use slipway_recipes::vocabulary::SkipReason;
use strum::{EnumString, IntoStaticStr};

use super::job::{Job, State, Status, Usage};
use crate::data::Stage;

/// What jobs have used up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Amount {
    Ms,
    SandboxMs,
    InputTokens,
    OutputTokens,
    MicroUsd,
}

/// What work has cost: on all jobs, or on those that were skipped in the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Cost {
    CoreMs,
    SkippedCoreMs,
    SkippedMicroUsd,
}

/// What models cost is counted under this stage, whichever stage called them.
const MODEL_STAGE: Stage = Stage::Author;
const KEPT: &str = "kept";
const PASSED_EARLIER: &str = "passed_earlier/";

/// A name with a colon that a release does not know stands for jobs that it cannot handle. So any
/// new counter that is not of jobs in a state must have a name without one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Counter {
    Jobs(State, Stage, Option<SkipReason>),
    Used(Amount, Stage),
    Cost(Cost, Stage),
    /// Jobs that have passed the stage, and were then sent back to it or to one before it.
    PassedEarlier(Stage),
    /// Exported jobs whose task the destination already had.
    Kept,
}

impl Counter {
    pub fn name(self) -> String {
        match self {
            Self::Jobs(state, stage, Some(reason)) => {
                format!("{}:{stage}:{reason}", <&str>::from(state))
            }
            Self::Jobs(state, stage, None) => [<&str>::from(state), stage.into()].join(":"),
            Self::Used(amount, stage) => [<&str>::from(amount), stage.into()].join(":"),
            Self::Cost(cost, stage) => [<&str>::from(cost), stage.into()].join("/"),
            Self::PassedEarlier(stage) => format!("{PASSED_EARLIER}{stage}"),
            Self::Kept => KEPT.into(),
        }
    }

    /// A skip whose reason is unknown is still a skip.
    fn parse(name: &str) -> Option<Self> {
        if name == KEPT {
            return Some(Self::Kept);
        }
        if let Some(stage) = name.strip_prefix(PASSED_EARLIER) {
            return stage.parse().ok().map(Self::PassedEarlier);
        }
        if let Some((cost, stage)) = name.split_once('/') {
            return Some(Self::Cost(cost.parse().ok()?, stage.parse().ok()?));
        }
        let mut parts = name.split(':');
        let (kind, stage) = (parts.next()?, parts.next()?.parse().ok()?);
        match kind.parse() {
            Ok(state) => Some(Self::Jobs(state, stage, parts.next().and_then(|r| r.parse().ok()))),
            Err(_) => Some(Self::Used(kind.parse().ok()?, stage)),
        }
    }
}

/// What a job in this state adds to the counters.
pub(super) fn counters_of(job: &Job) -> impl Iterator<Item = (Counter, i64)> {
    let reason = match &job.status {
        Status::Skipped(skip) => Some(skip.reason),
        _ => None,
    };
    let times = [(Amount::Ms, &job.spent), (Amount::SandboxMs, &job.sandbox_ms)].into_iter();
    let times = times.flat_map(|(amount, by_stage)| {
        by_stage.iter().map(move |(stage, ms)| (Counter::Used(amount, *stage), *ms as i64))
    });
    let usage = job.usage.into_iter().flat_map(|usage| {
        [
            (Amount::InputTokens, usage.input_tokens),
            (Amount::OutputTokens, usage.output_tokens),
            (Amount::MicroUsd, usage.micro_usd),
        ]
    });
    let furthest = job.furthest();
    let passed = Stage::PIPELINE.into_iter().filter(move |at| (job.stage..furthest).contains(at));
    times
        .chain(usage.map(|(amount, used)| (Counter::Used(amount, MODEL_STAGE), used as i64)))
        .chain(costs_of(job))
        .chain(passed.map(|stage| (Counter::PassedEarlier(stage), 1)))
        .chain((job.is_settled && job.is_exported()).then_some((Counter::Kept, 1)))
        .chain([(Counter::Jobs(job.status.state(), job.stage, reason), 1)])
}

/// A job that an earlier release worked on has no cores, and so adds nothing to counters that it was
/// never counted in.
fn costs_of(job: &Job) -> impl Iterator<Item = (Counter, i64)> {
    let is_skipped = matches!(job.status, Status::Skipped(_)) && job.cores > 0;
    let cores = job.core_ms().flat_map(move |(stage, ms)| {
        let costs = [Cost::CoreMs].into_iter().chain(is_skipped.then_some(Cost::SkippedCoreMs));
        costs.map(move |cost| (Counter::Cost(cost, stage), ms as i64))
    });
    let model = job.usage.filter(|_| is_skipped);
    cores.chain(
        model.map(|usage| {
            (Counter::Cost(Cost::SkippedMicroUsd, MODEL_STAGE), usage.micro_usd as i64)
        }),
    )
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Without the reasons of skips.
    counts: BTreeMap<Counter, u64>,
    pub skips: BTreeMap<(Stage, SkipReason), u64>,
    has_unknown_jobs: bool,
}

impl std::ops::AddAssign<&Self> for Progress {
    fn add_assign(&mut self, other: &Self) {
        for (key, count) in &other.counts {
            *self.counts.entry(*key).or_default() += count;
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
            match Counter::parse(name) {
                Some(counter) => progress.count_in(counter, count as u64),
                None => progress.has_unknown_jobs |= name.contains(':'),
            }
        }
        progress
    }

    /// Counts one more job.
    pub fn add(&mut self, job: &Job) {
        counters_of(job).for_each(|(counter, amount)| self.count_in(counter, amount as u64));
    }

    fn count_in(&mut self, mut counter: Counter, amount: u64) {
        if let Counter::Jobs(state, stage, Some(reason)) = counter {
            *self.skips.entry((stage, reason)).or_default() += amount;
            counter = Counter::Jobs(state, stage, None);
        }
        *self.counts.entry(counter).or_default() += amount;
    }

    /// Those of [`Self::exported`] that the destination already had.
    pub fn kept(&self) -> u64 {
        self.get(Counter::Kept)
    }

    /// Jobs that are in `state` at `stage`.
    pub fn count(&self, state: State, stage: Stage) -> u64 {
        self.get(Counter::Jobs(state, stage, None))
    }

    /// Pull requests that are in `state`, at any stage.
    pub fn prs_in(&self, state: State) -> u64 {
        self.jobs(|other, stage| other == state && stage.is_per_pr())
    }

    pub fn all_prs(&self) -> u64 {
        self.jobs(|_, stage| stage.is_per_pr())
    }

    pub fn exported(&self) -> u64 {
        self.count(State::Done, Stage::Export)
    }

    /// Pull requests that have not ended.
    pub fn pending(&self) -> u64 {
        self.prs_in(State::Waiting) + self.active(Stage::is_per_pr)
    }

    /// Failed pull requests, and repositories that could not be expanded.
    pub fn failed(&self) -> u64 {
        self.jobs(|state, _| state == State::Failed)
    }

    /// Pull requests that have come through `stage`, in any round.
    pub fn passed(&self, stage: Stage) -> u64 {
        let is_through = |state| matches!(state, State::Done | State::Verified);
        self.jobs(|state, at| at.is_per_pr() && (at > stage || (at == stage && is_through(state))))
            + self.get(Counter::PassedEarlier(stage))
    }

    pub fn spent_ms(&self, stage: Stage) -> u64 {
        self.get(Counter::Used(Amount::Ms, stage))
    }

    /// The time of a stage that uses sandboxes, times their cores.
    pub fn core_seconds(&self, stage: Stage) -> f64 {
        self.get(Counter::Cost(Cost::CoreMs, stage)) as f64 / 1e3
    }

    pub fn core_hours(&self) -> f64 {
        Stage::ALL.iter().map(|stage| self.core_seconds(*stage)).sum::<f64>() / 3600.0
    }

    /// What sandboxes and models have cost.
    pub fn usd(&self, core_hour_usd: f64) -> f64 {
        self.core_hours() * core_hour_usd + self.model_usd(MODEL_STAGE)
    }

    /// The part of [`Self::core_seconds`] that went on pull requests which were then skipped.
    pub fn skipped_core_seconds(&self, stage: Stage) -> f64 {
        self.get(Counter::Cost(Cost::SkippedCoreMs, stage)) as f64 / 1e3
    }

    pub fn model_usd(&self, stage: Stage) -> f64 {
        self.get(Counter::Used(Amount::MicroUsd, stage)) as f64 / 1e6
    }

    /// What models cost for pull requests which were then skipped.
    pub fn skipped_model_usd(&self, stage: Stage) -> f64 {
        self.get(Counter::Cost(Cost::SkippedMicroUsd, stage)) as f64 / 1e6
    }

    pub fn usage(&self) -> Usage {
        let used = |amount| self.get(Counter::Used(amount, MODEL_STAGE));
        Usage {
            input_tokens: used(Amount::InputTokens),
            output_tokens: used(Amount::OutputTokens),
            micro_usd: used(Amount::MicroUsd),
        }
    }

    /// Whether a campaign that is out of budget has done all that it still can.
    pub fn has_used_what_it_paid_for(&self) -> bool {
        self.active(Stage::is_past_the_model) == self.prs_in(State::Verified)
            && self.prs_in(State::Running) == 0
    }

    /// Whether a paused campaign has nothing left running, and no task left to write.
    pub fn is_at_a_standstill(&self) -> bool {
        self.jobs(|state, _| state == State::Running) + self.count(State::Queued, Stage::Export)
            == 0
    }

    pub fn sandbox_ms(&self) -> u64 {
        Stage::ALL.iter().map(|stage| self.sandbox_ms_in(*stage)).sum()
    }

    pub fn sandbox_ms_in(&self, stage: Stage) -> u64 {
        self.get(Counter::Used(Amount::SandboxMs, stage))
    }

    /// Whether a newer release has put jobs in a stage or a state that this one lacks.
    pub(super) fn has_unknown_jobs(&self) -> bool {
        self.has_unknown_jobs
    }

    /// Jobs that are queued, running or verified, in the stages that `include` picks.
    pub(super) fn active(&self, include: impl Fn(Stage) -> bool) -> u64 {
        self.jobs(|state, stage| {
            matches!(state, State::Queued | State::Running | State::Verified) && include(stage)
        })
    }

    fn get(&self, counter: Counter) -> u64 {
        self.counts.get(&counter).copied().unwrap_or(0)
    }

    fn jobs(&self, include: impl Fn(State, Stage) -> bool) -> u64 {
        let is_wanted = |counter: &Counter| matches!(*counter, Counter::Jobs(state, stage, _) if include(state, stage));
        self.counts.iter().filter(|(counter, _)| is_wanted(counter)).map(|(_, count)| count).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skip_costs_all_its_stages_and_a_stage_without_sandboxes_takes_no_cores() {
        let spent = [(Stage::Contrast, 3000), (Stage::Author, 9000), (Stage::Verify, 500)].into();
        let usage = Some(Usage { micro_usd: 250_000, ..Usage::default() });
        let task = Job { spent, usage, cores: 2, ..Job::new(Stage::Export, Status::Done) };
        let skip = Job { status: Status::Skipped(SkipReason::Flaky.because("")), ..task.clone() };
        let mut progress = Progress::default();
        [&task, &task, &skip, &Job { cores: 0, ..skip.clone() }]
            .into_iter()
            .for_each(|job| progress.add(job));
        let costs = |stage| {
            (
                progress.core_seconds(stage),
                progress.skipped_core_seconds(stage),
                progress.skipped_model_usd(stage),
            )
        };
        assert_eq!(
            [Stage::Contrast, Stage::Author, Stage::Verify].map(costs),
            [(18.0, 6.0, 0.0), (0.0, 0.0, 0.25), (3.0, 1.0, 0.0)]
        );
        assert!(costs_of(&skip).all(|(counter, _)| !counter.name().contains(':')));
    }
}
