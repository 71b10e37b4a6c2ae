//! What the ledger holds of a campaign as a whole.

use serde::{Deserialize, Serialize};
use slipway_recipes::digest::Digest;

use super::job::is_default;
use super::progress::Progress;
use crate::data::{Budget, Stage};
use crate::storage::ledger::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Running,
    /// Every pull request has ended, and the lists are being written.
    Closing,
    Finished,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CampaignRecord {
    /// Identifies the campaign file as its user wrote it.
    pub fingerprint: Digest,
    /// The artifact that holds the campaign, with its defaults settled.
    #[serde(rename = "spec")]
    pub definition: Digest,
    /// The stages that a pull request must pass, in order.
    pub stages: Vec<Stage>,
    pub repos: u32,
    pub target: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_per_repo: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub give_up_after: Option<u32>,
    /// Whether it waits for a collector to read what its destination has settled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_opening: bool,
    /// Whether the destination's skips count as settled, as well as its tasks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_update: bool,
    /// The most pull requests in progress at once. `None` follows the size of the fleet.
    pub window: Option<u32>,
    #[serde(default)]
    pub paused: bool,
    #[serde(default)]
    pub cancelled: bool,
    /// For models alone.
    #[serde(default)]
    pub budget_micro_usd: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total_budget: Option<Budget>,
    /// Whether it was a budget that paused it.
    #[serde(default)]
    pub out_of_budget: bool,
    /// What a service said, if it was a refused key, an empty account or a quota that paused it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub denial: Option<String>,
    pub phase: Phase,
    pub created: Time,
    /// Repositories whose expansion has been started.
    pub repos_started: u32,
    /// Pull requests that are sure to be exported, or have been.
    pub accepted: u64,
}

impl CampaignRecord {
    /// All that [`Self::state`] gives.
    pub(crate) const STATES: [&str; 6] =
        ["running", "paused", "cancelling", "closing", "finished", "cancelled"];

    /// How many more pull requests may be accepted.
    pub(super) fn room(&self) -> u64 {
        let wanted = if self.cancelled { Some(0) } else { self.target };
        wanted.map_or(u64::MAX, |wanted| wanted.saturating_sub(self.accepted))
    }

    pub(super) fn unpause(&mut self) {
        (self.paused, self.out_of_budget, self.denial) = (false, false, None);
    }

    /// A campaign with a budget keeps the price that it began with, whatever the `setting` is now.
    pub fn core_hour_usd(&self, setting: f64) -> f64 {
        self.total_budget.map_or(setting, Budget::core_hour_usd)
    }

    pub fn has_spent_its_total(&self, progress: &Progress) -> bool {
        self.total_budget.is_some_and(|own| progress.usd(own.core_hour_usd()) >= own.usd())
    }

    /// Differs between campaigns even of one name, in one ledger or in two.
    pub fn identity(&self) -> String {
        Digest::of_parts([self.definition.to_string(), self.created.to_string()]).to_string()[..32]
            .into()
    }

    pub(crate) fn lets_run(&self, stage: Stage) -> bool {
        // What has been paid for is still verified.
        !self.paused
            || Stage::COLLECTING.contains(&stage)
            || (self.out_of_budget && stage.is_past_the_model())
    }

    /// The state as users know it.
    pub fn state(&self) -> &'static str {
        match self.phase {
            Phase::Finished if self.cancelled => "cancelled",
            Phase::Finished => "finished",
            Phase::Closing => "closing",
            Phase::Running if self.cancelled => "cancelling",
            Phase::Running if self.paused => "paused",
            Phase::Running => "running",
        }
    }
}
