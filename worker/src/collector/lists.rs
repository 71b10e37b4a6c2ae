//! A campaign's part of its destination's lists. What other campaigns have put there stays.

use std::collections::HashSet;

use chrono::NaiveTime;
use futures::TryStreamExt;
use slipway_recipes::dataset::ManifestLine;
use slipway_recipes::digest::Digest;
use slipway_recipes::tree::FileTree;
use slipway_recipes::vocabulary::SkipReason;
use slipway_shared::data::{Commits, JobId, Stage};
use slipway_shared::queue::machine::{Job, Status};
use slipway_shared::repos::mining::Source;
use slipway_shared::support::fault::{Fault, Result};

use super::tasks::OtherVersion;
use super::{Collector, Latest};
use crate::destination::{Condition, Destination, FAILURE, HELD, Listing, Lists, NoTask, Tables};
use crate::work::lost;

const KEPT_AND_GONE: &str =
    "the destination had its task, and no longer does; a retry makes it again";

/// The state of one draft.
struct ListsInProgress<'a> {
    lists: Lists<'a>,
    listing: &'a Listing,
    /// For a copy, where the tasks are that the campaign did not have to make.
    origin: Option<(Destination, Listing)>,
    /// The listed tasks that have no line yet.
    unlisted: HashSet<u64>,
    /// The published skips and failures that the campaign has said nothing new of.
    standing: HashSet<u64>,
    /// Those of them that it is trying again. A skip holds until then, but a failure does not.
    retried: HashSet<u64>,
    /// The files of the pull requests that are held.
    held: HashSet<String>,
}

