//! `producer run`: the whole fleet in one process.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context as _;
use futures::future::{LocalBoxFuture, Shared};
use futures::{FutureExt, TryStreamExt};
use slipway_shared::campaign_file::CampaignFile;
use slipway_shared::data::{Campaign, Settings, Stage};
use slipway_shared::queue::machine::{Creation, Phase, Reuse, WINDOW_PER_SLOT};
use slipway_worker::collector::{Collector, remake};
use slipway_worker::destination::Destination;
use slipway_worker::queue::runner::Runner;
use slipway_worker::queue::service::interruption;
use slipway_worker::sandbox::reaper;
use slipway_worker::work::context::Context;

use crate::cli::RunArguments;
use crate::editions;
use crate::exit::{Exit, usage};
use crate::store::{self, Found};
use crate::ui::Style;
use crate::ui::progress::Display;
use crate::ui::summary::Summary;

const TICK: Duration = Duration::from_millis(100);

pub async fn run(
    arguments: RunArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let (started, interrupted) = (Instant::now(), interruption()?.boxed_local().shared());
    let CampaignFile { campaign: given, campaign_dir, .. } =
        arguments.campaign.load(&settings).await?;
    // The first edition's lock stands for all of them.
    let _lock = store::lock(&campaign_dir.join(&given.run_id))?;
    let (arguments, settings, given) = (&arguments, &settings, &given);
    Destination::of(&given.output, settings).map_err(usage)?.check_lists().await.map_err(usage)?;
    let run = Run { arguments, settings, style, campaign_dir: &campaign_dir, given, interrupted };
    let is_remade = !arguments.remake || run.remake().await?;
    let ended = match (run.latest().await?, arguments.update) {
        _ if !is_remade => None,
        (Some(latest), true) => run.update(latest).await?,
        (Some(latest), false) if latest.record.fingerprint == given.fingerprint => {
            let mut ended = run.edition(&latest.run_id).await?;
            if let Some(summary) = &mut ended {
                let new = editions::new_pull_requests(&latest, given).await?;
                summary.notes.extend(editions::note_on(new));
            }
            ended
        }
        _ => run.edition(&given.run_id).await?,
    };
    let Some(summary) = ended else {
        eprintln!("Interrupted. Nothing is lost: run the same command to resume.");
        return Ok(Exit::Interrupted);
    };
    summary.print(style, Some(started.elapsed()));
    Ok(summary.exit())
}

/// Each way of running gives a summary, unless it was interrupted.
struct Run<'a> {
    arguments: &'a RunArguments,
    settings: &'a Settings,
    style: Style,
    campaign_dir: &'a Path,
    given: &'a Campaign,
    interrupted: Shared<LocalBoxFuture<'static, ()>>,
}

impl Run<'_> {
    async fn latest(&self) -> anyhow::Result<Option<Found>> {
        let mut run_ids = Vec::from_iter(store::run_ids_in(self.campaign_dir));
        // A kill may have come between a ledger's creation and its campaign's.
        while let Some(run_id) = store::latest_edition(&self.given.run_id, run_ids.clone()) {
            if let Some(found) = Found::in_folder(self.campaign_dir, &run_id, self.settings).await?
            {
                return Ok(Some(found));
            }
            run_ids.retain(|other| *other != run_id);
        }
        Ok(None)
    }

    /// Makes outdated tasks again, as an edition of its own. False means that it was interrupted.
    async fn remake(&self) -> anyhow::Result<bool> {
        let (latest, changes) =
            (self.latest().await?, remake::outdated(self.given, self.settings).await?);
        let remaking = self.given.remaking(changes);
        let run_id = match latest {
            Some(Found { run_id, record, .. })
                if record.fingerprint == remaking.fingerprint
                    && record.phase != Phase::Finished =>
            {
                run_id
            }
            _ if remaking.repos.is_empty() => return Ok(true),
            latest => {
                editions::after(latest.as_ref().map_or(&self.given.run_id, |latest| &latest.run_id))
            }
        };
        let run = Run { given: &remaking, interrupted: self.interrupted.clone(), ..*self };
        let summary = run.edition(&run_id).await?;
        summary.iter().for_each(|summary| summary.print(self.style, None));
        Ok(summary.is_some())
    }

    async fn update(&self, latest: Found) -> anyhow::Result<Option<Summary>> {
        let is_same_file = latest.record.fingerprint == self.given.fingerprint;
        let progress = latest.context.machine.progress(&latest.run_id).await?;
        let lack = if is_same_file { lack_in_destination(&latest).await? } else { Lack::None };
        let is_outdated =
            lack == Lack::Replacements || editions::is_outdated(&latest, self.given).await?;
        // What the last one has paid for is finished or restored first, so that the next finds it there.
        let has_work = latest.record.phase != Phase::Finished
            || lack == Lack::OwnTasks
            || (!is_outdated && progress.failed() > 0);
        let last = match is_same_file && has_work {
            true => self.edition(&latest.run_id).await?,
            false if is_outdated => return self.edition(&editions::after(&latest.run_id)).await,
            false => {
                let mut summary = Summary::read(&latest.context, &latest.campaign().await?).await?;
                summary.has_added_nothing = true;
                return Ok(Some(summary));
            }
        };
        match last {
            Some(summary) if is_outdated && !summary.has_paused_itself() => {
                self.edition(&editions::after(&latest.run_id)).await
            }
            last => Ok(last),
        }
    }

    /// Starts or resumes the campaign under this name.
    async fn edition(&self, run_id: &str) -> anyhow::Result<Option<Summary>> {
        let (folder, concurrency) =
            (self.campaign_dir.join(run_id), self.arguments.concurrency.get());
        let _lock = (run_id != self.given.run_id).then(|| store::lock(&folder)).transpose()?;
        let context = store::embedded(&folder, self.settings.clone())?;
        let given = Campaign { run_id: run_id.into(), ..self.given.clone() };
        let reuse = if self.arguments.update && !given.rules.remake {
            Reuse::TasksAndSkips
        } else {
            Reuse::Tasks
        };
        let (campaign, resumed) = begin(&context, given, concurrency, reuse).await?;
        super::set_budgets(&context, run_id, self.arguments.budget).await?;

        let display = Arc::new(Display::start(self.style, campaign.clone(), resumed));
        let observer = display.clone();
        let runner = Runner::new(context.clone(), move |committed| observer.committed(committed));
        let supervise = async {
            let _stop_the_runner = runner.stopping.clone().drop_guard();
            tokio::select! {
                finished = watch(&context, run_id, &display) => finished.map(|()| true),
                () = runner.stopping.cancelled() => Ok(false),
                () = self.interrupted.clone() => Ok(false),
            }
        };
        let (worked, finished) = tokio::join!(runner.run(Stage::ALL, concurrency), supervise);
        display.clear();
        worked.map_err(usage)?;
        reap(&context, &campaign).await;
        let summary =
            if finished? { Some(Summary::read(&context, &campaign).await?) } else { None };
        // What has been exported so far gets its manifest.
        if summary.as_ref().is_none_or(Summary::has_paused_itself) {
            Collector::new(&context, &campaign, None)?.write_lists().await?;
        }
        Ok(summary)
    }
}

