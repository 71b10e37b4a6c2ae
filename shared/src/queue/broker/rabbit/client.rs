//! The two connections, and what is done through the one that publishes.

use std::sync::Arc;
use std::time::Duration;

use lapin::options::{BasicPublishOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Confirmation};

use super::link::Link;
use super::topology::Topology;
use crate::data::Stage;
use crate::support::fault::{Fault, OrFault, Result};

const PERSISTENT: u8 = 2;

#[derive(Clone)]
pub struct RabbitBroker {
    pub(super) topology: Topology,
    publishing: Arc<Link>,
    pub(super) consuming: Arc<Link>,
}

impl RabbitBroker {
    /// `urls` are the nodes of one cluster, separated by commas. Nothing connects until it is used.
    pub fn new(urls: &str, namespace: &str) -> Result<Self> {
        crate::support::tls::install();
        let topology = Topology::new(namespace);
        let link = |purpose| Link::new(urls, purpose, topology.clone()).map(Arc::new);
        Ok(Self { publishing: link("publishing")?, consuming: link("consuming")?, topology })
    }

    /// How many messages have been set aside.
    pub async fn dead_letters(&self) -> Result<u64> {
        self.count(self.topology.dead_queue()).await
    }

    pub(super) async fn count(&self, queue: String) -> Result<u64> {
        let look = async |channel: lapin::Channel| {
            let options = QueueDeclareOptions { passive: true, ..QueueDeclareOptions::default() };
            channel
                .queue_declare(queue.into(), options, FieldTable::default())
                .await
                .or_transient("look at a queue")
        };
        Ok(self.publishing.with_channel(look).await?.message_count().into())
    }

    pub(super) async fn enqueue(&self, stage: Stage, body: &[u8], delay: Duration) -> Result<()> {
        let exchange = self.topology.exchange_for(delay);
        self.deliver(exchange, stage.to_string(), body, FieldTable::default()).await
    }

    async fn deliver(
        &self,
        exchange: String,
        key: String,
        body: &[u8],
        headers: FieldTable,
    ) -> Result<()> {
        let publish = async |channel: lapin::Channel| {
            let options = BasicPublishOptions { mandatory: true, ..BasicPublishOptions::default() };
            let properties =
                BasicProperties::default().with_delivery_mode(PERSISTENT).with_headers(headers);
            let sent =
                channel.basic_publish(exchange.into(), key.into(), options, body, properties).await;
            match sent.or_transient("publish")?.await.or_transient("publish")? {
                Confirmation::Ack(None) => Ok(()),
                // An unroutable message is confirmed too. The next channel declares its queue again.
                _ => Err(Fault::Transient("RabbitMQ did not take a message".into())),
            }
        };
        self.publishing.with_channel(publish).await
    }

    pub(super) async fn bury(&self, stage: Stage, body: &[u8], reason: &str) -> Result<()> {
        let mut headers = FieldTable::default();
        headers.insert("slipway-stage".into(), AMQPValue::LongString(stage.to_string().into()));
        headers.insert("slipway-reason".into(), AMQPValue::LongString(reason.into()));
        self.deliver(String::new(), self.topology.dead_queue(), body, headers).await
    }
}
