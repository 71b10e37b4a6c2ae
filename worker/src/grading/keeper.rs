//! Keeping a workspace on the user's disk while they work in it, so that no ending loses it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use slipway_recipes::tree::FileKind;
use slipway_shared::support::fault::{Fault, Result};
use tempfile::NamedTempFile;

use super::saved_folder::SavedFolder;
use super::watch::{Listing, Piece, Watch};

/// The most that one request brings into memory.
const BATCH_BYTES: u64 = 8 << 20;
const BATCH_PIECES: usize = 4096;

pub struct Keeper {
    folder: Option<SavedFolder>,
    /// Where a new folder may be made, the best first, and how many of them have been tried.
    parents: Vec<PathBuf>,
    tried: usize,
    name: String,
    /// The workspace at the start, and when it was last seen.
    start: Listing,
    seen: Listing,
    /// Why each folder that was given up could not be written.
    pub problems: Vec<String>,
}

impl Keeper {
    /// With no `folder`, one called `name` is made at the first change.
    pub fn new(folder: Option<PathBuf>, parents: Vec<PathBuf>, name: String) -> Self {
        let (tried, start, seen, problems) = Default::default();
        Self { folder: folder.map(SavedFolder::at), parents, tried, name, start, seen, problems }
    }

    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_ref().map(|folder| &*folder.path)
    }

    pub(super) async fn begin(&mut self, watch: &Watch<'_>) -> Result<()> {
        self.start = watch.list(&Listing::new()).await?;
        self.seen = self.start.clone();
        Ok(())
    }

    /// Places that were full or closed may have room by now.
    pub(super) fn try_every_place_again(&mut self) {
        self.tried = 0;
    }

    /// Brings the folder up to date. It may be dropped at any point, and called again.
    pub(super) async fn save(&mut self, watch: &Watch<'_>) -> Result<()> {
        self.seen = watch.list(&self.seen).await?;
        if self.folder.is_none() && self.seen == self.start {
            return Ok(());
        }
        loop {
            if let Some(folder) = &mut self.folder {
                let Some(error) = update(folder, &self.seen, watch).await? else { return Ok(()) };
                self.problems
                    .push(format!("cannot write all of {}: {error}", folder.path.display()));
                self.folder = None;
            }
            let parent = self.parents.get(self.tried);
            let parent =
                parent.ok_or_else(|| Fault::Permanent("no folder can hold the edits".into()))?;
            self.tried += 1;
            self.folder = SavedFolder::create(parent, &self.name).ok();
        }
    }
}

/// Gives the first file's error, if any could not be written. The others are written all the same.
async fn update(
    folder: &mut SavedFolder,
    listing: &Listing,
    watch: &Watch<'_>,
) -> Result<Option<io::Error>> {
    folder.remove_all_but(listing);
    let due = listing.iter().filter(|(path, entry)| !folder.holds(path, entry));
    let (links, files): (Vec<_>, Vec<_>) = due.partition(|(_, entry)| entry.kind == FileKind::Link);
    let pieces = Vec::from_iter(files.into_iter().flat_map(|(path, entry)| {
        let offsets = (0..entry.size.max(1)).step_by(BATCH_BYTES as usize);
        offsets.map(move |offset| Piece {
            path,
            offset,
            length: (entry.size - offset).min(BATCH_BYTES),
        })
    }));
    let (mut rest, mut draft, mut error) = (&pieces[..], None, None);
    while !rest.is_empty() {
        let mut bytes = 0;
        let fits = |piece: &&Piece| {
            bytes += piece.length;
            bytes <= BATCH_BYTES
        };
        let batch;
        (batch, rest) = rest.split_at(rest.iter().take(BATCH_PIECES).take_while(fits).count());
        for (piece, data) in batch.iter().zip(watch.read(batch).await?) {
            error = error.or(write(folder, listing, piece, data, &mut draft).err());
        }
    }
    for (path, entry) in links {
        error = error.or(folder.place(path, entry, None).err());
    }
    Ok(error)
}

/// `draft` holds the file's earlier pieces. A file that has lost a piece waits for the next look.
fn write(
    folder: &mut SavedFolder,
    listing: &Listing,
    piece: &Piece,
    data: Option<Vec<u8>>,
    draft: &mut Option<NamedTempFile>,
) -> io::Result<()> {
    let (entry, earlier) = (&listing[piece.path], draft.take());
    let file = if piece.offset == 0 { Some(folder.draft(entry)?) } else { earlier };
    let (Some(mut file), Some(data)) = (file, data) else { return Ok(()) };
    file.write_all(&data)?;
    if piece.offset + piece.length < entry.size {
        *draft = Some(file);
        return Ok(());
    }
    folder.place(piece.path, entry, Some(file))
}
