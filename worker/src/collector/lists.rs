//! The lists that describe a campaign's tasks, skips and failures.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufWriter, Write};
use std::sync::{MutexGuard, PoisonError};

use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use slipway_recipes::change_id::ChangeId;
use slipway_recipes::digest::Digest;
use slipway_recipes::labels::{Judge, Labels};
use slipway_recipes::task::{dataset, task_name};
use slipway_recipes::tree::is_plain_path;
use slipway_shared::campaign::Repo;
use slipway_shared::fault::{Fault, OrFault, Result};
use slipway_shared::machine::{Job, JobId, Status};
use slipway_shared::stage::Stage;

use super::{Collector, Condition, swe_bench};
use crate::lost;
use crate::outputs::{Authored, ManifestEntry, Output, Verified};

pub const MANIFEST: &str = "manifest.jsonl";
const SKIPS: &str = "skips.jsonl";
const FAILURES: &str = "failures.jsonl";
const DATASET: &str = "dataset.toml";
const CARD: &str = "README.md";
const SWE_BENCH: &str = "swe-bench.jsonl";

/// A line of `skips.jsonl` or `failures.jsonl`.
#[derive(Serialize)]
struct NoTask<'a> {
    repo: &'a str,
    /// `None` for a change that goes by its commit, and a repository that could not be read at all.
    pr: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    commit: Option<&'a str>,
    stage: Stage,
    reason: String,
    detail: &'a str,
}

/// What the latest draft found.
#[derive(Default)]
pub(super) struct Drafted {
    /// The version of the manifest whose lines it carries over.
    based_on: Option<String>,
    lost: u64,
}

