//! `producer enqueue`: hands a campaign to the fleet.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context as _;
use futures::future::try_join_all;
use serde_json::json;
use slipway_shared::data::{Campaign, Location, Settings, Stage};
use slipway_shared::queue::machine::{Creation, Offer, Phase, Progress, Reuse};
use slipway_shared::repos::git::Git;
use slipway_shared::support::fault::{Fault, blocking};
use slipway_worker::queue::runner::Runner;
use slipway_worker::queue::service::interruption;
use slipway_worker::work::context::Context;

use super::doctor::missing_offers;
use crate::cli::EnqueueArguments;
use crate::editions;
use crate::exit::Exit;
use crate::store::{self, Found};
use crate::ui::Style;
use crate::ui::progress::Display;
use crate::ui::summary::Summary;

const OPENING_WAIT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(300);

pub async fn run(
    arguments: EnqueueArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let (started, campaign) = (Instant::now(), arguments.campaign.load(&settings).await?.campaign);
    let context = store::fleet(settings)?;
    let (edition, mut notes) = edition_for(&context, &campaign, arguments.update).await?;
    let (campaign, existed) =
        create(&context, Campaign { run_id: edition, ..campaign }, arguments.update).await?;
    let run_id = &campaign.run_id;
    let display = Arc::new(Display::start(style, campaign.clone(), existed));
    let is_audited = campaign.rules.audit.is_some();
    for problem in missing_offers(&context.machine, is_audited, campaign.sandbox).await? {
        eprintln!("warning: {problem}; the campaign waits until there is one");
    }

    // The first repositories are expanded here, under leases like a worker's.
    let observer = display.clone();
    let runner = Runner::new(context.clone(), move |committed| observer.committed(committed))
        .leaving_denied_jobs_to_others();
    let follow = async {
        wait_for_the_opening(&context, run_id).await?;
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
        let mut text = format!("Enqueued. `producer status {run_id}` shows how it goes.");
        text.extend(notes.iter().map(|note| format!("\n{note}")));
        style.emit(
            text,
            json!({"event": "enqueued", "run_id": run_id, "created": !existed, "notes": notes}),
        );
        return Ok(Exit::Success);
    }
    let mut summary = Summary::read(&context, &campaign).await?;
    summary.notes.append(&mut notes);
    summary.print(style, Some(started.elapsed()));
    Ok(summary.exit())
}

/// The name to enqueue under, and what to tell the user of that.
async fn edition_for(
    context: &Arc<Context>,
    given: &Campaign,
    is_update: bool,
) -> anyhow::Result<(String, Vec<String>)> {
    let first = || Ok((given.run_id.clone(), Vec::new()));
    let Some(run_id) = store::latest_edition(&given.run_id, context.machine.campaigns().await?)
    else {
        return first();
    };
    let Some(latest) = Found::load(context, &run_id, None).await? else { return first() };
    let (is_same_file, is_over) =
        (latest.record.fingerprint == given.fingerprint, latest.record.phase == Phase::Finished);
    let note = match is_update {
        false if is_same_file => {
            editions::note_on(editions::new_pull_requests(&latest, given).await?)
        }
        false => return first(),
        true if is_same_file && !is_over => {
            Some("It has not ended yet, so no update was added.".into())
        }
        true if editions::is_outdated(&latest, given).await? => {
            return Ok((editions::after(&run_id), Vec::new()));
        }
        true if context.machine.progress(&run_id).await?.failed() > 0 => Some(format!(
            "Nothing is new, but {} failures were queued again.",
            context.machine.control(&run_id).retry().await?
        )),
        true => Some("Nothing is new.".into()),
    };
    Ok((run_id, Vec::from_iter(note)))
}

/// Gives a collector a moment to read the destination. After that, the workers expand the campaign.
async fn wait_for_the_opening(context: &Context, run_id: &str) -> anyhow::Result<()> {
    let (machine, started) = (&context.machine, Instant::now());
    loop {
        machine.scheduler(run_id).dispatch().await?;
        let is_opening = machine.campaign(run_id).await?.is_some_and(|record| record.is_opening);
        if !is_opening || started.elapsed() > OPENING_WAIT || !has_a_collector(context).await? {
            return Ok(());
        }
        tokio::time::sleep(POLL / 10).await;
    }
}

async fn has_a_collector(context: &Context) -> anyhow::Result<bool> {
    Ok(context.machine.limits().offers(Offer::Stage(Stage::Finish)).await? > 0)
}

/// Also says whether the campaign was there already. Until its one ledger write, it does not exist.
async fn create(
    context: &Arc<Context>,
    mut campaign: Campaign,
    is_update: bool,
) -> anyhow::Result<(Arc<Campaign>, bool)> {
    let run_id = campaign.run_id.clone();
    let mut created = false;
    if context.machine.campaign(&run_id).await?.is_none() {
        context.machine.broker().depth(Stage::Dispatch).await?;
        super::settle_default_image(&context.settings, &mut campaign)?;
        upload_clones(context, &mut campaign).await?;
        let definition = context.artifacts.put(&run_id, &campaign).await?;
        let reuse = match is_update {
            true => Reuse::TasksAndSkips,
            false if has_a_collector(context).await? => Reuse::Tasks,
            // Its workers may start without one.
            false => Reuse::Nothing,
        };
        created =
            context.machine.create(&campaign, definition, None, reuse).await? == Creation::Created;
    }
    let found =
        Found::load(context, &run_id, None).await?.context("the campaign has been removed")?;
    if found.record.fingerprint != campaign.fingerprint {
        return Err(super::name_taken(&run_id));
    }
    Ok((found.campaign().await?, !created))
}

/// Of several repositories, one that cannot be read fails alone, as it does in `producer run`.
async fn upload_clones(context: &Context, campaign: &mut Campaign) -> anyhow::Result<()> {
    let is_alone = campaign.repos.len() == 1;
    for repo in &mut campaign.repos {
        let Location::Clone(folder) = repo.location.clone() else { continue };
        let git_ref = std::mem::replace(&mut repo.git_ref, "HEAD".into());
        repo.location = match blocking(move || Git::open_clone(&folder)?.pack(&git_ref)).await {
            Ok(pack) => Location::Upload(pack.upload(&context.artifacts, &campaign.run_id).await?),
            Err(fault) if is_alone => return Err(fault.into()),
            Err(fault) => {
                eprintln!("warning: {} cannot be uploaded, and will fail: {fault}", repo.name);
                Location::Unreadable(fault.to_string())
            }
        };
    }
    Ok(())
}

async fn wait(context: &Context, run_id: &str, display: &Display) -> anyhow::Result<()> {
    let (mut shown, mut was_reachable) = (Progress::default(), true);
    loop {
        let machine = &context.machine;
        match async { Ok((machine.campaign(run_id).await?, machine.progress(run_id).await?)) }.await
        {
            Ok((record, progress)) => {
                display.follow(&shown, &progress);
                (shown, was_reachable) = (progress, true);
                let record = record.context("the campaign has been removed")?;
                if super::has_come_to_rest(&record, &shown) {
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
