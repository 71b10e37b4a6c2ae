//! Carrying a local clone to workers on other hosts, through the artifact store.
//!
//! A pack and a list of refs, because a bundle cannot hold a shallow clone.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use slipway_recipes::digest::Digest;

use super::{Git, filter, input};
use crate::storage::artifacts::Artifacts;
use crate::support::fault::{Fault, OrFault, Result, blocking};

const CHUNK_BYTES: u64 = 16 << 20;
const MAX_PACK_BYTES: u64 = 4 << 30;

#[derive(Serialize, Deserialize)]
struct Upload {
    /// Lines of `<object> <ref>`.
    refs: String,
    /// The commits whose parents a shallow clone lacks.
    shallow: String,
    /// The artifacts that make up the pack.
    chunks: Vec<Digest>,
}

/// A clone that is ready to be uploaded.
pub struct Packed {
    upload: Upload,
    pack: fs::File,
}

impl Packed {
    pub async fn upload(self, artifacts: &Artifacts, campaign: &str) -> Result<Digest> {
        let Self { mut upload, mut pack } = self;
        loop {
            let mut chunk = Vec::new();
            if (&mut pack).take(CHUNK_BYTES).read_to_end(&mut chunk).or_transient("read a pack")?
                == 0
            {
                return artifacts.put(campaign, &upload).await;
            }
            upload.chunks.push(artifacts.put(campaign, &Bytes::from(chunk)).await?);
        }
    }
}

impl Git {
    /// Opens the cached copy of an upload, fetching it first if need be.
    pub async fn download(
        upload: Digest,
        artifacts: &Artifacts,
        campaign: &str,
        cache: &Path,
    ) -> Result<Self> {
        let git = Self::in_cache(cache, upload)?;
        let locker = git.clone();
        let _lock = blocking(move || locker.lock_mirror()).await?;
        if git.whole_mark().exists() {
            return Ok(git);
        }
        let upload: Upload = artifacts.get(campaign, upload).await?;
        let mut pack = tempfile::tempfile_in(&git.folder).or_transient("save a pack")?;
        for chunk in &upload.chunks {
            pack.write_all(&artifacts.get::<Bytes>(campaign, *chunk).await?)
                .or_transient("save a pack")?;
        }
        blocking(move || {
            let _lock = _lock;
            git.refill(|| git.unpack(&upload, pack)).map(|()| git.clone())
        })
        .await
    }

    /// Packs what `git_ref`, the tags and the pull request refs reach. No setting, other branch
    /// or uncommitted file goes with it. In the copy, `HEAD` is `git_ref`.
    pub fn pack(&self, git_ref: &str) -> Result<Packed> {
        let list = ["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"];
        let others = self.output(&[&list[..], &super::PULL_REFS].concat())?;
        let refs = format!("{} {}\n{others}", self.resolve(git_ref)?, super::mirror::DEFAULT_HEAD);
        let shallow = self.folder.join(self.output(&["rev-parse", "--git-path", "shallow"])?);
        let tips: String = refs
            .lines()
            .filter_map(|line| Some(format!("{}\n", line.split(' ').next()?)))
            .collect();
        let pack = filter(
            self.command(),
            &["pack-objects", "--revs", "--stdout", "--delta-base-offset", "-q"],
            input(&tips)?,
        )?;
        if pack.metadata().or_transient("read a pack")?.len() > MAX_PACK_BYTES {
            return Err(Fault::Permanent(format!(
                "the clone is over {} GiB; give its URL, or a shallow clone",
                MAX_PACK_BYTES >> 30
            )));
        }
        let shallow = fs::read_to_string(shallow).unwrap_or_default();
        Ok(Packed { upload: Upload { refs, shallow, chunks: Vec::new() }, pack })
    }

    fn unpack(&self, upload: &Upload, pack: fs::File) -> Result<()> {
        if !upload.shallow.is_empty() {
            fs::write(self.folder.join("shallow"), &upload.shallow)
                .or_transient("write to a git mirror")?;
        }
        filter(self.command(), &["index-pack", "--stdin"], pack)?;
        let update = |line: &str| {
            line.split_once(' ').map(|(object, name)| format!("update {name} {object}\n"))
        };
        filter(
            self.command(),
            &["update-ref", "--stdin"],
            input(&upload.refs.lines().filter_map(update).collect::<String>())?,
        )
        .map(drop)
    }
}
