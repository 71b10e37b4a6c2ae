//! Commits, trees and blobs, read through one long-lived `git cat-file`.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use slipway_recipes::diff::FileChange;
use slipway_recipes::digest::Digest;
use slipway_recipes::tree::{File, FileTree};

use super::folder::{Entry, Folder, Mode};
use crate::support::fault::{Fault, OrFault, Result};

const FORGE_COMMITTERS: [&str; 4] = ["GitHub <", "GitHub Enterprise <", "GitLab <", "Gitea <"];
const MAX_CACHED_TREES: usize = 4096;
const MAX_TREE_DEPTH: usize = 200;
/// Objects asked for at once. Their names fit the smallest pipe, so asking never waits for git.
const READ_AHEAD: usize = 48;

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
    /// Whether a forge made it, as when it squashes a pull request.
    pub is_by_forge: bool,
}

impl Commit {
    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or("").trim()
    }

    pub(crate) fn committed_at(&self) -> DateTime<Utc> {
        DateTime::from_timestamp(self.committed, 0).unwrap_or_default()
    }
}

#[derive(Clone, Debug)]
pub struct EntryChange {
    pub path: String,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

pub struct ObjectReader {
    process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    /// What was read ahead, by id. Waiting for git costs more than most objects do.
    ready: HashMap<String, Vec<u8>>,
    folders: HashMap<String, Arc<Folder>>,
    shapes: HashMap<String, Digest>,
}

impl Drop for ObjectReader {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl ObjectReader {
    pub(super) fn start(mut git: Command) -> Result<Self> {
        git.args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut process = git.spawn().or_transient("start git")?;
        let requests = process.stdin.take().expect("it is piped");
        let replies =
            BufReader::with_capacity(64 << 10, process.stdout.take().expect("it is piped"));
        let (ready, folders, shapes) = Default::default();
        Ok(Self { process, requests, replies, ready, folders, shapes })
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
            is_by_forge: FORGE_COMMITTERS.iter().any(|name| committer.starts_with(name)),
        }))
    }

    /// Shows `visit` each of the commits that exists, with its position in `ids`.
    pub(crate) fn each_commit(
        &mut self,
        ids: &[impl AsRef<str>],
        mut visit: impl FnMut(usize, Commit),
    ) -> Result<()> {
        for (at, id) in ids.iter().enumerate() {
            if at % READ_AHEAD == 0 {
                self.read_ahead(ids[at..].iter().take(READ_AHEAD).map(|id| id.as_ref().into()))?;
            }
            if let Some(commit) = self.commit(id.as_ref())? {
                visit(at, commit);
            }
        }
        Ok(())
    }

    pub(crate) fn known_commit(&mut self, id: &str) -> Result<Commit> {
        self.commit(id)?.ok_or_else(|| missing(id))
    }

    pub(crate) fn tree_of(&mut self, commit: &str) -> Result<String> {
        Ok(self.known_commit(commit)?.tree)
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

    /// Both sides of each change.
    pub fn load(&mut self, changes: Vec<EntryChange>) -> Result<Vec<FileChange>> {
        let mut loaded = Vec::new();
        for round in changes.chunks(READ_AHEAD / 2) {
            let sides = round.iter().flat_map(|change| [&change.old, &change.new]).flatten();
            let blobs = sides.filter(|entry| entry.mode != Mode::Submodule);
            self.read_ahead(blobs.map(|entry| entry.id.clone()))?;
            for EntryChange { path, old, new } in round {
                let mut read =
                    |side: &Option<Entry>| side.as_ref().map(|e| self.file(e)).transpose();
                loaded.push(FileChange { path: path.clone(), old: read(old)?, new: read(new)? });
            }
        }
        Ok(loaded)
    }

    /// An entry at the top of a tree.
    pub fn entry(&mut self, tree: &str, name: &str) -> Result<Option<Entry>> {
        Ok(self.folder(tree)?.get(name))
    }

    /// The files at the top of a tree whose names are `wanted`.
    pub(crate) fn top_files(
        &mut self,
        tree: &str,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<FileTree> {
        let mut files = FileTree::default();
        for entry in self.folder(tree)?.entries().filter(|entry| entry.mode != Mode::Folder) {
            let name = String::from_utf8_lossy(entry.name);
            if wanted(&name) {
                files.insert(name, self.file(&entry.entry())?);
            }
        }
        Ok(files)
    }

    /// An entry at any depth.
    pub(crate) fn entry_at(&mut self, tree: &str, path: &str) -> Result<Option<Entry>> {
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
        let mut tree = tree.to_owned();
        for folder in folders.split_terminator('/') {
            match self.entry(&tree, folder)? {
                Some(entry) if entry.mode == Mode::Folder => tree = entry.id,
                _ => return Ok(None),
            }
        }
        self.entry(&tree, name)
    }

    /// Everything in the tree but its folders.
    pub fn list(&mut self, tree: &str) -> Result<Vec<(String, Entry)>> {
        let changes = self.changes(&[[None, Some(tree)]])?.into_iter().flatten();
        Ok(changes.filter_map(|change| Some((change.path, change.new?))).collect())
    }

    /// What differs between each pair of trees, by path. A rename is a deletion and an addition.
    pub fn changes(&mut self, pairs: &[[Option<&str>; 2]]) -> Result<Vec<Vec<EntryChange>>> {
        let mut changes = vec![Vec::new(); pairs.len()];
        let tops = pairs.iter().map(|ids| ids.map(|id| id.map(String::from)));
        let mut pending =
            Vec::from_iter(tops.enumerate().map(|(at, ids)| (at, String::new(), ids)));
        while !pending.is_empty() {
            let round = pending.split_off(pending.len().saturating_sub(READ_AHEAD / 2));
            let ids = round.iter().flat_map(|(_, _, ids)| ids).flatten();
            self.read_ahead(BTreeSet::from_iter(
                ids.filter(|id| !self.folders.contains_key(*id)).cloned(),
            ))?;
            for (at, prefix, ids) in round {
                let [old, new] = ids.map(|id| id.map_or(Ok(Arc::default()), |id| self.folder(&id)));
                for (name, old, new) in old?.changes_to(&*new?) {
                    let split = |entry: Option<Entry>| match entry {
                        Some(entry) if entry.mode == Mode::Folder => (Some(entry.id), None),
                        other => (None, other),
                    };
                    let ((old_folder, old), (new_folder, new)) = (split(old), split(new));
                    if old_folder.is_some() || new_folder.is_some() {
                        pending.push((at, format!("{prefix}{name}/"), [old_folder, new_folder]));
                    }
                    if old.is_some() || new.is_some() {
                        changes[at].push(EntryChange { path: format!("{prefix}{name}"), old, new });
                    }
                }
            }
        }
        changes.iter_mut().for_each(|changes| changes.sort_by(|a, b| a.path.cmp(&b.path)));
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
        // No name holds a zero or a slash.
        let mut listing = Vec::new();
        for entry in self.folder(tree)?.entries() {
            listing.extend(entry.name);
            if entry.mode == Mode::Folder && depth < MAX_TREE_DEPTH {
                listing.push(b'/');
                listing.extend(self.shape_at(&entry.entry().id, depth + 1)?.as_bytes());
            }
            listing.push(0);
        }
        Ok(*self.shapes.entry(tree.into()).or_insert(Digest::of(listing)))
    }

    fn folder(&mut self, id: &str) -> Result<Arc<Folder>> {
        if let Some(folder) = self.folders.get(id) {
            return Ok(folder.clone());
        }
        let folder = Folder::parse(self.known(id)?, id.len() / 2)
            .ok_or_else(|| Fault::Permanent(format!("git tree {id} is damaged")))?;
        if self.folders.len() >= MAX_CACHED_TREES {
            self.folders.clear();
            self.shapes.clear();
        }
        Ok(self.folders.entry(id.into()).or_insert(folder.into()).clone())
    }

    fn known(&mut self, id: &str) -> Result<Vec<u8>> {
        self.read(id)?.ok_or_else(|| missing(id))
    }

    fn read(&mut self, id: &str) -> Result<Option<Vec<u8>>> {
        match self.ready.remove(id) {
            Some(content) => Ok(Some(content)),
            None => Ok(self.ask([id.to_owned()])?.pop().map(|(_, content)| content)),
        }
    }

    /// At most [`READ_AHEAD`] names, in place of whatever was read ahead before.
    fn read_ahead(&mut self, names: impl IntoIterator<Item = String>) -> Result<()> {
        self.ready = self.ask(names)?.into_iter().collect();
        Ok(())
    }

    /// The id and content of each object that exists.
    fn ask(&mut self, names: impl IntoIterator<Item = String>) -> Result<Vec<(String, Vec<u8>)>> {
        let lines = Vec::from_iter(names.into_iter().map(|name| name + "\n"));
        let mut exchange = || {
            self.requests.write_all(lines.concat().as_bytes())?;
            lines.iter().filter_map(|_| read_reply(&mut self.replies).transpose()).collect()
        };
        io::Result::or_transient(exchange(), "read from git")
    }
}

fn read_reply(replies: &mut impl BufRead) -> io::Result<Option<(String, Vec<u8>)>> {
    let mut header = String::new();
    replies.read_line(&mut header)?;
    let mut words = header.split_whitespace();
    let (id, size) = match (words.next(), words.last()) {
        (_, Some("missing")) => return Ok(None),
        (id, size) => id
            .zip(size.and_then(|size| size.parse::<usize>().ok()))
            .ok_or(io::ErrorKind::UnexpectedEof)?,
    };
    let mut content = vec![0; size + 1];
    replies.read_exact(&mut content)?;
    content.pop();
    Ok(Some((id.into(), content)))
}

fn missing(id: &str) -> Fault {
    Fault::Permanent(format!(
        "the repository lacks git object {id}; is it a partial or shallow clone?"
    ))
}
