//! The folder that tasks are exported to. Whatever is written appears whole, by a rename.

use std::fs;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use slipway_recipes::tree::FileTree;
use slipway_shared::disk::{Scratch, read_tree, write_tree};
use slipway_shared::fault::{OrFault, Result, blocking};

const STAGING: &str = ".staging";

pub struct Destination {
    folder: PathBuf,
    /// On the same file system as `folder`. Only `None` while it is being dropped.
    staging: Option<Scratch>,
}

/// A JSON-lines file that is being written, and is not yet in its place.
pub struct List {
    name: &'static str,
    file: BufWriter<fs::File>,
}

impl Destination {
    pub fn open(folder: &str) -> Result<Self> {
        let folder = PathBuf::from(folder);
        let create = || {
            fs::create_dir_all(folder.join("tasks"))?;
            // Another writer may remove the empty staging folder at just the wrong moment.
            let staging = || Scratch::create_in(&folder.join(STAGING));
            staging().or_else(|_| staging()).or_else(|_| staging())
        };
        let staging = create().or_transient(format_args!("write to {}", folder.display()))?;
        Ok(Self { folder, staging: Some(staging) })
    }

    pub async fn has_task(&self, name: &str) -> Result<bool> {
        self.task(name).join("task.toml").try_exists().or_transient("look for a task")
    }

    /// Safe to repeat, and to run beside another writer of the same task.
    pub async fn put_task(&self, name: &str, files: FileTree) -> Result<()> {
        let (place, new, old) =
            (self.task(name), self.staged(name), self.staged(&format!("{name}.old")));
        blocking(move || {
            let is_there = || read_tree(&place).is_ok_and(|found| found == files);
            let replace = || {
                write_tree(&new, &files)?;
                if place.exists() && !is_there() {
                    fs::rename(&place, &old)?;
                }
                fs::rename(&new, &place)
            };
            match is_there() {
                true => Ok(()),
                false => replace().or_else(|error| if is_there() { Ok(()) } else { Err(error) }),
            }
            .or_transient(format_args!("write {}", place.display()))
        })
        .await
    }

    pub fn list(&self, name: &'static str) -> Result<List> {
        let file =
            fs::File::create(self.staged(name)).or_transient(format_args!("write {name}"))?;
        Ok(List { name, file: BufWriter::new(file) })
    }

    pub async fn publish(&self, mut list: List) -> Result<()> {
        let mut publish = || {
            list.file.flush()?;
            list.file.get_ref().sync_all()?;
            fs::rename(self.staged(list.name), self.folder.join(list.name))
        };
        publish().or_transient(format_args!("write {}", list.name))
    }

    /// The lines of a published list; none if there is no such list.
    pub async fn lines(&self, name: &str) -> Result<impl Iterator<Item = String> + use<>> {
        let file = match fs::File::open(self.folder.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            opened => Some(opened.or_transient(format_args!("read {name}"))?),
        };
        Ok(file.into_iter().flat_map(|file| BufReader::new(file).lines().map_while(io::Result::ok)))
    }

    fn task(&self, name: &str) -> PathBuf {
        self.folder.join("tasks").join(name)
    }

    fn staged(&self, name: &str) -> PathBuf {
        self.staging.as_ref().map_or(Path::new(STAGING), Scratch::path).join(name)
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        self.staging = None;
        let _ = fs::remove_dir(self.folder.join(STAGING));
    }
}

impl List {
    pub fn add(&mut self, entry: &impl Serialize) -> Result<()> {
        self.add_line(&serde_json::to_string(entry).or_permanent("write JSON")?)
    }

    pub fn add_line(&mut self, line: &str) -> Result<()> {
        writeln!(self.file, "{line}").or_transient(format_args!("write {}", self.name))
    }
}
