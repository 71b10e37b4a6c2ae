//! Opening a destination, and reading the files at its root.

use std::io::{BufRead, BufReader, Read};
use std::ops::Deref;
use std::path::Path;

use serde::de::DeserializeOwned;
use slipway_recipes::text::decode;
use slipway_shared::data::{Output, Settings};
use slipway_shared::support::fault::{OrFault, Result};

use super::bucket::Bucket;
use super::folder::{self, Folder};
use super::store::Store;

pub const MANIFEST: &str = "manifest.jsonl";
pub const SKIPS: &str = "skips.jsonl";
pub const FAILURES: &str = "failures.jsonl";
pub const REJECTED: &str = "rejected.jsonl";
pub const SWE_BENCH: &str = "swe-bench.jsonl";
pub const AUDITS: &str = "audits";
/// Holds the tasks that have left the manifest, since an edit of one may exist nowhere else.
pub const SET_ASIDE: &str = "set-aside";

/// Where a task's audit is kept.
pub fn audit_file(task: &str) -> String {
    format!("{AUDITS}/{task}.json")
}

pub struct Destination(Box<dyn Store>);

impl Deref for Destination {
    type Target = dyn Store;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Destination {
    pub fn folder(path: &Path) -> Self {
        Self(Box::new(Folder::at(path.into())))
    }

    /// A folder's path, or an `s3://` URL.
    pub fn at(place: &str) -> Result<Self> {
        Ok(match place.starts_with("s3://") {
            true => Self(Box::new(Bucket::open(place)?)),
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

    /// The lines of a list that can be read as `T`.
    pub async fn lines<T: DeserializeOwned>(
        &self,
        list: &str,
    ) -> Result<impl Iterator<Item = T> + Send + use<T>> {
        Ok(self.texts(list).await?.filter_map(|text| serde_json::from_str(&text).ok()))
    }

    /// Every line of a list, without what an editor may have put around it.
    pub(super) async fn texts(
        &self,
        list: &str,
    ) -> Result<impl Iterator<Item = String> + Send + use<>> {
        let lines =
            self.open(list).await?.into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
        Ok(lines.map_while(std::io::Result::ok).map(|line| decode(&line).trim().into()))
    }

    pub async fn text(&self, path: &str) -> Result<Option<String>> {
        let (Some(mut file), mut bytes) = (self.open(path).await?, Vec::new()) else {
            return Ok(None);
        };
        file.read_to_end(&mut bytes).or_transient(format_args!("read {path}"))?;
        Ok(Some(String::from_utf8_lossy(&bytes).into()))
    }
}
