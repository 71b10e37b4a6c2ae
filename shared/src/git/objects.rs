//! Commits, trees and blobs, read through one long-lived `git cat-file`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Arc;

use slipway_recipes::digest::Digest;
use slipway_recipes::tree::File;

use crate::fault::{Fault, OrFault, Result};

const MAX_CACHED_TREES: usize = 4096;
const MAX_TREE_DEPTH: usize = 200;

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: String,
    pub tree: String,
    pub parents: Vec<String>,
    /// Name, address and time, which a rebase keeps.
    pub author: String,
    /// Seconds since 1970.
    pub committed: i64,
    pub message: String,
}

impl Commit {
    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or("").trim()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    Folder,
    Regular,
    Executable,
    Link,
    Submodule,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub mode: Mode,
    pub id: String,
}

#[derive(Clone, Debug)]
pub struct EntryChange {
    pub path: String,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

/// A name that is not UTF-8 shows with U+FFFD in it.
type Folder = Arc<BTreeMap<String, Entry>>;

pub struct Objects {
    process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    folders: HashMap<String, Folder>,
    shapes: HashMap<String, Digest>,
}

impl Drop for Objects {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Objects {
    pub(super) fn start(mut git: Command) -> Result<Self> {
        git.args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut process = git.spawn().or_transient("start git")?;
        let requests = process.stdin.take().expect("it is piped");
        let replies = BufReader::new(process.stdout.take().expect("it is piped"));
        Ok(Self { process, requests, replies, folders: HashMap::new(), shapes: HashMap::new() })
    }

    /// `None` beyond the end of a shallow clone.
    pub fn commit(&mut self, id: &str) -> Result<Option<Commit>> {
        let Some(raw) = self.read(id)? else { return Ok(None) };
        let text = String::from_utf8_lossy(&raw);
        let (headers, message) = text.split_once("\n\n").unwrap_or((&text, ""));
        let values =
            |name: &'static str| headers.lines().filter_map(move |line| line.strip_prefix(name));
        let committer = values("committer ").next().unwrap_or("");
        Ok(Some(Commit {
            id: id.into(),
            tree: values("tree ").next().unwrap_or("").into(),
            parents: values("parent ").map(String::from).collect(),
            author: values("author ").next().unwrap_or("").into(),
            committed: committer.rsplit(' ').nth(1).and_then(|time| time.parse().ok()).unwrap_or(0),
            message: message.replace('\r', "").trim().into(),
        }))
    }

    pub fn known_commit(&mut self, id: &str) -> Result<Commit> {
        self.commit(id)?.ok_or_else(|| missing(id))
    }

    /// A submodule reads as a link to its commit.
    pub fn file(&mut self, entry: &Entry) -> Result<File> {
        Ok(match entry.mode {
            Mode::Submodule | Mode::Folder => File::link(entry.id.clone()),
            Mode::Link => File::link(self.known(&entry.id)?),
            Mode::Executable => File::executable(self.known(&entry.id)?),
            Mode::Regular => File::regular(self.known(&entry.id)?),
        })
    }

    /// An entry at the top of a tree.
    pub fn entry(&mut self, tree: &str, name: &str) -> Result<Option<Entry>> {
        Ok(self.folder(tree)?.get(name).cloned())
    }

    /// Everything in the tree but its folders.
    pub fn list(&mut self, tree: &str) -> Result<Vec<(String, Entry)>> {
        let changes = self.changes(None, Some(tree))?.into_iter();
        Ok(changes.filter_map(|change| Some((change.path, change.new?))).collect())
    }

