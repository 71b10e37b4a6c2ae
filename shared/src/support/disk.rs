//! Trees on the local disk. No function here follows a link.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use slipway_recipes::tree::{File, FileKind, FileTree};
use tempfile::NamedTempFile;
use walkdir::WalkDir;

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

/// A file that is removed when dropped, unless it is persisted as `path`. That is one rename, so a
/// reader never sees a part of it.
pub fn file_beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = std::path::absolute(path)?.with_file_name("");
    fs::create_dir_all(&folder)?;
    tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)
}

pub fn write_whole(path: &Path, content: &[u8]) -> io::Result<()> {
    let file = file_beside(path)?;
    fs::write(&file, content)?;
    Ok(file.persist(path).map(drop)?)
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
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from).unwrap_or(entry.path()));
        if entry.file_type().is_dir() {
            fs::create_dir_all(&target)?;
        } else if entry.file_type().is_symlink() {
            symlink(fs::read_link(entry.path())?, &target)?;
        } else if entry.file_type().is_file() {
            let (mut source, mut copy) =
                (fs::File::open(entry.path())?, fs::File::create(&target)?);
            let metadata = source.metadata()?;
            io::copy(&mut source, &mut copy)?;
            copy.set_permissions(Permissions::from_mode(metadata.permissions().mode() & 0o777))?;
            copy.set_modified(metadata.modified()?)?;
        }
    }
    Ok(())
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

/// A private folder that is removed when dropped, or by the next process if this one is killed.
pub struct Scratch {
    path: std::path::PathBuf,
    _lock: fs::File,
}

impl Scratch {
    pub fn create_in(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        // Held so that nobody sweeps a folder between its creation and its lock.
        let parent_lock = fs::File::open(parent)?;
        // A network file system may refuse these locks; then nothing there is ever swept.
        let _ = parent_lock.lock();
        for entry in fs::read_dir(parent)?.flatten() {
            if fs::File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
                let _ = remove_folder(&entry.path());
            }
        }
        let path = parent.join(format!("{:016x}", fastrand::u64(..)));
        fs::create_dir(&path)?;
        fs::set_permissions(&path, Permissions::from_mode(0o700))?;
        let lock = fs::File::open(&path)?;
        let _ = lock.lock();
        Ok(Self { path, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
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
    fn a_dead_process_s_scratch_is_swept_and_a_live_one_s_is_not() {
        let parent = tempfile::tempdir().unwrap();
        let live = Scratch::create_in(parent.path()).unwrap();
        let dead = parent.path().join("dead/inner");
        fs::create_dir_all(&dead).unwrap();
        let _next = Scratch::create_in(parent.path()).unwrap();
        assert!(live.path().exists() && !dead.exists());
    }
}
