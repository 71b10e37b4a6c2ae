//! A folder that follows a workspace. It replaces or removes only what it wrote itself, and follows
//! no link.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use slipway_recipes::tree::{FileKind, ancestors};
use tempfile::NamedTempFile;

use super::watch::{Entry, Listing};

/// Under its own name, a repository from a sandbox could make the user's git run any command.
pub const SAVED_GIT: &str = ".git.saved";

/// A file's number, size and time.
type Stamp = (u64, u64, i64, i64);

pub struct SavedFolder {
    pub path: PathBuf,
    written: BTreeMap<String, (Entry, Stamp)>,
}

fn stamp_of(path: &Path) -> Option<Stamp> {
    let found = path.symlink_metadata().ok()?;
    Some((found.ino(), found.len(), found.mtime(), found.mtime_nsec()))
}

fn on_disk(name: &str) -> OsString {
    let parts = name
        .split('/')
        .map(|part| if part.eq_ignore_ascii_case(".git") { SAVED_GIT } else { part });
    OsString::from_vec(Vec::from_iter(parts).join("/").chars().map(|byte| byte as u8).collect())
}

impl SavedFolder {
    pub fn at(path: PathBuf) -> Self {
        Self { path, written: BTreeMap::new() }
    }

    /// Makes `name`, or else the first of `name-2`, `name-3` and so on that is free.
    pub fn create(parent: &Path, name: &str) -> io::Result<Self> {
        let (mut path, mut number) = (parent.join(name), 1);
        while let Err(error) = fs::create_dir(&path) {
            if error.kind() != io::ErrorKind::AlreadyExists {
                return Err(error);
            }
            number += 1;
            path = parent.join(format!("{name}-{number}"));
        }
        Ok(Self::at(path))
    }

    pub fn holds(&self, name: &str, entry: &Entry) -> bool {
        self.written.get(name).is_some_and(|(own, _)| own == entry)
            && stamp_of(&self.path.join(on_disk(name))).is_some()
    }

    pub fn remove_all_but(&mut self, listing: &Listing) {
        self.written.retain(|name, (_, stamp)| {
            let path = self.path.join(on_disk(name));
            if !listing.contains_key(name)
                && stamp_of(&path) == Some(*stamp)
                && fs::remove_file(&path).is_ok()
            {
                let mut above = path.ancestors().skip(1).take_while(|folder| *folder != self.path);
                let _ = above.try_for_each(fs::remove_dir);
            }
            listing.contains_key(name)
        });
    }

    /// A file to fill, and then to [`Self::place`].
    pub fn draft(&self, entry: &Entry) -> io::Result<NamedTempFile> {
        fs::create_dir_all(&self.path)?;
        let mode = if entry.kind == FileKind::Executable { 0o777 } else { 0o666 };
        tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(&self.path)
    }

    /// A link needs no draft.
    pub fn place(
        &mut self,
        name: &str,
        entry: &Entry,
        draft: Option<NamedTempFile>,
    ) -> io::Result<()> {
        let path = self.path.join(on_disk(name));
        let in_the_way =
            |path: &Path| io::Error::other(format!("{} is not the shell's", path.display()));
        for folder in ancestors(name).map(|folder| self.path.join(on_disk(folder))) {
            match folder.symlink_metadata() {
                Ok(found) if found.is_dir() => {}
                Ok(_) => return Err(in_the_way(&folder)),
                Err(_) => fs::create_dir(&folder)?,
            }
        }
        let there = stamp_of(&path);
        if there.is_some() && there != self.written.get(name).map(|(_, stamp)| *stamp) {
            return Err(in_the_way(&path));
        }
        match draft {
            Some(draft) => drop(draft.persist(&path)?),
            None => {
                there.map_or(Ok(()), |_| fs::remove_file(&path))?;
                symlink(on_disk(&entry.content), &path)?;
            }
        }
        self.written.extend(stamp_of(&path).map(|stamp| (name.to_owned(), (entry.clone(), stamp))));
        Ok(())
    }
}
