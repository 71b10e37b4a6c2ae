//! A folder as a destination. Whatever is written appears whole, by a rename.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;

use slipway_recipes::tree::FileTree;
use slipway_shared::data::Output;
use slipway_shared::support::disk::{
    Scratch, read_tree, remove_folder, rename_durably, sync_tree, write_tree,
};
use slipway_shared::support::fault::{Fault, OrFault, Result, blocking};

use super::store::{Condition, SET_ASIDE, Store, digest_of, places_aside};
use crate::grading::trial::REQUIRED_FILES;
use slipway_recipes::task::dataset::manifest_digest;

const STAGING: &str = ".staging";

pub struct Folder {
    path: PathBuf,
    /// On the same file system as `path`.
    staging: OnceLock<Scratch>,
}

/// Under an export root, a relative destination starts there, and none may leave it.
pub fn place(output: &Output, export_root: Option<&Path>) -> Result<PathBuf> {
    let Some(root) = export_root else { return Ok(output.destination.clone().into()) };
    let opened = fs::create_dir_all(root).and_then(|()| root.canonicalize());
    let root = opened.or_transient(format_args!("open the export root {}", root.display()))?;
    let path = root.join(output.relative.as_ref().unwrap_or(&output.destination));
    let existing = path.ancestors().find_map(|folder| folder.canonicalize().ok());
    if path.components().any(|part| part == Component::ParentDir)
        || !existing.is_some_and(|real| real.starts_with(&root))
    {
        return Err(Fault::Permanent(format!(
            "{} is outside the export root {}",
            path.display(),
            root.display()
        )));
    }
    Ok(path)
}

impl Folder {
    pub fn at(path: PathBuf) -> Self {
        Self { path, staging: OnceLock::new() }
    }

    async fn rename(&self, draft: &str, path: &str) -> Result<()> {
        let (draft, place) = (self.draft(draft)?, self.path.join(path));
        blocking(move || {
            // Another writer may remove the empty folder at just the wrong moment.
            let rename = || rename_durably(&draft, &place);
            rename().or_else(|_| rename()).or_transient(format_args!("write {}", place.display()))
        })
        .await
    }

    fn task(&self, name: &str) -> PathBuf {
        self.path.join("tasks").join(name)
    }
}

#[async_trait]
impl Store for Folder {
    async fn has_task(&self, name: &str) -> Result<bool> {
        let place = self.task(name);
        let is_emptied = |path| place.join(path).metadata().is_ok_and(|file| file.len() == 0);
        let has_files = match if_there(fs::read_dir(&place)) {
            Err(_) if place.is_file() => true,
            entries => {
                let entries = entries.or_transient(format_args!("read {}", place.display()))?;
                entries.is_some_and(|mut entries| entries.next().is_some())
            }
        };
        Ok(has_files && !REQUIRED_FILES.into_iter().any(is_emptied))
    }

    async fn condition(&self, name: &str, digest: &str) -> Result<Condition> {
        if !self.has_task(name).await? {
            return Ok(Condition::Absent);
        }
        let is_whole = manifest_digest(&self.read_task(name).await?) == digest;
        Ok(if is_whole { Condition::Whole } else { Condition::Changed })
    }

    async fn read_task(&self, name: &str) -> Result<FileTree> {
        let place = self.task(name);
        blocking(move || read_tree(&place).or_transient(format_args!("read {}", place.display())))
            .await
    }

