//! The fleet's broker, on RabbitMQ. The only user of `lapin`.
//!
//! Publishing and consuming have a connection each, since a broker under pressure stops reading
//! from publishers, and acks must still get through. Each is remade on demand after any error.

mod client;
mod consumer;
mod link;
mod topology;

use std::time::Duration;

use async_trait::async_trait;

use super::seam::{Broker, Consumer};
use crate::data::Stage;
use crate::support::fault::Result;
pub use client::RabbitBroker;

#[async_trait]
impl Broker for RabbitBroker {
    async fn send(&self, stage: Stage, body: Vec<u8>, delay: Duration) -> Result<()> {
        self.enqueue(stage, &body, delay).await
    }

    async fn consume(&self, stages: &[Stage], capacity: usize) -> Result<Box<dyn Consumer>> {
        Ok(Box::new(consumer::start(self.clone(), stages.into(), capacity)))
    }

    async fn depth(&self, stage: Stage) -> Result<u64> {
        self.count(self.topology.queue(stage)).await
    }
}
