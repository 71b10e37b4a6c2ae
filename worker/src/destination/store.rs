//! What a folder and a bucket have in common.

use std::fs::File;
use std::path::PathBuf;

use async_trait::async_trait;
use slipway_recipes::tree::FileTree;
use slipway_shared::support::fault::Result;

/// Whether a destination holds the task that a digest names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Whole,
    /// It is not there, or lacks a file that every task has.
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
    /// Whether every file that is there is just as in `files`.
    async fn holds_only_part_of(&self, name: &str, files: &FileTree) -> Result<bool>;
    /// A task is not a task to Harbor until it is whole.
    async fn put_task(&self, name: &str, files: FileTree) -> Result<()>;
    /// Moves a task from `tasks` to `folder`, if it is there.
    async fn move_task(&self, name: &str, folder: &str) -> Result<()>;
    /// Writes a small file whole, by its path in the destination.
    async fn put_file(&self, path: &str, text: String) -> Result<()>;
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
