//! Opening a destination, and reading the files at its root.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::ops::Deref;
use std::path::Path;

use serde::de::DeserializeOwned;
use slipway_recipes::text::decode;
use slipway_shared::data::{Output, Settings};
use slipway_shared::support::fault::{Fault, OrFault, Result};
use tokio::sync::OnceCell;

use super::bucket::Bucket;
use super::folder::{self, Folder};
use super::store::Store;

pub const MANIFEST: &str = "manifest.jsonl";
pub const SKIPS: &str = "skips.jsonl";
pub const FAILURES: &str = "failures.jsonl";
pub const REJECTED: &str = "rejected.jsonl";
pub const SWE_BENCH: &str = "swe-bench.jsonl";
/// Marks a folder as a dataset, and says how it was split.
pub const BUILD: &str = "build.json";
pub const DROPPED: &str = "dropped.jsonl";
pub const AUDITS: &str = "audits";
pub const DATASET: &str = "dataset.toml";
pub const SPLITS: &str = "splits";
pub const HELD: &str = "held";

/// Where a task's audit is kept.
pub fn audit_file(task: &str) -> String {
    format!("{AUDITS}/{task}.json")
}

pub struct Destination {
    store: Box<dyn Store>,
    /// As the user names it.
    pub(super) place: String,
    /// Set once its files are known to have their receipts.
    pub(super) has_receipts: OnceCell<()>,
}

impl Deref for Destination {
    type Target = dyn Store;

    fn deref(&self) -> &Self::Target {
        &*self.store
    }
}

impl Destination {
    pub fn folder(path: &Path) -> Self {
        Self::new(Folder::at(path.into()), &path.display().to_string())
    }

    fn new(store: impl Store + 'static, place: &str) -> Self {
        Self {
            store: Box::new(store),
            place: place.trim_end_matches('/').into(),
            has_receipts: OnceCell::new(),
        }
    }

    /// A folder's path, or an `s3://` URL.
    pub fn at(place: &str) -> Result<Self> {
        Ok(match place.starts_with("s3://") {
            true => Self::new(Bucket::open(place)?, place),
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

    /// Each line of a list. One that cannot be read is an error, since writing the list again would lose it.
    pub async fn lines<T: DeserializeOwned>(
        &self,
        list: &str,
    ) -> Result<impl Iterator<Item = Result<T>> + Send + use<T>> {
        let path = format!("{}/{list}", self.place);
        let lines = self.texts(list).await?.zip(1..).filter(|(text, _)| text != &Ok(String::new()));
        Ok(lines.map(move |(text, number)| parse_line(&text?, &path, number)))
    }

    /// Every line of a list, without what an editor may have put around it.
    pub(super) async fn texts(
        &self,
        list: &str,
    ) -> Result<impl Iterator<Item = Result<String>> + Send + use<>> {
        Ok(self.open(list).await?.into_iter().flat_map(texts_of))
    }

    pub async fn text(&self, path: &str) -> Result<Option<String>> {
        Ok(self.bytes(path).await?.map(|bytes| String::from_utf8_lossy(&bytes).into()))
    }

    pub async fn bytes(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let (Some(mut file), mut bytes) = (self.open(path).await?, Vec::new()) else {
            return Ok(None);
        };
        file.read_to_end(&mut bytes).or_transient(format_args!("read {path}"))?;
        Ok(Some(bytes))
    }
}

pub(super) fn texts_of(file: File) -> impl Iterator<Item = Result<String>> + Send {
    let lines = BufReader::new(file).split(b'\n');
    lines.map(|line| line.map(|line| decode(&line).trim().into()).or_transient("read a list"))
}

/// Every pull request would meet the same line, so it pauses a campaign.
pub(super) fn parse_line<T: DeserializeOwned>(text: &str, path: &str, number: usize) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        let problem = error.to_string().replace(" at line 1 column", " at column");
        Fault::Denied(format!(
            "{path}, line {number} cannot be read: {problem}; mend that line, or delete it"
        ))
    })
}
