//! What the `worker` and `collector` binaries share: start-up, the sweeper, and a graceful end.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use slipway_shared::data::{SandboxKind, Settings, Stage};
use slipway_shared::fleet;
use slipway_shared::metrics::fleet::FleetMetrics;
use slipway_shared::metrics::process;
use slipway_shared::queue::machine::{Machine, Offer, Outcome, Permit};
use slipway_shared::support::fault::{Fault, OrFault, Result};
use slipway_shared::support::{retry, telemetry};
use tokio::signal::unix::{SignalKind, signal};

use crate::cache;
use crate::queue::endpoints::{Endpoints, Life};
use crate::queue::runner::{Committed, Runner, Stages};
use crate::sandbox::{self, reaper};
use crate::work::context::Context;

const SWEEPS_PER_SEC: f64 = 1.0;
/// For handing jobs back, once the grace period is over.
const HAND_BACK_TIME: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Options {
    /// Jobs at once; for a worker, sandboxes at once [default: the number of cores]
    #[arg(long, short = 'j', value_name = "N", env = "SLIPWAY_CONCURRENCY")]
    concurrency: Option<NonZeroUsize>,
    /// After SIGTERM, how long running stages get before they are handed back
    #[arg(long, value_name = "SECONDS", default_value_t = 25, env = "SLIPWAY_GRACE_SEC")]
    grace_sec: u64,
    /// Serve /metrics, /healthz and /readyz here, such as 0.0.0.0:9464
    #[arg(long, value_name = "HOST:PORT", env = "SLIPWAY_METRICS_ADDR")]
    metrics_addr: Option<String>,
    /// Print a script of completions for this shell, and exit
    #[arg(long, value_name = "SHELL")]
    completions: Option<clap_complete::Shell>,
}

