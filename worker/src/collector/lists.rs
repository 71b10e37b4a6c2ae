//! The lists that describe a campaign's tasks, skips and failures.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufWriter, Write};

use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use slipway_recipes::digest::Digest;
use slipway_recipes::task::dataset;
use slipway_shared::campaign::Repo;
use slipway_shared::fault::{OrFault, Result};
use slipway_shared::machine::{Job, Status};
use slipway_shared::stage::Stage;

use super::{Collector, swe_bench};
use crate::outputs::Authored;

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
    /// `None` for a repository that could not be read at all.
    pr: Option<u64>,
    stage: Stage,
    reason: String,
    detail: &'a str,
}

impl Collector<'_> {
    pub async fn write_lists(&self) -> Result<()> {
        self.draft_lists().await?;
        self.publish_lists().await
    }

    /// Drafts the lists from the ledger, in candidate order, and writes any task that is missing.
    pub async fn draft_lists(&self) -> Result<()> {
        let (mut manifest, mut skips, mut failures) =
            (self.list(MANIFEST)?, self.list(SKIPS)?, self.list(FAILURES)?);
        let (output, recipe) = (&self.campaign.output, self.campaign.rules.recipe);
        let dataset_name = format!("{}/{}", output.org, output.dataset_name);
        let (mut registry, mut card, mut sources) =
            (self.list(DATASET)?, self.list(CARD)?, BTreeMap::new());
        registry.add_line(&dataset::manifest_header(&dataset_name, recipe))?;
        let earlier = self.earlier_tasks().await?;
        let mut listed = HashSet::new();
        let mut jobs = self.jobs().await?;
        while let Some((repo, job)) = jobs.try_next().await? {
            let pr = job.candidate.as_ref().map(|candidate| candidate.pr);
            let no_task =
                |reason, detail| NoTask { repo: &repo.name, pr, stage: job.stage, reason, detail };
            match &job.status {
                Status::Skipped(skip) => {
                    skips.add(&no_task(skip.reason.to_string(), &skip.detail))?
                }
                Status::Failed(detail) => {
                    failures.add(&no_task("infrastructure".into(), detail))?
                }
                Status::Done if job.stage == Stage::Export => {
                    let task = self.verified(&job).await?;
                    let name = Digest::of(&task.entry.task);
                    // Another campaign may have put its own version of the task there since.
                    let is_suspect = earlier
                        .get(&name)
                        .is_some_and(|digest| *digest != Digest::of(&task.entry.digest));
                    if is_suspect || !self.destination.has_task(&task.entry.task).await? {
                        self.write_task(&job, &task).await?;
                    }
                    if earlier.contains_key(&name) {
                        listed.insert(name);
                    }
                    manifest.add(&task.entry)?;
                    let entry = task.entry;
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
            let name = Digest::of(&entry.task);
            if earlier.contains_key(&name)
                && listed.insert(name)
                && self.destination.has_task(&entry.task).await?
            {
                manifest.add_line(&line)?;
            }
        }
        card.add_line(
            dataset::card(&dataset_name, recipe, &self.campaign.llm.author(), &sources).trim_end(),
        )?;
        [manifest, skips, failures, registry, card].into_iter().try_for_each(List::close)
    }

    pub async fn publish_lists(&self) -> Result<()> {
        for name in [DATASET, CARD] {
            let first_line = self.destination.read(name).await?.map(|file| file.lines().next());
            if first_line
                .is_none_or(|line| matches!(line, Some(Ok(line)) if line.contains(dataset::MARK)))
            {
                self.destination.publish(name).await?;
            }
        }
        for name in [SKIPS, FAILURES, MANIFEST] {
            self.destination.publish(name).await?;
        }
        Ok(())
    }

    /// Writes the exported tasks as `swe-bench.jsonl`, and nothing else.
    pub async fn write_swe_bench(&self) -> Result<()> {
        let mut list = self.list(SWE_BENCH)?;
        let mut jobs = self.jobs().await?;
        while let Some((_, job)) = jobs.try_next().await? {
            if job.is_exported()
                && let Authored::Written(instruction) = self.output(&job, Stage::Author).await?
            {
                let (task, source) =
                    (self.verified(&job).await?, self.output(&job, Stage::Source).await?);
                list.add(&swe_bench::instance(&task.entry, source, &instruction.text).await?)?;
            }
        }
        list.close()?;
        self.destination.publish(SWE_BENCH).await
    }

    /// Every job of the campaign in candidate order, with its repository.
    async fn jobs(&self) -> Result<BoxStream<'_, Result<(&Repo, Job)>>> {
        let (machine, run_id) = (&self.context.machine, &self.campaign.run_id);
        let started = machine.campaign(run_id).await?.map_or(0, |record| record.repos_started);
        let repos = stream::iter((0..started).zip(&self.campaign.repos));
        let jobs_of = move |(position, repo)| {
            machine.jobs_of(run_id, position).map_ok(move |(_, job)| (repo, job))
        };
        Ok(repos.flat_map(jobs_of).boxed())
    }

    /// The tasks of the published manifest, as hashes of their names and of their digests.
    async fn earlier_tasks(&self) -> Result<HashMap<Digest, Digest>> {
        let entries = self.published_manifest().await?;
        Ok(entries.map(|(entry, _)| (Digest::of(entry.task), Digest::of(entry.digest))).collect())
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

/// The part of a manifest's line that every release has.
#[derive(Deserialize)]
pub struct Listed {
    pub task: String,
    pub digest: String,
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
