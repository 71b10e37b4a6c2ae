//! Deciding what a campaign does next: which tasks to export, what to start, and when it is over.
//!
//! Each step rewrites the campaign's record, so two dispatchers never both act on one view.

use super::campaign::{CampaignRecord, Phase};
use super::change::{Change, EXPANDING, Stored, VERIFIED, WAITING, WINDOW};
use super::job::{Job, State, Status};
use super::limits::{Limits, Offer};
use super::progress::Progress;
use super::records::{PAGE, Records};
use crate::data::job_id::JobId;
use crate::data::stage::Stage;
use crate::storage::ledger::{MAX_SCORE, Time};
use crate::support::fault::{Fault, Result};

/// Pull requests in progress for each sandbox slot: enough that one is ready when a slot frees.
pub const WINDOW_PER_SLOT: u32 = 4;
/// Past this, a campaign waits for its collector.
const MAX_UNWRITTEN_TASKS: u64 = 4096;
/// A campaign expands one repository at a time for this many pull requests of its window.
const WINDOW_PER_EXPANSION: u64 = 8;

pub async fn dispatch(
    records: &Records,
    campaign: &str,
    when_overtaken: WhenOvertaken,
) -> Result<()> {
    let mut refused_at = None;
    loop {
        let view = records.view(campaign, &[]).await?;
        let Some(old) = view.campaign.filter(|old| old.value.phase != Phase::Finished) else {
            return Ok(());
        };
        let is_overtaken = refused_at.is_some_and(|revision| revision != old.revision);
        if is_overtaken && when_overtaken == WhenOvertaken::GiveWay {
            return Ok(());
        }
        let mut decision = Decision {
            records,
            campaign,
            now: view.now,
            record: old.value.clone(),
            progress: records.progress(campaign).await?,
            change: Change::new(campaign, view.now, records.timing),
        };
        decision.decide().await?;
        let Decision { mut change, record, .. } = decision;
        if change.is_empty() && record == old.value {
            return Ok(());
        }
        change.put_campaign(Some(old.revision), &record);
        refused_at = (!records.apply(change).await?).then_some(old.revision);
    }
}

/// What a dispatcher does when another has rewritten the campaign's record first.
#[derive(Clone, Copy, PartialEq)]
pub enum WhenOvertaken {
    GoOn,
    GiveWay,
}

/// One look at a campaign, and the change that follows from it.
struct Decision<'a> {
    records: &'a Records,
    campaign: &'a str,
    now: Time,
    record: CampaignRecord,
    progress: Progress,
    change: Change<'a>,
}