impl Collector<'_> {
    /// How many exported tasks the latest lists lack, because their artifacts are lost.
    pub fn lost(&self) -> u64 {
        self.drafted().lost
    }

    pub async fn write_lists(&self) -> Result<()> {
        self.draft_lists().await?;
        self.publish_lists().await
    }

    /// Drafts the lists from the ledger, in candidate order, and writes any task that is not whole.
    pub async fn draft_lists(&self) -> Result<()> {
        let based_on = self.destination.version(MANIFEST).await?;
        *self.drafted() = Drafted { based_on, lost: 0 };
        let (mut manifest, mut skips, mut failures) =
            (self.list(MANIFEST)?, self.list(SKIPS)?, self.list(FAILURES)?);
        let (output, recipe) = (&self.campaign.output, self.campaign.rules.recipe);
        let dataset_name = format!("{}/{}", output.org, output.dataset_name);
        let (mut registry, mut card, mut sources) =
            (self.list(DATASET)?, self.list(CARD)?, BTreeMap::new());
        registry.add_line(&dataset::manifest_header(&dataset_name, recipe))?;
        let published = self.published_manifest().await?;
        let mut of_others: HashSet<_> =
            published.map(|(entry, _)| Digest::of(entry.task)).collect();
        // `producer audit` writes these into the manifest alone.
        let measured: HashMap<_, _> = self
            .published_manifest()
            .await?
            .filter_map(|(entry, _)| {
                Some((entry.digest, entry.labels?.difficulty))
                    .filter(|(_, label)| label.by == Judge::SolveRate)
            })
            .collect();
        let mut jobs = self.jobs().await?;
        while let Some((repo, id, job)) = jobs.try_next().await? {
            let change = job.candidate.as_ref().map(|candidate| ChangeId(candidate.pr));
            let (pr, commit) =
                (change.and_then(ChangeId::number), change.and_then(ChangeId::commit));
            let commit = commit.as_deref();
            let no_task = |reason, detail| NoTask {
                repo: &repo.name,
                pr,
                commit,
                stage: job.stage,
                reason,
                detail,
            };
            match &job.status {
                Status::Skipped(skip) => {
                    skips.add(&no_task(skip.reason.to_string(), &skip.detail))?
                }
                Status::Failed(detail) => {
                    failures.add(&no_task("infrastructure".into(), detail))?
                }
                Status::Done if job.stage == Stage::Export => {
                    let mut entry = match self.whole_task(repo, &job).await {
                        Ok(entry) => entry,
                        Err(fault) => {
                            let problem = self.give_up(id, &job, fault).await?;
                            let reason = "infrastructure".into();
                            let (repo, stage, detail) = (&*repo.name, job.stage, &*problem);
                            failures.add(&NoTask { repo, pr, commit, stage, reason, detail })?;
                            continue;
                        }
                    };
                    of_others.remove(&Digest::of(&entry.task));
                    if let Some((labels, difficulty)) =
                        entry.labels.as_mut().zip(measured.get(&entry.digest))
                    {
                        labels.difficulty = *difficulty;
                    }
                    manifest.add(&entry)?;
                    registry.add_line(&dataset::manifest_entry(
                        &format!("{}/{}", output.org, entry.task),
                        &entry.harbor_digest,
                    ))?;
                    *sources.entry((entry.repo, entry.licence)).or_default() += 1;
                }
                _ => {}
            }
        }

        // Campaigns may share a destination, and the manifest describes all of it.
        for (entry, line) in self.published_manifest().await? {
            if !of_others.remove(&Digest::of(&entry.task)) || !is_plain_path(&entry.task) {
                continue;
            }
            match self.destination.condition(&entry.task, &entry.digest).await? {
                Condition::Whole | Condition::Unknown => manifest.add_line(&line)?,
                Condition::NotWhole => {
                    tracing::warn!(
                        task = entry.task,
                        "a task is gone or changed, so it leaves the manifest"
                    )
                }
            }
        }
        card.add_line(
            dataset::card(&dataset_name, recipe, &self.campaign.llm.author(), &sources).trim_end(),
        )?;
        [manifest, skips, failures, registry, card].into_iter().try_for_each(List::close)
    }

    /// The manifest's entry for an exported job, once the destination holds its task whole.
    async fn whole_task(&self, repo: &Repo, job: &Job) -> Result<ManifestEntry> {
        let is_whole = async |entry: &ManifestEntry| {
            Result::Ok(
                self.destination.condition(&entry.task, &entry.digest).await? == Condition::Whole,
            )
        };
        let fault = match self.verified(job).await {
            Ok(task) if is_whole(&task.entry).await? => return Ok(task.entry),
            Ok(task) => return self.write_task(job, &task).await.map(|()| task.entry),
            Err(fault) => fault,
        };
        // An earlier manifest may still say what the lost artifact did.
        let pr = job.candidate.as_ref().map_or(0, |candidate| candidate.pr);
        let name = task_name(&repo.name, pr, self.campaign.rules.recipe);
        let line = self.published_manifest().await?.find(|(entry, _)| entry.task == name);
        match line.and_then(|(_, line)| serde_json::from_str(&line).ok()) {
            Some(entry) if is_whole(&entry).await? => Ok(entry),
            _ => Err(fault),
        }
    }

    /// If a lost artifact is behind `fault`, fails that pull request alone, and says why.
    async fn give_up(&self, id: JobId, job: &Job, fault: Fault) -> Result<String> {
        let (context, run_id) = (self.context, &self.campaign.run_id);
        let Some(record) = context.machine.campaign(run_id).await? else { return Err(fault) };
        let stage = lost::first_stage(&context.artifacts, run_id, record.spec, job).await?;
        let (stage, control) = (stage.ok_or(fault)?, context.machine.control(run_id));
        self.drafted().lost += 1;
        if self.is_copy {
            return Ok(format!("the artifact store has lost the result of {stage}"));
        }
        control.fail_export(id, stage, &lost::problem(stage)).await.map(|()| lost::problem(stage))
    }

    /// Drafts the lists again whenever another campaign has published its own in the meantime.
    pub async fn publish_lists(&self) -> Result<()> {
        while !self.try_to_publish().await? {
            self.draft_lists().await?;
        }
        Ok(())
    }

    async fn try_to_publish(&self) -> Result<bool> {
        for name in [DATASET, CARD] {
            let first_line = self.destination.read(name).await?.map(|file| file.lines().next());
            if first_line
                .is_none_or(|line| matches!(line, Some(Ok(line)) if line.contains(dataset::MARK)))
            {
                self.destination.publish(name).await?;
            }
        }
        for name in [SKIPS, FAILURES] {
            self.destination.publish(name).await?;
        }
        let based_on = self.drafted().based_on.clone();
        self.destination.publish_over(MANIFEST, based_on).await
    }

    /// Writes the exported tasks as `swe-bench.jsonl`, and nothing else.
    pub async fn write_swe_bench(&self) -> Result<()> {
        let mut list = self.list(SWE_BENCH)?;
        let mut jobs = self.jobs().await?;
        while let Some((_, _, job)) = jobs.try_next().await? {
            if !job.is_exported() {
                continue;
            }
            let parts = (
                self.unless_lost(&job, Stage::Author).await?,
                self.unless_lost::<Verified>(&job, Stage::Verify).await?,
                self.unless_lost(&job, Stage::Source).await?,
            );
            match parts {
                (Some(Authored::Written(instruction)), Some(task), Some(source)) => {
                    list.add(&swe_bench::instance(&task.entry, source, &instruction.text).await?)?
                }
                _ => self.drafted().lost += 1,
            }
        }
        list.close()?;
        self.destination.publish(SWE_BENCH).await
    }

    async fn unless_lost<T: DeserializeOwned + Send + 'static>(
        &self,
        job: &Job,
        stage: Stage,
    ) -> Result<Option<T>> {
        let Some(artifact) = job.outputs.get(&stage) else { return Ok(None) };
        let output = self.context.artifacts.find::<Output<T>>(&self.campaign.run_id, *artifact);
        Ok(output.await?.and_then(|output| output.value))
    }

    fn drafted(&self) -> MutexGuard<'_, Drafted> {
        self.drafted.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Every job of the campaign in candidate order, with its repository.
    async fn jobs(&self) -> Result<BoxStream<'_, Result<(&Repo, JobId, Job)>>> {
        let (machine, run_id) = (&self.context.machine, &self.campaign.run_id);
        let started = machine.campaign(run_id).await?.map_or(0, |record| record.repos_started);
        let repos = stream::iter((0..started).zip(&self.campaign.repos));
        let jobs_of = move |(position, repo)| {
            machine.jobs_of(run_id, position).map_ok(move |(id, job)| (repo, id, job))
        };
        Ok(repos.flat_map(jobs_of).boxed())
    }

    async fn published_manifest(
        &self,
    ) -> Result<impl Iterator<Item = (Listed, String)> + Send + use<>> {
        let manifest = self.destination.read(MANIFEST).await?.unwrap_or(Box::new(std::io::empty()));
        Ok(listed_in(manifest))
    }

    fn list(&self, name: &'static str) -> Result<List> {
        let file = File::create(self.destination.draft(name))
            .or_transient(format_args!("write {name}"))?;
        Ok(List { name, file: BufWriter::new(file) })
    }
}

/// The part of a manifest's line that can be read whichever release wrote it.
#[derive(Deserialize)]
pub struct Listed {
    pub task: String,
    pub digest: String,
    #[serde(default)]
    pub labels: Option<Labels>,
}

/// Each entry of a manifest, with its line.
pub fn listed_in(manifest: impl BufRead) -> impl Iterator<Item = (Listed, String)> {
    manifest
        .lines()
        .map_while(std::io::Result::ok)
        .filter_map(|line| Some((serde_json::from_str(&line).ok()?, line)))
}

struct List {
    name: &'static str,
    file: BufWriter<File>,
}

impl List {
    fn add(&mut self, entry: &impl Serialize) -> Result<()> {
        self.add_line(&serde_json::to_string(entry).or_permanent("write JSON")?)
    }

    fn add_line(&mut self, line: &str) -> Result<()> {
        writeln!(self.file, "{line}").or_transient(format_args!("write {}", self.name))
    }

    fn close(mut self) -> Result<()> {
        self.file
            .flush()
            .and_then(|()| self.file.get_ref().sync_all())
            .or_transient(format_args!("write {}", self.name))
    }
}
