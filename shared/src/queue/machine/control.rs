//! What a user does to a campaign.

use slipway_recipes::digest::Digest;
use slipway_recipes::text::head;

use super::campaign::{CampaignRecord, Phase};
use super::dispatch::{WhenOvertaken, dispatch};
use super::job::{Job, Status};
use super::records::{PAGE, Records};
use super::transaction::{DUE, FAILED, INDEXES, Transaction};
use crate::data::{Budget, Campaign, JobId, Stage, micro_usd};
use crate::storage::ledger::MAX_SCORE;
use crate::support::fault::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Creation {
    Created,
    AlreadyThere,
    /// The name is taken by a campaign from a different file.
    Conflict,
}

/// What a new campaign takes from its destination, in place of making it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reuse {
    Nothing,
    Tasks,
    TasksAndSkips,
}

pub(super) async fn create(
    records: &Records,
    campaign: &Campaign,
    definition: Digest,
    window: Option<u32>,
    reuse: Reuse,
) -> Result<Creation> {
    loop {
        let view = records.view(&campaign.run_id, &[]).await?;
        if let Some(existing) = view.campaign {
            let same = existing.value.fingerprint == campaign.fingerprint;
            return Ok(if same { Creation::AlreadyThere } else { Creation::Conflict });
        }
        let record = CampaignRecord {
            fingerprint: campaign.fingerprint,
            definition,
            stages: campaign.stages().collect(),
            repos: campaign.repos.len() as u32,
            target: campaign.selection.target,
            target_per_repo: campaign.rules.target_per_repo,
            give_up_after: campaign.rules.give_up_after,
            is_opening: reuse != Reuse::Nothing,
            is_update: reuse == Reuse::TasksAndSkips,
            window,
            paused: false,
            cancelled: false,
            budget_micro_usd: campaign.llm.budget_usd.map(micro_usd),
            total_budget: campaign.budget,
            out_of_budget: false,
            denial: None,
            phase: Phase::Running,
            created: view.now,
            repos_started: 0,
            accepted: 0,
        };
        let mut transaction = Transaction::new(&campaign.run_id, view.now, records.timing);
        transaction.put_campaign(None, &record);
        transaction.wake_dispatcher();
        if records.apply(transaction).await? {
            return Ok(Creation::Created);
        }
    }
}

#[derive(Clone, Copy)]
pub struct Control<'a> {
    pub(super) records: &'a Records,
    pub(super) campaign: &'a str,
}

