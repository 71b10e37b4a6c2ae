//! Finding a campaign: in the fleet, if one is configured, or in `<campaign_dir>/<run_id>/`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use futures::stream::BoxStream;
use serde::de::{DeserializeOwned, IgnoredAny};
use slipway_recipes::vocabulary::SkipReason;
use slipway_shared::campaign_file::{DEFAULT_CAMPAIGN_DIR, Draft};
use slipway_shared::data::{self, Campaign, JobId, Log, Settings, Stage};
use slipway_shared::queue::broker::MemoryBroker;
use slipway_shared::queue::machine::{CampaignRecord, Job, Machine, Round, Status};
use slipway_shared::storage::artifacts::Artifacts;
use slipway_shared::storage::ledger::SqliteLedger;
use slipway_shared::storage::objects::BlobStore;
use slipway_shared::support::disk::{lock_file, real_path};
use slipway_shared::support::fault;
use slipway_worker::work::context::Context;
use slipway_worker::work::outputs::Output;
use walkdir::{DirEntry, WalkDir};

use crate::cli::{self, SelectorFlags};
use crate::exit::usage;

const NO_CAMPAIGN: &str = "no campaign has been run or enqueued here";
const LEDGER: &str = "ledger.sqlite";
const ARTIFACTS: &str = "artifacts";
const LOCK: &str = "run.lock";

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
        Ok(self.context.campaign(&self.run_id, self.record.definition).await?)
    }

    pub fn jobs(&self) -> BoxStream<'_, fault::Result<(JobId, Job)>> {
        self.context.machine.jobs(&self.run_id, self.record.repos_started)
    }

    /// What a stage left for a job, which may be nothing.
    pub async fn output<T: DeserializeOwned + Send + 'static>(
        &self,
        job: &Job,
        stage: Stage,
    ) -> fault::Result<Output<T>> {
        self.context.output(&self.run_id, job, stage).await
    }

    /// The logs that a stage left in one of a job's earlier rounds.
    pub async fn logs_in(&self, round: &Round, stage: Stage) -> fault::Result<Vec<Log>> {
        let Some(artifact) = round.outputs.get(&stage) else { return Ok(Vec::new()) };
        Ok(self.context.artifacts.get::<Output<IgnoredAny>>(&self.run_id, *artifact).await?.logs)
    }

    pub async fn in_folder(
        campaign_dir: &Path,
        run_id: &str,
        settings: &Settings,
    ) -> anyhow::Result<Option<Self>> {
        let folder = campaign_dir.join(run_id);
        Self::load(&embedded(&folder, settings.clone())?, run_id, Some(folder)).await
    }

    pub async fn load(
        context: &Arc<Context>,
        run_id: &str,
        folder: Option<PathBuf>,
    ) -> anyhow::Result<Option<Self>> {
        let record = context.machine.campaign(run_id).await?;
        let (run_id, context) = (run_id.into(), context.clone());
        Ok(record.map(|record| Self { run_id, record, context, folder }))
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
    let artifacts = Artifacts(BlobStore::in_folder(&folder.join(ARTIFACTS))?);
    let ledger = Arc::new(SqliteLedger::open(&folder.join(LEDGER))?);
    let machine = Machine::new(ledger, Arc::new(MemoryBroker::default()), settings.timing());
    Ok(Arc::new(Context::new(machine, artifacts, settings)?))
}

pub fn fleet(settings: Settings) -> anyhow::Result<Arc<Context>> {
    let (machine, artifacts) = slipway_shared::fleet::connect(&settings).map_err(usage)?;
    Ok(Arc::new(Context::new(machine, artifacts, settings)?))
}

