//! Taking a campaign's newest candidate as far as its contrast, in a folder that is then thrown away.

use std::time::Duration;

use anyhow::bail;
use futures::TryStreamExt;
use slipway_recipes::spec::EnvironmentSpec;
use slipway_recipes::vocabulary::Skip;
use slipway_shared::data::{Campaign, Settings, Stage};
use slipway_shared::queue::machine::{Job, Reuse, Status};
use slipway_shared::support::disk::Scratch;
use slipway_worker::queue::runner::Runner;
use slipway_worker::work::context::Context;
use slipway_worker::work::outputs::Bootstrapped;

use crate::store;

const STAGES: [Stage; 5] =
    [Stage::Dispatch, Stage::Expand, Stage::Source, Stage::Bootstrap, Stage::Contrast];

pub struct Rehearsal {
    pub pr: u64,
    /// The last spec whose layer built, and the repairs that led to it.
    pub found: Option<(EnvironmentSpec, Vec<String>)>,
    pub skip: Option<Skip>,
}

/// `None` if the campaign's first repository has no candidate.
pub async fn run(mut campaign: Campaign, settings: Settings) -> anyhow::Result<Option<Rehearsal>> {
    campaign.repos.truncate(1);
    campaign.selection.max_candidates = 1;
    campaign.rules.reruns = 0;
    super::settle_default_image(&settings, &mut campaign)?;
    let folder = Scratch::create_in(&settings.cache_dir.join("scratch"))?;
    let (context, run_id) = (store::embedded(folder.path(), settings)?, &campaign.run_id);
    context
        .machine
        .create(&campaign, context.artifacts.put(run_id, &campaign).await?, Some(1), Reuse::Nothing)
        .await?;

    let runner = Runner::new(context.clone(), |_| {});
    let watch = async {
        let _stop_the_runner = runner.stopping.clone().drop_guard();
        candidate_at_rest(&context, run_id).await
    };
    let (worked, job) = tokio::join!(runner.run(&STAGES, 1), watch);
    worked?;
    let Some(job) = job? else { return Ok(None) };
    let found = context.output::<Bootstrapped>(run_id, &job, Stage::Bootstrap).await?.value;
    Ok(Some(Rehearsal {
        pr: job.candidate.map_or(0, |candidate| candidate.pr),
        found: found
            .and_then(|found| Some((found.environment.spec.clone()?, found.repairs().story()))),
        skip: if let Status::Skipped(skip) = job.status { Some(skip) } else { None },
    }))
}

async fn candidate_at_rest(context: &Context, run_id: &str) -> anyhow::Result<Option<Job>> {
    let machine = &context.machine;
    loop {
        machine.scheduler(run_id).sweep().await?;
        let Some(record) = machine.campaign(run_id).await? else {
            bail!("the campaign has vanished")
        };
        if let Some(denial) = record.denial {
            bail!("{denial}");
        }
        if record.out_of_budget {
            bail!("the budget is spent");
        }
        let jobs: Vec<_> = machine.jobs_of(run_id, 0).try_collect().await?;
        let (mut has_expanded, mut candidate) = (false, None);
        for (_, job) in jobs {
            match &job.status {
                Status::Failed(problem) => bail!("{problem}"),
                Status::Done if job.stage == Stage::Expand => has_expanded = true,
                _ if job.commits().is_some() => candidate = Some(job),
                _ => {}
            }
        }
        match candidate {
            Some(job) if job.status.has_ended() || job.stage > Stage::Contrast => {
                return Ok(Some(job));
            }
            None if has_expanded => return Ok(None),
            _ => tokio::time::sleep(Duration::from_millis(200)).await,
        }
    }
}
