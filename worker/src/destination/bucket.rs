//! An S3 prefix as a destination. It has no rename, so `task.toml` goes last, and makes the task.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::path::PathBuf;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use slipway_recipes::digest::Digest;
use slipway_recipes::tree::{File, FileTree};
use slipway_shared::storage::objects::BlobStore;
use slipway_shared::support::fault::{OrFault, Result};

use super::store::{Condition, Store};
use crate::grading::trial::REQUIRED_FILES;
use slipway_recipes::task::dataset::manifest_digest;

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

fn is_task(name: &str, sizes: &BTreeMap<String, u64>) -> bool {
    REQUIRED_FILES.iter().all(|path| sizes.contains_key(&format!("tasks/{name}/{path}")))
}

#[async_trait]
impl Store for Bucket {
    async fn has_task(&self, name: &str) -> Result<bool> {
        Ok(is_task(name, &self.objects.sizes(&format!("tasks/{name}")).await?))
    }

    async fn condition(&self, name: &str, digest: &str) -> Result<Condition> {
        let (folder, mark) = (format!("tasks/{name}"), format!("tasks/{name}/{MARK}"));
        let sizes = self.objects.sizes(&folder).await?;
        if !is_task(name, &sizes) {
            return Ok(Condition::Absent);
        }
        Ok(match self.objects.label(&mark).await? {
            None => Condition::Unknown,
            Some(found) if found == label(digest, &sizes) => Condition::Whole,
            Some(_) => Condition::Changed,
        })
    }

    async fn read_task(&self, name: &str) -> Result<FileTree> {
        let folder = &format!("tasks/{name}");
        let downloads = stream::iter(self.files_in(folder).await?).map(|key| async move {
            let content = self.objects.get(&key).await?.unwrap_or_default();
            let path = key[folder.len() + 1..].to_owned();
            let is_script = ["tests/test.sh", "solution/solve.sh"].contains(&&*path);
            Result::Ok((
                path,
                if is_script { File::executable(content) } else { File::regular(content) },
            ))
        });
        let files: Vec<_> = downloads.buffer_unordered(UPLOADS_AT_ONCE).try_collect().await?;
        Ok(files.into_iter().collect())
    }

    async fn holds_only_part_of(&self, name: &str, files: &FileTree) -> Result<bool> {
        let (found, files) = (self.read_task(name).await?, files.with_links_copied());
        Ok(found
            .iter()
            .all(|(path, file)| files.get(path).is_some_and(|own| own.content == file.content)))
    }

    async fn move_task(&self, name: &str, folder: &str) -> Result<()> {
        for (path, file) in self.read_task(name).await?.iter() {
            self.objects.put(&format!("{folder}/{name}/{path}"), file.content.clone()).await?;
        }
        self.objects.delete(&format!("tasks/{name}/{MARK}")).await?;
        self.objects.clear(&format!("tasks/{name}"), |_| false).await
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

    async fn remove_file(&self, path: &str) -> Result<()> {
        self.objects.delete(path).await
    }

    async fn files_in(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self.objects.sizes(folder).await?.into_keys().collect())
    }

    fn draft(&self, path: &str) -> Result<PathBuf> {
        Ok(self.drafts.path().join(path.replace('/', "_")))
    }

    async fn publish(&self, name: &str) -> Result<()> {
        self.objects.put_file(name, &self.draft(name)?).await
    }

    async fn version(&self, name: &str) -> Result<Option<String>> {
        self.objects.version(name).await
    }

    async fn publish_over(&self, name: &str, version: Option<String>) -> Result<bool> {
        let draft = tokio::fs::read(self.draft(name)?).await.or_transient("read a draft")?;
        self.objects.put_if(name, draft.into(), version).await
    }

    async fn open(&self, path: &str) -> Result<Option<std::fs::File>> {
        let Some(content) = self.objects.get(path).await? else { return Ok(None) };
        let save = || {
            let mut file = tempfile::tempfile()?;
            file.write_all(&content)?;
            file.rewind().map(|()| Some(file))
        };
        save().or_transient(format_args!("download {path}"))
    }
}
