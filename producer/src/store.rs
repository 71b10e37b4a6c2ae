//! Finding a campaign: in the fleet, if one is configured, or in `<campaign_dir>/<run_id>/`.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::de::{DeserializeOwned, IgnoredAny};
use slipway_recipes::verdict::SkipReason;
use slipway_shared::artifacts::Artifacts;
use slipway_shared::broker::MemoryBroker;
use slipway_shared::campaign::{Campaign, DEFAULT_CAMPAIGN_DIR, Draft};
use slipway_shared::disk::lock_file;
use slipway_shared::fault;
use slipway_shared::ledger::SqliteLedger;
use slipway_shared::machine::{CampaignRecord, Job, Machine, Round, Status};
use slipway_shared::objects::BlobStore;
use slipway_shared::settings::Settings;
use slipway_shared::stage::Stage;
use slipway_worker::context::Context;
use slipway_worker::outputs::{Log, Output};

use crate::cli::{self, SelectorFlags};
use crate::exit::usage;

const LEDGER: &str = "ledger.sqlite";

/// A campaign that exists, and the means to reach it.
pub struct Found {
    pub run_id: String,
    pub record: CampaignRecord,
    pub context: Arc<Context>,
    /// Its folder, if it runs in one process.
    pub folder: Option<PathBuf>,
}

impl Found {
    pub async fn campaign(&self) -> anyhow::Result<Arc<Campaign>> {
        Ok(self.context.campaign(&self.run_id, self.record.spec).await?)
    }

    /// What a stage left for a job, which may be nothing.
    pub async fn output<T: DeserializeOwned + Send + 'static>(
        &self,
        job: &Job,
        stage: Stage,
    ) -> fault::Result<Output<T>> {
        Output::read(&self.context.artifacts, &self.run_id, job, stage).await
    }

    /// The logs that a stage left in one of a job's earlier rounds.
    pub async fn logs_in(&self, round: &Round, stage: Stage) -> fault::Result<Vec<Log>> {
        let Some(artifact) = round.outputs.get(&stage) else { return Ok(Vec::new()) };
        Ok(self.context.artifacts.get::<Output<IgnoredAny>>(&self.run_id, *artifact).await?.logs)
    }

    pub async fn load(
        context: &Arc<Context>,
        run_id: &str,
        folder: Option<PathBuf>,
    ) -> anyhow::Result<Option<Self>> {
        let record = context.machine.campaign(run_id).await?;
        Ok(record.map(|record| Self {
            run_id: run_id.into(),
            record,
            context: context.clone(),
            folder,
        }))
    }
}

/// The reason for a job's skip, and the detail of its skip or failure.
pub fn verdict(job: &Job) -> (Option<SkipReason>, Option<&str>) {
    match &job.status {
        Status::Skipped(skip) => (Some(skip.reason), Some(&skip.detail)),
        Status::Failed(detail) => (None, Some(detail)),
        _ => (None, None),
    }
}

/// The embedded side of every seam, over one campaign's folder.
pub fn embedded(folder: &Path, settings: Settings) -> anyhow::Result<Arc<Context>> {
    let artifacts = Artifacts(BlobStore::in_folder(&folder.join("artifacts"))?);
    let ledger = Arc::new(SqliteLedger::open(&folder.join(LEDGER))?);
    let machine = Machine::new(ledger, Arc::new(MemoryBroker::default()), settings.timing());
    Ok(Arc::new(Context::new(machine, artifacts, settings)?))
}

pub fn fleet(settings: Settings) -> anyhow::Result<Arc<Context>> {
    let (machine, artifacts) = slipway_shared::fleet::connect(&settings).map_err(usage)?;
    Ok(Arc::new(Context::new(machine, artifacts, settings)?))
}

/// Held by the one process that may work in a campaign's folder.
pub fn lock(folder: &Path) -> anyhow::Result<File> {
    let lock = lock_file(&folder.join("run.lock"));
    let lock =
        lock.map_err(|error| usage(format!("cannot write to {}: {error}", folder.display())))?;
    // The children of a killed run hold its lock for a moment.
    let pause = || std::thread::sleep(Duration::from_millis(50));
    match (0..20).any(|_| lock.try_lock().inspect_err(|_| pause()).is_ok()) {
        true => Ok(lock),
        false => Err(usage(format!("another `producer run` is working in {}", folder.display()))),
    }
}

/// The campaigns that `wanted` picks by name: the fleet's, unless a folder is named, then the
/// folder's. Within each, the newest is first.
pub async fn all(
    settings: &Settings,
    campaign_dir: Option<&Path>,
    with_fleet: bool,
    wanted: impl Fn(&str) -> bool,
) -> anyhow::Result<Vec<Found>> {
    let mut found = Vec::new();
    if with_fleet && settings.redis_url.is_some() {
        let context = fleet(settings.clone())?;
        for run_id in context.machine.campaigns().await?.iter().filter(|run_id| wanted(run_id)) {
            found.extend(Found::load(&context, run_id, None).await?);
        }
    }
    for entry in std::fs::read_dir(campaign_dir.unwrap_or(Path::new(DEFAULT_CAMPAIGN_DIR)))
        .into_iter()
        .flatten()
        .flatten()
    {
        let (folder, run_id) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if wanted(&run_id) && folder.join(LEDGER).exists() {
            found.extend(
                Found::load(&embedded(&folder, settings.clone())?, &run_id, Some(folder)).await?,
            );
        }
    }
    found.sort_by_key(|found| (found.folder.is_some(), -found.record.created));
    Ok(found)
}

/// What to do when no campaign is named and there are several.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfSeveral {
    TakeNewest,
    Refuse,
}

pub async fn find(
    selector: SelectorFlags,
    settings: Settings,
    if_several: IfSeveral,
) -> anyhow::Result<Found> {
    let with_fleet = selector.campaign_dir.is_none();
    let (folder, run_id) = match selector.config {
        Some(path) => {
            let file = cli::check(&Draft::read(&path).map_err(usage)?, &settings)?;
            (Some(file.campaign_dir), Some(file.campaign.run_id))
        }
        None => (selector.campaign_dir, selector.run_id),
    };
    let is_wanted = |name: &str| run_id.as_ref().is_none_or(|run_id| run_id == name);
    let mut found = all(&settings, folder.as_deref(), with_fleet, is_wanted).await?.into_iter();
    match (found.next(), found.next(), &run_id) {
        (Some(_), Some(_), None) if if_several == IfSeveral::Refuse => {
            Err(usage("there are several campaigns; name one from `producer list`"))
        }
        (Some(first), ..) => Ok(first),
        (None, _, Some(run_id)) => Err(usage(format!(
            "there is no campaign {run_id}; `producer list` shows those there are"
        ))),
        (None, _, None) => Err(usage("no campaign has been run or enqueued here")),
    }
}
