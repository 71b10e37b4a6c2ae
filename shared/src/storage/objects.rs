//! Objects in a folder or an S3 bucket. The only user of `object_store`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{
    Attribute, Error, ObjectStore, ObjectStoreExt, PutMode, PutOptions, RetryConfig, UpdateVersion,
    WriteMultipart,
};
use tokio::io::AsyncReadExt;

use crate::support::fault::{Fault, OrFault, Result};

const PART_BYTES: usize = 8 << 20;
const LABEL: Attribute = Attribute::Metadata(std::borrow::Cow::Borrowed("slipway"));

#[derive(Clone)]
pub struct BlobStore(Arc<dyn ObjectStore>);

impl BlobStore {
    /// Opens `s3://bucket/prefix`, with the usual `AWS_*` variables, or `file:///folder`.
    pub fn open(url: &str) -> Result<Self> {
        Self::open_with(
            url,
            std::env::vars_os().filter_map(|(name, value)| {
                Some((name.into_string().ok()?, value.into_string().ok()?))
            }),
        )
    }

    /// The same, with `variables` in place of the environment.
    pub fn open_with(
        url: &str,
        variables: impl IntoIterator<Item = (impl AsRef<str>, String)>,
    ) -> Result<Self> {
        let parsed = url::Url::parse(url)
            .ok()
            .filter(|url| url.username().is_empty() && url.password().is_none());
        match parsed.as_ref().map(|url| (url.scheme(), url.to_file_path(), url)) {
            Some(("file", Ok(folder), _)) => Self::in_folder(&folder),
            Some(("s3", _, url)) if url.has_host() => Self::in_bucket(url, variables),
            _ => Err(Fault::Permanent(
                "expected a URL such as s3://bucket/prefix or file:///folder".into(),
            )),
        }
    }

    pub fn in_folder(folder: &std::path::Path) -> Result<Self> {
        let doing = format!("keep files in {}", folder.display());
        std::fs::create_dir_all(folder).or_permanent(&doing)?;
        let store = LocalFileSystem::new_with_prefix(folder).or_permanent(&doing)?;
        Ok(Self(Arc::new(store.with_fsync(true))))
    }

    fn in_bucket(
        url: &url::Url,
        variables: impl IntoIterator<Item = (impl AsRef<str>, String)>,
    ) -> Result<Self> {
        crate::support::tls::install();
        // A stage's own retries are longer, and hold no slot while they wait.
        let retry = RetryConfig {
            max_retries: 2,
            retry_timeout: Duration::from_secs(30),
            ..RetryConfig::default()
        };
        let mut builder = AmazonS3Builder::new().with_retry(retry);
        for (name, value) in
            variables.into_iter().filter(|(name, _)| name.as_ref().starts_with("AWS_"))
        {
            if name.as_ref().starts_with("AWS_ENDPOINT") && value.starts_with("http://") {
                builder = builder.with_allow_http(true);
            }
            if let Ok(key) = name.as_ref().to_lowercase().parse() {
                builder = builder.with_config(key, value);
            }
        }
        let bucket = builder
            .with_bucket_name(url.host_str().unwrap_or(""))
            .build()
            .or_permanent(format_args!("use {url}"))?;
        let prefix = Path::from_url_path(url.path()).or_permanent(format_args!("use {url}"))?;
        Ok(Self(Arc::new(PrefixStore::new(bucket, prefix))))
    }

    /// An object appears whole or not at all.
    pub async fn put(&self, key: &str, content: Bytes) -> Result<()> {
        self.0
            .put(&path(key)?, content.into())
            .await
            .map(drop)
            .or_transient(format_args!("store {key}"))
    }