/// Listens from now on, and completes at the next Ctrl-C or SIGTERM.
pub fn interruption() -> Result<impl Future<Output = ()>> {
    let listen = |kind| signal(kind).or_permanent("listen for signals");
    let (mut interrupt, mut terminate) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Does the `work` of `stages` until a signal, then exits the process. An empty `sandboxes` means all
/// that work.
pub async fn main(
    work: Stages,
    stages: Vec<Stage>,
    sandboxes: Vec<SandboxKind>,
    options: Options,
) -> ! {
    telemetry::start_logging("warn,slipway=info,lapin=off");
    let ended = serve(work, stages, sandboxes, options).await;
    sandbox::finish_deleting().await;
    if let Err(fault) = &ended {
        // Its level may be off, and the cause of an exit must never be.
        if tracing::enabled!(tracing::Level::ERROR) {
            tracing::error!("{fault}");
        } else {
            eprintln!("error: {fault}");
        }
    }
    std::process::exit(if ended.is_ok() { 0 } else { 2 })
}

async fn serve(
    work: Stages,
    mut stages: Vec<Stage>,
    sandboxes: Vec<SandboxKind>,
    options: Options,
) -> Result<()> {
    let mut first_signal = std::pin::pin!(interruption()?);
    let concurrency = concurrency(options.concurrency);
    let settings = Settings::load()?;
    let (machine, artifacts) = fleet::connect(&settings)?;
    // Only collectors read the whole ledger at a scrape: they are few, and never scale to zero.
    let is_collector = stages.contains(&Stage::Export);
    let broker = is_collector.then(|| fleet::broker(&settings)).transpose()?;
    let whole_fleet = broker.map(|broker| {
        FleetMetrics::new(machine.clone(), broker, artifacts.clone(), settings.core_hour_usd)
    });
    process::start(if is_collector { "collector" } else { "worker" }, &stages);
    let endpoints = Endpoints::new(machine.clone(), whole_fleet);
    if let Some(address) = options.metrics_addr.as_deref().filter(|address| !address.is_empty()) {
        endpoints.listen(address).await?;
    }
    let mut context = Context::new(machine.clone(), artifacts, settings)?;
    let runs_sandboxes = stages.iter().any(|stage| stage.uses_sandbox());
    context.offered = if runs_sandboxes { usable(&context, sandboxes).await? } else { Vec::new() };

    let slots = std::iter::repeat_n(Offer::Slot, if runs_sandboxes { concurrency } else { 0 });
    let sandboxes = context.offered.iter().copied().map(Offer::Sandbox);
    let offers =
        Vec::from_iter(stages.iter().copied().map(Offer::Stage).chain(sandboxes).chain(slots));
    let permits = tokio::select! {
        permits = join(&machine, &offers) => permits?,
        () = &mut first_signal => return Ok(()),
    };
    endpoints.enter(Life::Working);
    let names = |all: Vec<String>| all.join(",");
    tracing::info!(
        stages = names(stages.iter().map(Stage::to_string).collect()),
        sandboxes = names(context.offered.iter().map(SandboxKind::to_string).collect()),
        concurrency,
        "ready"
    );

    // Every process dispatches and sweeps, so that no campaign depends on any one of them.
    stages.push(Stage::Dispatch);
    let runner = Runner::new(Arc::new(context), log).doing(work);
    let wind_down = async {
        first_signal.await;
        endpoints.enter(Life::Draining);
        tracing::info!(grace_sec = options.grace_sec, "draining");
        runner.draining.cancel();
        let _ = tokio::time::timeout(Duration::from_secs(options.grace_sec), interruption()?).await;
        runner.stopping.cancel();
        tokio::time::sleep(HAND_BACK_TIME).await;
        Ok(())
    };
    let ended = tokio::select! {
        drained = runner.run(&stages, concurrency) => drained,
        abandoned = wind_down => abandoned,
        never = sweep(&machine) => match never {},
        never = cache::keep_within_limit(&runner.context.settings) => match never {},
        never = reap(&runner.context) => match never {},
    };
    let given_back = join_all(permits.into_iter().map(Permit::give_back));
    let _ = tokio::time::timeout(HAND_BACK_TIME / 3, given_back).await;
    ended
}

/// The sandboxes that this worker offers. Those asked for by name must work.
async fn usable(context: &Context, named: Vec<SandboxKind>) -> Result<Vec<SandboxKind>> {
    let (mut usable, mut complaint) = (Vec::new(), None);
    for &kind in if named.is_empty() { SandboxKind::ALL } else { &named } {
        match async { context.provider(kind)?.check(None).await }.await {
            Ok(()) => usable.push(kind),
            // A provider that is only having trouble will be back.
            Err(Fault::Transient(_) | Fault::Busy(..)) if kind != SandboxKind::Docker => {
                usable.push(kind)
            }
            Err(fault) if !named.is_empty() => return Err(fault),
            Err(fault) if kind == context.settings.sandbox => complaint = Some(fault),
            Err(fault) => tracing::debug!(%kind, %fault, "a sandbox is not offered"),
        }
    }
    match complaint {
        Some(fault) if usable.is_empty() || context.settings.sandbox != SandboxKind::Local => {
            Err(fault)
        }
        _ => Ok(usable),
    }
}

/// Waits for services that are not up yet, but gives up on a refused login.
async fn join(machine: &Machine, offers: &[Offer]) -> Result<Vec<Permit>> {
    let join = || async {
        machine.broker().depth(Stage::Dispatch).await?;
        try_join_all(offers.iter().map(|offer| machine.limits().offer(*offer))).await
    };
    Ok(retry::through_outage(join).await?.into_iter().flatten().collect())
}

/// All processes try, and the fleet's rate limit picks one each time.
async fn sweep(machine: &Machine) -> std::convert::Infallible {
    loop {
        tokio::time::sleep(retry::jittered(Duration::from_secs_f64(1.0 / SWEEPS_PER_SEC))).await;
        if machine.limits().try_request("sweep", SWEEPS_PER_SEC).await != Ok(true) {
            continue;
        }
        for campaign in machine.campaigns().await.unwrap_or_default() {
            if let Err(fault) = machine.scheduler(&campaign).sweep().await {
                tracing::warn!(campaign, %fault, "a sweep failed");
            }
        }
    }
}

/// Once a lease, one worker looks over each provider.
async fn reap(context: &Context) -> std::convert::Infallible {
    let (machine, interval) = (&context.machine, context.machine.timing().lease);
    loop {
        for &kind in &context.offered {
            let (turn, rate) = (format!("reap:{kind}"), 1.0 / interval.as_secs_f64());
            let reap = async { reaper::reap(machine, &*context.provider(kind)?).await };
            if machine.limits().try_request(&turn, rate).await == Ok(true)
                && let Err(fault) = reap.await
            {
                tracing::warn!(%kind, %fault, "sandboxes could not be reaped");
            }
        }
        tokio::time::sleep(retry::jittered(interval / 2)).await;
    }
}

fn log(Committed { outcome, job, .. }: Committed) {
    match outcome {
        Outcome::Passed(_) => tracing::info!("passed"),
        Outcome::Skipped(skip, _) => tracing::info!(reason = %skip.reason, "skipped"),
        Outcome::Revised(revise, _) => {
            tracing::info!(to = %revise.to, reason = %revise.evidence.reason, state = job.state(), "revised")
        }
        Outcome::Deferred(wait) => tracing::debug!(?wait, "deferred"),
        Outcome::Faulted(Fault::Denied(problem)) => {
            tracing::error!(problem, "the campaign is paused")
        }
        Outcome::Faulted(fault) => {
            tracing::warn!(fault = ?fault.to_string(), state = job.state(), "faulted")
        }
    }
}

/// The number of cores, unless the user has given one.
pub fn concurrency(given: Option<NonZeroUsize>) -> usize {
    given.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
}
