//! Reading someone's edited copy of a workspace, in bounded memory whatever else lies in it.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use slipway_recipes::languages;
use slipway_recipes::task::graded::GradedFiles;
use slipway_recipes::tree::{File, FileTree, ancestors, file_name, is_within};
use walkdir::WalkDir;

use super::saved_folder::SAVED_GIT;

/// The most that is read beyond the size of the task's own files.
const MAX_ADDED_BYTES: u64 = 32 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// What Harbor would take from it.
    Source,
    /// Its tests and settings too.
    Everything,
}

#[derive(Default)]
pub struct EditedCopy {
    pub files: FileTree,
    /// Tools' folders, and added files for which there was no room.
    pub left_out: Vec<String>,
}

pub fn read(
    folder: &Path,
    task: &FileTree,
    roots: &[&str],
    extent: Extent,
) -> Result<EditedCopy, String> {
    let unreadable = |error: io::Error| format!("cannot read {}: {error}", folder.display());
    let (shipped, graded) = (task.subtree("environment/source"), GradedFiles::of(task));
    let mut copy = EditedCopy::default();
    let mut found =
        list(folder, &shipped, roots, extent, &mut copy.left_out).map_err(unreadable)?;
    if !found.iter().any(|(path, _)| roots.iter().any(|root| is_within(path, root))) {
        let (folder, roots) = (folder.display(), roots.join(", "));
        return Err(format!("{folder} is not this task's workspace: it lacks {roots}"));
    }
    let growth = |path: &str, found: &Metadata| {
        found.len().saturating_sub(shipped.get(path).map_or(0, |own| own.content.len() as u64))
    };
    found.sort_by_cached_key(|(path, found)| (!graded.needs(path), growth(path, found)));
    let mut room = MAX_ADDED_BYTES;
    for (path, found) in found {
        if let Some(left) = room.checked_sub(growth(&path, &found)) {
            room = left;
            let file = read_file(&folder.join(&path), &found);
            copy.files.insert(&path, file.map_err(|error| format!("cannot read {path}: {error}"))?);
        } else if graded.needs(&path) {
            return Err(format!(
                "with {path}, over {} MiB of source is added",
                MAX_ADDED_BYTES >> 20
            ));
        } else {
            copy.left_out.push(path);
        }
    }
    copy.left_out.sort();
    Ok(copy)
}

/// The files and links. Only a root may itself be reached through a link.
fn list(
    folder: &Path,
    shipped: &FileTree,
    roots: &[&str],
    extent: Extent,
    left_out: &mut Vec<String>,
) -> io::Result<Vec<(String, Metadata)>> {
    let own = BTreeSet::from_iter(shipped.paths().flat_map(|path| ancestors(path).chain([path])));
    let rest = (extent == Extent::Everything && !roots.contains(&".")).then_some(".");
    let mut found = Vec::new();
    for top in roots.iter().copied().chain(rest).filter(|top| folder.join(top).exists()) {
        let mut walk = WalkDir::new(folder.join(top)).into_iter();
        while let Some(entry) = walk.next().transpose()? {
            let below = entry.path().strip_prefix(folder).unwrap_or(entry.path());
            let path = below.to_string_lossy().trim_start_matches("./").to_owned();
            let (name, is_folder) = (file_name(&path), entry.file_type().is_dir());
            let is_marked =
                || languages::tool_folder_marks().any(|mark| entry.path().join(mark).exists());
            let is_kept = if entry.depth() == 0 {
                true
            } else if name == SAVED_GIT {
                extent == Extent::Everything
            } else if name == ".git"
                || languages::is_cache(name)
                || roots.iter().any(|root| *root == path || (!is_folder && is_within(root, &path)))
            {
                false
            } else {
                // Beside the source, a hidden file of the user's may hold a secret.
                let is_private = Some(top) == rest && name.starts_with('.');
                let is_stray = !own.contains(&*path) && (is_private || (is_folder && is_marked()));
                left_out.extend(is_stray.then(|| path.clone()));
                !is_stray
            };
            if is_kept {
                let metadata =
                    if entry.depth() == 0 { entry.path().metadata()? } else { entry.metadata()? };
                found.extend(
                    (metadata.is_file() || metadata.is_symlink()).then_some((path, metadata)),
                );
            } else if is_folder {
                walk.skip_current_dir();
            }
        }
    }
    Ok(found)
}

fn read_file(path: &Path, found: &Metadata) -> io::Result<File> {
    Ok(if found.is_symlink() {
        File::link(fs::read_link(path)?.into_os_string().into_vec())
    } else if found.permissions().mode() & 0o100 != 0 {
        File::executable(fs::read(path)?)
    } else {
        File::regular(fs::read(path)?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_large_or_a_tool_s_is_named_and_never_read() {
        let folder = tempfile::tempdir().unwrap();
        for (path, megabytes) in [
            ("src/own", 0),
            ("src/data", 20),
            ("src/more", 21),
            ("src/dump", 500),
            ("src/env/pyvenv.cfg", 0),
            ("src/out/CACHEDIR.TAG", 0),
            ("src/fixture/CACHEDIR.TAG", 0),
            ("src/__pycache__/own.pyc", 0),
            ("tests/mine", 0),
            (".git/HEAD", 0),
            (".env", 0),
        ] {
            let path = folder.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::File::create(path).unwrap().set_len(megabytes << 20).unwrap();
        }
        let own = ["src/own", "src/fixture/CACHEDIR.TAG"];
        let task = own.map(|path| (format!("environment/source/{path}"), File::regular("")));
        let task = FileTree::from_iter(task);
        let (source, strays) =
            (["src/data", own[1], own[0]], ["src/dump", "src/env", "src/more", "src/out"]);

        let copy = read(folder.path(), &task, &["src"], Extent::Source).unwrap();
        assert_eq!(Vec::from_iter(copy.files.paths()), source);
        assert_eq!(copy.left_out, strays);
        let copy = read(folder.path(), &task, &["src"], Extent::Everything).unwrap();
        assert_eq!(Vec::from_iter(copy.files.paths()), [&source[..], &["tests/mine"]].concat());
        assert_eq!(copy.left_out, [&[".env"], &strays[..]].concat());
        let copy = read(folder.path(), &task, &["."], Extent::Source).unwrap();
        assert_eq!(
            Vec::from_iter(copy.files.paths()),
            [&[".env"], &source[..], &["tests/mine"]].concat()
        );
    }
}