impl Collector<'_> {
    pub async fn write_lists(&self) -> Result<()> {
        self.draft_lists().await?;
        self.publish_lists().await
    }

    /// Drafts the lists from the ledger, in candidate order, and writes any task that is gone.
    pub async fn draft_lists(&self) -> Result<()> {
        *self.latest() = Latest::default();
        let (destination, output, recipe) =
            (&self.destination, &self.campaign.output, self.campaign.rules.recipe);
        let (lists, listing) = destination
            .draft_lists(Some(format!("{}/{}", output.org, output.dataset_name)))
            .await?;
        let mut standing = HashSet::new();
        for line in destination.others().await? {
            standing.insert(key(&line?.task(recipe)));
        }
        let origin = if self.is_copy { Some(self.origin().await?) } else { None };
        let unlisted = listing.slots().iter().map(|slot| key(&slot.task)).collect();
        let (retried, held) =
            (HashSet::new(), HashSet::from_iter(destination.files_in(HELD).await?));
        let mut draft =
            ListsInProgress { lists, listing: &listing, origin, unlisted, standing, retried, held };
        let mut jobs = self.jobs().await?;
        while let Some((id, job)) = jobs.try_next().await? {
            self.add_job(&mut draft, id, &job).await?;
        }

        let ListsInProgress { mut lists, unlisted, standing, retried, .. } = draft;
        for slot in listing.slots().iter().filter(|slot| unlisted.contains(&key(&slot.task))) {
            match destination.has_task(&slot.task).await? {
                true => lists.add_task(&listing.line(slot)?).await?,
                false => {
                    tracing::warn!(task = slot.task, "a task is gone, so it leaves the manifest");
                    destination.set_aside(&slot.task).await?;
                }
            }
        }
        let stands = |line: &NoTask| {
            let key = key(&line.task(recipe));
            standing.contains(&key) && !(line.reason == FAILURE && retried.contains(&key))
        };
        lists.carry_over(destination, stands).await?;
        self.latest().drafted = Some(lists.finish()?);
        Ok(())
    }

    async fn add_job(&self, draft: &mut ListsInProgress<'_>, id: JobId, job: &Job) -> Result<()> {
        if job.status == Status::Unused {
            return Ok(());
        }
        let (repo, recipe) = (&self.campaign.repos[id.repo() as usize], self.campaign.rules.recipe);
        let (change, name) = (job.change(), self.campaign.task_name(id, job.change()));
        if !job.status.has_ended() {
            draft.retried.extend(draft.standing.get(&key(&name)));
            return Ok(());
        }
        draft.standing.remove(&key(&name));
        let no_task = |reason: &str, detail: &str| NoTask {
            repo: repo.name.clone(),
            pr: change.number(),
            commit: change.commit(),
            stage: job.stage,
            reason: reason.into(),
            detail: detail.into(),
            recipe: Some(recipe),
            tried_under: None,
        };
        if let Some(rejection) = draft.listing.rejected.get(&name) {
            return draft.lists.skips.add(&rejection.skip(&repo.name, change, recipe));
        }
        match &job.status {
            // Narrower bounds say nothing of a task that is there.
            Status::Skipped(_)
                if job.stage == Stage::Source && draft.listing.get(&name).is_some() =>
            {
                Ok(())
            }
            Status::Skipped(skip) => {
                if skip.reason == SkipReason::Held {
                    self.keep_held(&name, job, &draft.held).await?;
                }
                let mark =
                    |own: &Commits| self.campaign.skip_mark(job.stage, skip.reason, &own.merge);
                let tried_under = job.commits().filter(|_| job.stage > Stage::Source).map(mark);
                let line = no_task(&skip.reason.to_string(), &skip.detail);
                draft.lists.skips.add(&NoTask { tried_under, ..line })
            }
            Status::Failed(detail) => draft.lists.failures.add(&no_task(FAILURE, detail)),
            _ if !job.is_exported() => Ok(()),
            _ => match self.line_of(draft, &name, id, job).await? {
                Ok(line) => {
                    draft.unlisted.remove(&key(&name));
                    draft.lists.add_task(&line).await
                }
                Err(problem) => draft.lists.failures.add(&no_task(FAILURE, &problem)),
            },
        }
    }

    /// The manifest's line for an exported job, once the destination holds its task; or why it cannot.
    async fn line_of(
        &self,
        draft: &ListsInProgress<'_>,
        name: &str,
        id: JobId,
        job: &Job,
    ) -> Result<std::result::Result<ManifestLine, String>> {
        let (destination, listing) = (&self.destination, draft.listing);
        let placed = match (job.is_settled, &draft.origin) {
            (true, Some((origin, listed))) if !destination.has_task(name).await? => {
                match origin.task(listed, name).await? {
                    Some((line, files)) => {
                        destination.install(listing, &line, files).await.map(|()| Some(line))
                    }
                    None => Ok(None),
                }
            }
            (true, _) => Ok(None),
            (false, _) => async {
                self.place(job, &self.verified(job).await?, listing, self.other_version()).await
            }
            .await
            .map(Some),
        };
        // An earlier manifest may still say what a lost artifact did.
        match (placed, listing.get(name)) {
            (Ok(Some(line)), _) => Ok(Ok(line)),
            (Ok(None), Some(slot)) if destination.has_task(name).await? => {
                listing.line(slot).map(Ok)
            }
            (Err(_), Some(slot))
                if destination.condition(name, &slot.digest).await? == Condition::Whole =>
            {
                listing.line(slot).map(Ok)
            }
            (Ok(None), _) => self.give_up(id, Stage::Source, KEPT_AND_GONE.into()).await.map(Err),
            (Err(fault), _) => {
                let stage = self.first_lost_stage(job).await?.ok_or(fault)?;
                self.give_up(id, stage, lost::problem(stage)).await.map(Err)
            }
        }
    }

    /// A campaign that is run again must not undo a later one's work. A copy is to show this one's.
    fn other_version(&self) -> OtherVersion {
        if self.is_elsewhere { OtherVersion::Replace } else { OtherVersion::Keep }
    }

    async fn first_lost_stage(&self, job: &Job) -> Result<Option<Stage>> {
        let (context, run_id) = (self.context, &self.campaign.run_id);
        let Some(record) = context.machine.campaign(run_id).await? else { return Ok(None) };
        lost::first_stage(&context.artifacts, run_id, record.definition, job).await
    }

    /// Fails that pull request alone, so that a retry starts at `stage`. Gives back the problem.
    async fn give_up(&self, id: JobId, stage: Stage, problem: String) -> Result<String> {
        self.latest().lost += 1;
        if !self.is_copy {
            self.context
                .machine
                .control(&self.campaign.run_id)
                .fail_export(id, stage, &problem)
                .await?;
        }
        Ok(problem)
    }

    /// Drafts the lists again whenever another campaign has published its own in the meantime.
    pub async fn publish_lists(&self) -> Result<()> {
        loop {
            let drafted = self.latest().drafted.take();
            if let Some(drafted) = drafted
                && drafted.publish(&self.destination).await?
            {
                break;
            }
            self.draft_lists().await?;
        }
        super::held::release(&self.destination).await?;
        self.leave_out_unsteady_tests().await?;
        self.destination.refresh_tables().await
    }

    /// Writes the exported tasks as `swe-bench.jsonl` and as Parquet, and nothing else.
    pub async fn write_swe_bench(&self) -> Result<()> {
        self.destination.adopt().await?;
        let (mut tables, (origin, listed)) =
            (Tables::start(&self.destination)?, self.origin().await?);
        let mut jobs = self.jobs().await?;
        while let Some((id, job)) = jobs.try_next().await? {
            let name = self.campaign.task_name(id, job.change());
            let task = match job.is_settled {
                _ if !job.is_exported() || listed.rejected.contains_key(&name) => continue,
                true => origin.task(&listed, &name).await?,
                false => self.unless_lost(&job).await?,
            };
            match task {
                Some((line, files)) => {
                    // Tests may have been left out of it since it was verified.
                    let amended = listed.get(&name).map(|slot| listed.line(slot)).transpose()?;
                    let amended =
                        amended.filter(|own| own.verified_digest() == Some(line.digest()));
                    tables.add(&amended.unwrap_or(line), files).await?;
                }
                None => self.latest().lost += 1,
            }
        }
        tables.publish().await
    }

    async fn unless_lost(&self, job: &Job) -> Result<Option<(ManifestLine, FileTree)>> {
        let read = async {
            let mut task = self.verified(job).await?;
            // The first release kept the day in this artifact alone.
            if task.entry.merged_at.is_none() {
                let source =
                    self.context.output::<Source>(&self.campaign.run_id, job, Stage::Source);
                let day = source.await?.value.map(|own| own.committed);
                task.entry.merged_at = day.map(|day| day.and_time(NaiveTime::MIN).and_utc());
            }
            Ok::<_, Fault>((ManifestLine::of(&task.entry), self.files(&task).await?))
        };
        match read.await {
            Err(_) if self.first_lost_stage(job).await?.is_some() => Ok(None),
            read => read.map(Some),
        }
    }
}

/// Stands for a task's name, in less memory.
fn key(task: &str) -> u64 {
    Digest::of(task).as_number()
}
