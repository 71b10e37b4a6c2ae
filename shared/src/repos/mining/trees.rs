//! Reading whole trees, with their submodules.

use std::collections::{BTreeMap, HashMap};

use slipway_recipes::layout::is_in_docs;
use slipway_recipes::tree::{File, FileTree, is_plain_path};
use slipway_recipes::vocabulary::SkipReason::{TooLarge, UnsupportedChange};
use slipway_recipes::vocabulary::Verdict;

use crate::repos::git::{Entry, Git, Mode, ObjectReader};
use crate::repos::submodules::Submodules;
use crate::support::fault::Result;

/// A tree is held in memory, and copied into each task twice.
const MAX_TREE_BYTES: usize = 256 << 20;
const MAX_SUBMODULE_DEPTH: usize = 3;
/// A clone may have been made without its largest files. One that lacks more is an error.
const FILES_PER_MISSING_ONE: usize = 20;

#[derive(Default)]
pub(super) struct Trees {
    /// Lets the trees share the files that they have in common.
    loaded: HashMap<Entry, File>,
    /// The submodules and files that could not be had, and why.
    pub left_out: BTreeMap<String, String>,
}

/// One repository: the top one, or a submodule.
pub(super) struct Place<'a> {
    pub git: &'a Git,
    pub objects: &'a mut ObjectReader,
    pub submodules: Option<&'a Submodules>,
}

impl Trees {
    pub fn read(&mut self, place: &mut Place, id: &str) -> Result<Verdict<FileTree>> {
        self.read_within(place, id, &mut { MAX_TREE_BYTES }, 0)
    }

    fn read_within(
        &mut self,
        place: &mut Place,
        id: &str,
        room: &mut usize,
        depth: usize,
    ) -> Result<Verdict<FileTree>> {
        let listing = place.objects.list(id)?;
        if let Some((path, _)) =
            listing.iter().find(|(path, _)| path.contains(char::REPLACEMENT_CHARACTER))
        {
            return Ok(Err(UnsupportedChange.because(format!("the path {path} is not UTF-8"))));
        }
        let (pins, blobs): (Vec<_>, Vec<_>) =
            listing.into_iter().partition(|(_, entry)| entry.mode == Mode::Submodule);
        let sizes =
            place.git.sizes()?.of(&Vec::from_iter(blobs.iter().map(|(_, entry)| &entry.id)))?;
        let Some(left) = room.checked_sub(sizes.iter().flatten().sum()) else {
            return Ok(Err(
                TooLarge.because(format!("the tree is over {} MiB", MAX_TREE_BYTES >> 20))
            ));
        };
        *room = left;
        let mut tree = FileTree::default();
        let lacks_few = sizes.iter().filter(|size| size.is_none()).count() * FILES_PER_MISSING_ONE
            <= sizes.len();
        for ((path, entry), size) in blobs.into_iter().zip(sizes) {
            if size.is_none() && lacks_few {
                self.left_out.insert(path, "the clone lacks it".into());
                continue;
            }
            let file =
                self.loaded.get(&entry).cloned().map_or_else(|| place.objects.file(&entry), Ok)?;
            self.loaded.insert(entry, file.clone());
            tree.insert(path, file);
        }
        place.git.apply_attributes(id, &mut tree)?;
        for (path, pin) in pins.into_iter().filter(|(path, _)| !is_in_docs(path)) {
            let opened = match place
                .submodules
                .filter(|_| depth < MAX_SUBMODULE_DEPTH && is_plain_path(&path))
            {
                Some(submodules) => submodules.open(place.git, id, &path, &pin.id)?,
                None => Err("it is not fetched".into()),
            };
            let files = match opened {
                Ok((git, submodules)) => {
                    let mut objects = git.objects()?;
                    let id = objects.tree_of(&pin.id)?;
                    let mut inner =
                        Place { git: &git, objects: &mut objects, submodules: Some(&submodules) };
                    self.read_within(&mut inner, &id, room, depth + 1)?.map_err(|skip| skip.detail)
                }
                Err(why) => Err(why),
            };
            match files {
                Ok(files) => tree.graft(&path, &files),
                Err(why) => drop(self.left_out.insert(path, why)),
            }
        }
        Ok(Ok(tree))
    }
}