    fn local_path(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn as_stored(&self, files: &FileTree) -> FileTree {
        files.clone()
    }

    async fn replace_task(
        &self,
        name: &str,
        files: Option<FileTree>,
        replacing: Option<&str>,
    ) -> Result<Option<String>> {
        let (place, new, old) =
            (self.task(name), self.draft(name)?, self.draft(&format!("{name}.old"))?);
        let (top, mut places, replacing) =
            (self.path.clone(), places_aside(name), replacing.map(String::from));
        blocking(move || {
            let is_there = || files.is_some() && read_tree(&place).ok() == files;
            let mut replace = || {
                if let Some(files) = &files {
                    write_tree(&new, files).and_then(|()| sync_tree(&new))?;
                }
                let (found, mut aside) = (read_tree(&place).ok(), None);
                if found.is_some() && found == files {
                    return Ok(None);
                } else if found.is_some() && found.map(|own| manifest_digest(&own)) == replacing {
                    fs::rename(&place, &old)?;
                } else if fs::remove_dir(&place).is_err() && place.symlink_metadata().is_ok() {
                    aside = places.find(|own| top.join(own).symlink_metadata().is_err());
                    let to = top.join(aside.as_deref().unwrap_or_default());
                    fs::create_dir_all(top.join(SET_ASIDE))
                        .and_then(|()| fs::rename(&place, to))?;
                }
                if files.is_some() {
                    rename_durably(&new, &place)?;
                }
                Ok::<_, io::Error>(aside)
            };
            // Another collector may be writing the same task.
            let replaced = if is_there() { Ok(None) } else { replace() };
            let replaced = replaced.or_else(|error| if is_there() { Ok(None) } else { Err(error) });
            let cleaned = remove_folder(&old).and(remove_folder(&new));
            cleaned.and(replaced).or_transient(format_args!("write {}", place.display()))
        })
        .await
    }

    async fn put_file(&self, path: &str, content: Vec<u8>) -> Result<()> {
        let draft = format!("{:x}.draft", fastrand::u64(..));
        fs::write(self.draft(&draft)?, content).or_transient(format_args!("write {path}"))?;
        self.rename(&draft, path).await
    }

    async fn remove_file(&self, path: &str) -> Result<()> {
        let place = self.path.join(path);
        if_there(fs::remove_file(&place)).or_transient(format_args!("remove {path}"))?;
        // Its folder goes with the last file.
        let _ = place.parent().filter(|folder| *folder != self.path).map(fs::remove_dir);
        Ok(())
    }

    async fn files_in(&self, folder: &str) -> Result<Vec<String>> {
        let entries = if_there(fs::read_dir(self.path.join(folder)))
            .or_transient(format_args!("read {folder}"))?;
        let path =
            |entry: fs::DirEntry| format!("{folder}/{}", entry.file_name().to_string_lossy());
        Ok(entries.into_iter().flatten().flatten().map(path).collect())
    }

    fn draft(&self, path: &str) -> Result<PathBuf> {
        let create = || {
            // Another writer may remove the empty staging folder at just the wrong moment.
            let staging = || Scratch::create_in(&self.path.join(STAGING));
            staging().or_else(|_| staging()).or_else(|_| staging())
        };
        let staging = match self.staging.get() {
            Some(staging) => staging,
            None => {
                let created =
                    create().or_transient(format_args!("write to {}", self.path.display()))?;
                self.staging.get_or_init(|| created)
            }
        };
        Ok(staging.path().join(path.replace('/', "_")))
    }

    async fn publish(&self, path: &str) -> Result<()> {
        self.rename(path, path).await
    }

    async fn version(&self, path: &str) -> Result<Option<String>> {
        self.open(path)
            .await?
            .map(|list| digest_of(list).map(|digest| digest.to_string()))
            .transpose()
    }

    async fn publish_over(&self, path: &str, version: Option<String>) -> Result<bool> {
        fs::create_dir_all(self.path.join("tasks")).or_transient("make a folder for tasks")?;
        let lock = fs::File::open(&self.path).or_transient("lock the destination")?;
        // A network file system may refuse the lock; then only the comparison guards the list.
        while matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        if self.version(path).await? != version {
            return Ok(false);
        }
        self.publish(path).await.map(|()| true)
    }

    async fn open(&self, path: &str) -> Result<Option<fs::File>> {
        if_there(fs::File::open(self.path.join(path))).or_transient(format_args!("read {path}"))
    }
}

fn if_there<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if self.staging.take().map(drop).is_some() {
            let _ = fs::remove_dir(self.path.join(STAGING));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_leaves_the_export_root() {
        let root = tempfile::tempdir().unwrap();
        let root = &root.path().canonicalize().unwrap();
        std::os::unix::fs::symlink("/", root.join("link")).unwrap();
        let place_of = |destination: &str, relative: Option<&str>| {
            let (org, dataset_name) = Default::default();
            let output = Output {
                destination: destination.into(),
                relative: relative.map(String::from),
                org,
                dataset_name,
            };
            place(&output, Some(root)).ok()
        };
        assert_eq!(place_of("/home/me/out", Some("out")), Some(root.join("out")));
        assert_eq!(place_of(root.join("a").to_str().unwrap(), None), Some(root.join("a")));
        assert_eq!(place_of("/elsewhere", None), None);
        assert_eq!(place_of("", Some("new/../../out")), None);
        assert_eq!(place_of("", Some("link/out")), None);
    }
}
