//! `producer`: runs campaigns, and shows what came of them.

mod audit_file;
mod catalogue;
mod cli;
mod commands;
mod dataset;
mod editions;
mod estimate;
mod exit;
mod failed;
mod predictions;
mod report;
mod scores;
mod service;
mod store;
mod subject;
mod tasks;
mod ui;

use std::time::Duration;

use slipway_shared::data::Settings;
use slipway_shared::support::fault::Fault;
use slipway_worker::{cache, programs};

use cli::{Cli, Command};
use commands::control::{Action, steer};
use exit::{Exit, Usage, usage};

#[tokio::main]
pub async fn start() {
    let name = programs::name_called(["producer", "slipway"]);
    let cli = cli::parse(name);
    slipway_shared::support::telemetry::start_logging("warn,lapin=off");
    let exit = run_within_cache_limit(cli, name).await.unwrap_or_else(|error| {
        eprintln!("error: {}", slipway_recipes::text::printable(&format!("{error:#}")));
        let needs_mending =
            error.is::<Usage>() || matches!(error.downcast_ref(), Some(Fault::Denied(_)));
        if needs_mending { Exit::BadUsage } else { Exit::SomethingFailed }
    });
    slipway_worker::sandbox::finish_deleting().await;
    // Returning would wait for any git fetch that was still running.
    std::process::exit(exit as i32);
}

async fn run_within_cache_limit(cli: Cli, name: &'static str) -> anyhow::Result<Exit> {
    if !cli.command.may_fill_the_cache() {
        return run(cli, name).await;
    }
    let settings = Settings::load().map_err(usage)?;
    let ended = tokio::select! {
        ended = run(cli, name) => ended,
        never = cache::keep_within_limit(&settings) => match never {},
    };
    cache::trim(&settings, Duration::ZERO).await;
    ended
}

async fn run(cli: Cli, name: &'static str) -> anyhow::Result<Exit> {
    // Not every command needs them: a shell asks for its completions at each start.
    let settings = || Settings::load().map_err(usage);
    let style = ui::Style::choose(cli.json, cli.no_ui);
    match cli.command {
        Command::Init(arguments) => commands::init::run(arguments, settings()?, style),
        Command::Run(arguments) => commands::run::run(arguments, settings()?, style).await,
        Command::Enqueue(arguments) => commands::enqueue::run(arguments, settings()?, style).await,
        Command::Plan(arguments) => commands::plan::run(arguments, settings()?, style).await,
        Command::Status(arguments) => commands::status::run(arguments, settings()?, style).await,
        Command::Explain(arguments) => commands::explain::run(arguments, settings()?, style).await,
        Command::Report(arguments) => commands::report::run(arguments, settings()?, style).await,
        Command::Pause(selector) => steer(Action::Pause, selector, settings()?, style).await,
        Command::Resume(cli::ResumeArguments { campaign, budget }) => {
            steer(Action::Resume(budget), campaign, settings()?, style).await
        }
        Command::Cancel(selector) => steer(Action::Cancel, selector, settings()?, style).await,
        Command::Retry(selector) => steer(Action::Retry, selector, settings()?, style).await,
        Command::Remove(selector) => commands::control::remove(selector, settings()?, style).await,
        Command::List(arguments) => commands::list::run(arguments, settings()?, style).await,
        Command::Export(arguments) => commands::export::run(arguments, settings()?, style).await,
        Command::Doctor(arguments) => commands::doctor::run(arguments, settings()?, style).await,
        Command::Verify(arguments) => commands::verify::run(arguments, settings()?, style).await,
        Command::Audit(arguments) => commands::audit::run(arguments, settings()?, style).await,
        Command::Grade(arguments) => commands::grade::run(arguments, settings()?, style).await,
        Command::Shell(arguments) => commands::shell::run(arguments, settings()?).await,
        Command::Serve(arguments) => commands::serve::run(arguments, settings()?, style).await,
        Command::Solve(arguments) => commands::solve::run(arguments, settings()?, style).await,
        Command::Dataset(command) => commands::dataset::run(command, settings()?, style).await,
        Command::Images(cli::Images::Push(arguments)) => {
            commands::images::push(arguments, settings()?, style).await
        }
        Command::Cache(arguments) => commands::cache::run(arguments, settings()?, style).await,
        Command::Completions { shell } => programs::print_completions(shell, cli::command(name)),
    }
}
