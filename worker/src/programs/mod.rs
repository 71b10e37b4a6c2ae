//! The two programs of a fleet. Each is installed under two names.

pub mod collector;
pub mod worker;

use clap::Parser;

/// Which of its names a program was started by, even through a link. The first, if by neither.
pub fn name_called(names: [&'static str; 2]) -> &'static str {
    let called = std::path::PathBuf::from(std::env::args_os().next().unwrap_or_default());
    names.into_iter().find(|name| called.ends_with(name)).unwrap_or(names[0])
}

fn command<Cli: Parser>(name: &'static str) -> clap::Command {
    Cli::command().name(name)
}

/// Exits on bad usage, and after `--help`.
fn parse<Cli: Parser>(name: &'static str) -> Cli {
    Cli::from_arg_matches(&command::<Cli>(name).get_matches()).unwrap_or_else(|error| error.exit())
}
