//! `producer`: runs campaigns, and shows what came of them.

mod audit_file;
mod cli;
mod commands;
mod exit;
mod predictions;
mod report;
mod store;
mod ui;

use cli::{Cli, Command};
use commands::control::{Action, steer};
use exit::{Exit, Usage, usage};

#[tokio::main]
async fn main() {
    let cli = cli::parse();
    slipway_shared::telemetry::start_logging("warn,lapin=off");
    let exit = run(cli).await.unwrap_or_else(|error| {
        eprintln!("error: {}", slipway_recipes::text::printable(&format!("{error:#}")));
        if error.is::<Usage>() { Exit::BadUsage } else { Exit::SomethingFailed }
    });
    slipway_worker::sandbox::finish_deleting().await;
    // Returning would wait for any git fetch that was still running.
    std::process::exit(exit as i32);
}

async fn run(cli: Cli) -> anyhow::Result<Exit> {
    // Not every command needs them: a shell asks for its completions at each start.
    let settings = || slipway_shared::settings::Settings::load().map_err(usage);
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
        Command::Resume(arguments) => {
            steer(
                Action::Resume(arguments.budget.budget_usd),
                arguments.campaign,
                settings()?,
                style,
            )
            .await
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
        Command::Completions { shell } => commands::completions::run(shell),
    }
}
