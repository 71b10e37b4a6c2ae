//! A limit on a sandbox's files. An ordinary user can set no quota, so they are measured.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use slipway_shared::support::fault::{Fault, Result};
use walkdir::WalkDir;

const INTERVAL: Duration = Duration::from_millis(200);
/// What others delete can hide what this sandbox writes.
const MEASURE_EVERY: Duration = Duration::from_secs(30);
/// With less room than this, a sandbox may hold no more than this, so that the others can go on.
const SCARCE_BYTES: u64 = 256 << 20;
const FULL_BYTES: u64 = 16 << 20;

#[derive(Clone)]
pub struct Disk {
    folder: PathBuf,
    limit: u64,
}

impl Disk {
    pub fn of(folder: &Path, limit_mb: u64) -> Self {
        Self { folder: folder.into(), limit: limit_mb << 20 }
    }

    pub fn has_room(&self) -> Result<()> {
        match self.free() {
            ..FULL_BYTES => {
                Err(Fault::Permanent("the disk that holds the sandboxes is full".into()))
            }
            _ => Ok(()),
        }
    }

    /// Measuring is slow, so it waits until the disk has lost as much room as the sandbox has left.
    pub async fn exceeded(&self) -> Fault {
        let (mut used, mut most_free, mut measured) = (0, self.free(), Instant::now());
        loop {
            tokio::time::sleep(INTERVAL).await;
            let free = self.free();
            let limit = if free < SCARCE_BYTES { self.limit.min(SCARCE_BYTES) } else { self.limit };
            most_free = most_free.max(free);
            if used + (most_free - free) <= limit && measured.elapsed() < MEASURE_EVERY {
                continue;
            }
            let folder = self.folder.clone();
            used = tokio::task::spawn_blocking(move || bytes_in(&folder)).await.unwrap_or(used);
            (most_free, measured) = (free, Instant::now());
            if used > limit {
                let (megabytes, when) = (
                    limit >> 20,
                    if limit < self.limit { " on a disk that is nearly full" } else { "" },
                );
                return Fault::Permanent(format!(
                    "the sandbox wrote more than {megabytes} MB{when}, and was closed"
                ));
            }
        }
    }

    fn free(&self) -> u64 {
        rustix::fs::statvfs(&self.folder).map_or(u64::MAX, |disk| disk.f_bavail * disk.f_frsize)
    }
}

fn bytes_in(folder: &Path) -> u64 {
    let found = WalkDir::new(folder).into_iter().flatten().flat_map(|entry| entry.metadata());
    found.map(|file| file.blocks() * 512).sum()
}
