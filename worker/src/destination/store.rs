//! What a folder and a bucket have in common.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use slipway_recipes::digest::Digest;
use slipway_recipes::tree::FileTree;
use slipway_shared::support::fault::{OrFault, Result};

/// Holds what was in the way, or has left the manifest, and may exist nowhere else.
pub const SET_ASIDE: &str = "set-aside";

/// Whether a destination holds the task that a digest names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Whole,
    /// It is not there, or a file that every task needs is empty, as after a power cut.
    Absent,
    /// It has been edited, has lost a file, or is another version.
    Changed,
    /// It lies in a bucket, with nothing to check it by.
    Unknown,
}

/// Every write is safe to repeat, and to run beside another collector's. Nothing is created before
/// the first.
#[async_trait]
pub trait Store: Send + Sync {
    /// The opposite of [`Condition::Absent`], which costs less to find out.
    async fn has_task(&self, name: &str) -> Result<bool>;
    async fn condition(&self, name: &str, digest: &str) -> Result<Condition>;
    async fn read_task(&self, name: &str) -> Result<FileTree>;
    /// `None` for a bucket.
    fn local_path(&self) -> Option<&Path> {
        None
    }
    /// What a reader would find, had `files` been written.
    fn as_stored(&self, files: &FileTree) -> FileTree;
    /// Makes `files` the task, or with none removes it. It is not a task to Harbor until it is whole.
    /// What was there is deleted only if it is the task that `replacing` names, and otherwise set
    /// aside. Gives the place that it was moved to.
    async fn replace_task(
        &self,
        name: &str,
        files: Option<FileTree>,
        replacing: Option<&str>,
    ) -> Result<Option<String>>;
    /// Writes a file whole, over whatever is there.
    async fn put_file(&self, path: &str, content: Vec<u8>) -> Result<()>;
    async fn remove_file(&self, path: &str) -> Result<()>;
    /// The paths of the files in a folder.
    async fn files_in(&self, folder: &str) -> Result<Vec<String>>;
    /// A local file in which to draft a list.
    fn draft(&self, path: &str) -> Result<PathBuf>;
    async fn publish(&self, path: &str) -> Result<()>;
    /// A text that changes whenever the published list does. `None` if there is none.
    async fn version(&self, path: &str) -> Result<Option<String>>;
    /// Publishes a draft unless the list's version has changed, and says whether it did.
    async fn publish_over(&self, path: &str, version: Option<String>) -> Result<bool>;
    /// A published file as it is now, if there is one.
    async fn open(&self, path: &str) -> Result<Option<File>>;
}

/// The places for a task that is set aside, of which the first free one is taken.
pub fn places_aside(name: &str) -> impl Iterator<Item = String> + use<> {
    let first = format!("{SET_ASIDE}/{name}");
    (1..).map(move |n| if n == 1 { first.clone() } else { format!("{first}.{n}") })
}

/// A hash of a file of any size.
pub(super) fn digest_of(file: File) -> Result<Digest> {
    let mut failure = None;
    let lines = BufReader::new(file).split(b'\n');
    let digest =
        Digest::of_parts(lines.map_while(|line| line.map_err(|error| failure = Some(error)).ok()));
    failure.map_or(Ok(digest), Err).or_transient("read a file")
}
