//! Writing a campaign's accepted tasks to its destination, and the lists that describe them.

mod held;
mod lists;
pub mod remake;
pub(crate) mod settled;
mod tasks;
mod unsteady;

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::stream::BoxStream;
use slipway_shared::data::{Campaign, JobId};
use slipway_shared::queue::machine::Job;
use slipway_shared::support::fault::Result;

use crate::destination::{Destination, Drafted, MANIFEST};
use crate::work::context::Context;

pub struct Collector<'a> {
    context: &'a Context,
    campaign: &'a Campaign,
    destination: Destination,
    /// Whether that is only a copy, so that what it lacks says nothing about the campaign.
    is_copy: bool,
    /// Whether that copy is not the campaign's own folder.
    is_elsewhere: bool,
    latest: Mutex<Latest>,
}

/// What came of the latest draft.
#[derive(Default)]
struct Latest {
    drafted: Option<Drafted>,
    lost: u64,
}

impl<'a> Collector<'a> {
    /// Writes to the campaign's destination, or `instead` to a folder.
    pub fn new(
        context: &'a Context,
        campaign: &'a Campaign,
        instead: Option<&Path>,
    ) -> Result<Self> {
        let destination = match instead {
            Some(folder) => Destination::folder(folder),
            None => Destination::of(&campaign.output, &context.settings)?,
        };
        destination.draft(MANIFEST)?;
        let own = Path::new(&campaign.output.destination).canonicalize().ok();
        let is_elsewhere = instead.is_some_and(|folder| folder.canonicalize().ok() != own);
        let (is_copy, latest) = (instead.is_some(), Mutex::default());
        Ok(Self { context, campaign, destination, is_elsewhere, is_copy, latest })
    }

    /// How many exported tasks the latest lists lack, because their artifacts are lost.
    pub fn lost(&self) -> u64 {
        self.latest().lost
    }

    fn latest(&self) -> MutexGuard<'_, Latest> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn jobs(&self) -> Result<BoxStream<'_, Result<(JobId, Job)>>> {
        let (machine, run_id) = (&self.context.machine, &self.campaign.run_id);
        let started = machine.campaign(run_id).await?.map_or(0, |record| record.repos_started);
        Ok(machine.jobs(run_id, started))
    }
}
