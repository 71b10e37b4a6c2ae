//! A folder as a destination. Whatever is written appears whole, by a rename.

use std::fs;
use std::io::{self, BufRead, BufReader};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use slipway_recipes::digest::Digest;
use slipway_recipes::tree::FileTree;
use slipway_shared::campaign::Output;
use slipway_shared::disk::{Scratch, read_tree, write_tree, write_whole};
use slipway_shared::fault::{Fault, OrFault, Result, blocking};

use super::{Condition, Destination};
use crate::outputs::manifest_digest;

const STAGING: &str = ".staging";

pub struct Folder {
    path: PathBuf,
    /// On the same file system as `path`. Only `None` while it is being dropped.
    staging: Option<Scratch>,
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
    pub fn open(path: PathBuf) -> Result<Self> {
        let create = || {
            fs::create_dir_all(path.join("tasks"))?;
            // Another writer may remove the empty staging folder at just the wrong moment.
            let staging = || Scratch::create_in(&path.join(STAGING));
            staging().or_else(|_| staging()).or_else(|_| staging())
        };
        let staging = create().or_transient(format_args!("write to {}", path.display()))?;
        Ok(Self { path, staging: Some(staging) })
    }

    fn task(&self, name: &str) -> PathBuf {
        self.path.join("tasks").join(name)
    }
}

#[async_trait]
impl Destination for Folder {
    async fn condition(&self, name: &str, digest: &str) -> Result<Condition> {
        let (place, digest) = (self.task(name), digest.to_owned());
        blocking(move || match read_tree(&place) {
            Ok(found) if manifest_digest(&found) == digest => Ok(Condition::Whole),
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(error).or_transient(format_args!("read {}", place.display()))
            }
            _ => Ok(Condition::NotWhole),
        })
        .await
    }

    async fn put_task(&self, name: &str, files: FileTree) -> Result<()> {
        let (place, new, old) =
            (self.task(name), self.draft(name), self.draft(&format!("{name}.old")));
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
                fs::rename(&new, &place)
            };
            let written = replace().or_else(|error| if is_there() { Ok(()) } else { Err(error) });
            written.or_transient(format_args!("write {}", place.display()))
        })
        .await
    }

    async fn put_file(&self, path: &str, text: String) -> Result<()> {
        write_whole(&self.path.join(path), text.as_bytes())
            .or_transient(format_args!("write {path}"))
    }

    fn draft(&self, name: &str) -> PathBuf {
        self.staging.as_ref().map_or(Path::new(STAGING), Scratch::path).join(name)
    }

    async fn publish(&self, name: &str) -> Result<()> {
        fs::rename(self.draft(name), self.path.join(name))
            .or_transient(format_args!("write {name}"))
    }

    async fn version(&self, name: &str) -> Result<Option<String>> {
        let lines = self.read(name).await?.map(|list| list.split(b'\n').map_while(io::Result::ok));
        Ok(lines.map(|lines| Digest::of_parts(lines).to_string()))
    }

    async fn publish_over(&self, name: &str, version: Option<String>) -> Result<bool> {
        let lock = fs::File::open(&self.path).or_transient("lock the destination")?;
        // A network file system may refuse the lock; then only the comparison guards the list.
        while matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        if self.version(name).await? != version {
            return Ok(false);
        }
        self.publish(name).await.map(|()| true)
    }

    async fn read(&self, name: &str) -> Result<Option<Box<dyn BufRead + Send>>> {
        match fs::File::open(self.path.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => Ok(Some(Box::new(BufReader::new(
                opened.or_transient(format_args!("read {name}"))?,
            )))),
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.staging = None;
        let _ = fs::remove_dir(self.path.join(STAGING));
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
