//! A set of files held in memory: a commit's tree, a build context or a whole task.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    Regular,
    Executable,
    /// The content is the link's target.
    Link,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub kind: FileKind,
    pub content: Bytes,
}

impl File {
    pub fn regular(content: impl Into<Bytes>) -> Self {
        Self { kind: FileKind::Regular, content: content.into() }
    }

    pub fn executable(content: impl Into<Bytes>) -> Self {
        Self { kind: FileKind::Executable, content: content.into() }
    }

    pub fn link(target: impl Into<Bytes>) -> Self {
        Self { kind: FileKind::Link, content: target.into() }
    }

    pub fn text(&self) -> Cow<'_, str> {
        // The strict check is many times quicker.
        str::from_utf8(&self.content)
            .map_or_else(|_| String::from_utf8_lossy(&self.content), Cow::from)
    }

    /// The permission bits that the file gets on disk.
    pub fn mode(&self) -> u32 {
        if self.kind == FileKind::Regular { 0o644 } else { 0o755 }
    }
}

/// Whether `path` is `folder` itself or lies below it. All lies within `.`.
pub fn is_within(path: &str, folder: &str) -> bool {
    folder == "."
        || path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// `path` relative to `folder`, if it lies within it.
pub(crate) fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    match folder {
        "." => Some(path),
        _ if path == folder => Some("."),
        _ => path.strip_prefix(folder)?.strip_prefix('/'),
    }
}

/// The folder that holds `path`, which may be `.`.
pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(".", |(folder, _)| folder)
}

/// `name` inside `folder`, which may be `.`.
pub fn join(folder: &str, name: &str) -> String {
    prefix_of(folder) + name
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The folders above `path`, outermost first.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at])
}

