//! What every stage can use: its inputs, its logs, sandboxes, a model, and the fleet's limits.

pub mod context;
mod halt;
pub(crate) mod lost;
pub(crate) mod model_service;
pub mod outputs;
pub mod tips;

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, UNIX_EPOCH};

use serde::Serialize;
use serde::de::DeserializeOwned;
use slipway_recipes::digest::Digest;
use slipway_recipes::plan::BuildPlan;
use slipway_recipes::repair::gist_of_failure;
use slipway_recipes::task::config::Resources;
use slipway_recipes::vocabulary::SkipReason;
use slipway_shared::data::{Campaign, Candidate, Commits, Log, Repo, Stage};
use slipway_shared::queue::machine::{Lease, Permit, Usage};
use slipway_shared::repos::forge::{self, Forge};
use slipway_shared::support::fault::{Fault, Result};
use slipway_shared::support::retry;

use crate::sandbox::{Build, Image, Provider, Rented, Tenant, blame};
use crate::work::context::Context;
use crate::work::outputs::Output;
use halt::PERMIT_WAIT;
pub(crate) use halt::{Attempt, Halt, stop_if_lost};

/// One run of one stage.
pub(crate) struct Work<'a> {
    pub context: &'a Context,
    pub lease: &'a Lease,
    pub campaign: Arc<Campaign>,
    pub logs: Vec<Log>,
    /// The fallback model whose reply this run used last, if it used one.
    pub fallback_author: Option<String>,
    /// A stage has one sandbox at a time, so one permit covers it.
    sandbox_permit: Option<Permit>,
    provider: Option<StageProvider>,
}

/// A sandbox provider as a stage gets it: its builds never take an outage for a failure.
#[derive(Clone)]
pub(crate) struct StageProvider(Arc<dyn Provider>);

impl StageProvider {
    pub async fn ensure_image(&self, plan: &BuildPlan) -> Result<Build> {
        blame::build(&*self.0, plan).await
    }
}

impl Deref for StageProvider {
    type Target = dyn Provider;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl<'a> Work<'a> {
    pub fn new(context: &'a Context, lease: &'a Lease, campaign: Arc<Campaign>) -> Self {
        Self {
            context,
            lease,
            campaign,
            logs: Vec::new(),
            fallback_author: None,
            sandbox_permit: None,
            provider: None,
        }
    }

    pub fn log(&mut self, title: impl Into<String>, text: impl Into<String>) {
        self.logs.push(Log::new(title, text));
    }

    pub async fn store(&self, value: Option<impl Serialize>) -> Result<Digest> {
        let output = Output { value, logs: self.logs.clone() };
        self.context.artifacts.put(&self.lease.campaign, &output).await
    }

    /// Stores the stage's result with its logs.
    pub async fn finish(&self, value: impl Serialize) -> Attempt<Digest> {
        Ok(self.store(Some(value)).await?)
    }

    /// Saves work that must not be done twice. A later run finds it with [`Self::saved`].
    pub(crate) async fn checkpoint(&self, value: impl Serialize) -> Attempt<()> {
        let artifact = self.store(Some(value)).await?;
        stop_if_lost(
            retry::through_outage(|| self.lease.checkpoint(artifact, Usage::default())).await?,
        )
    }

    pub async fn saved<T: DeserializeOwned + Send + 'static>(
        &self,
        stage: Stage,
    ) -> Result<Option<T>> {
        Ok(self.context.output(&self.lease.campaign, &self.lease.job, stage).await?.value)
    }

