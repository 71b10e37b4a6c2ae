//! A folder as a destination. Whatever is written appears whole, by a rename.

use std::fs;
use std::io::{self, BufRead, BufReader};
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use slipway_recipes::digest::Digest;
use slipway_recipes::tree::FileTree;
use slipway_shared::data::Output;
use slipway_shared::support::disk::{Scratch, read_tree, remove_folder, write_tree};
use slipway_shared::support::fault::{Fault, OrFault, Result, blocking};

use super::store::{Condition, Store};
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

    fn rename(&self, draft: &str, path: &str) -> Result<()> {
        let (draft, place) = (self.draft(draft)?, self.path.join(path));
        let rename = || {
            fs::create_dir_all(place.parent().unwrap_or(&self.path))?;
            fs::rename(&draft, &place)
        };
        // Another writer may remove the empty folder at just the wrong moment.
        rename().or_else(|_| rename()).or_transient(format_args!("write {path}"))
    }

    fn task(&self, name: &str) -> PathBuf {
        self.path.join("tasks").join(name)
    }
}

#[async_trait]
impl Store for Folder {
    async fn has_task(&self, name: &str) -> Result<bool> {
        let (place, mut has_all) = (self.task(name), true);
        for path in REQUIRED_FILES {
            has_all &= fs::exists(place.join(path))
                .or_transient(format_args!("read {}", place.display()))?;
        }
        Ok(has_all)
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

    async fn holds_only_part_of(&self, name: &str, files: &FileTree) -> Result<bool> {
        Ok(self.read_task(name).await?.iter().all(|(path, file)| files.get(path) == Some(file)))
    }

    async fn put_task(&self, name: &str, files: FileTree) -> Result<()> {
        let (place, new, old) =
            (self.task(name), self.draft(name)?, self.draft(&format!("{name}.old"))?);
        blocking(move || {
            let is_there = || read_tree(&place).is_ok_and(|found| found == files);
            if is_there() {
                return Ok(());
            }
            let replace = || {
                write_tree(&new, &files)?;
                if place.exists() && !is_there() {
                    fs::rename(&place, &old)?;
                }
                fs::rename(&new, &place).and_then(|()| remove_folder(&old))
            };
            let written = replace().or_else(|error| if is_there() { Ok(()) } else { Err(error) });
            written.or_transient(format_args!("write {}", place.display()))
        })
        .await
    }

    async fn move_task(&self, name: &str, folder: &str) -> Result<()> {
        let (from, folder) = (self.task(name), self.path.join(folder));
        let names = (1..).map(|n| if n == 1 { name.into() } else { format!("{name}.{n}") });
        let Some(to) =
            names.map(|name| folder.join(name)).find(|to| !to.exists()).filter(|_| from.exists())
        else {
            return Ok(());
        };
        let moved = fs::create_dir_all(&folder).and_then(|()| fs::rename(&from, to));
        moved.or_transient(format_args!("move {}", from.display()))
    }

    async fn put_file(&self, path: &str, text: String) -> Result<()> {
        let draft = format!("{:x}.draft", fastrand::u64(..));
        fs::write(self.draft(&draft)?, text).or_transient(format_args!("write {path}"))?;
        self.rename(&draft, path)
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
            fs::create_dir_all(self.path.join("tasks"))?;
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
        self.rename(path, path)
    }

    async fn version(&self, path: &str) -> Result<Option<String>> {
        let lines = |list| BufReader::new(list).split(b'\n').map_while(io::Result::ok);
        Ok(self.open(path).await?.map(|list| Digest::of_parts(lines(list)).to_string()))
    }

    async fn publish_over(&self, path: &str, version: Option<String>) -> Result<bool> {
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
