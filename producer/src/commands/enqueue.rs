//! `producer enqueue`: hands a campaign to the fleet.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context as _;
use futures::future::try_join_all;
use serde_json::json;
use slipway_shared::campaign::{Campaign, Location};
use slipway_shared::fault::Fault;
use slipway_shared::git::Git;
use slipway_shared::machine::{Creation, Offer, Progress};
use slipway_shared::settings::Settings;
use slipway_shared::stage::Stage;
use slipway_worker::context::Context;
use slipway_worker::runner::Runner;
use slipway_worker::service::interruption;

use super::doctor::missing_offers;
use crate::cli::EnqueueArguments;
use crate::exit::Exit;
use crate::store::{self, Found};
use crate::ui::Style;
use crate::ui::progress::Display;
use crate::ui::summary::Summary;

const POLL: Duration = Duration::from_millis(300);

pub async fn run(
    arguments: EnqueueArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let (started, campaign) = (Instant::now(), arguments.campaign.load(&settings)?.campaign);
    let context = store::fleet(settings)?;
    let (campaign, existed) = create(&context, campaign).await?;
    let run_id = &campaign.run_id;
    let display = Arc::new(Display::start(style, campaign.clone(), existed));
    let needs = campaign.stages().chain([Stage::Export]).map(Offer::Stage);
    for problem in
        missing_offers(&context.machine, needs.chain([Offer::Sandbox(campaign.sandbox)])).await?
    {
        eprintln!("warning: {problem}; the campaign waits until there is one");
    }

    // The first repositories are expanded here, under leases like a worker's.
    let observer = display.clone();
    let runner = Runner::new(context.clone(), move |committed| observer.committed(committed))
        .leaving_denied_jobs_to_others();
    let follow = async {
        context.machine.scheduler(run_id).dispatch().await?;
        let expansions = context.machine.scheduler(run_id).open_expansions().await?;
        try_join_all(expansions.iter().map(|message| runner.handle(message))).await?;
        context.machine.scheduler(run_id).dispatch().await?;
        if arguments.wait { wait(&context, run_id, &display).await } else { Ok(()) }
    };
    let interrupted = interruption()?;
    tokio::select! {
        followed = follow => followed?,
        () = interrupted => {
            display.clear();
            eprintln!("The fleet goes on with {run_id}; `producer cancel {run_id}` stops it.");
            return Ok(Exit::Interrupted);
        }
    }
    display.clear();
    if !arguments.wait {
        let text = format!("Enqueued. `producer status {run_id}` shows how it goes.");
        style.emit(text, json!({"event": "enqueued", "run_id": run_id, "created": !existed}));
        return Ok(Exit::Success);
    }
    let summary = Summary::read(&context, &campaign).await?;
    summary.print(style, Some(started.elapsed()));
    Ok(summary.exit())
}

/// Also says whether the campaign was there already. Until its one ledger write, it does not exist.
async fn create(
    context: &Arc<Context>,
    mut campaign: Campaign,
) -> anyhow::Result<(Arc<Campaign>, bool)> {
    let run_id = campaign.run_id.clone();
    let mut created = false;
    if context.machine.campaign(&run_id).await?.is_none() {
        context.machine.broker().depth(Stage::Dispatch).await?;
        super::settle_default_image(&context.settings, &mut campaign)?;
        for repo in &mut campaign.repos {
            if let Location::Clone(folder) = &repo.location {
                let git_ref = std::mem::replace(&mut repo.git_ref, "HEAD".into());
                repo.location = Location::Upload(
                    Git::open_clone(folder)?.upload(git_ref, &context.artifacts, &run_id).await?,
                );
            }
        }
        let spec = context.artifacts.put(&run_id, &campaign).await?;
        created = context.machine.create(&campaign, spec, None).await? == Creation::Created;
    }
    let found =
        Found::load(context, &run_id, None).await?.context("the campaign has been removed")?;
    if found.record.fingerprint != campaign.fingerprint {
        return Err(super::name_taken(&run_id));
    }
    Ok((found.campaign().await?, !created))
}

async fn wait(context: &Context, run_id: &str, display: &Display) -> anyhow::Result<()> {
    let (mut shown, mut was_reachable) = (Progress::default(), true);
    loop {
        match async {
            Ok((context.machine.campaign(run_id).await?, context.machine.progress(run_id).await?))
        }
        .await
        {
            Ok((record, progress)) => {
                display.follow(&shown, &progress);
                (shown, was_reachable) = (progress, true);
                if super::has_come_to_rest(
                    &record.context("the campaign has been removed")?,
                    &shown,
                ) {
                    return Ok(());
                }
            }
            Err(Fault::Transient(problem)) if std::mem::take(&mut was_reachable) => {
                eprintln!("warning: {problem}; still waiting")
            }
            Err(Fault::Transient(_)) => {}
            Err(fault) => return Err(fault.into()),
        }
        tokio::time::sleep(POLL).await;
    }
}
