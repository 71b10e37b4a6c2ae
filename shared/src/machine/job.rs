//! One unit of work: a repository to expand, a pull request, or a campaign's closing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use slipway_recipes::digest::Digest;
use slipway_recipes::verdict::Skip;

use crate::ledger::Time;
use crate::mining::{Candidate, Screening};
use crate::stage::Stage;

const POSITION_BITS: u32 = 24;

/// A job's place in candidate order: its repository's position, then its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JobId(pub(super) u64);

impl JobId {
    /// Work for the campaign as a whole.
    pub const CAMPAIGN: Self = Self(1 << 52);
    pub const MAX_PER_REPO: usize = (1 << POSITION_BITS) - 2;

    pub fn expansion(repo: u32) -> Self {
        Self(u64::from(repo) << POSITION_BITS)
    }

    pub fn pull_request(repo: u32, position: u32) -> Self {
        Self(Self::expansion(repo).0 + 1 + u64::from(position))
    }

    /// The position of the job's repository in the campaign.
    pub fn repo(self) -> u32 {
        (self.0 >> POSITION_BITS) as u32
    }

    pub(super) fn onward(self) -> impl Iterator<Item = Self> {
        (self.0..).map(Self)
    }

    pub(super) fn score(self) -> i64 {
        self.0 as i64
    }

    pub(super) fn key(&self) -> String {
        self.0.to_string()
    }
}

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

impl Status {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Due { .. } => "queued",
            Self::Running { .. } => "running",
            Self::Verified => "verified",
            Self::Done => "done",
            Self::Skipped(_) => "skipped",
            Self::Failed(_) => "failed",
            Self::Unused => "unused",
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// Faults in the current stage.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub attempts: u32,
    /// Leases that ran out in the current stage.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub crashes: u32,
    /// For an expansion, the pull requests that it has recorded so far.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub found: u32,
}

/// What model calls have cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub micro_usd: u64,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

impl Job {
    pub(super) fn new(stage: Stage, status: Status) -> Self {
        let (outputs, spent, sandbox_ms) = Default::default();
        Self {
            stage,
            status,
            candidate: None,
            outputs,
            spent,
            sandbox_ms,
            usage: None,
            attempts: 0,
            crashes: 0,
            found: 0,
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

    pub(super) fn with(&self, status: Status) -> Self {
        Self { status, ..self.clone() }
    }

    /// The job at the start of `stage`, with a clean slate.
    pub(super) fn entering(&self, stage: Stage, status: Status) -> Self {
        Self { stage, attempts: 0, crashes: 0, ..self.with(status) }
    }

    /// The state as users know it.
    pub fn state(&self) -> &'static str {
        if self.status == Status::Done && self.stage == Stage::Export {
            "exported"
        } else {
            self.status.name()
        }
    }
}
