//! Drafting one file of a destination, line by line.

use std::fs::File;
use std::io::{BufWriter, Write};

use serde::Serialize;
use slipway_shared::support::fault::{OrFault, Result};

use super::root::Destination;

pub struct List {
    pub(super) name: &'static str,
    file: BufWriter<File>,
}

impl List {
    pub fn start(destination: &Destination, name: &'static str) -> Result<Self> {
        let file =
            File::create(destination.draft(name)?).or_transient(format_args!("write {name}"))?;
        Ok(Self { name, file: BufWriter::new(file) })
    }

    pub fn add(&mut self, entry: &impl Serialize) -> Result<()> {
        self.add_line(&serde_json::to_string(entry).or_permanent("write JSON")?)
    }

    pub(crate) fn add_line(&mut self, line: &str) -> Result<()> {
        writeln!(self.file, "{line}").or_transient(format_args!("write {}", self.name))
    }

    pub fn close(mut self) -> Result<()> {
        self.file
            .flush()
            .and_then(|()| self.file.get_ref().sync_all())
            .or_transient(format_args!("write {}", self.name))
    }
}
