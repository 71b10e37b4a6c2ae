//! The broker of `producer run`: queues in the process, refilled from the ledger at start.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Notify;

use super::seam::{Broker, Consumer, Delivery};
use crate::data::Stage;
use crate::support::fault::Result;

#[derive(Clone, Default)]
pub struct MemoryBroker {
    queues: Arc<Mutex<HashMap<Stage, VecDeque<Vec<u8>>>>>,
    arrival: Arc<Notify>,
}

impl MemoryBroker {
    fn queues(&self) -> MutexGuard<'_, HashMap<Stage, VecDeque<Vec<u8>>>> {
        self.queues.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn push(&self, stage: Stage, body: Vec<u8>) {
        self.queues().entry(stage).or_default().push_back(body);
        self.arrival.notify_waiters();
    }
}

#[async_trait]
impl Broker for MemoryBroker {
    async fn send(&self, stage: Stage, body: Vec<u8>, delay: Duration) -> Result<()> {
        if delay.is_zero() {
            self.push(stage, body);
        } else {
            let broker = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(delay).await;
                broker.push(stage, body);
            });
        }
        Ok(())
    }

    async fn consume(&self, stages: &[Stage], _capacity: usize) -> Result<Box<dyn Consumer>> {
        Ok(Box::new(MemoryConsumer { broker: self.clone(), stages: stages.into() }))
    }

    async fn depth(&self, stage: Stage) -> Result<u64> {
        Ok(self.queues().get(&stage).map_or(0, |queue| queue.len() as u64))
    }
}

struct MemoryConsumer {
    broker: MemoryBroker,
    stages: Vec<Stage>,
}

#[async_trait]
impl Consumer for MemoryConsumer {
    async fn next(&mut self) -> Box<dyn Delivery> {
        loop {
            let arrival = self.broker.arrival.notified();
            let take =
                |stage: &Stage| Some((*stage, self.broker.queues().get_mut(stage)?.pop_front()?));
            if let Some((stage, body)) = self.stages.iter().find_map(take) {
                return Box::new(MemoryDelivery { broker: Some(self.broker.clone()), stage, body });
            }
            arrival.await;
        }
    }
}

struct MemoryDelivery {
    /// Where the message returns to, until it is settled.
    broker: Option<MemoryBroker>,
    stage: Stage,
    body: Vec<u8>,
}

#[async_trait]
impl Delivery for MemoryDelivery {
    fn stage(&self) -> Stage {
        self.stage
    }

    fn body(&self) -> &[u8] {
        &self.body
    }

    async fn ack(mut self: Box<Self>) {
        self.broker = None;
    }

    async fn set_aside(mut self: Box<Self>, _reason: &str) -> Result<()> {
        self.broker = None;
        Ok(())
    }
}

impl Drop for MemoryDelivery {
    fn drop(&mut self) {
        if let Some(broker) = &self.broker {
            broker.push(self.stage, std::mem::take(&mut self.body));
        }
    }
}
