//! An S3 prefix as a destination. It has no rename, so `task.toml` goes last, and makes the task.

use std::io::{BufRead, Cursor};
use std::path::PathBuf;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use slipway_recipes::tree::FileTree;
use slipway_shared::fault::{OrFault, Result};
use slipway_shared::objects::BlobStore;

use super::Destination;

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

#[async_trait]
impl Destination for Bucket {
    async fn has_task(&self, name: &str) -> Result<bool> {
        Ok(self.objects.get(&format!("tasks/{name}/{MARK}")).await?.is_some())
    }

    async fn put_task(&self, name: &str, files: FileTree) -> Result<()> {
        let (folder, files) = (format!("tasks/{name}"), files.with_links_copied());
        let is_wanted = |key: &str| {
            let path = key.get(folder.len() + 1..).unwrap_or("");
            path != MARK && files.get(path).is_some()
        };
        self.objects.clear(&folder, is_wanted).await?;
        for last in [false, true] {
            let batch = files.iter().filter(|(path, _)| (*path == MARK) == last);
            let batch: Vec<_> = batch
                .map(|(path, file)| (format!("{folder}/{path}"), file.content.clone()))
                .collect();
            let uploads = stream::iter(batch)
                .map(|(key, content)| async move { self.objects.put(&key, content).await });
            uploads.buffer_unordered(UPLOADS_AT_ONCE).try_collect::<()>().await?;
        }
        Ok(())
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

    async fn read(&self, name: &str) -> Result<Option<Box<dyn BufRead + Send>>> {
        Ok(self.objects.get(name).await?.map(|bytes| Box::new(Cursor::new(bytes)) as _))
    }
}