    /// Stores a file of any size, without holding it in memory.
    pub async fn put_file(&self, key: &str, file: &std::path::Path) -> Result<()> {
        let doing = format!("store {key}");
        let mut file = tokio::fs::File::open(file).await.or_transient(&doing)?;
        if file.metadata().await.or_transient(&doing)?.len() <= PART_BYTES as u64 {
            let mut content = Vec::new();
            file.read_to_end(&mut content).await.or_transient(&doing)?;
            return self.put(key, content.into()).await;
        }
        let upload = self.0.put_multipart(&path(key)?).await.or_transient(&doing)?;
        let (mut upload, mut buffer) =
            (WriteMultipart::new_with_chunk_size(upload, PART_BYTES), vec![0; 1 << 20]);
        while let count @ 1.. = file.read(&mut buffer).await.or_transient(&doing)? {
            upload.wait_for_capacity(2).await.or_transient(&doing)?;
            upload.write(&buffer[..count]);
        }
        upload.finish().await.map(drop).or_transient(&doing)
    }

    pub async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        let path = path(key)?;
        match async { self.0.get(&path).await?.bytes().await }.await {
            Err(Error::NotFound { .. }) => Ok(None),
            fetched => fetched.map(Some).or_transient(format_args!("fetch {key}")),
        }
    }

    /// [`Self::put`], with a short text that [`Self::label`] gives back. Only for a bucket.
    pub async fn put_labelled(&self, key: &str, content: Bytes, label: String) -> Result<()> {
        let attributes = [(LABEL, label)].into_iter().collect();
        let options = PutOptions { attributes, ..PutOptions::default() };
        let stored = self.0.put_opts(&path(key)?, content.into(), options).await;
        stored.map(drop).or_transient(format_args!("store {key}"))
    }

    pub async fn label(&self, key: &str) -> Result<Option<String>> {
        let object = self.0.get(&path(key)?).await.or_transient(format_args!("fetch {key}"))?;
        Ok(object.attributes.get(&LABEL).map(|label| label.to_string()))
    }

    /// A text that changes whenever the object does. `None` if there is no such object.
    pub async fn version(&self, key: &str) -> Result<Option<String>> {
        match self.0.head(&path(key)?).await {
            Err(Error::NotFound { .. }) => Ok(None),
            found => Ok(found.or_transient(format_args!("look for {key}"))?.e_tag),
        }
    }

    /// Stores an object unless its [`Self::version`] has changed, and says whether it did. Only for
    /// a bucket.
    pub async fn put_if(&self, key: &str, content: Bytes, version: Option<String>) -> Result<bool> {
        let mode = match version {
            None => PutMode::Create,
            e_tag => PutMode::Update(UpdateVersion { e_tag, version: None }),
        };
        match self.0.put_opts(&path(key)?, content.clone().into(), mode.into()).await {
            Err(Error::AlreadyExists { .. } | Error::Precondition { .. }) => Ok(false),
            // Some S3 servers have no conditional writes, and exporting to them must still work.
            Err(error) if error.to_string().contains("501 Not Implemented") => {
                self.put(key, content).await.map(|()| true)
            }
            stored => stored.map(|_| true).or_transient(format_args!("store {key}")),
        }
    }

    /// The size of every object below `folder`, by its key.
    pub async fn sizes(&self, folder: &str) -> Result<BTreeMap<String, u64>> {
        let objects = self.0.list(Some(&path(folder)?));
        let sizes = objects.map_ok(|object| (object.location.to_string(), object.size));
        sizes.try_collect().await.or_transient(format_args!("list {folder}"))
    }

    /// Succeeds if it is gone already.
    pub async fn delete(&self, key: &str) -> Result<()> {
        match self.0.delete(&path(key)?).await {
            Err(Error::NotFound { .. }) => Ok(()),
            deleted => deleted.or_transient(format_args!("delete {key}")),
        }
    }

    /// Deletes every object below `folder` whose key `keep` does not want.
    pub async fn clear(&self, folder: &str, keep: impl Fn(&str) -> bool) -> Result<()> {
        let unwanted = self
            .0
            .list(Some(&path(folder)?))
            .try_filter(|object| std::future::ready(!keep(object.location.as_ref())));
        let deletions = unwanted
            .map(|object| async { self.0.delete(&object?.location).await })
            .buffer_unordered(16);
        deletions.try_collect().await.or_transient(format_args!("delete from {folder}"))
    }
}

fn path(key: &str) -> Result<Path> {
    Path::parse(key).or_permanent(format_args!("name an object {key:?}"))
}