impl Control<'_> {
    /// Requeues the failed jobs, and has the lists written again. Returns how many there were.
    pub async fn retry(self) -> Result<u64> {
        let (mut retried, mut from) = (0, 0);
        loop {
            let ids =
                self.records.ledger.range(self.campaign, FAILED, from..=MAX_SCORE, PAGE).await?;
            let ids: Vec<_> = ids.into_iter().map(JobId).collect();
            let view = self.records.view(self.campaign, &ids).await?;
            let Some(old) = view.campaign else { return Ok(retried) };
            let mut transaction = Transaction::new(self.campaign, view.now, self.records.timing);
            let mut record = CampaignRecord { phase: Phase::Running, ..old.value };
            let failed =
                view.jobs.iter().filter(|(_, job)| matches!(job.value.status, Status::Failed(_)));
            for (id, job) in failed.clone() {
                if let Some(stage) = job.value.redo_from {
                    // It will be accepted anew.
                    record.accepted -= u64::from(job.value.stage == Stage::Export);
                    transaction.put_job(*id, Some(job), &job.value.redoing(stage));
                    continue;
                }
                let status = match job.value.stage {
                    // The dispatcher starts a new one when the time comes.
                    Stage::Finish => Status::Unused,
                    // These hold no place in the window.
                    Stage::Expand | Stage::Export => Status::due(view.now),
                    _ => Status::Waiting,
                };
                transaction.put_job(*id, Some(job), &job.value.entering(job.value.stage, status));
            }
            transaction.put_campaign(Some(old.revision), &record);
            transaction.wake_dispatcher();
            if self.records.apply(transaction).await? {
                retried += failed.count() as u64;
                match ids.last() {
                    Some(last) if ids.len() == PAGE => from = last.score() + 1,
                    _ => return Ok(retried),
                }
            }
        }
    }

    /// Running stages finish, and what is verified is still exported; nothing else starts.
    pub async fn pause(self) -> Result<()> {
        self.edit(|record| record.paused = !record.cancelled).await
    }

    /// Pauses the campaign, unless its budget is no longer the one that was found to be spent.
    pub async fn run_out_of_budget(self, spent: Option<u64>) -> Result<()> {
        self.edit(|record| {
            if record.budget_micro_usd == spent && !record.cancelled && record.denial.is_none() {
                (record.paused, record.out_of_budget) = (true, true);
            }
        })
        .await
    }

    /// Pauses the campaign for trouble that every pull request would meet. The first message stays.
    pub async fn deny(self, problem: &str) -> Result<()> {
        self.edit(|record| {
            if !record.cancelled {
                (record.paused, record.out_of_budget) = (true, false);
                record.denial.get_or_insert_with(|| head(problem, 800).into());
            }
        })
        .await
    }

    /// Fails an exported pull request whose task can no longer be written. [`Self::retry`] then
    /// makes it again, from the stage `redo_from`.
    pub async fn fail_export(self, id: JobId, redo_from: Stage, problem: &str) -> Result<()> {
        loop {
            let mut view = self.records.view(self.campaign, &[id]).await?;
            let Some((_, old)) = view.jobs.pop().filter(|(_, job)| job.value.is_exported()) else {
                return Ok(());
            };
            let failed = old.value.with(Status::Failed(problem.into()));
            let mut transaction = Transaction::new(self.campaign, view.now, self.records.timing);
            transaction.put_job(id, Some(&old), &Job { redo_from: Some(redo_from), ..failed });
            if self.records.apply(transaction).await? {
                return Ok(());
            }
        }
    }

    pub async fn set_budget(self, dollars: f64) -> Result<()> {
        self.edit(|record| record.budget_micro_usd = Some(micro_usd(dollars))).await
    }

    /// A campaign that has had a budget keeps its price for a core.
    pub async fn set_total_budget(self, new: Budget) -> Result<()> {
        self.edit(|record| record.total_budget.get_or_insert(new).micro_usd = new.micro_usd).await
    }

    pub async fn resume(self) -> Result<()> {
        self.edit(CampaignRecord::unpause).await?;
        // Their messages were dropped during the pause.
        self.requeue(|status| matches!(status, Status::Due { .. })).await
    }

    /// All that is not yet sure to be exported ends as unused.
    pub async fn cancel(self) -> Result<()> {
        self.edit(|record| (record.cancelled, record.paused, record.denial) = (true, false, None))
            .await?;
        dispatch(self.records, self.campaign, WhenOvertaken::GoOn).await
    }

    pub async fn remove(self) -> Result<()> {
        self.records.ledger.remove(self.campaign, &INDEXES).await
    }

    /// Makes every queued or running job due now. Only for a process that is sure to be the
    /// campaign's only worker, since it takes away every lease.
    pub async fn take_over(self) -> Result<()> {
        self.edit(CampaignRecord::unpause).await?;
        self.requeue(|status| matches!(status, Status::Due { .. } | Status::Running { .. })).await
    }

    async fn edit(self, edit: impl Fn(&mut CampaignRecord)) -> Result<()> {
        loop {
            let view = self.records.view(self.campaign, &[]).await?;
            let Some(mut stored) = view.campaign.filter(|old| old.value.phase != Phase::Finished)
            else {
                return Ok(());
            };
            edit(&mut stored.value);
            let mut transaction = Transaction::new(self.campaign, view.now, self.records.timing);
            transaction.put_campaign(Some(stored.revision), &stored.value);
            transaction.wake_dispatcher();
            if self.records.apply(transaction).await? {
                return Ok(());
            }
        }
    }

    /// A page that meets a concurrent change is left to the sweeper.
    async fn requeue(self, wanted: impl Fn(&Status) -> bool) -> Result<()> {
        for ids in
            self.records.first(self.campaign, DUE, MAX_SCORE, u32::MAX as usize).await?.chunks(PAGE)
        {
            let view = self.records.view_of_readable(self.campaign, ids).await?;
            let mut transaction = Transaction::new(self.campaign, view.now, self.records.timing);
            for (id, old) in view.jobs.iter().filter(|(_, old)| wanted(&old.value.status)) {
                transaction.put_job(*id, Some(old), &old.value.with(Status::due(view.now)));
            }
            self.records.apply(transaction).await?;
        }
        Ok(())
    }
}
