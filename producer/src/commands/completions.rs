//! `producer completions`: a script that completes commands and flags in a shell.

use std::io::{ErrorKind, Write};

use clap_complete::Shell;

use crate::cli;
use crate::exit::Exit;

pub fn run(shell: Shell, name: &'static str) -> anyhow::Result<Exit> {
    // Into memory first, because the generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli::command(name), name, &mut script);
    match std::io::stdout().write_all(&script) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(Exit::Success),
    }
}
