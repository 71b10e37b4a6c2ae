//! `producer run`: the whole fleet in one process.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context as _;
use slipway_shared::campaign::Campaign;
use slipway_shared::machine::{Creation, WINDOW_PER_SLOT};
use slipway_shared::settings::Settings;
use slipway_shared::stage::Stage;
use slipway_worker::collector::Collector;
use slipway_worker::context::Context;
use slipway_worker::runner::Runner;
use slipway_worker::sandbox::reaper;
use slipway_worker::service::interruption;

use crate::cli::RunArguments;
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
    let (started, interrupted) = (Instant::now(), interruption()?);
    let (file, concurrency) = (arguments.campaign.load(&settings)?, arguments.concurrency.get());
    let folder = file.campaign_dir.join(&file.campaign.run_id);
    let _lock = store::lock(&folder)?;
    let context = store::embedded(&folder, settings)?;
    let (campaign, resumed) = begin(&context, file.campaign, concurrency).await?;

    if let Some(dollars) = arguments.budget.budget_usd {
        context.machine.control(&campaign.run_id).set_budget(dollars).await?;
    }

    let display = Arc::new(Display::start(style, campaign.clone(), resumed));
    let observer = display.clone();
    let runner = Runner::new(context.clone(), move |committed| observer.committed(committed));
    let supervise = async {
        let _stop_the_runner = runner.stopping.clone().drop_guard();
        tokio::select! {
            finished = watch(&context, &campaign.run_id, &display) => finished.map(|()| true),
            () = runner.stopping.cancelled() => Ok(false),
            () = interrupted => Ok(false),
        }
    };
    let (worked, finished) = tokio::join!(runner.run(Stage::ALL, concurrency), supervise);
    display.clear();
    worked.map_err(usage)?;
    reap(&context, &campaign).await;
    if !finished? {
        // What has been exported so far gets its manifest.
        Collector::new(&context, &campaign, None)?.write_lists().await?;
        eprintln!("Interrupted. Nothing is lost: run the same command to resume.");
        return Ok(Exit::Interrupted);
    }
    let summary = Summary::read(&context, &campaign).await?;
    if summary.has_paused_itself() {
        Collector::new(&context, &campaign, None)?.write_lists().await?;
    }
    summary.print(style, Some(started.elapsed()));
    Ok(summary.exit())
}

/// Checks all that the campaign needs, then creates it, or picks it up where it stopped.
async fn begin(
    context: &Arc<Context>,
    given: Campaign,
    concurrency: usize,
) -> anyhow::Result<(Arc<Campaign>, bool)> {
    let (machine, run_id) = (&context.machine, given.run_id.clone());
    let mut campaign = match Found::load(context, &run_id, None).await? {
        Some(stored) => Campaign::clone(&*stored.campaign().await?),
        None => given.clone(),
    };
    super::settle_default_image(&context.settings, &mut campaign)?;
    let provider = context.provider(campaign.sandbox).map_err(usage)?;
    provider.check(campaign.default_image.as_deref()).await.map_err(usage)?;
    context.author(&campaign).map_err(usage)?;
    Collector::new(context, &campaign, None).map_err(usage)?;

    let spec = context.artifacts.put(&run_id, &campaign).await?;
    let creation = machine.create(&given, spec, Some(concurrency as u32 * WINDOW_PER_SLOT)).await?;
    match creation {
        Creation::Created => {}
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
        if super::has_come_to_rest(
            &machine.campaign(run_id).await?.context("the campaign has vanished")?,
            &progress,
        ) {
            return Ok(());
        }
        tokio::time::sleep(TICK).await;
    }
}
