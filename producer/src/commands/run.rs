//! `producer run`: the whole fleet in one process.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Context as _;
use slipway_shared::campaign::Campaign;
use slipway_shared::disk::lock_file;
use slipway_shared::machine::{Creation, Phase};
use slipway_shared::settings::Settings;
use slipway_shared::stage::Stage;
use slipway_worker::collector::{self, Destination};
use slipway_worker::context::Context;
use slipway_worker::runner::Runner;

use crate::cli::RunArguments;
use crate::store::{self, Opened};
use crate::ui::Style;
use crate::ui::progress::Display;
use crate::ui::summary::Summary;
use crate::{Exit, usage};

/// Pull requests in progress for each slot: enough that one is always ready when a slot frees.
const WINDOW_PER_SLOT: usize = 4;
const TICK: Duration = Duration::from_millis(100);

pub async fn run(
    arguments: RunArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let (started, interrupted) = (Instant::now(), super::interruption()?);
    let (file, concurrency) = (arguments.campaign.load(&settings)?, arguments.concurrency.get());
    let folder = file.campaign_dir.join(&file.campaign.run_id);
    let _lock = lock(&folder)?;
    let context = store::embedded(&folder, settings)?;
    let (campaign, resumed) = begin(&context, file.campaign, concurrency).await?;

    let display = Arc::new(Display::start(style, campaign.clone(), resumed));
    let observer = display.clone();
    let runner = Runner::new(context.clone(), move |committed| observer.committed(committed));
    let supervise = async {
        let _stop_the_runner = runner.stopping.clone().drop_guard();
        tokio::select! {
            finished = watch(&context, &campaign.run_id, &display) => finished.map(|()| true),
            () = interrupted => Ok(false),
        }
    };
    let (worked, finished) = tokio::join!(runner.run(Stage::ALL, concurrency), supervise);
    display.clear();
    worked?;
    if !finished? {
        // What has been exported so far gets its manifest.
        collector::write_lists(&context, &campaign).await?;
        eprintln!("Interrupted. Nothing is lost: run the same command to resume.");
        return Ok(Exit::Interrupted);
    }
    let summary = Summary::read(&context, &campaign).await?;
    summary.print(style, Some(started.elapsed()));
    Ok(summary.exit())
}

fn lock(folder: &Path) -> anyhow::Result<File> {
    let lock = lock_file(&folder.join(store::RUN_LOCK));
    let lock =
        lock.map_err(|error| usage(format!("cannot write to {}: {error}", folder.display())))?;
    // The children of a killed run hold its lock for a moment.
    let is_free =
        (0..20).any(|_| lock.try_lock().inspect_err(|_| std::thread::sleep(TICK / 2)).is_ok());
    if !is_free {
        return Err(usage(format!("another `producer run` is working in {}", folder.display())));
    }
    lock.set_modified(SystemTime::now())?;
    Ok(lock)
}

/// Checks all that the campaign needs, then creates it, or picks it up where it stopped.
async fn begin(
    context: &Arc<Context>,
    given: Campaign,
    concurrency: usize,
) -> anyhow::Result<(Arc<Campaign>, bool)> {
    let (machine, run_id) = (&context.machine, given.run_id.clone());
    let stored = Opened::load(context.clone(), &run_id).await?;
    let mut campaign = stored.map_or(given.clone(), |stored| Campaign::clone(&stored.campaign));
    let profile = &mut campaign.rules.profile;
    let provider = context.provider(campaign.sandbox).map_err(usage)?;
    profile.base_image =
        Some(provider.settle_base_image(profile.base_image.as_deref()).await.map_err(usage)?);
    context.author(&campaign).map_err(usage)?;
    Destination::open(&campaign.output.destination).map_err(usage)?;

    let spec = context.artifacts.put(&run_id, &campaign).await?;
    let creation = machine.create(&given, spec, (concurrency * WINDOW_PER_SLOT) as u32).await?;
    match creation {
        Creation::Created => {}
        Creation::AlreadyThere => {
            machine.take_over(&run_id).await?;
            machine.retry(&run_id).await?;
        }
        Creation::Conflict => {
            return Err(usage(format!(
                "the campaign {run_id} was started from a different file; restore that, or choose another run_id"
            )));
        }
    }
    Ok((Arc::new(campaign), creation == Creation::AlreadyThere))
}

/// Sweeps and shows progress until the campaign has finished.
async fn watch(context: &Context, run_id: &str, display: &Display) -> anyhow::Result<()> {
    let machine = &context.machine;
    loop {
        machine.sweep(run_id).await?;
        display.update(&machine.progress(run_id).await?);
        if machine.campaign(run_id).await?.context("the campaign has vanished")?.phase
            == Phase::Finished
        {
            return Ok(());
        }
        tokio::time::sleep(TICK).await;
    }
}
