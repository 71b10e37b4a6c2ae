//! The commit at which a project's build files last changed. Its environment is found once, and
//! serves every pull request until they change again.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use slipway_recipes::change::Projects;
use slipway_recipes::diff::FileChange;
use slipway_recipes::layout::Layout;
use slipway_recipes::repair::build_files;
use slipway_recipes::states::States;
use slipway_recipes::toolchain::NearestTag;
use slipway_recipes::tree::FileTree;
use slipway_recipes::vocabulary::Recipe;

use super::screener::Screener;
use super::trees::{Place, Trees};
use crate::repos::git::Git;
use crate::repos::submodules::Submodules;
use crate::support::fault::Result;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Era {
    pub commit: String,
    pub committed: NaiveDate,
    pub tag: Option<NearestTag>,
    layout: Layout,
    /// Its tree, as what differs from the one that the pull request's learner starts with.
    differing: FileTree,
    absent: Vec<String>,
}

impl Era {
    /// `None` if the project has no build files, or that commit could be no task's.
    pub(super) fn of(
        (git, submodules): (&Git, Option<&Submodules>),
        screener: &mut Screener,
        trees: &mut Trees,
        (solved, states): (&str, &States),
    ) -> Result<Option<Self>> {
        let paths = build_files(states);
        if paths.is_empty() {
            return Ok(None);
        }
        let commit = git.last_to_change(solved, &paths)?;
        if commit.is_empty() {
            return Ok(None);
        }
        let id = screener.objects.tree_of(&commit)?;
        let (main, language) = (states.layout.project_dir().into(), Some(states.layout.language()));
        let layout =
            screener.layout_of(&Projects { main, language, others: Vec::new() }, &[], &id)?;
        let tree =
            trees.read(&mut Place { git, objects: &mut screener.objects, submodules }, &id)?;
        let Ok(first) =
            tree.and_then(|tree| States::new(Recipe::SweNext, layout, tree.clone(), tree))
        else {
            return Ok(None);
        };
        let (mut differing, mut absent) = (FileTree::default(), Vec::new());
        for FileChange { path, new, .. } in FileChange::between(&states.start, &first.start) {
            match new {
                Some(file) => differing.insert(path, file),
                None => absent.push(path),
            }
        }
        let (committed, tag) = (screener.day_of(&commit)?, git.nearest_tag(&commit)?);
        Ok(Some(Self { commit, committed, tag, layout: first.layout, differing, absent }))
    }

    /// Its commit as a change that changes nothing. `own` are the pull request's states.
    pub fn states(&self, own: &States) -> States {
        let mut start = own.start.clone();
        self.absent.iter().for_each(|path| start.set(path, None));
        start.graft(".", &self.differing);
        let (fix, deleted, private, removed) = Default::default();
        States { layout: self.layout.clone(), start, fix, deleted, private, removed }
    }
}
