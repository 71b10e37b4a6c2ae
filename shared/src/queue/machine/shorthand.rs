//! Methods that [`Machine`] had in the first release, and so keeps. Each only calls one of its parts.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Machine, Offer, Permit};
use crate::data::message::Message;
use crate::data::stage::Stage;
use crate::support::fault::Result;

#[doc(hidden)]
impl Machine {
    pub async fn retry(&self, campaign: &str) -> Result<u64> {
        self.control(campaign).retry().await
    }

    pub async fn pause(&self, campaign: &str) -> Result<()> {
        self.control(campaign).pause().await
    }

    pub async fn run_out_of_budget(&self, campaign: &str, spent: Option<u64>) -> Result<()> {
        self.control(campaign).run_out_of_budget(spent).await
    }

    pub async fn set_budget(&self, campaign: &str, dollars: f64) -> Result<()> {
        self.control(campaign).set_budget(dollars).await
    }

    pub async fn resume(&self, campaign: &str) -> Result<()> {
        self.control(campaign).resume().await
    }

    pub async fn cancel(&self, campaign: &str) -> Result<()> {
        self.control(campaign).cancel().await
    }

    pub async fn remove(&self, campaign: &str) -> Result<()> {
        self.control(campaign).remove().await
    }

    pub async fn take_over(&self, campaign: &str) -> Result<()> {
        self.control(campaign).take_over().await
    }

    pub async fn dispatch(&self, campaign: &str) -> Result<()> {
        self.scheduler(campaign).dispatch().await
    }

    pub async fn dispatch_or_give_way(&self, campaign: &str) -> Result<()> {
        self.scheduler(campaign).dispatch_or_give_way().await
    }

    pub async fn sweep(&self, campaign: &str) -> Result<()> {
        self.scheduler(campaign).sweep().await
    }

    pub async fn open_expansions(&self, campaign: &str) -> Result<Vec<Message>> {
        self.scheduler(campaign).open_expansions().await
    }

    pub async fn longest_waits(&self, campaign: &str) -> Result<BTreeMap<Stage, Duration>> {
        self.scheduler(campaign).longest_waits().await
    }

    pub async fn try_permit(&self, name: String, limit: u32) -> Result<Option<Permit>> {
        self.limits().try_permit(name, limit).await
    }

    pub async fn try_request(&self, service: &str, per_second: f64) -> Result<bool> {
        self.limits().try_request(service, per_second).await
    }

    pub async fn hold_off(&self, service: &str, wait: Duration) -> Result<()> {
        self.limits().hold_off(service, wait).await
    }

    pub async fn is_held_off(&self, service: &str) -> Result<bool> {
        self.limits().is_held_off(service).await
    }

    pub async fn offer(&self, offer: Offer) -> Result<Option<Permit>> {
        self.limits().offer(offer).await
    }

    pub async fn offers(&self, offer: Offer) -> Result<u32> {
        self.limits().offers(offer).await
    }

    pub async fn shared_fact<T: DeserializeOwned>(
        &self,
        campaign: &str,
        name: &str,
    ) -> Result<Option<T>> {
        self.facts(campaign).get(name).await
    }

    pub async fn settle_fact<T: Serialize + DeserializeOwned>(
        &self,
        campaign: &str,
        name: &str,
        fact: T,
    ) -> Result<T> {
        self.facts(campaign).put_if_absent(name, fact).await
    }
}
