//! The two programs of a fleet. Each is installed under two names.

pub mod collector;
pub mod worker;

use clap::Parser;

fn command<Cli: Parser>(name: &'static str) -> clap::Command {
    Cli::command().name(name)
}

/// Exits on bad usage, and after `--help`.
fn parse<Cli: Parser>(name: &'static str) -> Cli {
    Cli::from_arg_matches(&command::<Cli>(name).get_matches()).unwrap_or_else(|error| error.exit())
}
