//! One unit of work: a repository to expand, a pull request, or a campaign's closing.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use slipway_recipes::digest::Digest;
use slipway_recipes::vocabulary::{ChangeId, Skip};
use strum::{EnumString, IntoStaticStr};

use crate::data::{Candidate, Commits, Screening, Stage};
use crate::storage::ledger::Time;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Not yet admitted to the campaign's window.
    Waiting,
    /// May run from `at`. Its message was last published at `sent`.
    Due {
        at: Time,
        sent: Time,
    },
    /// Only the holder of `token` may commit.
    Running {
        token: u64,
        until: Time,
    },
    /// Has a task, but is not yet sure to be among the first `target`.
    Verified,
    /// For a pull request, this means exported.
    Done,
    Skipped(Skip),
    Failed(String),
    Unused,
}

/// A [`Status`] without its details. The ledger counts jobs by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Waiting,
    Queued,
    Running,
    Verified,
    Done,
    Skipped,
    Failed,
    Unused,
}

impl Status {
    pub fn name(&self) -> &'static str {
        self.state().into()
    }

    pub(super) fn state(&self) -> State {
        match self {
            Self::Waiting => State::Waiting,
            Self::Due { .. } => State::Queued,
            Self::Running { .. } => State::Running,
            Self::Verified => State::Verified,
            Self::Done => State::Done,
            Self::Skipped(_) => State::Skipped,
            Self::Failed(_) => State::Failed,
            Self::Unused => State::Unused,
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self, Self::Done | Self::Skipped(_) | Self::Failed(_) | Self::Unused)
    }

    pub(super) fn due(now: Time) -> Self {
        Self::Due { at: now, sent: now }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    pub stage: Stage,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub candidate: Option<Candidate>,
    /// The artifact that each stage left, the one that ended the job included.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub outputs: BTreeMap<Stage, Digest>,
    /// Milliseconds of work in each stage.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub spent: BTreeMap<Stage, u64>,
    /// Milliseconds that each stage's sandboxes lived.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sandbox_ms: BTreeMap<Stage, u64>,
    /// The cores that each of its sandboxes has. 0 until it has asked for one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cores: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// Faults in the current stage.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempts: u32,
    /// Leases that ran out in the current stage.
    #[serde(default, skip_serializing_if = "is_default")]
    pub crashes: u32,
    /// For an expansion, the pull requests that it has recorded so far.
    #[serde(default, skip_serializing_if = "is_default")]
    pub found: u32,
    /// For an expansion, the positions of the candidates that decide whether the others are tried.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trial: Vec<u32>,
    /// The earlier rounds, oldest first. Each ended when a stage sent the job back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rounds: Vec<Round>,
    /// The artifacts that hold the current stage's replies from a model, by the question's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub replies: BTreeMap<String, Digest>,
    /// The first stage whose artifact is lost, if that is why the job fails. A retry starts there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redo_from: Option<Stage>,
    /// Whether the destination already had its task or its skip, so that no stage runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_settled: bool,
    /// Whether it was accepted as one of `target_per_repo`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fills_quota: bool,
}

/// What a destination already has of a pull request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Settled {
    Task,
    Skip(Stage, Skip),
    /// The results of the stages before `author`.
    Held(BTreeMap<Stage, Digest>),
}

/// A pass through some stages that ended in a revise.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Round {
    /// The stage that sent the job back.
    pub from: Stage,
    pub to: Stage,
    pub evidence: Skip,
    /// What the stages from `to` to `from` left in this round.
    pub outputs: BTreeMap<Stage, Digest>,
}

/// What model calls have cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub micro_usd: u64,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens += more.input_tokens;
        self.output_tokens += more.output_tokens;
        self.micro_usd += more.micro_usd;
    }
}

pub(super) fn millis(duration: Duration) -> Time {
    duration.as_millis() as Time
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Job {
    pub fn new(stage: Stage, status: Status) -> Self {
        let (outputs, spent, sandbox_ms) = Default::default();
        Self {
            stage,
            status,
            candidate: None,
            outputs,
            spent,
            sandbox_ms,
            cores: 0,
            usage: None,
            attempts: 0,
            crashes: 0,
            found: 0,
            trial: Vec::new(),
            rounds: Vec::new(),
            replies: BTreeMap::new(),
            redo_from: None,
            is_settled: false,
            fills_quota: false,
        }
    }

    pub(super) fn for_candidate(candidate: Candidate, screening: Screening) -> Self {
        let status = match screening {
            Screening::Try => Status::Waiting,
            Screening::Skip(skip) => Status::Skipped(skip),
            Screening::BeyondLimit => Status::Unused,
        };
        Self { candidate: Some(candidate), ..Self::new(Stage::Source, status) }
    }

    /// A task still waits for its turn, since it counts towards the target in candidate order.
    pub(super) fn settled_as(self, settled: Option<&Settled>) -> Self {
        match settled.filter(|_| self.status == Status::Waiting).cloned() {
            None => self,
            Some(Settled::Task) => Self { is_settled: true, ..self },
            Some(Settled::Held(outputs)) => Self { stage: Stage::Author, outputs, ..self },
            Some(Settled::Skip(stage, skip)) => {
                Self { stage, status: Status::Skipped(skip), is_settled: true, ..self }
            }
        }
    }

    pub(super) fn with(&self, status: Status) -> Self {
        Self { status, ..self.clone() }
    }

    /// The job at the start of `stage`, with no faults or crashes counted.
    pub(super) fn entering(&self, stage: Stage, status: Status) -> Self {
        Self { stage, attempts: 0, crashes: 0, redo_from: None, ..self.with(status) }
    }

    /// The job waiting to start at `stage`, with nothing left of that stage or of later ones.
    pub(super) fn redoing(&self, stage: Stage) -> Self {
        let mut job = self.entering(stage, Status::Waiting);
        job.outputs.retain(|made_by, _| *made_by < stage);
        job.rounds.retain(|round| round.to < stage);
        job.replies.clear();
        Self { is_settled: false, fills_quota: false, ..job }
    }

    /// The round that sent the job back to its current stage, if one did.
    pub fn sent_back(&self) -> Option<&Round> {
        self.rounds.last().filter(|round| round.to == self.stage)
    }

    /// The latest stage that it has come to, in any round.
    pub fn furthest(&self) -> Stage {
        self.rounds.iter().map(|round| round.from).fold(self.stage, Stage::max)
    }

    /// Its stages' builds take cores too, so all of their time counts.
    pub fn core_ms(&self) -> impl Iterator<Item = (Stage, u64)> {
        let stages = self.spent.iter().filter(|(stage, _)| stage.uses_sandbox() && self.cores > 0);
        stages.map(|(stage, ms)| (*stage, ms * u64::from(self.cores)))
    }

    /// Zero for a job that is not a pull request's.
    pub fn change(&self) -> ChangeId {
        ChangeId(self.candidate.as_ref().map_or(0, |own| own.pr))
    }

    pub fn commits(&self) -> Option<&Commits> {
        self.candidate.as_ref()?.commits.as_ref()
    }

    pub fn is_exported(&self) -> bool {
        self.status == Status::Done && self.stage == Stage::Export
    }

    /// The state as users know it.
    pub fn state(&self) -> &'static str {
        if self.is_exported() { "exported" } else { self.status.name() }
    }
}
