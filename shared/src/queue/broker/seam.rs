//! What every broker does.

use std::time::Duration;

use async_trait::async_trait;

use crate::data::{Message, Stage};
use crate::support::fault::Result;

#[async_trait]
pub trait Broker: Send + Sync {
    /// Returns once the broker has confirmed the message. It is delivered after about `delay`.
    async fn send(&self, stage: Stage, body: Vec<u8>, delay: Duration) -> Result<()>;

    /// Takes from the queues of `stages`, preferring earlier ones in the list.
    /// The caller works on at most `capacity` messages at once.
    async fn consume(&self, stages: &[Stage], capacity: usize) -> Result<Box<dyn Consumer>>;

    /// Messages that are ready and that no consumer holds.
    async fn depth(&self, stage: Stage) -> Result<u64>;

    async fn publish(&self, message: &Message, delay: Duration) -> Result<()> {
        self.send(message.stage, message.encode(), delay).await
    }
}

#[async_trait]
pub trait Consumer: Send {
    /// Waits for a message, through any outage. Dropping the future loses none.
    async fn next(&mut self) -> Box<dyn Delivery>;
}

/// A message that goes back to its queue unless it is settled.
#[async_trait]
pub trait Delivery: Send + Sync {
    fn stage(&self) -> Stage;
    fn body(&self) -> &[u8];
    async fn ack(self: Box<Self>);
    /// Takes the message out of circulation, and keeps it with the reason.
    async fn set_aside(self: Box<Self>, reason: &str) -> Result<()>;
}
