//! A folder or a bucket of tasks, with the lists that describe them. It may outlive every campaign
//! that wrote to it, so it alone says what has been settled.

mod bucket;
mod folder;
mod lines;
mod listing;
mod lists;
mod manifest;
mod parquet_file;
mod store;
mod tables;

use std::io::Read;
use std::ops::Deref;
use std::path::Path;

use serde::de::DeserializeOwned;
use slipway_shared::data::campaign::Output;
use slipway_shared::data::settings::Settings;
use slipway_shared::support::fault::{OrFault, Result};

pub use lines::{FAILURE, Listed, NoTask, Rejection, change_of, lines_of, listed_in};
pub use listing::{Listing, Slot};
pub use lists::{Drafted, List, Lists};
pub use manifest::{Fallback, ManifestEntry, manifest_digest};
pub use store::{Condition, Store};
pub use tables::Tables;

pub const MANIFEST: &str = "manifest.jsonl";
pub const SKIPS: &str = "skips.jsonl";
pub const FAILURES: &str = "failures.jsonl";
pub const REJECTED: &str = "rejected.jsonl";
pub const SWE_BENCH: &str = "swe-bench.jsonl";
pub const AUDITS: &str = "audits";
/// Holds the tasks that have left the manifest, since an edit of one may exist nowhere else.
pub const SET_ASIDE: &str = "set-aside";

pub struct Destination(Box<dyn Store>);

impl Deref for Destination {
    type Target = dyn Store;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Destination {
    pub fn folder(path: &Path) -> Self {
        Self(Box::new(folder::Folder::at(path.into())))
    }

    /// A folder's path, or an `s3://` URL.
    pub fn at(place: &str) -> Result<Self> {
        Ok(match place.starts_with("s3://") {
            true => Self(Box::new(bucket::Bucket::open(place)?)),
            false => Self::folder(Path::new(place)),
        })
    }

    /// A campaign's, as a collector with these settings sees it.
    pub fn of(output: &Output, settings: &Settings) -> Result<Self> {
        match output.destination.starts_with("s3://") {
            true => Self::at(&output.destination),
            false => Ok(Self::folder(&folder::place(output, settings.export_root.as_deref())?)),
        }
    }

    /// The lines of a list that can be read as `T`, each with its text.
    pub async fn lines<T: DeserializeOwned>(
        &self,
        list: &str,
    ) -> Result<impl Iterator<Item = (T, String)> + Send + use<T>> {
        Ok(self
            .open(list)
            .await?
            .into_iter()
            .flat_map(|file| lines_of(std::io::BufReader::new(file))))
    }

    pub async fn text(&self, path: &str) -> Result<Option<String>> {
        let (Some(mut file), mut bytes) = (self.open(path).await?, Vec::new()) else {
            return Ok(None);
        };
        file.read_to_end(&mut bytes).or_transient(format_args!("read {path}"))?;
        Ok(Some(String::from_utf8_lossy(&bytes).into()))
    }
}
