//! Finding a campaign's ledger and artifacts. `run` keeps them in `<campaign_dir>/<run_id>/`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use slipway_shared::artifacts::Artifacts;
use slipway_shared::broker::MemoryBroker;
use slipway_shared::campaign::{Campaign, DEFAULT_CAMPAIGN_DIR, Draft, check_run_id};
use slipway_shared::ledger::SqliteLedger;
use slipway_shared::machine::{CampaignRecord, Machine};
use slipway_shared::settings::Settings;
use slipway_worker::context::Context;

use crate::cli::{self, SelectorFlags};
use crate::usage;

const LEDGER: &str = "ledger.sqlite";
/// Rewritten by each run, so its time tells which campaign ran last.
pub const RUN_LOCK: &str = "run.lock";

/// A campaign that exists, and the means to read it.
pub struct Opened {
    pub context: Arc<Context>,
    pub record: CampaignRecord,
    pub campaign: Arc<Campaign>,
}

/// The embedded side of every seam, over one campaign's folder.
pub fn embedded(folder: &Path, settings: Settings) -> anyhow::Result<Arc<Context>> {
    let artifacts = Artifacts::in_folder(&folder.join("artifacts"))?;
    let ledger = Arc::new(SqliteLedger::open(&folder.join(LEDGER))?);
    let machine = Machine::new(ledger, Arc::new(MemoryBroker::default()), settings.timing());
    Ok(Arc::new(Context::new(machine, artifacts, settings)?))
}

pub async fn open(selector: SelectorFlags, settings: Settings) -> anyhow::Result<Opened> {
    let (folder, run_id) = match selector.config {
        Some(path) => {
            let file = cli::check(&Draft::read(&path).map_err(usage)?, &settings)?;
            (file.campaign_dir, Some(file.campaign.run_id))
        }
        None => (selector.campaign_dir.unwrap_or(DEFAULT_CAMPAIGN_DIR.into()), selector.run_id),
    };
    let known = campaigns_in(&folder);
    let unknown = |run_id: &str| {
        let others = if known.is_empty() {
            String::new()
        } else {
            format!("; it holds {}", known.join(", "))
        };
        usage(format!("no campaign {run_id}has been run in {}{others}", folder.display()))
    };
    let run_id = check_run_id(run_id.as_ref().or(known.first()).ok_or_else(|| unknown(""))?)
        .map_err(usage)?;
    if !known.contains(&run_id) {
        return Err(unknown(&format!("{run_id} ")));
    }
    let context = embedded(&folder.join(&run_id), settings)?;
    Opened::load(context, &run_id).await?.ok_or_else(|| unknown(&format!("{run_id} ")))
}

impl Opened {
    pub async fn load(context: Arc<Context>, run_id: &str) -> anyhow::Result<Option<Self>> {
        let Some(record) = context.machine.campaign(run_id).await? else { return Ok(None) };
        let campaign = context.campaign(run_id, record.spec).await?;
        Ok(Some(Self { context, record, campaign }))
    }
}

/// The one that ran last comes first.
fn campaigns_in(folder: &Path) -> Vec<String> {
    let folders =
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut folders: Vec<PathBuf> = folders.filter(|path| path.join(LEDGER).exists()).collect();
    folders
        .sort_by_key(|path| path.join(RUN_LOCK).metadata().and_then(|lock| lock.modified()).ok());
    folders.iter().rev().filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect()
}
