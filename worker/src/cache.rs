//! What this machine keeps between campaigns, and keeping that within its limit.

use std::cmp::Reverse;
use std::convert::Infallible;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use slipway_shared::data::Settings;
use slipway_shared::repos::git::{MIRROR_LOCK, MIRRORS};
use slipway_shared::support::cache::{Hold, MARK_EXTENSION, Unused, last_use};
use slipway_shared::support::disk::Scratch;
use slipway_shared::support::fault::{OrFault, Result, blocking};

use crate::sandbox::{DockerImages, IMAGE_MARKS, LAYERS, OBJECTS};

const FOLDERS: [(&str, Kind); 6] = [
    (LAYERS, Kind::Layer),
    (OBJECTS, Kind::Objects),
    (MIRRORS, Kind::Mirror),
    ("github", Kind::Answers),
    ("gitlab", Kind::Answers),
    (IMAGE_MARKS, Kind::Image),
];
/// In a layer, which never changes: its size, once that has been added up.
const SIZE_FILE: &str = "bytes";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Layer,
    Mirror,
    Answers,
    Image,
    Objects,
}

pub struct Entry {
    pub kind: Kind,
    pub path: PathBuf,
    /// What images share is counted for the one that was used last.
    pub bytes: u64,
    pub last_used: SystemTime,
}

impl Entry {
    pub fn is_in_use(&self) -> bool {
        !matches!(Unused::claim(&self.path), Ok(Some(_)))
    }

    fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into()
    }
}

/// What a pruning may leave.
#[derive(Clone, Copy)]
pub struct Limit {
    pub bytes: u64,
    pub max_idle: Duration,
}

impl Limit {
    pub fn of(settings: &Settings) -> Self {
        Self { bytes: (settings.cache_limit_gb * 1e9) as u64, max_idle: Duration::MAX }
    }
}

/// The one that was used last comes first.
pub async fn entries(settings: &Settings) -> Result<Vec<Entry>> {
    let cache = settings.cache_dir.clone();
    let mut entries = blocking(move || Ok(on_disk(&cache))).await?;
    entries.sort_by_key(|entry| Reverse(entry.last_used));
    let mut images = Vec::from_iter(entries.iter_mut().filter(|entry| entry.kind == Kind::Image));
    if !images.is_empty() {
        let names = images.iter().map(|image| image.name()).collect();
        match DockerImages::new(settings).sizes(names).await {
            Ok(sizes) => {
                images.iter_mut().zip(sizes).for_each(|(image, bytes)| image.bytes = bytes)
            }
            Err(fault) => tracing::debug!(%fault, "Docker's images are not counted"),
        }
    }
    Ok(entries)
}

/// Removes what nothing uses, the least recently used first. Returns what it removed, and what is left.
pub async fn prune(settings: &Settings, limit: Limit) -> Result<(Vec<Entry>, Vec<Entry>)> {
    let (entries, docker) = (entries(settings).await?, DockerImages::new(settings));
    let (mut bytes, mut removed, mut left) =
        (entries.iter().map(|entry| entry.bytes).sum::<u64>(), Vec::new(), Vec::new());
    for entry in entries.into_iter().rev() {
        let is_stale = entry.last_used.elapsed().unwrap_or_default() >= limit.max_idle;
        let is_due = is_stale || bytes > limit.bytes || limit.bytes == 0;
        if is_due && remove(&entry, settings, &docker).await? {
            bytes -= entry.bytes;
            removed.push(entry);
        } else {
            left.push(entry);
        }
    }
    Ok((removed, left))
}

/// Prunes to the limit, but for what this process has used in the last `idle`.
pub async fn trim(settings: &Settings, idle: Duration) {
    Hold::release_idle(idle);
    match prune(settings, Limit::of(settings)).await {
        Ok((removed, _)) if removed.is_empty() => {}
        Ok((removed, _)) => tracing::info!(entries = removed.len(), "pruned the cache"),
        Err(fault) => tracing::warn!(%fault, "the cache could not be pruned"),
    }
}

pub async fn keep_within_limit(settings: &Settings) -> Infallible {
    let lease = settings.timing().lease;
    loop {
        tokio::time::sleep(lease).await;
        trim(settings, 2 * lease).await;
    }
}

/// False if it is in use.
async fn remove(entry: &Entry, settings: &Settings, docker: &DockerImages) -> Result<bool> {
    let doing = format!("remove {}", entry.path.display());
    let Some(unused) = Unused::claim(&entry.path).or_transient(&doing)? else { return Ok(false) };
    if entry.kind == Kind::Image && !docker.remove(&entry.name()).await {
        return Ok(false);
    }
    let (path, scratch) = (entry.path.clone(), settings.cache_dir.join("scratch"));
    blocking(move || {
        let remove = || {
            // It is moved away first, so that a kill leaves no half of it to be used.
            let bin = Scratch::create_in(&scratch)?;
            if path.exists() {
                fs::rename(&path, bin.path().join("removed"))?;
            }
            let _ = fs::remove_file(path.with_extension("lock"));
            unused.forget()
        };
        remove().map(|()| true).or_transient(doing)
    })
    .await
}

/// An image is only a mark here, and so is whatever was wanted and never made.
fn on_disk(cache: &Path) -> Vec<Entry> {
    let mut entries = Vec::new();
    for (folder, kind) in FOLDERS {
        let found = fs::read_dir(cache.join(folder)).into_iter().flatten().flatten();
        for path in found.map(|entry| entry.path()) {
            let is_lone_mark = path.extension().is_some_and(|end| end == MARK_EXTENSION)
                && !path.with_extension("").exists();
            if (path.is_dir() && is_ours(&path, kind))
                || (is_lone_mark && has_our_name(&path.with_extension("")))
            {
                let path = path.with_extension("");
                let (bytes, last_used) = (size_of(&path, kind), last_use(&path));
                entries.push(Entry { kind, bytes, last_used, path });
            }
        }
    }
    entries
}

/// `cache_dir` may be a folder that holds other things too.
fn is_ours(folder: &Path, kind: Kind) -> bool {
    // The first release left no marks, but locks.
    let signs = [MARK_EXTENSION, "lock"].map(|extension| folder.with_extension(extension));
    has_our_name(folder)
        && (kind == Kind::Answers
            || signs.iter().chain([&folder.join(MIRROR_LOCK)]).any(|sign| sign.exists()))
}

fn has_our_name(entry: &Path) -> bool {
    let name = entry.file_name().unwrap_or_default().to_string_lossy();
    name.rsplit(':')
        .next()
        .is_some_and(|hash| hash.len() == 64 && hash.bytes().all(|c| c.is_ascii_hexdigit()))
}

fn size_of(folder: &Path, kind: Kind) -> u64 {
    let noted = folder.join(SIZE_FILE);
    if let Some(bytes) =
        fs::read_to_string(&noted).ok().and_then(|text| text.strip_suffix('\n')?.parse().ok())
    {
        return bytes;
    }
    let files =
        walkdir::WalkDir::new(folder).into_iter().flatten().flat_map(|file| file.metadata());
    let bytes = files.map(|file| file.blocks() * 512).sum();
    if kind == Kind::Layer && bytes > 0 {
        // Until a layer has a mark, its folder's time stands for its last use.
        let used = last_use(folder);
        let _ = fs::write(noted, format!("{bytes}\n"))
            .and_then(|()| fs::File::open(folder)?.set_modified(used));
    }
    bytes
}
