//! What the list of pull requests can be filtered by, for one that became a task.

use serde::Serialize;
use slipway_recipes::dataset::ManifestLine;
use slipway_recipes::task::task_name;
use slipway_recipes::vocabulary::{Labels, Recipe};
use slipway_shared::data::Stage;
use slipway_shared::queue::machine::Job;
use slipway_worker::destination::{Destination, Listing};
use slipway_worker::work::outputs::Verified;

use crate::store::Found;

#[derive(Serialize)]
pub struct Task {
    id: String,
    labels: Option<Labels>,
    has_decoys: bool,
    solve_rate: Option<f64>,
}

/// A destination knows what has been learnt of its tasks since they were made, but a fleet's may be
/// out of this machine's reach.
pub struct Tasks(Option<(Listing, Destination)>);

impl Tasks {
    pub async fn at(place: &str) -> Self {
        let Ok(destination) = Destination::at(place) else { return Self(None) };
        Self(destination.listing().await.ok().map(|listing| (listing, destination)))
    }

    pub async fn of(&self, repo: &str, found: Option<&Found>, job: &Job) -> Option<Task> {
        if !job.is_exported() {
            return None;
        }
        let line = match self.listed(repo, found, job).await {
            Some(line) => line,
            None => ManifestLine::of(
                &found?.output::<Verified>(job, Stage::Verify).await.ok()?.value?.entry,
            ),
        };
        let mut solve_rate = line.solve_rate();
        if let Some((_, destination)) = &self.0 {
            let audit = destination.audit_at(line.task(), line.digest()).await.unwrap_or_default();
            solve_rate = audit.solve_rate.or(solve_rate);
        }
        let has_decoys = line.field("decoys.odds").is_some();
        Some(Task { id: line.task().into(), labels: line.labels(), has_decoys, solve_rate })
    }

    async fn listed(&self, repo: &str, found: Option<&Found>, job: &Job) -> Option<ManifestLine> {
        let recipes = match found {
            Some(found) => &[found.campaign().await.ok()?.rules.recipe],
            None => Recipe::ALL,
        };
        let (listing, _) = self.0.as_ref()?;
        let slot =
            recipes.iter().find_map(|own| listing.get(&task_name(repo, job.change().0, *own)));
        listing.line(slot?).ok()
    }
}
