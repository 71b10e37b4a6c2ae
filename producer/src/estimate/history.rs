//! What earlier campaigns into a destination have shown of each repository.

use std::collections::{HashMap, HashSet};

use futures::TryStreamExt;
use slipway_recipes::vocabulary::SkipReason;
use slipway_shared::data::Stage;
use slipway_shared::queue::machine::{Job, Status};

use crate::subject::Subject;

#[derive(Default)]
pub struct History {
    pub repos: HashMap<String, Past>,
    pub all: Sample,
}

#[derive(Default)]
pub struct Past {
    /// The pull requests that are tasks already, and so cost nothing more.
    pub tasks: HashSet<u64>,
    pub sample: Sample,
}

/// Pull requests that were tried to their end.
#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub tried: f64,
    pub exported: f64,
    pub held: f64,
    /// Those whose time is known. A destination's lists do not keep it.
    pub timed: f64,
    pub core_seconds: f64,
    /// Those that a model was paid for.
    pub authored: f64,
    pub input_tokens: f64,
    pub output_tokens: f64,
}

impl History {
    pub async fn of(subject: &Subject) -> anyhow::Result<Self> {
        let (names, mut rows, mut history) =
            (subject.repos().await?, subject.rows(), Self::default());
        while let Some((repo, _, job)) = rows.try_next().await? {
            let was_skipped = matches!(job.status, Status::Skipped(_)) && job.stage > Stage::Source;
            if was_skipped || job.is_exported() {
                let past = history.repos.entry(names[repo as usize].clone()).or_default();
                past.tasks.extend(job.is_exported().then_some(job.change().0));
                past.sample.add(&job);
                history.all.add(&job);
            }
        }
        Ok(history)
    }
}

impl Sample {
    fn add(&mut self, job: &Job) {
        let is_held =
            matches!(&job.status, Status::Skipped(skip) if skip.reason == SkipReason::Held);
        self.tried += 1.0;
        self.exported += f64::from(job.is_exported());
        self.held += f64::from(is_held);
        self.timed += f64::from(job.cores > 0);
        self.core_seconds += job.core_ms().map(|(_, ms)| ms as f64 / 1e3).sum::<f64>();
        if let Some(usage) = job.usage {
            self.authored += 1.0;
            self.input_tokens += usage.input_tokens as f64;
            self.output_tokens += usage.output_tokens as f64;
        }
    }
}
