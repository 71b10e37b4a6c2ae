//! Deciding what a campaign does next: which tasks to export, what to start, and when it is over.
//!
//! Each step rewrites the campaign's record, so two dispatchers never both act on one view.

use std::collections::BTreeMap;

use super::campaign::{CampaignRecord, Phase};
use super::job::{Job, State, Status};
use super::limits::{Limits, Offer};
use super::progress::Progress;
use super::records::{PAGE, Records};
use super::transaction::{EXPANDING, Stored, Transaction, VERIFIED, WAITING, WINDOW};
use super::turns::Turns;
use crate::data::{JobId, Stage};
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
            transaction: Transaction::new(campaign, view.now, records.timing),
        };
        decision.decide().await?;
        let Decision { mut transaction, record, .. } = decision;
        if transaction.is_empty() && record == old.value {
            return Ok(());
        }
        transaction.put_campaign(Some(old.revision), &record);
        refused_at = (!records.apply(transaction).await?).then_some(old.revision);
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
    transaction: Transaction<'a>,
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
        if self.record.is_opening {
            self.open().await
        } else if is_idle && !(wants_more && self.record.repos_started < self.record.repos) {
            self.close().await
        } else if wants_more {
            self.go_on().await
        } else {
            self.drop_the_rest().await
        }
    }

    /// Has a collector read the destination, by the job that will also write the lists.
    async fn open(&mut self) -> Result<()> {
        match self.own_job().await? {
            _ if self.record.cancelled => self.record.is_opening = false,
            Some(job) => self.record.is_opening = !job.value.status.has_ended(),
            None => {
                let job = Job::new(Stage::Finish, Status::due(self.now));
                self.transaction.put_job(JobId::CAMPAIGN, None, &job);
            }
        }
        Ok(())
    }

    async fn go_on(&mut self) -> Result<()> {
        let (width, waiting) = (self.width().await?, self.progress.prs_in(State::Waiting));
        let places = self.places().saturating_sub(self.in_window());
        // A window full of jobs that wait for an earlier one must still let that one in.
        let is_stalled = self.in_window() == self.progress.prs_in(State::Verified);
        let free = width.saturating_sub(self.in_window()).max(is_stalled.into());
        let (campaign, wanted) = ((self.campaign, &self.record), (width as usize).min(PAGE));
        let turns = Turns::find(self.records, campaign, wanted, places).await?;

        // One that takes the place of a skipped job comes before those of later repositories.
        let is_tight = self.record.room() < self.in_window() + waiting;
        let first_unread = turns.endings.last().filter(|_| turns.is_cut_short).map(|(id, _)| *id);
        let first = turns.first().or(first_unread).filter(|_| is_tight);
        self.accept(first.map_or(MAX_SCORE, JobId::score)).await?;
        let endings = BTreeMap::from_iter(turns.endings.iter().cloned());
        for (id, old) in self.waiting(&Vec::from_iter(endings.keys().copied())).await? {
            self.transaction.put_job(id, Some(&old), &old.value.with(endings[&id].clone()));
        }
        if !self.transaction.is_empty() || self.record.paused {
            return Ok(());
        }
        if self.record.has_spent_its_total(&self.progress) {
            self.pause_for_the_budget();
            return Ok(());
        }
        self.admit(free, &turns.may_start).await?;
        match turns.is_cut_short {
            true => self.expand(width, waiting, waiting),
            false => self.expand(width, turns.may_start.len() as u64, turns.in_hand()),
        }
        Ok(())
    }

    /// If all that is left has been paid for, the campaign simply ends.
    fn pause_for_the_budget(&mut self) {
        let left = self.progress.prs_in(State::Waiting)
            + self.progress.active(|stage| !stage.is_past_the_model())
            + u64::from(self.record.repos - self.record.repos_started);
        (self.record.paused, self.record.out_of_budget) = (left > 0, left > 0);
    }

    /// Accepts each verified job up to the score `last` that is within the target even if all before
    /// it succeed.
    async fn accept(&mut self, mut last: i64) -> Result<()> {
        if self.progress.prs_in(State::Verified) == 0 {
            return Ok(());
        }
        let room = self.record.room();
        if room < self.in_window() {
            let sure = self.first(WINDOW, MAX_SCORE, room as usize).await?;
            last = last.min(sure.last().map_or(0, |id| id.score()));
        }
        for (id, old) in self.jobs(VERIFIED, last, room).await? {
            if old.value.status == Status::Verified {
                let status =
                    if old.value.is_settled { Status::Done } else { Status::due(self.now) };
                let fills_quota = self.record.target_per_repo.is_some();
                let new = Job { fills_quota, ..old.value.entering(Stage::Export, status) };
                self.transaction.put_job(id, Some(&old), &new);
                self.record.accepted += 1;
            }
        }
        Ok(())
    }

    /// Starts so many of the jobs that are `allowed` to, in order.
    async fn admit(&mut self, free: u64, allowed: &[JobId]) -> Result<()> {
        let is_backed_up =
            self.progress.active(|stage| stage == Stage::Export) > MAX_UNWRITTEN_TASKS;
        if free == 0 || is_backed_up || allowed.is_empty() {
            return Ok(());
        }
        // With a target, a job may start only once all that come before it are known.
        let mut last = MAX_SCORE;
        if self.record.target.is_some()
            && let Some(unfinished) = self.first(EXPANDING, MAX_SCORE, 1).await?.first()
        {
            last = JobId::expansion(unfinished.repo() + 1).score();
        }
        let ids = allowed.iter().copied().filter(|id| id.score() <= last);
        let ids = Vec::from_iter(ids.take(free as usize));
        for (id, old) in self.waiting(&ids).await? {
            let new = match self.record.stages.last().filter(|_| old.value.is_settled) {
                Some(last) => old.value.entering(*last, Status::Verified),
                None => old.value.with(Status::due(self.now)),
            };
            self.transaction.put_job(id, Some(&old), &new);
        }
        Ok(())
    }

    /// Expands further repositories only while the window is about to run dry, and the pull requests
    /// in hand could not meet the target.
    fn expand(&mut self, width: u64, ready: u64, in_hand: u64) {
        if ready >= width || in_hand + self.in_window() >= self.record.room() {
            return;
        }
        let at_once = width.div_ceil(WINDOW_PER_EXPANSION).min(PAGE as u64);
        let free = at_once.saturating_sub(self.progress.active(|stage| stage == Stage::Expand));
        for repo in (self.record.repos_started..self.record.repos).take(free as usize) {
            let job = Job::new(Stage::Expand, Status::due(self.now));
            self.transaction.put_job(JobId::expansion(repo), None, &job);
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
                    self.transaction.put_job(id, Some(&old), &old.value.with(Status::Unused));
                }
            }
        }
        Ok(())
    }

    async fn close(&mut self) -> Result<()> {
        let old = self.own_job().await?;
        if self.record.phase == Phase::Running {
            let job = Job::new(Stage::Finish, Status::due(self.now));
            self.transaction.put_job(JobId::CAMPAIGN, old.as_ref(), &job);
            self.record.phase = Phase::Closing;
            if self.record.out_of_budget {
                self.record.unpause();
            }
        } else if old.is_some_and(|job| job.value.status.has_ended()) {
            self.record.phase = Phase::Finished;
        }
        Ok(())
    }

    /// How many pull requests are in progress.
    fn in_window(&self) -> u64 {
        self.progress.active(|stage| self.record.stages.contains(&stage))
    }

    /// How many the target allows in progress. The spare fifth keeps workers busy near the end.
    fn places(&self) -> u64 {
        self.record.room().saturating_add(self.record.target.unwrap_or(0) / 5)
    }

    /// The size that the window should have.
    async fn width(&self) -> Result<u64> {
        let limits = Limits { ledger: &self.records.ledger, lease: self.records.timing.lease };
        let most = match self.record.window {
            Some(window) => window,
            // Every campaign gets the same, so a queue holds few of a huge one ahead of a small one.
            None => limits.offers(Offer::Slot).await?.max(2).saturating_mul(WINDOW_PER_SLOT),
        };
        Ok(self.places().min(most.into()))
    }

    async fn own_job(&self) -> Result<Option<Stored<Job>>> {
        let mut view = self.records.view(self.campaign, &[JobId::CAMPAIGN]).await?;
        Ok(view.jobs.pop().map(|(_, job)| job))
    }

    /// Those of the jobs that are still waiting.
    async fn waiting(&self, ids: &[JobId]) -> Result<Vec<(JobId, Stored<Job>)>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut jobs = self.records.view(self.campaign, ids).await?.jobs;
        jobs.retain(|(_, job)| job.value.status == Status::Waiting);
        Ok(jobs)
    }

    async fn first(&self, index: &str, last: i64, limit: usize) -> Result<Vec<JobId>> {
        self.records.first(self.campaign, index, last, limit).await
    }

    async fn jobs(&self, index: &str, last: i64, limit: u64) -> Result<Vec<(JobId, Stored<Job>)>> {
        let ids = self.first(index, last, limit.min(PAGE as u64) as usize).await?;
        Ok(self.records.view(self.campaign, &ids).await?.jobs)
    }
}