/// Resolves `relative` from the folder of the file `path`.
pub(crate) fn beside(path: &str, relative: &str) -> String {
    let mut parts: Vec<&str> =
        ancestors(path).last().into_iter().flat_map(|f| f.split('/')).collect();
    for part in relative.split('/').filter(|part| *part != ".") {
        if part == ".." {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    parts.join("/")
}

/// Whether `path` is relative and cannot leave the folder that it is joined to.
pub fn is_plain_path(path: &str) -> bool {
    !path.contains('\0') && path.split('/').all(|part| !matches!(part, "" | "." | ".."))
}

/// Files by relative, slash-separated path. Folders are implied.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "StoredTree", try_from = "StoredTree")]
pub struct FileTree(BTreeMap<String, File>);

impl FileTree {
    pub fn insert(&mut self, path: impl Into<String>, file: File) {
        self.0.insert(path.into(), file);
    }

    /// Inserts the file, or removes the path if there is none.
    pub fn set(&mut self, path: &str, file: Option<&File>) {
        match file {
            Some(file) => self.0.insert(path.to_owned(), file.clone()),
            None => self.0.remove(path),
        };
    }

    pub fn get(&self, path: &str) -> Option<&File> {
        self.0.get(path)
    }

    pub fn text(&self, path: &str) -> Option<Cow<'_, str>> {
        self.get(path).map(File::text)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &File)> {
        self.0.iter().map(|(path, file)| (path.as_str(), file))
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        self.0.retain(|path, _| keep(path));
    }

    /// Copies `other` in below `folder`, which may be `.`.
    pub fn graft(&mut self, folder: &str, other: &FileTree) {
        let prefix = prefix_of(folder);
        self.0.extend(other.iter().map(|(path, file)| (format!("{prefix}{path}"), file.clone())));
    }

    /// What lies below `folder`, relative to it.
    pub fn subtree(&self, folder: &str) -> FileTree {
        let prefix = prefix_of(folder);
        self.iter().filter_map(|(p, f)| Some((p.strip_prefix(&prefix)?, f.clone()))).collect()
    }

    /// Covers every path, kind and content.
    pub fn digest(&self) -> Digest {
        Digest::of_parts(self.iter().flat_map(|(path, file)| {
            let kind: &[u8] = match file.kind {
                FileKind::Regular => b"regular",
                FileKind::Executable => b"executable",
                FileKind::Link => b"link",
            };
            [path.as_bytes(), kind, &file.content]
        }))
    }

    /// A path that cannot be written safely: it is not plain, or it lies below a file or link.
    pub fn unwritable_path(&self) -> Option<&str> {
        self.paths().find(|p| !is_plain_path(p) || ancestors(p).any(|a| self.0.contains_key(a)))
    }

    /// Removes links that leave the tree, dangle or could loop. Harbor refuses a task with any.
    pub fn drop_unsafe_links(&mut self) {
        loop {
            let folders: BTreeSet<&str> = self.paths().flat_map(ancestors).collect();
            let links = || self.iter().filter(|(_, file)| file.kind == FileKind::Link);
            let is_safe = |link: &str| match self.resolve(link, &folders) {
                Some(target) if folders.contains(target.as_str()) => !links()
                    .filter(|(other, _)| is_within(other, &target))
                    .filter_map(|(other, _)| self.resolve(other, &folders))
                    .any(|inner| folders.contains(inner.as_str())),
                Some(target) => self.0.contains_key(&target),
                None => false,
            };
            let unsafe_links: BTreeSet<String> =
                links().map(|(path, _)| path).filter(|p| !is_safe(p)).map(String::from).collect();
            if unsafe_links.is_empty() {
                return;
            }
            self.retain(|path| !unsafe_links.contains(path));
        }
    }

    /// The tree with each link replaced by what it points to, for a store that has no links.
    pub fn with_links_copied(&self) -> FileTree {
        let folders: BTreeSet<&str> = self.paths().flat_map(ancestors).collect();
        let follow = |path: &str| Some(self.get(&self.resolve(path, &folders)?)?.clone());
        let mut copied = FileTree::default();
        for (path, file) in self.iter() {
            match self.resolve(path, &folders).filter(|_| file.kind == FileKind::Link) {
                Some(folder) if folders.contains(folder.as_str()) => {
                    for inner in self.subtree(&folder).paths() {
                        copied.set(
                            &format!("{path}/{inner}"),
                            follow(&format!("{folder}/{inner}")).as_ref(),
                        );
                    }
                }
                _ => copied.set(path, follow(path).as_ref()),
            }
        }
        copied
    }

    /// Follows links as the kernel would, but never out of the tree.
    pub(crate) fn resolve(&self, path: &str, folders: &BTreeSet<&str>) -> Option<String> {
        let mut pending: Vec<String> = path.rsplit('/').map(String::from).collect();
        let mut resolved: Vec<String> = Vec::new();
        let mut hops = 0;
        while let Some(part) = pending.pop() {
            match part.as_str() {
                "" | "." => continue,
                ".." => {
                    resolved.pop()?;
                    continue;
                }
                _ => resolved.push(part),
            }
            let here = resolved.join("/");
            if let Some(link) = self.get(&here).filter(|file| file.kind == FileKind::Link) {
                hops += 1;
                if hops > 16 || link.content.starts_with(b"/") {
                    return None;
                }
                resolved.pop();
                pending.extend(link.text().rsplit('/').map(String::from));
            } else if !pending.is_empty() && !folders.contains(here.as_str()) {
                return None;
            }
        }
        Some(resolved.join("/"))
    }
}

fn prefix_of(folder: &str) -> String {
    if folder == "." { String::new() } else { format!("{folder}/") }
}

impl<P: Into<String>> FromIterator<(P, File)> for FileTree {
    fn from_iter<I: IntoIterator<Item = (P, File)>>(files: I) -> Self {
        Self(files.into_iter().map(|(path, file)| (path.into(), file)).collect())
    }
}

/// Equal contents are stored once: a task holds its source tree twice.
#[derive(Serialize, Deserialize)]
struct StoredTree {
    contents: Vec<Bytes>,
    files: Vec<(String, FileKind, usize)>,
}

impl From<FileTree> for StoredTree {
    fn from(tree: FileTree) -> Self {
        let mut contents = Vec::new();
        let mut positions: HashMap<&[u8], usize> = HashMap::new();
        let mut files = Vec::new();
        for (path, file) in tree.iter() {
            let position = *positions.entry(&file.content).or_insert_with(|| {
                contents.push(file.content.clone());
                contents.len() - 1
            });
            files.push((path.to_owned(), file.kind, position));
        }
        Self { contents, files }
    }
}

impl TryFrom<StoredTree> for FileTree {
    type Error = &'static str;

    fn try_from(stored: StoredTree) -> Result<Self, Self::Error> {
        let file = |(path, kind, position): (String, FileKind, usize)| {
            let content = stored.contents.get(position).ok_or("a file has no content")?;
            Ok((path, File { kind, content: content.clone() }))
        };
        stored.files.into_iter().map(file).collect()
    }
}

#[cfg(test)]
pub(crate) fn tree_of(files: &[(&str, &str)]) -> FileTree {
    files.iter().map(|(path, text)| (*path, File::regular(text.to_string()))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_links_that_stay_inside_and_end_are_kept() {
        let mut tree = tree_of(&[("a/file", "x"), ("b/file", "y"), ("c/file", "z")]);
        for (path, target) in [
            ("to_file", "a/file"),
            ("to_folder", "c"),
            ("through", "to_folder/file"),
            ("absolute", "/etc/passwd"),
            ("a/out", "../../a/file"),
            ("dangling", "nothing"),
            ("itself", "itself"),
            ("a/up", ".."),
            ("a/to_b", "../b"),
            ("b/to_a", "../a"),
        ] {
            tree.insert(path, File::link(target));
        }
        tree.drop_unsafe_links();
        let kept: Vec<_> = tree.paths().filter(|path| !path.ends_with("/file")).collect();
        assert_eq!(kept, ["through", "to_file", "to_folder"]);
        let copies = [("through", "z"), ("to_file", "x"), ("to_folder/file", "z")];
        let files = [("a/file", "x"), ("b/file", "y"), ("c/file", "z")];
        assert_eq!(tree.with_links_copied(), tree_of(&[files, copies].concat()));
    }

    #[test]
    fn paths_that_escape_or_collide_are_unwritable() {
        assert_eq!(tree_of(&[("a/../b", "")]).unwritable_path(), Some("a/../b"));
        assert_eq!(tree_of(&[("/a", "")]).unwritable_path(), Some("/a"));
        assert_eq!(tree_of(&[("a", ""), ("a/b", "")]).unwritable_path(), Some("a/b"));
        assert_eq!(tree_of(&[("a", ""), ("ab/c", "")]).unwritable_path(), None);
    }

    #[test]
    fn the_digest_sees_modes() {
        let plain = tree_of(&[("run", "x")]);
        let executable: FileTree = [("run", File::executable("x"))].into_iter().collect();
        assert_ne!(plain.digest(), executable.digest());
    }
}