    /// What differs between two trees, by path. A rename is a deletion and an addition.
    pub fn changes(&mut self, old: Option<&str>, new: Option<&str>) -> Result<Vec<EntryChange>> {
        let mut changes = Vec::new();
        let mut pending = vec![(String::new(), old.map(String::from), new.map(String::from))];
        while let Some((prefix, old, new)) = pending.pop() {
            let mut open =
                |id: Option<String>| id.map_or(Ok(Folder::default()), |id| self.folder(&id));
            let (old, new) = (open(old)?, open(new)?);
            let differing =
                old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name));
            for name in differing.collect::<BTreeSet<_>>() {
                let split = |entry: Option<&Entry>| match entry {
                    Some(entry) if entry.mode == Mode::Folder => (Some(entry.id.clone()), None),
                    other => (None, other.cloned()),
                };
                let ((old_folder, old), (new_folder, new)) =
                    (split(old.get(name)), split(new.get(name)));
                if old_folder.is_some() || new_folder.is_some() {
                    pending.push((format!("{prefix}{name}/"), old_folder, new_folder));
                }
                if old.is_some() || new.is_some() {
                    changes.push(EntryChange { path: format!("{prefix}{name}"), old, new });
                }
            }
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }

    /// A hash of the tree's paths alone. Neighbouring commits mostly share it.
    pub fn shape(&mut self, tree: &str) -> Result<Digest> {
        self.shape_at(tree, 0)
    }

    fn shape_at(&mut self, tree: &str, depth: usize) -> Result<Digest> {
        if let Some(shape) = self.shapes.get(tree) {
            return Ok(*shape);
        }
        let mut parts = Vec::new();
        for (name, entry) in self.folder(tree)?.iter() {
            parts.push(match entry.mode {
                Mode::Folder if depth < MAX_TREE_DEPTH => {
                    format!("{name}/{}", self.shape_at(&entry.id, depth + 1)?)
                }
                _ => name.clone(),
            });
        }
        Ok(*self.shapes.entry(tree.into()).or_insert(Digest::of_parts(parts)))
    }

    fn folder(&mut self, id: &str) -> Result<Folder> {
        if let Some(folder) = self.folders.get(id) {
            return Ok(folder.clone());
        }
        let folder = parse_tree(&self.known(id)?, id.len() / 2)
            .ok_or_else(|| Fault::Permanent(format!("git tree {id} is damaged")))?;
        if self.folders.len() >= MAX_CACHED_TREES {
            self.folders.clear();
            self.shapes.clear();
        }
        Ok(self.folders.entry(id.into()).or_insert(folder).clone())
    }

    fn known(&mut self, id: &str) -> Result<Vec<u8>> {
        self.read(id)?.ok_or_else(|| missing(id))
    }

    fn read(&mut self, id: &str) -> Result<Option<Vec<u8>>> {
        let mut exchange = || {
            self.requests.write_all(format!("{id}\n").as_bytes())?;
            let mut header = String::new();
            self.replies.read_line(&mut header)?;
            let size: usize = match header.trim_end().rsplit(' ').next() {
                Some("missing") => return Ok(None),
                size => size
                    .and_then(|size| size.parse().ok())
                    .ok_or(std::io::ErrorKind::UnexpectedEof)?,
            };
            let mut content = vec![0; size + 1];
            self.replies.read_exact(&mut content)?;
            content.pop();
            Ok::<_, std::io::Error>(Some(content))
        };
        exchange().or_transient("read from git")
    }
}

fn missing(id: &str) -> Fault {
    Fault::Permanent(format!(
        "the repository lacks git object {id}; is it a partial or shallow clone?"
    ))
}

fn parse_tree(mut raw: &[u8], id_bytes: usize) -> Option<Folder> {
    let mut entries = BTreeMap::new();
    while !raw.is_empty() {
        let end = raw.iter().position(|&byte| byte == 0)?;
        let header = String::from_utf8_lossy(&raw[..end]);
        let (mode, name) = header.split_once(' ')?;
        let mode = match u32::from_str_radix(mode, 8).ok()? {
            0o040000 => Mode::Folder,
            0o120000 => Mode::Link,
            0o160000 => Mode::Submodule,
            bits if bits & 0o100 != 0 => Mode::Executable,
            _ => Mode::Regular,
        };
        entries.insert(
            name.to_owned(),
            Entry { mode, id: hex::encode(raw.get(end + 1..end + 1 + id_bytes)?) },
        );
        raw = &raw[end + 1 + id_bytes..];
    }
    Some(Arc::new(entries))
}