impl Decision<'_> {
    async fn decide(&mut self) -> Result<()> {
        // With jobs that it cannot count, it would close the campaign too early.
        if self.progress.has_unknown_jobs() {
            return Err(Fault::Newer("a job".into()));
        }
        let is_idle = self.progress.active(|stage| stage != Stage::Finish)
            + self.progress.prs_in(State::Waiting)
            == 0;
        let wants_more = self.record.room() > 0;
        if is_idle && !(wants_more && self.record.repos_started < self.record.repos) {
            self.close().await
        } else if wants_more {
            self.accept().await?;
            if self.change.is_empty() && !self.record.paused {
                let width = self.width().await?;
                self.admit(width).await?;
                self.expand(width);
            }
            Ok(())
        } else {
            self.drop_the_rest().await
        }
    }

    /// Accepts each verified job that is within the target even if all before it succeed.
    async fn accept(&mut self) -> Result<()> {
        if self.progress.prs_in(State::Verified) == 0 {
            return Ok(());
        }
        let room = self.record.room();
        let mut last = MAX_SCORE;
        if room < self.in_window() {
            let sure = self.first(WINDOW, MAX_SCORE, room as usize).await?;
            last = sure.last().map_or(0, |id| id.score());
        }
        for (id, old) in self.jobs(VERIFIED, last, room).await? {
            if old.value.status == Status::Verified {
                let new = old.value.entering(Stage::Export, Status::due(self.now));
                self.change.put_job(id, Some(&old), &new);
                self.record.accepted += 1;
            }
        }
        Ok(())
    }

    /// Starts waiting jobs in order, and only a few more than the target still needs.
    async fn admit(&mut self, width: u64) -> Result<()> {
        let free = width.saturating_sub(self.in_window());
        let is_backed_up =
            self.progress.active(|stage| stage == Stage::Export) > MAX_UNWRITTEN_TASKS;
        if free == 0 || is_backed_up || self.progress.prs_in(State::Waiting) == 0 {
            return Ok(());
        }
        // With a target, a job may start only once all that come before it are known.
        let mut last = MAX_SCORE;
        if self.record.target.is_some()
            && let Some(unfinished) = self.first(EXPANDING, MAX_SCORE, 1).await?.first()
        {
            last = JobId::expansion(unfinished.repo() + 1).score();
        }
        for (id, old) in self.jobs(WAITING, last, free).await? {
            if old.value.status == Status::Waiting {
                self.change.put_job(id, Some(&old), &old.value.with(Status::due(self.now)));
            }
        }
        Ok(())
    }

    /// Expands further repositories only while the window is about to run dry, and the pull requests
    /// in hand could not meet the target.
    fn expand(&mut self, width: u64) {
        let waiting = self.progress.prs_in(State::Waiting);
        if waiting >= width || waiting + self.in_window() >= self.record.room() {
            return;
        }
        let at_once = width.div_ceil(WINDOW_PER_EXPANSION).min(PAGE as u64);
        let free = at_once.saturating_sub(self.progress.active(|stage| stage == Stage::Expand));
        for repo in (self.record.repos_started..self.record.repos).take(free as usize) {
            let job = Job::new(Stage::Expand, Status::due(self.now));
            self.change.put_job(JobId::expansion(repo), None, &job);
            self.record.repos_started += 1;
        }
    }

    /// Nothing more is wanted. A running job loses its lease, and its worker stops.
    async fn drop_the_rest(&mut self) -> Result<()> {
        for index in [WINDOW, EXPANDING, WAITING] {
            for (id, old) in self.jobs(index, MAX_SCORE, u64::MAX).await? {
                // An expansion that has begun to record goes on, so that no list is left partial.
                if !old.value.status.has_ended()
                    && old.value.stage != Stage::Export
                    && old.value.found == 0
                {
                    self.change.put_job(id, Some(&old), &old.value.with(Status::Unused));
                }
            }
        }
        Ok(())
    }

    async fn close(&mut self) -> Result<()> {
        let old = self
            .records
            .view(self.campaign, &[JobId::CAMPAIGN])
            .await?
            .jobs
            .pop()
            .map(|(_, job)| job);
        if self.record.phase == Phase::Running {
            let job = Job::new(Stage::Finish, Status::due(self.now));
            self.change.put_job(JobId::CAMPAIGN, old.as_ref(), &job);
            self.record.phase = Phase::Closing;
        } else if old.is_some_and(|job| job.value.status.has_ended()) {
            self.record.phase = Phase::Finished;
        }
        Ok(())
    }

    /// How many pull requests are in progress.
    fn in_window(&self) -> u64 {
        self.progress.active(|stage| self.record.stages.contains(&stage))
    }

    /// The size that the window should have. The spare fifth keeps workers busy near the end.
    async fn width(&self) -> Result<u64> {
        let limits = Limits { ledger: &self.records.ledger, lease: self.records.timing.lease };
        let most = match self.record.window {
            Some(window) => window,
            // Every campaign gets the same, so a queue holds few of a huge one ahead of a small one.
            None => limits.offers(Offer::Slot).await?.max(2).saturating_mul(WINDOW_PER_SLOT),
        };
        let spare = self.record.target.unwrap_or(0) / 5;
        Ok(self.record.room().saturating_add(spare).min(most.into()))
    }

    async fn first(&self, index: &str, last: i64, limit: usize) -> Result<Vec<JobId>> {
        self.records.first(self.campaign, index, last, limit).await
    }

    async fn jobs(&self, index: &str, last: i64, limit: u64) -> Result<Vec<(JobId, Stored<Job>)>> {
        let ids = self.first(index, last, limit.min(PAGE as u64) as usize).await?;
        Ok(self.records.view(self.campaign, &ids).await?.jobs)
    }
}
