//! Connecting to the fleet's side of the broker, ledger and artifact seams.

use std::sync::Arc;

use crate::data::Settings;
use crate::queue::broker::RabbitBroker;
use crate::queue::machine::Machine;
use crate::storage::artifacts::Artifacts;
use crate::storage::ledger::RedisLedger;
use crate::storage::objects::BlobStore;
use crate::support::fault::{Fault, Result};

/// Each service is reached on first use, so a command needs only those that it touches to be up.
pub fn connect(settings: &Settings) -> Result<(Machine, Artifacts)> {
    let machine =
        Machine::new(Arc::new(ledger(settings)?), Arc::new(broker(settings)?), settings.timing());
    Ok((machine, artifacts(settings)?))
}

pub fn broker(settings: &Settings) -> Result<RabbitBroker> {
    RabbitBroker::new(required(&settings.amqp_url, "SLIPWAY_AMQP_URL")?, &settings.namespace)
}

pub fn ledger(settings: &Settings) -> Result<RedisLedger> {
    RedisLedger::new(required(&settings.redis_url, "SLIPWAY_REDIS_URL")?, &settings.namespace)
}

pub fn artifacts(settings: &Settings) -> Result<Artifacts> {
    let objects = BlobStore::open(required(&settings.artifacts_url, "SLIPWAY_ARTIFACTS_URL")?);
    objects
        .map(Artifacts)
        .map_err(|fault| Fault::Permanent(format!("SLIPWAY_ARTIFACTS_URL: {fault}")))
}

fn required<'a>(value: &'a Option<String>, name: &str) -> Result<&'a str> {
    value.as_deref().ok_or_else(|| {
        Fault::Permanent(format!("a fleet needs {name}; `make fleet` starts one on this machine"))
    })
}
