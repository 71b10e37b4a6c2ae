//! Deciding what a campaign does next: which tasks to export, what to start, and when it is over.
//!
//! Each step rewrites the campaign's record, so two dispatchers never both act on one view.

use super::records::{Change, EXPANDING, Stored, VERIFIED, WAITING, WINDOW};
use super::{CampaignRecord, Job, JobId, Machine, Offer, PAGE, Phase, Progress, Status};
use crate::fault::Result;
use crate::ledger::{MAX_SCORE, Time};
use crate::stage::Stage;

/// Pull requests in progress for each sandbox slot: enough that one is ready when a slot frees.
pub const WINDOW_PER_SLOT: u32 = 4;
/// Past this, a campaign waits for its collector.
const MAX_UNWRITTEN_TASKS: u64 = 4096;
/// A campaign expands one repository at a time for this many pull requests of its window.
const WINDOW_PER_EXPANSION: u64 = 8;

impl Machine {
    /// Takes every step that the campaign's state allows. Safe to call at any time, from anywhere.
    pub async fn dispatch(&self, campaign: &str) -> Result<()> {
        self.take_steps(campaign, WhenOvertaken::GoOn).await
    }

    /// [`Self::dispatch`], as asked for by a message. It stops once another has rewritten the
    /// campaign's record first, since whoever does that takes a further step or sends a message.
    /// Were all to go on, each step would be worked out by every process of the fleet.
    pub async fn dispatch_or_give_way(&self, campaign: &str) -> Result<()> {
        self.take_steps(campaign, WhenOvertaken::GiveWay).await
    }

    async fn take_steps(&self, campaign: &str, when_overtaken: WhenOvertaken) -> Result<()> {
        let mut refused_at = None;
        loop {
            let view = self.view(campaign, &[]).await?;
            let Some(old) = view.campaign.filter(|old| old.value.phase != Phase::Finished) else {
                return Ok(());
            };
            let is_overtaken = refused_at.is_some_and(|revision| revision != old.revision);
            if is_overtaken && when_overtaken == WhenOvertaken::GiveWay {
                return Ok(());
            }
            let mut step = Step {
                machine: self,
                campaign,
                now: view.now,
                record: old.value.clone(),
                progress: self.progress(campaign).await?,
                change: Change::new(campaign, view.now, self.timing),
            };
            step.decide().await?;
            let Step { mut change, record, .. } = step;
            if change.is_empty() && record == old.value {
                return Ok(());
            }
            change.put_campaign(Some(old.revision), &record);
            refused_at = (!self.enact(change).await?).then_some(old.revision);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum WhenOvertaken {
    GoOn,
    GiveWay,
}

struct Step<'a> {
    machine: &'a Machine,
    campaign: &'a str,
    now: Time,
    record: CampaignRecord,
    progress: Progress,
    change: Change<'a>,
}

impl Step<'_> {
    async fn decide(&mut self) -> Result<()> {
        let is_idle = self.progress.active(|stage| stage != Stage::Finish)
            + self.progress.prs("waiting")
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
            self.retire().await
        }
    }

    /// A verified job is sure of its place if it would fit even were all before it to succeed.
    async fn accept(&mut self) -> Result<()> {
        if self.progress.prs("verified") == 0 {
            return Ok(());
        }
        let room = self.record.room();
        let mut last = MAX_SCORE;
        if room < self.open() {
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
        let free = width.saturating_sub(self.open());
        let is_backed_up =
            self.progress.active(|stage| stage == Stage::Export) > MAX_UNWRITTEN_TASKS;
        if free == 0 || is_backed_up || self.progress.prs("waiting") == 0 {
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
        let waiting = self.progress.prs("waiting");
        if waiting >= width || waiting + self.open() >= self.record.room() {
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
    async fn retire(&mut self) -> Result<()> {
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
            .machine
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

    /// The size of the window now.
    fn open(&self) -> u64 {
        self.progress.active(|stage| self.record.stages.contains(&stage))
    }

    /// The size that the window should have. The spare fifth keeps workers busy near the end.
    async fn width(&self) -> Result<u64> {
        let most = match self.record.window {
            Some(window) => window,
            // Every campaign gets the same, so a queue holds few of a huge one ahead of a small one.
            None => self.machine.offers(Offer::Slot).await?.max(2).saturating_mul(WINDOW_PER_SLOT),
        };
        let spare = self.record.target.unwrap_or(0) / 5;
        Ok(self.record.room().saturating_add(spare).min(most.into()))
    }

    async fn first(&self, index: &str, last: i64, limit: usize) -> Result<Vec<JobId>> {
        self.machine.first(self.campaign, index, last, limit).await
    }

    async fn jobs(&self, index: &str, last: i64, limit: u64) -> Result<Vec<(JobId, Stored<Job>)>> {
        let ids = self.first(index, last, limit.min(PAGE as u64) as usize).await?;
        Ok(self.machine.view(self.campaign, &ids).await?.jobs)
    }
}
