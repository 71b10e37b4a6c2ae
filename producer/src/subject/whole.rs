//! A destination as if one campaign had made it. Its lists say how each pull request ended, and the
//! campaign that did the work tells the story.

use std::collections::HashMap;
use std::path::Path;

use futures::TryStreamExt;
use slipway_recipes::vocabulary::{ChangeId, Recipe, Skip, SkipReason};
use slipway_shared::data::{Candidate, Stage};
use slipway_shared::queue::machine::{Job, State, Status};
use slipway_worker::destination::{Destination, Listing, NoTask, SKIPS};

use crate::store::Found;

pub struct Whole {
    pub place: String,
    /// Newest first.
    pub campaigns: Vec<Found>,
    pub repos: Vec<String>,
    rows: Vec<Told>,
    /// By the name that each one's task has, or would have.
    positions: HashMap<String, usize>,
}

struct Told {
    repo: u32,
    campaign: Option<usize>,
    job: Job,
    worth: Worth,
}

/// Which of a pull request's jobs to show. Between equals, it is the newest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Worth {
    Untried,
    OnlyListed,
    Tried,
    ListedTask,
    MadeTask,
}

pub async fn holds_more_than(place: &str, campaign: &Found) -> anyhow::Result<bool> {
    let progress = campaign.context.machine.progress(&campaign.run_id).await?;
    let count = async {
        let destination = Destination::at(place)?;
        let (listing, skips) =
            (destination.listing().await?, destination.lines::<NoTask>(SKIPS).await?.count());
        anyhow::Ok(
            !listing.rejected.is_empty()
                || (listing.slots().len() + skips) as u64
                    > progress.exported() + progress.prs_in(State::Skipped),
        )
    };
    // A fleet's destination may be out of this machine's reach.
    count.await.or_else(|error| if Path::new(place).is_dir() { Err(error) } else { Ok(false) })
}

impl Whole {
    pub async fn read(place: &str, campaigns: Vec<Found>) -> anyhow::Result<Self> {
        let (repos, rows, positions) = Default::default();
        let mut whole = Self { place: place.into(), campaigns: Vec::new(), repos, rows, positions };
        let lists = async {
            let destination = Destination::at(place)?;
            anyhow::Ok((destination.listing().await?, destination))
        };
        let (listing, destination) = match lists.await {
            Ok((listing, destination)) => (listing, Some(destination)),
            Err(error) if campaigns.is_empty() || Path::new(place).is_dir() => return Err(error),
            Err(_) => Default::default(),
        };
        for (at, found) in campaigns.iter().enumerate() {
            whole.add_campaign(at, found, &listing).await?;
        }
        whole.campaigns = campaigns;
        for line in listing.lines() {
            let line = line?;
            let job = listed_job(line.change(), Stage::Export, Status::Done);
            whole.add(line.task().into(), line.repo(), None, job, Worth::ListedTask);
        }
        if let Some(destination) = destination {
            for line in destination.others().await? {
                let line = line?;
                let (task, detail) = (line.task(Recipe::SweNext), line.detail.clone());
                let status = match line.reason.parse() {
                    Ok(reason) => Status::Skipped(Skip { reason, detail }),
                    Err(_) => Status::Failed(detail),
                };
                let job = listed_job(line.change(), line.stage, status);
                whole.add(task, &line.repo, None, job, Worth::OnlyListed);
            }
        }
        Ok(whole)
    }

    pub fn rows(&self) -> impl Iterator<Item = (u32, Option<&Found>, Job)> {
        self.rows
            .iter()
            .map(|told| (told.repo, told.campaign.map(|at| &self.campaigns[at]), told.job.clone()))
    }

    async fn add_campaign(
        &mut self,
        at: usize,
        found: &Found,
        listing: &Listing,
    ) -> anyhow::Result<()> {
        let campaign = found.campaign().await?;
        let mut jobs = found.jobs();
        while let Some((id, mut job)) = jobs.try_next().await? {
            let task = campaign.task_name(id, job.change());
            if let Some(rejection) = listing.rejected.get(&task) {
                job.status = Status::Skipped(SkipReason::Rejected.because(&rejection.why));
            }
            let worth = match (job.is_exported(), job.is_settled) {
                (true, false) => Worth::MadeTask,
                (true, true) => Worth::ListedTask,
                _ if job.status == Status::Unused => Worth::Untried,
                (false, true) => Worth::OnlyListed,
                (false, false) => Worth::Tried,
            };
            self.add(task, &campaign.repos[id.repo() as usize].name, Some(at), job, worth);
        }
        Ok(())
    }

    fn add(&mut self, task: String, repo: &str, campaign: Option<usize>, job: Job, worth: Worth) {
        let known = self.repos.iter().rposition(|name| name == repo);
        self.repos.extend(known.is_none().then(|| repo.into()));
        let told =
            Told { repo: known.unwrap_or(self.repos.len() - 1) as u32, campaign, job, worth };
        let position = *self.positions.entry(task).or_insert(self.rows.len());
        match self.rows.get_mut(position) {
            Some(earlier) if earlier.worth < worth => *earlier = told,
            Some(_) => {}
            None => self.rows.push(told),
        }
    }
}

/// As much of a job as a line of the lists tells.
fn listed_job(change: ChangeId, stage: Stage, status: Status) -> Job {
    let candidate = Candidate { pr: change.0, title: String::new(), commits: None, about: None };
    Job { candidate: Some(candidate).filter(|_| change.0 != 0), ..Job::new(stage, status) }
}
