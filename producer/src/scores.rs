//! Adding what `grade` finds to the solve rates of an export. Trouble with that costs no grade.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

use slipway_recipes::audit::solving::Attempt;
use slipway_recipes::digest::Digest;
use slipway_worker::destination::{Condition, export_of};
use slipway_worker::grading::graded::{Outcome, Ungraded, attempt_of};

use crate::dataset::Export;
use crate::tasks::name_of;

pub struct Scores {
    export: Option<Export>,
    /// By digest.
    rates: RefCell<BTreeMap<String, f64>>,
    trouble: RefCell<Option<anyhow::Error>>,
}

impl Scores {
    /// For the export that `task` lies in, if any.
    pub async fn of(task: Option<&Path>) -> Self {
        let (export, trouble) = match task.and_then(export_of) {
            Some(folder) => Export::at(&folder)
                .await
                .map_or_else(|error| (None, Some(error)), |own| (Some(own), None)),
            None => (None, None),
        };
        Self { export, rates: RefCell::default(), trouble: trouble.into() }
    }

    /// The same fix with the same `mark` counts once. A task that has been edited is another task.
    pub async fn add(&self, task: &Path, agent: &str, mark: &str, outcome: &Outcome) {
        let (name, Some(Export { destination, listing, .. })) = (name_of(task), &self.export)
        else {
            return;
        };
        let (Some(slot), Some(attempt)) = (listing.get(&name), attempt_of(agent, outcome)) else {
            return;
        };
        let fix = match outcome {
            Ok(graded) => graded.submitted.to_string(),
            Err(
                Ungraded::Patch(problem) | Ungraded::Workspace(problem) | Ungraded::Task(problem),
            ) => problem.clone(),
        };
        let attempt = Attempt { hash: Some(Digest::of_parts([&fix, mark]).short()), ..attempt };
        let add = async {
            if destination.condition(&name, &slot.digest).await? == Condition::Whole {
                let audit = destination.add_attempts(&name, &slot.digest, &[attempt]).await?;
                self.rates.borrow_mut().extend(audit.solve_rate.map(|rate| (audit.digest, rate)));
            }
            anyhow::Ok(())
        };
        if let Err(error) = add.await {
            self.trouble.replace(Some(error));
        }
    }

    /// One fix says too little of a task to label it by, so the manifest waits for `are_many`.
    pub async fn finish(self, are_many: bool) {
        let mut trouble = self.trouble.into_inner();
        if let Some(export) = self.export.filter(|_| are_many) {
            trouble = trouble.or(export
                .destination
                .label_by_solve_rates(&self.rates.into_inner())
                .await
                .err()
                .map(Into::into));
        }
        if let Some(error) = trouble {
            eprintln!("warning: the solve rates could not be written: {error:#}");
        }
    }
}
