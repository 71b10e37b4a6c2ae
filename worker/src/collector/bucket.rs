//! An S3 prefix as a destination. It has no rename, so `task.toml` goes last, and makes the task.

use std::collections::BTreeMap;
use std::io::{BufRead, Cursor};
use std::path::PathBuf;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use slipway_recipes::digest::Digest;
use slipway_recipes::tree::FileTree;
use slipway_shared::fault::{OrFault, Result};
use slipway_shared::objects::BlobStore;

use super::{Condition, Destination};
use crate::outputs::manifest_digest;

const MARK: &str = "task.toml";
const UPLOADS_AT_ONCE: usize = 16;

pub struct Bucket {
    objects: BlobStore,
    drafts: tempfile::TempDir,
}

impl Bucket {
    pub fn open(url: &str) -> Result<Self> {
        Ok(Self {
            objects: BlobStore::open(url)?,
            drafts: tempfile::tempdir().or_transient("make a temporary folder")?,
        })
    }
}

/// A bucket keeps no modes or links, so a task's digest cannot be worked out from it. Its mark
/// carries this instead, which one listing can check.
fn label(digest: &str, sizes: &BTreeMap<String, u64>) -> String {
    let files = sizes.iter().map(|(key, size)| format!("{size} {key}"));
    Digest::of_parts(files.chain([digest.into()])).to_string()
}

#[async_trait]
impl Destination for Bucket {
    async fn condition(&self, name: &str, digest: &str) -> Result<Condition> {
        let (folder, mark) = (format!("tasks/{name}"), format!("tasks/{name}/{MARK}"));
        let sizes = self.objects.sizes(&folder).await?;
        if !sizes.contains_key(&mark) {
            return Ok(Condition::NotWhole);
        }
        Ok(match self.objects.label(&mark).await? {
            None => Condition::Unknown,
            Some(found) if found == label(digest, &sizes) => Condition::Whole,
            Some(_) => Condition::NotWhole,
        })
    }

    async fn put_task(&self, name: &str, files: FileTree) -> Result<()> {
        let digest = manifest_digest(&files);
        let (folder, files) = (format!("tasks/{name}"), files.with_links_copied());
        let is_wanted = |key: &str| {
            let path = key.get(folder.len() + 1..).unwrap_or("");
            path != MARK && files.get(path).is_some()
        };
        self.objects.clear(&folder, is_wanted).await?;
        let objects =
            files.iter().map(|(path, file)| (format!("{folder}/{path}"), file.content.clone()));
        let mut objects = BTreeMap::from_iter(objects);
        let sizes = objects.iter().map(|(key, content)| (key.clone(), content.len() as u64));
        let label = label(&digest, &sizes.collect());
        let mark = objects.remove_entry(&format!("{folder}/{MARK}"));
        let uploads = stream::iter(objects)
            .map(|(key, content)| async move { self.objects.put(&key, content).await });
        uploads.buffer_unordered(UPLOADS_AT_ONCE).try_collect::<()>().await?;
        match mark {
            Some((key, content)) => self.objects.put_labelled(&key, content, label).await,
            None => Ok(()),
        }
    }

    async fn put_file(&self, path: &str, text: String) -> Result<()> {
        self.objects.put(path, text.into()).await
    }

    fn draft(&self, name: &str) -> PathBuf {
        self.drafts.path().join(name)
    }

    async fn publish(&self, name: &str) -> Result<()> {
        self.objects.put_file(name, &self.draft(name)).await
    }

    async fn version(&self, name: &str) -> Result<Option<String>> {
        self.objects.version(name).await
    }

    async fn publish_over(&self, name: &str, version: Option<String>) -> Result<bool> {
        let draft = tokio::fs::read(self.draft(name)).await.or_transient("read a draft")?;
        self.objects.put_if(name, draft.into(), version).await
    }

    async fn read(&self, name: &str) -> Result<Option<Box<dyn BufRead + Send>>> {
        Ok(self.objects.get(name).await?.map(|bytes| Box::new(Cursor::new(bytes)) as _))
    }
}
