//! What a command that only reads is about: one campaign, or a destination with all its campaigns.

mod whole;

use std::collections::HashMap;
use std::path::Path;

use futures::stream::{self, LocalBoxStream, StreamExt, TryStreamExt};
use slipway_shared::queue::machine::Job;
use slipway_shared::support::fault;
use slipway_worker::destination::{Destination, MANIFEST};

use crate::store::{Finder, Found, no_such};
pub use whole::Whole;

/// Where a campaign that names no destination writes.
const USUAL_DESTINATION: &str = "out";

pub enum Subject {
    Campaign(Found),
    Destination(Whole),
}

/// What a name on the command line stands for.
pub enum Named {
    Campaign(Box<Found>),
    Destination(String),
    Task { place: String, task: String },
}

/// A job, with the position of its repository, and its campaign if that is still known.
pub type Row<'a> = (u32, Option<&'a Found>, Job);

impl Named {
    pub async fn find(finder: &Finder, name: &str) -> anyhow::Result<Option<Self>> {
        let path = Path::new(name);
        if let Some(found) = finder.named(name).await? {
            return Ok(Some(Self::Campaign(found.into())));
        }
        let folder = path.canonicalize().unwrap_or_default();
        if let Some(export) =
            folder.parent().filter(|tasks| tasks.ends_with("tasks")).and_then(Path::parent)
            && export.join(MANIFEST).exists()
        {
            let task = folder.file_name().unwrap_or_default().to_string_lossy().into();
            return Ok(Some(Self::Task { place: export.display().to_string(), task }));
        }
        if name.starts_with("s3://")
            || path.join(MANIFEST).exists()
            || !finder.writing_to(name).await?.is_empty()
        {
            return Ok(Some(Self::Destination(name.into())));
        }
        for place in finder.destinations().await?.into_iter().chain([USUAL_DESTINATION.into()]) {
            // One that cannot be read from here does not stop the search.
            let listing =
                async { Destination::at(&place)?.listing().await }.await.unwrap_or_default();
            let task = listing
                .find(name)
                .map(|slot| &slot.task)
                .or(listing.rejected.get(name).map(|own| &own.task));
            if let Some(task) = task.cloned() {
                return Ok(Some(Self::Task { place, task }));
            }
        }
        Ok(None)
    }

    pub async fn require(finder: &Finder, name: &str) -> anyhow::Result<Self> {
        Self::find(finder, name).await?.ok_or_else(|| no_such(name))
    }
}

impl Subject {
    /// What the finder names; for a task, its destination. With no name, the newest campaign.
    pub async fn find(finder: &Finder) -> anyhow::Result<Self> {
        let Some(name) = &finder.name else { return Ok(Self::Campaign(finder.newest().await?)) };
        match Named::require(finder, name).await? {
            Named::Campaign(found) => Ok(Self::Campaign(*found)),
            Named::Destination(place) | Named::Task { place, .. } => Self::at(finder, &place).await,
        }
    }

    /// A destination that holds one campaign's work and no more is that campaign, which is cheaper to read.
    pub async fn at(finder: &Finder, place: &str) -> anyhow::Result<Self> {
        let mut campaigns = finder.writing_to(place).await?;
        if let [only] = &campaigns[..]
            && !whole::holds_more_than(place, only).await?
        {
            return Ok(Self::Campaign(campaigns.remove(0)));
        }
        Ok(Self::Destination(Whole::read(place, campaigns).await?))
    }

    /// From a campaign to its whole destination.
    pub async fn widened(self, finder: &Finder) -> anyhow::Result<Self> {
        match self {
            Self::Campaign(found) => {
                Self::at(finder, &found.campaign().await?.output.destination).await
            }
            whole => Ok(whole),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Campaign(found) => &found.run_id,
            Self::Destination(whole) => &whole.place,
        }
    }

    pub async fn repos(&self) -> anyhow::Result<Vec<String>> {
        Ok(match self {
            Self::Campaign(found) => {
                found.campaign().await?.repos.iter().map(|repo| repo.name.clone()).collect()
            }
            Self::Destination(whole) => whole.repos.clone(),
        })
    }

    /// The page of each repository that has one, by its name.
    pub async fn pages(&self) -> anyhow::Result<HashMap<String, String>> {
        let campaigns = match self {
            Self::Campaign(found) => std::slice::from_ref(found),
            Self::Destination(whole) => &whole.campaigns,
        };
        let mut pages = HashMap::new();
        for found in campaigns {
            let repos = &found.campaign().await?.repos;
            pages.extend(repos.iter().filter_map(|repo| Some((repo.name.clone(), repo.page()?))));
        }
        Ok(pages)
    }

    pub fn rows(&self) -> LocalBoxStream<'_, fault::Result<Row<'_>>> {
        match self {
            Self::Campaign(found) => {
                found.jobs().map_ok(move |(id, job)| (id.repo(), Some(found), job)).boxed_local()
            }
            Self::Destination(whole) => stream::iter(whole.rows().map(Ok)).boxed_local(),
        }
    }
}