    /// What the stage that sent the job back here left as evidence, if one did.
    pub async fn evidence<T: DeserializeOwned + Send + 'static>(&self) -> Result<Option<T>> {
        let round = self.lease.job.sent_back();
        let Some(artifact) = round.and_then(|round| round.outputs.get(&round.from)) else {
            return Ok(None);
        };
        Ok(self.context.artifacts.get::<Output<T>>(&self.lease.campaign, *artifact).await?.value)
    }

    /// The result of an earlier stage.
    pub async fn input<T: DeserializeOwned + Send + 'static>(&self, stage: Stage) -> Result<T> {
        self.saved(stage).await?.ok_or_else(|| damaged(&format!("the result of {stage}")))
    }

    pub fn task_name(&self) -> String {
        self.campaign.task_name(self.lease.id, self.lease.job.change())
    }

    pub fn repo(&self) -> Result<&Repo> {
        self.campaign
            .repos
            .get(self.lease.id.repo() as usize)
            .ok_or_else(|| damaged("its repository"))
    }

    /// The repository's forge. For an update, what it said before the update began is checked again.
    pub fn forge(&self) -> Result<Option<Box<dyn Forge>>> {
        let (mut forge, record) =
            (forge::of(self.repo()?, &self.context.settings)?, &self.lease.record);
        if let Some(forge) = forge.as_mut().filter(|_| record.is_update) {
            forge.refresh_older_than(UNIX_EPOCH + Duration::from_millis(record.created as u64));
        }
        Ok(forge)
    }

    pub fn candidate(&self) -> Result<(&Candidate, &Commits)> {
        let candidate = self.lease.job.candidate.as_ref();
        candidate.and_then(|c| Some((c, c.commits.as_ref()?))).ok_or_else(|| damaged("its commits"))
    }

    /// The campaign's sandbox provider, once the fleet's limit has room.
    pub async fn provider(&mut self) -> Attempt<StageProvider> {
        if let Some(provider) = &self.provider {
            return Ok(provider.clone());
        }
        let (context, kind) = (self.context, self.campaign.sandbox);
        if !context.offered.contains(&kind) {
            return Err(Halt::wait_for_a_permit());
        }
        if let Some(&limit) = context.settings.max_sandboxes.get(&kind.to_string())
            && self.sandbox_permit.is_none()
        {
            let permit =
                context.machine.limits().try_permit(format!("sandbox:{kind}"), limit).await?;
            self.sandbox_permit = Some(permit.ok_or_else(Halt::wait_for_a_permit)?);
        }
        self.pace(&kind.to_string()).await?;
        self.lease.cores.store(self.campaign.rules.profile.limits.cpus, Ordering::Relaxed);
        let (provider, repo) = (context.provider(kind)?, self.repo()?);
        // Each job comes here before it asks a model anything.
        provider.check_for_campaigns().await?;
        let own = provider
            .for_repository(Digest::of(serde_json::json!([repo.name, repo.location]).to_string()));
        Ok(self.provider.insert(StageProvider(own.unwrap_or(provider))).clone())
    }

    /// Uses an outside service. If it asks for a wait, that holds for the whole fleet.
    pub async fn call<T>(
        &self,
        service: &str,
        request: impl Future<Output = Result<T>>,
    ) -> Attempt<T> {
        self.wait_if_held_off(service).await?;
        self.pace(service).await?;
        let answer = request.await;
        if let Err(Fault::Busy(_, wait)) = &answer {
            self.context.machine.limits().hold_off(service, *wait).await?;
        }
        Ok(answer?)
    }

    async fn wait_if_held_off(&self, service: &str) -> Attempt<()> {
        match self.context.machine.limits().is_held_off(service).await? {
            true => Err(Halt::Wait(retry::jittered(PERMIT_WAIT * 2))),
            false => Ok(()),
        }
    }

    /// Takes one request from the fleet's allowance for an outside service.
    pub(crate) async fn pace(&self, service: &str) -> Attempt<()> {
        match self.context.settings.requests_per_sec.get(service) {
            Some(&rate) if !self.context.machine.limits().try_request(service, rate).await? => {
                Err(Halt::Wait(retry::jittered(PERMIT_WAIT.div_f64(rate.min(1.0)))))
            }
            _ => Ok(()),
        }
    }

    /// Starts a sandbox whose commands take at most `busy_for` in all.
    pub async fn start(&self, image: &dyn Image, busy_for: Duration) -> Result<Rented> {
        let limits = self.campaign.rules.profile.limits;
        Tenant::of(self.lease)
            .start(image, Resources { cpus: limits.cpus, memory_mb: limits.memory_mb }, busy_for)
            .await
    }

    /// Takes what [`StageProvider::ensure_image`] gave, where a failure is the project's own doing.
    pub fn built(&mut self, what: &str, build: Build) -> Attempt<Box<dyn Image>> {
        let (log, unavailable) = match build {
            Build::Ready(image) => return Ok(image),
            Build::Failed(log) => (log, None),
            Build::Lacking { packages, log } => (log, Some(packages)),
        };
        let detail = format!("{what} failed: {}", gist_of_failure(&log));
        tracing::debug!(what, "a build failed");
        self.logs.push(Log { unavailable, ..Log::new(what, log) });
        Err(SkipReason::BootstrapFailed.because(detail).into())
    }
}

pub(crate) fn damaged(missing: &str) -> Fault {
    Fault::Permanent(format!("the job's record lacks {missing}"))
}
