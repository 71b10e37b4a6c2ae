//! What a worker has to work with. All that it keeps here is a cache.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde::de::DeserializeOwned;
use slipway_recipes::digest::Digest;
use slipway_shared::data::{Campaign, SandboxKind, Settings, Stage};
use slipway_shared::queue::machine::{Job, Machine};
use slipway_shared::storage::artifacts::Artifacts;
use slipway_shared::support::fault::Result;

use super::outputs::Output;
use crate::model::{self, Model};
use crate::sandbox::{self, Provider};

const MAX_CACHED_CAMPAIGNS: usize = 64;

pub struct Context {
    pub machine: Machine,
    pub artifacts: Artifacts,
    pub settings: Settings,
    /// The sandboxes that this process runs jobs on. Jobs for others are left to other workers.
    pub offered: Vec<SandboxKind>,
    http: reqwest::Client,
    providers: Mutex<HashMap<SandboxKind, Arc<dyn Provider>>>,
    campaigns: Mutex<HashMap<Digest, Arc<Campaign>>>,
}

impl Context {
    pub fn new(machine: Machine, artifacts: Artifacts, settings: Settings) -> Result<Self> {
        let (providers, campaigns) = Default::default();
        Ok(Self {
            machine,
            artifacts,
            settings,
            offered: SandboxKind::ALL.into(),
            http: slipway_shared::support::http::client()?,
            providers,
            campaigns,
        })
    }

    pub fn provider(&self, kind: SandboxKind) -> Result<Arc<dyn Provider>> {
        let mut providers = self.providers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(provider) = providers.get(&kind) {
            return Ok(provider.clone());
        }
        let provider = sandbox::connect(kind, &self.settings)?;
        Ok(providers.entry(kind).or_insert(provider).clone())
    }

    #[cfg(test)]
    pub(crate) fn use_provider(&self, kind: SandboxKind, provider: Arc<dyn Provider>) {
        self.providers.lock().unwrap().insert(kind, provider);
    }

    /// The campaign's model, if it has one, and then each fallback.
    pub fn models(&self, campaign: &Campaign) -> Result<Vec<Model>> {
        campaign.llm.chain().filter_map(|llm| model::connect(llm, &self.http).transpose()).collect()
    }

    /// What a stage has left for a job, which may be nothing.
    pub async fn output<T: DeserializeOwned + Send + 'static>(
        &self,
        run_id: &str,
        job: &Job,
        stage: Stage,
    ) -> Result<Output<T>> {
        match job.outputs.get(&stage) {
            Some(artifact) => self.artifacts.get(run_id, *artifact).await,
            None => Ok(Output { value: None, logs: Vec::new() }),
        }
    }

    /// The campaign that is stored as the artifact `definition`.
    pub async fn campaign(&self, run_id: &str, definition: Digest) -> Result<Arc<Campaign>> {
        let cache = || self.campaigns.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(campaign) = cache().get(&definition) {
            return Ok(campaign.clone());
        }
        let campaign = Arc::new(self.artifacts.get::<Campaign>(run_id, definition).await?);
        let mut cache = cache();
        if cache.len() >= MAX_CACHED_CAMPAIGNS {
            cache.clear();
        }
        cache.insert(definition, campaign.clone());
        Ok(campaign)
    }
}
