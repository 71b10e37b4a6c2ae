//! Marking what is in use in the cache, so that it is never pruned.
//!
//! Beside each entry lies a mark. Its users share a lock on it, which ends with their process, and
//! its time is that of the last use.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use super::disk::lock_file;

pub const MARK_EXTENSION: &str = "used";

/// A job lets go of an entry between its stages, so the process holds on for a while longer.
static LINGERING: Mutex<BTreeMap<PathBuf, (Hold, Instant)>> = Mutex::new(BTreeMap::new());
/// Each takes a file descriptor.
const MAX_LINGERING: usize = 128;

/// While any clone lives, no process prunes the entry.
#[derive(Clone)]
pub struct Hold(Arc<File>);

impl Hold {
    /// The entry need not exist yet. This waits only for a pruning of it to end.
    pub fn take(entry: &Path) -> io::Result<Self> {
        let (mark, known) = (mark_of(entry), lingering().remove(entry));
        let hold = match known.filter(|(hold, _)| is_current(&hold.0, &mark)) {
            Some((hold, _)) => hold,
            None => loop {
                let file = lock_file(&mark)?;
                // A network file system may refuse the lock; then nothing there is ever pruned.
                let _ = file.lock_shared();
                if is_current(&file, &mark) {
                    break Self(Arc::new(file));
                }
            },
        };
        let _ = hold.0.set_modified(SystemTime::now());
        let mut lingering = lingering();
        lingering.insert(entry.into(), (hold.clone(), Instant::now()));
        if lingering.len() > MAX_LINGERING {
            let oldest = lingering.values().map(|(_, since)| *since).min();
            lingering.retain(|_, (_, since)| Some(*since) != oldest);
        }
        Ok(hold)
    }

    /// Lets go of what this process has not used for so long.
    pub fn release_idle(idle: Duration) {
        lingering().retain(|_, (hold, since)| {
            if Arc::strong_count(&hold.0) > 1 {
                *since = Instant::now();
            }
            since.elapsed() < idle
        });
    }
}

/// The right to remove an entry that nobody uses. Whoever wants it meanwhile waits.
pub struct Unused {
    mark: PathBuf,
    _lock: File,
}

impl Unused {
    /// `None` if the entry is in use.
    pub fn claim(entry: &Path) -> io::Result<Option<Self>> {
        let (mark, used) = (mark_of(entry), last_use(entry));
        let lock = lock_file(&mark)?;
        match lock.try_lock() {
            Ok(()) if is_current(&lock, &mark) => {
                // Making a mark for an entry that had none is no use of it.
                let _ = lock.set_modified(used);
                Ok(Some(Self { mark, _lock: lock }))
            }
            Ok(()) | Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Call once the entry is gone.
    pub fn forget(self) -> io::Result<()> {
        fs::remove_file(&self.mark)
    }
}

/// For an entry that an earlier release made, this is when it was made.
pub fn last_use(entry: &Path) -> SystemTime {
    let found = mark_of(entry).metadata().or_else(|_| entry.metadata());
    found.and_then(|found| found.modified()).unwrap_or(SystemTime::UNIX_EPOCH)
}

fn mark_of(entry: &Path) -> PathBuf {
    entry.with_extension(MARK_EXTENSION)
}

/// A mark that was removed while we waited for its lock guards nothing.
fn is_current(file: &File, mark: &Path) -> bool {
    matches!((file.metadata(), mark.metadata()), (Ok(ours), Ok(there)) if ours.ino() == there.ino())
}

fn lingering() -> MutexGuard<'static, BTreeMap<PathBuf, (Hold, Instant)>> {
    LINGERING.lock().unwrap_or_else(PoisonError::into_inner)
}
