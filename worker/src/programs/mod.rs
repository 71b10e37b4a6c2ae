//! The two programs of a fleet. Each is installed under two names.

pub mod collector;
pub mod worker;

use std::io::{ErrorKind, Write};

use clap::Parser;
use clap_complete::Shell;

/// Which of its names a program was started by, even through a link. The first, if by neither.
pub fn name_called(names: [&'static str; 2]) -> &'static str {
    let called = std::path::PathBuf::from(std::env::args_os().next().unwrap_or_default());
    names.into_iter().find(|name| called.ends_with(name)).unwrap_or(names[0])
}

/// Prints a script that completes the command in a shell, and exits.
pub fn print_completions(shell: Shell, mut command: clap::Command) -> ! {
    // Into memory first, because the generator panics if a write fails.
    let (name, mut script) = (command.get_name().to_owned(), Vec::new());
    clap_complete::generate(shell, &mut command, name, &mut script);
    let error = std::io::stdout().write_all(&script).err();
    std::process::exit(error.is_some_and(|error| error.kind() != ErrorKind::BrokenPipe).into())
}

/// Exits on bad usage, and after `--help` or `--completions`.
fn parse<Cli: Parser>(names: [&'static str; 2]) -> Cli {
    let command = || Cli::command().name(name_called(names));
    let matches = command().get_matches();
    if let Some(shell) = matches.get_one("completions") {
        print_completions(*shell, command())
    }
    Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}