/// Deletes a campaign's own files. Its folder goes too, unless it holds anything else.
pub async fn remove(found: Found, folder: &Path) -> anyhow::Result<()> {
    let _lock = lock(folder)?;
    found.context.artifacts.remove(&found.run_id).await?;
    drop(found);
    for name in [LEDGER, &format!("{LEDGER}-wal"), &format!("{LEDGER}-shm"), LOCK] {
        let path = folder.join(name);
        if path.exists() {
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
    }
    let empty = WalkDir::new(folder.join(ARTIFACTS)).contents_first(true).into_iter().flatten();
    empty
        .map(DirEntry::into_path)
        .chain([folder.into()])
        .for_each(|path| drop(fs::remove_dir(path)));
    Ok(())
}

/// Held by the one process that may work in a campaign's folder.
pub fn lock(folder: &Path) -> anyhow::Result<File> {
    let lock = lock_file(&folder.join(LOCK));
    let lock =
        lock.map_err(|error| usage(format!("cannot write to {}: {error}", folder.display())))?;
    // The children of a killed run hold its lock for a moment.
    let pause = || std::thread::sleep(Duration::from_millis(50));
    match (0..20).any(|_| lock.try_lock().inspect_err(|_| pause()).is_ok()) {
        true => Ok(lock),
        false => Err(usage(format!("another `producer run` is working in {}", folder.display()))),
    }
}

/// A campaign's name without the number of its update, and that number. The first is 1.
pub fn edition_of(run_id: &str) -> (&str, u32) {
    let parts =
        run_id.rsplit_once(".u").and_then(|(name, number)| Some((name, number.parse().ok()?)));
    parts.unwrap_or((run_id, 1))
}

/// Of the campaign `name` and its updates, the last that is among `run_ids`.
pub fn latest_edition(name: &str, run_ids: impl IntoIterator<Item = String>) -> Option<String> {
    let own = run_ids.into_iter().filter(|run_id| run_id == name || edition_of(run_id).0 == name);
    own.max_by_key(|run_id| edition_of(run_id).1)
}

/// The run ids of the campaigns in a folder.
pub fn run_ids_in(campaign_dir: &Path) -> impl Iterator<Item = String> {
    let entries = std::fs::read_dir(campaign_dir).into_iter().flatten().flatten();
    let campaigns = entries.filter(|entry| entry.path().join(LEDGER).exists());
    campaigns.map(|entry| entry.file_name().to_string_lossy().into())
}

/// Where a command looks for campaigns, and the name that it was given.
pub struct Finder {
    pub name: Option<String>,
    campaign_dir: Option<PathBuf>,
    with_fleet: bool,
    settings: Settings,
}

impl Finder {
    pub fn new(selector: SelectorFlags, settings: Settings) -> anyhow::Result<Self> {
        let with_fleet = selector.campaign_dir.is_none();
        let (campaign_dir, name) = match selector.config {
            Some(path) => {
                let file = cli::check(&Draft::read(&path).map_err(usage)?, &settings)?;
                (Some(file.campaign_dir), Some(file.campaign.run_id))
            }
            None => (selector.campaign_dir, selector.run_id),
        };
        Ok(Self { name, campaign_dir, with_fleet, settings })
    }

    pub fn everywhere(settings: Settings) -> Self {
        Self { name: None, campaign_dir: None, with_fleet: true, settings }
    }

    pub fn with_campaign_dir(self, folder: PathBuf) -> Self {
        Self { campaign_dir: Some(folder), ..self }
    }

    /// The campaigns that `wanted` picks by name: the fleet's, unless a folder is named, then the
    /// folder's. Within each, the newest is first.
    async fn those(&self, wanted: impl Fn(&str) -> bool) -> anyhow::Result<Vec<Found>> {
        let mut found = Vec::new();
        if self.with_fleet && self.settings.redis_url.is_some() {
            let context = fleet(self.settings.clone())?;
            for run_id in context.machine.campaigns().await?.iter().filter(|run_id| wanted(run_id))
            {
                found.extend(Found::load(&context, run_id, None).await?);
            }
        }
        let campaign_dir = self.campaign_dir.as_deref().unwrap_or(Path::new(DEFAULT_CAMPAIGN_DIR));
        for run_id in run_ids_in(campaign_dir).filter(|run_id| wanted(run_id)) {
            found.extend(Found::in_folder(campaign_dir, &run_id, &self.settings).await?);
        }
        found.sort_by_key(|found| (found.folder.is_some(), -found.record.created));
        Ok(found)
    }

    pub async fn all(&self) -> anyhow::Result<Vec<Found>> {
        self.those(|_| true).await
    }

    /// The campaign of that name; for one that has been updated, its last update.
    pub async fn named(&self, name: &str) -> anyhow::Result<Option<Found>> {
        let is_wanted = |run_id: &str| match edition_of(name) {
            (first, 1) if first != name => run_id == first,
            _ => run_id == name || edition_of(run_id).0 == name,
        };
        Ok(self.those(is_wanted).await?.into_iter().next())
    }

    /// The campaigns that write to a destination, newest first.
    pub async fn writing_to(&self, place: &str) -> anyhow::Result<Vec<Found>> {
        let mut own = Vec::new();
        for found in self.all().await? {
            let Ok(campaign) = found.campaign().await else { continue };
            let data::Output { destination, relative, .. } = &campaign.output;
            // A project's folder may have been moved, with `.slipway` and its export in it.
            let has_moved = !Path::new(destination).exists()
                && relative.as_ref().is_some_and(|path| is_same_place(path, place));
            own.extend((has_moved || is_same_place(destination, place)).then_some(found));
        }
        own.sort_by_key(|found| -found.record.created);
        Ok(own)
    }

    /// Every campaign's destination, the newest first.
    pub async fn destinations(&self) -> anyhow::Result<Vec<String>> {
        let mut places = Vec::new();
        for found in self.all().await? {
            let place =
                found.campaign().await.ok().map(|campaign| campaign.output.destination.clone());
            places.extend(place.filter(|place| !places.contains(place)));
        }
        Ok(places)
    }

    pub async fn newest(&self) -> anyhow::Result<Found> {
        self.all().await?.into_iter().next().ok_or_else(|| usage(NO_CAMPAIGN))
    }

    /// The campaign to change. It must be named, unless there is only one.
    pub async fn only(&self) -> anyhow::Result<Found> {
        let candidates = match &self.name {
            None => self.all().await?,
            Some(name) => match self.named(name).await? {
                Some(found) => return Ok(found),
                None => Some(self.writing_to(name).await?)
                    .filter(|own| !own.is_empty())
                    .ok_or_else(|| no_such(name))?,
            },
        };
        let mut candidates = candidates.into_iter();
        let newest = candidates.next().ok_or_else(|| usage(NO_CAMPAIGN))?;
        let is_earlier_edition = |other: Found| {
            other.run_id != newest.run_id
                && edition_of(&other.run_id).0 == edition_of(&newest.run_id).0
        };
        match candidates.all(is_earlier_edition) {
            true => Ok(newest),
            false => Err(usage("there are several campaigns; name one from `producer list`")),
        }
    }
}

pub fn no_such(name: &str) -> anyhow::Error {
    usage(format!(
        "there is no campaign {name}, nor a destination or a task of that name; `producer list` shows the campaigns"
    ))
}

pub fn is_same_place(one: &str, other: &str) -> bool {
    real_path(Path::new(one)) == real_path(Path::new(other))
}
