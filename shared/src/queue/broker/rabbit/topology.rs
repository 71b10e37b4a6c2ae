//! The queues and exchanges. RabbitMQ refuses to declare a queue again with other arguments, so
//! these are a stored format: a change needs new names.

use std::time::Duration;

use lapin::options::{ExchangeDeclareOptions, QueueBindOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{Channel, ExchangeKind};

use crate::data::Stage;

/// Messages expire only at the head of a queue, so each delay has its own. A message that arrives
/// early is sent on for the rest of its wait.
const DELAYS_MS: [u32; 5] = [100, 400, 1_600, 6_400, 25_600];

#[derive(Clone)]
pub struct Topology {
    namespace: String,
}

impl Topology {
    pub fn new(namespace: &str) -> Self {
        Self { namespace: namespace.into() }
    }

    pub fn queue(&self, stage: Stage) -> String {
        format!("{}.{stage}", self.namespace)
    }

    pub fn dead_queue(&self) -> String {
        format!("{}.dead", self.namespace)
    }

    /// Where to publish, with the stage as the routing key.
    pub fn exchange_for(&self, delay: Duration) -> String {
        let fitting = DELAYS_MS.into_iter().rfind(|ms| u128::from(*ms) <= delay.as_millis());
        if delay.is_zero() {
            self.work_exchange()
        } else {
            self.delay_name(fitting.unwrap_or(DELAYS_MS[0]))
        }
    }

    fn work_exchange(&self) -> String {
        format!("{}.work", self.namespace)
    }

    fn delay_name(&self, ms: u32) -> String {
        format!("{}.delay.{ms}", self.namespace)
    }

    pub async fn declare(&self, channel: &Channel) -> lapin::Result<()> {
        let text = |value: String| AMQPValue::LongString(value.into());
        let exchange = async |name: String, kind| {
            let durable =
                ExchangeDeclareOptions { durable: true, ..ExchangeDeclareOptions::default() };
            channel.exchange_declare(name.into(), kind, durable, FieldTable::default()).await
        };
        let queue = async |name: String, more: Vec<(&str, AMQPValue)>| {
            let mut arguments = FieldTable::default();
            for (key, value) in more.into_iter().chain([("x-queue-type", text("quorum".into()))]) {
                arguments.insert(key.into(), value);
            }
            channel.queue_declare(name.into(), QueueDeclareOptions::durable(), arguments).await
        };
        let bind = async |queue: String, exchange: String, key: String| {
            channel
                .queue_bind(
                    queue.into(),
                    exchange.into(),
                    key.into(),
                    QueueBindOptions::default(),
                    FieldTable::default(),
                )
                .await
        };

        exchange(self.work_exchange(), ExchangeKind::Direct).await?;
        queue(self.dead_queue(), Vec::new()).await?;
        for &stage in Stage::ALL {
            // From 4.0 the broker gives up on a message after 20 deliveries.
            let to_dead = [
                ("x-dead-letter-exchange", String::new()),
                ("x-dead-letter-routing-key", self.dead_queue()),
            ];
            queue(self.queue(stage), to_dead.map(|(key, value)| (key, text(value))).into()).await?;
            bind(self.queue(stage), self.work_exchange(), stage.to_string()).await?;
        }
        for ms in DELAYS_MS {
            let onward = vec![
                ("x-message-ttl", AMQPValue::LongInt(ms as i32)),
                ("x-dead-letter-exchange", text(self.work_exchange())),
            ];
            exchange(self.delay_name(ms), ExchangeKind::Fanout).await?;
            queue(self.delay_name(ms), onward).await?;
            bind(self.delay_name(ms), self.delay_name(ms), String::new()).await?;
        }
        Ok(())
    }
}
