//! Writing each accepted task, and the lists that describe them all.

mod bucket;
mod folder;
mod lists;
mod swe_bench;

use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use slipway_recipes::audit::Audit;
use slipway_recipes::tree::FileTree;
use slipway_shared::campaign::Campaign;
use slipway_shared::fault::{Fault, Result};
use slipway_shared::machine::Job;
use slipway_shared::stage::Stage;

use crate::context::Context;
use crate::outputs::{Output, Verified, manifest_digest};
pub use lists::{Listed, MANIFEST, listed_in};

pub const AUDITS: &str = "audits";

/// Whether a destination holds the task that a digest names.
#[derive(PartialEq, Eq)]
enum Condition {
    Whole,
    /// It is absent, has lost a file, or is another version.
    NotWhole,
    /// The first release wrote it to a bucket, with nothing to check it by.
    Unknown,
}

/// Where tasks go. Every write is safe to repeat, and to run beside another collector's.
#[async_trait]
trait Destination: Send + Sync {
    async fn condition(&self, name: &str, digest: &str) -> Result<Condition>;
    /// A task is not a task to Harbor until it is whole.
    async fn put_task(&self, name: &str, files: FileTree) -> Result<()>;
    /// Writes a small file whole, by its path in the destination.
    async fn put_file(&self, path: &str, text: String) -> Result<()>;
    /// A local file in which to draft a list.
    fn draft(&self, name: &str) -> PathBuf;
    async fn publish(&self, name: &str) -> Result<()>;
    /// A text that changes whenever the published list does. `None` if there is none.
    async fn version(&self, name: &str) -> Result<Option<String>>;
    /// Publishes a draft unless the list's version has changed, and says whether it did.
    async fn publish_over(&self, name: &str, version: Option<String>) -> Result<bool>;
    /// A published list, if there is one.
    async fn read(&self, name: &str) -> Result<Option<Box<dyn BufRead + Send>>>;
}

pub struct Collector<'a> {
    context: &'a Context,
    campaign: &'a Campaign,
    destination: Box<dyn Destination>,
    /// Whether that is only a copy, so that what it lacks says nothing about the campaign.
    is_copy: bool,
    drafted: Mutex<lists::Drafted>,
}

impl<'a> Collector<'a> {
    /// Writes to the campaign's destination, or `instead` to a folder.
    pub fn new(
        context: &'a Context,
        campaign: &'a Campaign,
        instead: Option<&Path>,
    ) -> Result<Self> {
        let (output, settings) = (&campaign.output, &context.settings);
        let destination: Box<dyn Destination> = match instead {
            Some(folder) => Box::new(folder::Folder::open(folder.into())?),
            None if output.destination.starts_with("s3://") => {
                Box::new(bucket::Bucket::open(&output.destination)?)
            }
            None => Box::new(folder::Folder::open(folder::place(
                output,
                settings.export_root.as_deref(),
            )?)?),
        };
        Ok(Self {
            context,
            campaign,
            destination,
            is_copy: instead.is_some(),
            drafted: Mutex::default(),
        })
    }

    /// Writes the very bytes that were verified.
    pub async fn export(&self, job: &Job) -> Result<()> {
        self.write_task(job, &self.verified(job).await?).await
    }

    async fn verified(&self, job: &Job) -> Result<Verified> {
        self.output(job, Stage::Verify).await
    }

    async fn output<T: DeserializeOwned + Send + 'static>(
        &self,
        job: &Job,
        stage: Stage,
    ) -> Result<T> {
        let missing = || Fault::Permanent(format!("the job has no result of {stage}"));
        let output =
            Output::read(&self.context.artifacts, &self.campaign.run_id, job, stage).await?;
        output.value.ok_or_else(missing)
    }

    async fn write_task(&self, job: &Job, task: &Verified) -> Result<()> {
        let files: FileTree = self.context.artifacts.get(&self.campaign.run_id, task.files).await?;
        if manifest_digest(&files) != task.entry.digest {
            return Err(Fault::Permanent(format!(
                "{} is not the task that was verified",
                task.entry.task
            )));
        }
        // The evidence goes first, so that no task is ever there without it.
        if job.outputs.contains_key(&Stage::Audit) {
            let audit: Audit = self.output(job, Stage::Audit).await?;
            self.destination
                .put_file(&format!("{AUDITS}/{}.json", audit.task), audit.to_json())
                .await?;
        }
        self.destination.put_task(&task.entry.task, files).await
    }
}
