//! Looking at a workspace while someone works in it. The other half is `watch.py`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use slipway_recipes::text::tail;
use slipway_recipes::tree::{File, FileKind, FileTree, ancestors, is_plain_path};
use slipway_recipes::{languages, runtime};
use slipway_shared::support::fault::{Fault, OrFault, Result};

use crate::sandbox::{Exec, Sandbox, User};

const TIMEOUT: Duration = Duration::from_secs(300);
const MAX_ANSWER_BYTES: usize = 256 << 20;

/// By path. A path or a link's target has one character for each of its bytes.
pub type Listing = BTreeMap<String, Entry>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub kind: FileKind,
    pub size: u64,
    /// A file's hash, or a link's target.
    pub content: String,
    /// While this holds, the file need not be hashed again.
    stamp: Option<String>,
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, &self.content) == (other.kind, &other.content)
    }
}

#[derive(Serialize)]
pub struct Piece<'a> {
    pub path: &'a str,
    pub offset: u64,
    pub length: u64,
}

pub struct Watch<'a> {
    sandbox: &'a dyn Sandbox,
    /// The task's folders, which are never taken for a tool's.
    own_folders: BTreeSet<String>,
}

impl<'a> Watch<'a> {
    pub fn new(sandbox: &'a dyn Sandbox, shipped: &FileTree) -> Self {
        let folders = shipped.paths().flat_map(ancestors);
        Self {
            sandbox,
            own_folders: folders.map(|name| name.bytes().map(char::from).collect()).collect(),
        }
    }

    /// All but tools' folders, and links that lead out of the workspace.
    pub async fn list(&self, known: &Listing) -> Result<Listing> {
        let (caches, marks) =
            (Vec::from_iter(languages::caches()), Vec::from_iter(languages::tool_folder_marks()));
        let request = json!({"known": known, "own_folders": self.own_folders, "caches": caches, "marks": marks});
        let mut listing: Listing =
            serde_json::from_slice(&self.ask(request).await?).or_transient("list the workspace")?;
        let mut outline = FileTree::from_iter(listing.iter().map(|(path, entry)| {
            (path, File { kind: entry.kind, content: entry.content.clone().into() })
        }));
        outline.drop_unsafe_links();
        listing.retain(|path, _| {
            is_plain_path(path)
                && path.chars().all(|c| c <= '\u{ff}')
                && outline.get(path).is_some()
        });
        Ok(listing)
    }

    /// `None` for a piece that its file no longer has.
    pub async fn read(&self, pieces: &[Piece<'_>]) -> Result<Vec<Option<Vec<u8>>>> {
        let answer = self.ask(json!({"pieces": pieces})).await?;
        let mut rest = &answer[..];
        let next = |piece: &Piece| match rest.split_off_first()? {
            0 => Some(None),
            _ => Some(Some(rest.split_off(..piece.length as usize)?.to_vec())),
        };
        let all = pieces.iter().map(next).collect::<Option<_>>();
        all.ok_or_else(|| Fault::Transient("the workspace's files came incomplete".into()))
    }

    async fn ask(&self, request: Value) -> Result<Vec<u8>> {
        let argv = [runtime::PROGRAM, "-I", "-S", "-c", include_str!("watch.py")];
        let exec = Exec::new(User::Learner, &argv, TIMEOUT);
        let exec =
            Exec { stdin: request.to_string().into(), max_output_bytes: MAX_ANSWER_BYTES, ..exec };
        let ran = self.sandbox.exec(exec).await?;
        if !ran.succeeded() {
            let complaint = String::from_utf8_lossy(&ran.stderr);
            return Err(Fault::Transient(format!(
                "reading the workspace {}: {}",
                ran.exit,
                tail(&complaint, 300)
            )));
        }
        Ok(ran.stdout)
    }
}
