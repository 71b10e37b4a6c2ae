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

use super::store::{Condition, Store, places_aside};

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

    async fn upload(&self, folder: &str, files: &FileTree) -> Result<()> {
        let objects =
            files.iter().map(|(path, file)| (format!("{folder}/{path}"), file.content.clone()));
        let uploads = stream::iter(Vec::from_iter(objects))
            .map(|(key, content)| async move { self.objects.put(&key, content).await });
        uploads.buffer_unordered(UPLOADS_AT_ONCE).try_collect().await
    }
}

/// A bucket keeps no modes or links, so a task's digest cannot be worked out from it. Its mark
/// carries this instead, which one listing can check.
fn label(digest: &str, sizes: &BTreeMap<String, u64>) -> String {
    let files = sizes.iter().map(|(key, size)| format!("{size} {key}"));
    Digest::of_parts(files.chain([digest.into()])).to_string()
}

/// The second part of a label. Checking it takes a download, so only a task that is to go gets that.
fn content_digest(files: &FileTree) -> String {
    let parts = files.iter().flat_map(|(path, file)| [path.as_bytes(), &file.content]);
    Digest::of_parts(parts).to_string()
}

fn is_task(name: &str, sizes: &BTreeMap<String, u64>) -> bool {
    sizes.contains_key(&format!("tasks/{name}/{MARK}"))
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
            Some(found) if found.starts_with(&label(digest, &sizes)) => Condition::Whole,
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

    fn as_stored(&self, files: &FileTree) -> FileTree {
        files.with_links_copied()
    }

    async fn replace_task(
        &self,
        name: &str,
        files: Option<FileTree>,
        replacing: Option<&str>,
    ) -> Result<Option<String>> {
        let (folder, found) = (format!("tasks/{name}"), self.read_task(name).await?);
        let stored = files.as_ref().map(|files| self.as_stored(files)).unwrap_or_default();
        let stays = |(path, file): (&str, &File)| {
            stored.get(path).is_some_and(|new| new.content == file.content)
        };
        let mark = format!("{folder}/{MARK}");
        let is_unedited = replacing.is_some()
            && found.get(MARK).is_some()
            && self
                .objects
                .label(&mark)
                .await?
                .is_some_and(|own| own.ends_with(&content_digest(&found)));
        let mut aside = None;
        let must_be_kept = !is_unedited && !found.iter().all(stays);
        for place in places_aside(name).take_while(|_| must_be_kept) {
            if self.files_in(&place).await?.is_empty() {
                self.upload(aside.insert(place), &found).await?;
                break;
            }
        }
        self.objects.delete(&mark).await?;
        let is_wanted = |key: &str| stored.get(key.get(folder.len() + 1..).unwrap_or("")).is_some();
        self.objects.clear(&folder, is_wanted).await?;
        if let Some((files, last)) = files.zip(stored.get(MARK)) {
            let sizes = stored
                .iter()
                .map(|(path, file)| (format!("{folder}/{path}"), file.content.len() as u64));
            let label =
                label(&manifest_digest(&files), &sizes.collect()) + &content_digest(&stored);
            let mut others = stored.clone();
            others.retain(|path| path != MARK);
            self.upload(&folder, &others).await?;
            self.objects.put_labelled(&mark, last.content.clone(), label).await?;
        }
        Ok(aside)
    }

    async fn put_file(&self, path: &str, content: Vec<u8>) -> Result<()> {
        self.objects.put(path, content.into()).await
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
