//! Trees on the local disk. No function here follows a link.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use slipway_recipes::pattern;
use slipway_recipes::tree::{File, FileKind, FileTree};
use tempfile::NamedTempFile;
use walkdir::{DirEntry, WalkDir};

/// A disk commits the syncs that wait together in one step.
const SYNCS_AT_ONCE: usize = 8;

/// Writes `tree` into `folder`, which must be empty or missing.
pub fn write_tree(folder: &Path, tree: &FileTree) -> io::Result<()> {
    if let Some(path) = tree.unwritable_path() {
        return Err(io::Error::other(format!("{path:?} is not a safe path")));
    }
    fs::create_dir_all(folder)?;
    for (name, file) in tree.iter() {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        if file.kind == FileKind::Link {
            symlink(&*file.text(), &path)?;
        } else {
            fs::write(&path, &file.content)?;
            fs::set_permissions(&path, Permissions::from_mode(file.mode()))?;
        }
    }
    Ok(())
}

/// Returns once all that is in `folder` would survive a power cut.
pub fn sync_tree(folder: &Path) -> io::Result<()> {
    let mut entries = WalkDir::new(folder).into_iter().collect::<Result<Vec<_>, _>>()?;
    entries.retain(|entry| !entry.path_is_symlink());
    let sync_all = |some: &[DirEntry]| some.iter().try_for_each(|entry| sync(entry.path()));
    std::thread::scope(|scope| {
        let shares = entries.chunks(entries.len().div_ceil(SYNCS_AT_ONCE).max(1));
        let threads = Vec::from_iter(shares.map(|share| scope.spawn(move || sync_all(share))));
        threads.into_iter().try_for_each(|thread| thread.join().expect("syncing does not panic"))
    })
}

/// Renames a file, or a folder that has been synced, so that a power cut leaves it whole or absent.
pub fn rename_durably(from: &Path, to: &Path) -> io::Result<()> {
    let folder = to.parent().unwrap_or(to);
    fs::create_dir_all(folder)?;
    sync(from)?;
    fs::rename(from, to)?;
    sync(folder)
}

fn sync(path: &Path) -> io::Result<()> {
    fs::File::open(path)?.sync_all()
}

/// Where a path leads, or will once its folders have been made.
pub fn real_path(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or(path.into()).components() {
        match part {
            Component::ParentDir => drop(real.pop()),
            part => real.push(part),
        }
        real = real.canonicalize().unwrap_or(real);
    }
    real
}

/// A file that is removed when dropped, unless it is persisted as `path`. That is one rename, so a
/// reader never sees a part of it.
pub fn file_beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = std::path::absolute(path)?.with_file_name("");
    fs::create_dir_all(&folder)?;
    tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)
}

pub fn read_tree(folder: &Path) -> io::Result<FileTree> {
    let mut tree = FileTree::default();
    for entry in WalkDir::new(folder).min_depth(1) {
        let entry = entry?;
        let file = if entry.file_type().is_symlink() {
            File::link(fs::read_link(entry.path())?.into_os_string().into_vec())
        } else if !entry.file_type().is_file() {
            continue;
        } else if entry.metadata()?.permissions().mode() & 0o100 != 0 {
            File::executable(fs::read(entry.path())?)
        } else {
            File::regular(fs::read(entry.path())?)
        };
        let name = entry.path().strip_prefix(folder).unwrap_or(entry.path());
        tree.insert(name.to_string_lossy(), file);
    }
    Ok(tree)
}

/// Copies a folder with its modes and times; cached bytecode is valid only while the times hold.
pub fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    mirror(from, to, copy_file)
}

/// Like [`copy_folder`], but the two share their files where the disk allows it.
pub fn link_folder(from: &Path, to: &Path) -> io::Result<()> {
    mirror(from, to, |from, to| fs::hard_link(from, to).or_else(|_| copy_file(from, to)))
}

fn mirror(from: &Path, to: &Path, file: impl Fn(&Path, &Path) -> io::Result<()>) -> io::Result<()> {
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from).unwrap_or(entry.path()));
        if entry.file_type().is_dir() {
            fs::create_dir_all(&target)?;
        } else if entry.file_type().is_symlink() {
            symlink(fs::read_link(entry.path())?, &target)?;
        } else if entry.file_type().is_file() {
            file(entry.path(), &target)?;
        }
    }
    Ok(())
}

fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let (mut source, mut copy) = (fs::File::open(from)?, fs::File::create(to)?);
    let metadata = source.metadata()?;
    io::copy(&mut source, &mut copy)?;
    copy.set_permissions(Permissions::from_mode(metadata.permissions().mode() & 0o777))?;
    copy.set_modified(metadata.modified()?)
}

/// Removes a folder if it is there, even one in which a sandbox took away permissions.
pub fn remove_folder(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            let mut pending = vec![folder.to_owned()];
            while let Some(next) = pending.pop() {
                fs::set_permissions(&next, Permissions::from_mode(0o700))?;
                let entries = fs::read_dir(&next)?.flatten();
                let folders =
                    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
                pending.extend(folders.map(|entry| entry.path()));
            }
            fs::remove_dir_all(folder)
        }
        other => other,
    }
}

/// Opens a file whose only use is to be locked. The lock ends with the process, however it ends.
pub fn lock_file(path: &Path) -> io::Result<fs::File> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    fs::File::options().create(true).write(true).truncate(false).open(path)
}

/// Waits for a lock on such a file, and holds it until the result is dropped.
pub async fn locked(
    path: &Path,
    try_lock: fn(&fs::File) -> Result<(), fs::TryLockError>,
) -> io::Result<fs::File> {
    let lock = lock_file(path)?;
    while matches!(try_lock(&lock), Err(fs::TryLockError::WouldBlock)) {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    Ok(lock)
}

/// A private folder that is removed when dropped, or by the next process if this one is killed.
pub struct Scratch {
    path: PathBuf,
    _lock: fs::File,
}

impl Scratch {
    pub fn create_in(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        // Held so that nobody sweeps a folder between its creation and its lock.
        let parent_lock = fs::File::open(parent)?;
        // A network file system may refuse these locks; then nothing there is ever swept.
        let _ = parent_lock.lock();
        for entry in fs::read_dir(parent)?.flatten().filter(is_scratch) {
            if fs::File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
                let _ = remove_folder(&entry.path());
            }
        }
        let path = parent.join(format!("{:016x}", fastrand::u64(..)));
        fs::DirBuilder::new().mode(0o700).create(&path)?;
        let lock = fs::File::open(&path)?;
        let _ = lock.lock();
        Ok(Self { path, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// Its parent may be a folder that the user keeps other things in.
fn is_scratch(entry: &fs::DirEntry) -> bool {
    let is_private = |own: fs::Metadata| own.is_dir() && own.permissions().mode() & 0o066 == 0;
    pattern!("^[0-9a-f]{16}$").is_match(&entry.file_name().to_string_lossy())
        && entry.metadata().is_ok_and(is_private)
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = remove_folder(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_dead_process_s_scratch_is_swept() {
        let parent = tempfile::tempdir().unwrap();
        let live = Scratch::create_in(parent.path()).unwrap();
        let make = |name: &str, mode| {
            let folder = parent.path().join(name);
            fs::create_dir_all(folder.join("inner")).unwrap();
            fs::set_permissions(&folder, Permissions::from_mode(mode)).unwrap();
            folder
        };
        let dead = make("0123456789abcdef", 0o700);
        let others = [make("experiment", 0o700), make("fedcba9876543210", 0o755)];
        let _next = Scratch::create_in(parent.path()).unwrap();
        assert!(live.path().exists() && !dead.exists() && others.iter().all(|own| own.exists()));
    }

    #[test]
    fn a_path_is_followed_through_links_and_folders_that_are_yet_to_be_made() {
        let top = tempfile::tempdir().unwrap();
        fs::create_dir_all(top.path().join("out/inner")).unwrap();
        symlink("out/inner", top.path().join("link")).unwrap();
        for spelling in ["new/../out", "./out/", "link/..", "new/../link/../new/.."] {
            assert_eq!(real_path(&top.path().join(spelling)), real_path(&top.path().join("out")));
        }
    }
}
