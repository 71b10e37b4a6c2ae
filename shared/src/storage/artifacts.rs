//! The artifact store: everything too large for the ledger, under the hash of its content.
//! Campaigns share nothing, so that one can be removed by its prefix.

use serde::Serialize;
use serde::de::DeserializeOwned;
use slipway_recipes::digest::Digest;

use crate::storage::objects::BlobStore;
use crate::support::codec;
use crate::support::fault::{Fault, OrFault, Result, blocking};

#[derive(Clone)]
pub struct Artifacts(pub BlobStore);

impl Artifacts {
    pub async fn put(&self, campaign: &str, value: &impl Serialize) -> Result<Digest> {
        let (digest, packed) = pack(value).await?;
        self.0.put(&format!("{campaign}/{digest}"), packed.into()).await?;
        Ok(digest)
    }

    pub async fn get<T: DeserializeOwned + Send + 'static>(
        &self,
        campaign: &str,
        digest: Digest,
    ) -> Result<T> {
        // A shared folder may be slow to show a new file, or not be mounted.
        self.find(campaign, digest).await?.ok_or_else(|| {
            Fault::Transient(format!(
                "artifact {campaign}/{digest} is missing, or does not match its hash; \
                 do all processes use one artifact store?"
            ))
        })
    }

    /// `None` if the store answers, but has lost the artifact or holds a damaged one.
    pub async fn find<T: DeserializeOwned + Send + 'static>(
        &self,
        campaign: &str,
        digest: Digest,
    ) -> Result<Option<T>> {
        let key = format!("{campaign}/{digest}");
        let Some(packed) = self.0.get(&key).await? else { return Ok(None) };
        unpack(format!("artifact {key}"), packed, Some(digest)).await
    }

    pub async fn remove(&self, campaign: &str) -> Result<()> {
        self.0.clear(campaign, |_| false).await
    }
}

/// A value as it is stored, with its hash.
pub async fn pack(value: &impl Serialize) -> Result<(Digest, Vec<u8>)> {
    let plain = codec::encode(value);
    blocking(move || {
        Ok((Digest::of(&plain), zstd::encode_all(&plain[..], 3).or_permanent("compress")?))
    })
    .await
}

/// `None` if it is damaged, or does not have the hash that it should.
pub async fn unpack<T: DeserializeOwned + Send + 'static>(
    what: String,
    packed: impl AsRef<[u8]> + Send + 'static,
    digest: Option<Digest>,
) -> Result<Option<T>> {
    blocking(move || {
        let plain = zstd::decode_all(packed.as_ref()).ok();
        let plain = plain.filter(|plain| digest.is_none_or(|digest| Digest::of(plain) == digest));
        plain.map(|plain| codec::decode(&what, &plain)).transpose()
    })
    .await
}