/// What a destination lacks of the tasks that a campaign counts as exported.
#[derive(Clone, Copy, PartialEq)]
enum Lack {
    None,
    /// Some were rejected, or are gone and were not the campaign's own.
    Replacements,
    /// The campaign's artifacts can restore some.
    OwnTasks,
}

async fn lack_in_destination(found: &Found) -> anyhow::Result<Lack> {
    let campaign = found.campaign().await?;
    let destination = Destination::of(&campaign.output, &found.context.settings).map_err(usage)?;
    let (listing, mut lack) = (destination.listing().await?, Lack::None);
    let mut jobs = found.jobs();
    while let Some((id, job)) = jobs.try_next().await? {
        let task = campaign.task_name(id, job.change());
        if !job.is_exported()
            || (listing.get(&task).is_some() && destination.has_task(&task).await?)
        {
            continue;
        }
        if !job.is_settled && !listing.rejected.contains_key(&task) {
            return Ok(Lack::OwnTasks);
        }
        lack = Lack::Replacements;
    }
    Ok(lack)
}

/// Checks all that the campaign needs, then creates it, or picks it up where it stopped.
async fn begin(
    context: &Arc<Context>,
    given: Campaign,
    concurrency: usize,
    reuse: Reuse,
) -> anyhow::Result<(Arc<Campaign>, bool)> {
    let (machine, run_id) = (&context.machine, given.run_id.clone());
    let mut campaign = match Found::load(context, &run_id, None).await? {
        Some(stored) => Campaign::clone(&*stored.campaign().await?),
        None => given.clone(),
    };
    super::settle_default_image(&context.settings, &mut campaign)?;
    let provider = context.provider(campaign.sandbox).map_err(usage)?;
    provider.check(campaign.default_image.as_deref()).await.map_err(usage)?;
    provider.check_for_campaigns().await.map_err(usage)?;
    context.models(&campaign).map_err(usage)?;
    Collector::new(context, &campaign, None).map_err(usage)?;

    let definition = context.artifacts.put(&run_id, &campaign).await?;
    let creation = machine
        .create(&given, definition, Some(concurrency as u32 * WINDOW_PER_SLOT), reuse)
        .await?;
    match creation {
        Creation::Created => {
            if let Some(warning) = super::doctor::about_harbor(&*provider, Some(&campaign)).await {
                eprintln!("warning: {warning}");
            }
        }
        Creation::AlreadyThere => {
            machine.control(&run_id).take_over().await?;
            machine.control(&run_id).retry().await?;
            reap(context, &campaign).await;
        }
        Creation::Conflict => return Err(super::name_taken(&run_id)),
    }
    Ok((Arc::new(campaign), creation == Creation::AlreadyThere))
}

/// Deletes the sandboxes that a killed run or a lost reply left behind.
async fn reap(context: &Context, campaign: &Campaign) {
    if let Err(fault) =
        async { reaper::reap(&context.machine, &*context.provider(campaign.sandbox)?).await }.await
    {
        tracing::warn!(%fault, "sandboxes could not be reaped; their lifetime will end them");
    }
}

/// Sweeps and shows progress until the campaign has finished.
async fn watch(context: &Context, run_id: &str, display: &Display) -> anyhow::Result<()> {
    let machine = &context.machine;
    loop {
        machine.scheduler(run_id).sweep().await?;
        let progress = machine.progress(run_id).await?;
        display.update(&progress);
        let record = machine.campaign(run_id).await?.context("the campaign has vanished")?;
        if super::has_come_to_rest(&record, &progress) {
            return Ok(());
        }
        tokio::time::sleep(TICK).await;
    }
}
