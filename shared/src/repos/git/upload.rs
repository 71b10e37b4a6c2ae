//! Carrying a local clone to workers on other hosts, through the artifact store.
//!
//! A pack and a list of refs, because a bundle cannot hold a shallow clone.

use std::fs;
use std::io::{Read, Seek, Write};
use std::path::Path;
use std::process::Stdio;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use slipway_recipes::digest::Digest;

use super::Git;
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

impl Git {
    /// Uploads what `git_ref`, the tags and the pull request refs reach. No setting, other branch
    /// or uncommitted file goes with it. In the copy, `HEAD` is `git_ref`.
    pub async fn upload(
        self,
        git_ref: String,
        artifacts: &Artifacts,
        campaign: &str,
    ) -> Result<Digest> {
        let (mut upload, mut pack) = blocking(move || self.pack(&git_ref)).await?;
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

    fn pack(&self, git_ref: &str) -> Result<(Upload, fs::File)> {
        let list = ["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"];
        let others = self.output(&[&list[..], &super::PULL_REFS].concat())?;
        let refs = format!("{} {}\n{others}", self.resolve(git_ref)?, super::mirror::DEFAULT_HEAD);
        let shallow = self.folder.join(self.output(&["rev-parse", "--git-path", "shallow"])?);
        let tips: String = refs
            .lines()
            .filter_map(|line| Some(format!("{}\n", line.split(' ').next()?)))
            .collect();
        let mut pack = self.filter(
            &["pack-objects", "--revs", "--stdout", "--delta-base-offset", "-q"],
            input(&tips)?,
        )?;
        if pack.metadata().or_transient("read a pack")?.len() > MAX_PACK_BYTES {
            return Err(Fault::Permanent(format!(
                "the clone is over {} GiB; give its URL, or a shallow clone",
                MAX_PACK_BYTES >> 30
            )));
        }
        pack.rewind().or_transient("read a pack")?;
        Ok((
            Upload {
                refs,
                shallow: fs::read_to_string(shallow).unwrap_or_default(),
                chunks: Vec::new(),
            },
            pack,
        ))
    }

    fn unpack(&self, upload: &Upload, pack: fs::File) -> Result<()> {
        if !upload.shallow.is_empty() {
            fs::write(self.folder.join("shallow"), &upload.shallow)
                .or_transient("write to a git mirror")?;
        }
        self.filter(&["index-pack", "--stdin"], pack)?;
        let update = |line: &str| {
            line.split_once(' ').map(|(object, name)| format!("update {name} {object}\n"))
        };
        self.filter(
            &["update-ref", "--stdin"],
            input(&upload.refs.lines().filter_map(update).collect::<String>())?,
        )
        .map(drop)
    }

    /// Runs git from one file to another.
    fn filter(&self, arguments: &[&str], mut from: fs::File) -> Result<fs::File> {
        let mut run = || {
            let to = tempfile::tempfile()?;
            from.rewind()?;
            let mut git = self.command();
            git.args(arguments)
                .stdin(from.try_clone()?)
                .stdout(to.try_clone()?)
                .stderr(Stdio::piped());
            Ok::<_, std::io::Error>((git.output()?, to))
        };
        match run().or_transient("run git")? {
            (output, to) if output.status.success() => Ok(to),
            (output, _) => {
                let complaint = String::from_utf8_lossy(&output.stderr);
                Err(Fault::Transient(format!("git {} failed: {}", arguments[0], complaint.trim())))
            }
        }
    }
}

fn input(text: &str) -> Result<fs::File> {
    let write =
        || tempfile::tempfile().and_then(|mut file| file.write_all(text.as_bytes()).map(|()| file));
    write().or_transient("write a temporary file")
}
