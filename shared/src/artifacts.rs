//! The artifact store: everything too large for the ledger, under the hash of its content.

use std::sync::Arc;

use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use slipway_recipes::digest::Digest;

use crate::codec;
use crate::fault::{Fault, OrFault, Result, blocking};

#[derive(Clone)]
pub struct Artifacts(Arc<dyn ObjectStore>);

impl Artifacts {
    pub fn in_folder(folder: &std::path::Path) -> Result<Self> {
        let doing = format!("keep artifacts in {}", folder.display());
        std::fs::create_dir_all(folder).or_permanent(&doing)?;
        let store = LocalFileSystem::new_with_prefix(folder).or_permanent(&doing)?;
        Ok(Self(Arc::new(store.with_automatic_cleanup(true).with_fsync(true))))
    }

    pub async fn put(&self, campaign: &str, value: &impl Serialize) -> Result<Digest> {
        let plain = codec::encode(value);
        let (digest, packed) = blocking(move || {
            Ok((Digest::of(&plain), zstd::encode_all(&plain[..], 3).or_permanent("compress")?))
        })
        .await?;
        self.0
            .put(&location(campaign, digest), packed.into())
            .await
            .or_transient("store an artifact")?;
        Ok(digest)
    }

    pub async fn get<T: DeserializeOwned + Send + 'static>(
        &self,
        campaign: &str,
        digest: Digest,
    ) -> Result<T> {
        let what = format!("artifact {}", digest.short());
        let fetch = async { self.0.get(&location(campaign, digest)).await?.bytes().await };
        let packed = fetch.await.or_transient(format_args!("fetch {what}"))?;
        blocking(move || match zstd::decode_all(&packed[..]) {
            Ok(plain) if Digest::of(&plain) == digest => codec::decode(&what, &plain),
            _ => Err(Fault::Transient(format!("{what} does not match its hash"))),
        })
        .await
    }
}

/// Campaigns share nothing, so that one can be removed by its prefix.
fn location(campaign: &str, digest: Digest) -> Path {
    Path::from_iter([campaign, &digest.to_string()])
}
