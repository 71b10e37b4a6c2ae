//! Taking messages from several queues, by priority, without hoarding them.
//!
//! Prefetch is per queue, so a busy worker would hold messages that an idle one could run. Those
//! left waiting for a second are therefore handed back, and the next one is fetched singly.

use std::collections::VecDeque;
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::{BoxStream, SelectAll};
use lapin::Channel;
use lapin::options::{
    BasicAckOptions, BasicCancelOptions, BasicConsumeOptions, BasicGetOptions, BasicNackOptions,
    BasicQosOptions,
};
use lapin::types::{FieldTable, ShortString};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::client::RabbitBroker;
use super::link::within;
use crate::data::Stage;
use crate::queue::broker::seam::{Consumer, Delivery};
use crate::support::fault::{Fault, OrFault, Result};
use crate::support::retry;

const LONGEST_HOLD: Duration = Duration::from_secs(1);
/// On RabbitMQ 3.10, a subscription made while its queue is deleted and declared again may stay open
/// and deliver nothing. That looks like an empty queue, so none is trusted for longer than this.
const RENEW_AFTER: Duration = Duration::from_secs(15);
const REPLY_TIMEOUT: Duration = Duration::from_secs(20);

type Request = oneshot::Sender<RabbitDelivery>;

pub struct RabbitConsumer {
    requests: mpsc::UnboundedSender<Request>,
    /// Kept between calls, so that a call that is dropped loses nothing.
    answer: Option<oneshot::Receiver<RabbitDelivery>>,
}

pub fn start(broker: RabbitBroker, stages: Vec<Stage>, capacity: usize) -> RabbitConsumer {
    let (requests, incoming) = mpsc::unbounded_channel();
    let prefetch = capacity.clamp(1, 1000) as u16;
    tokio::spawn(Feed { broker, stages, prefetch, requests: incoming, waiting: None }.run());
    RabbitConsumer { requests, answer: None }
}

#[async_trait]
impl Consumer for RabbitConsumer {
    async fn next(&mut self) -> Box<dyn Delivery> {
        let answer = self.answer.get_or_insert_with(|| {
            let (request, answer) = oneshot::channel();
            let _ = self.requests.send(request);
            answer
        });
        let delivery = answer.await.expect("the feed lives as long as its consumer");
        self.answer = None;
        Box::new(delivery)
    }
}

/// Owns the channel, and opens another whenever the broker closes it or cancels a subscription.
struct Feed {
    broker: RabbitBroker,
    stages: Vec<Stage>,
    prefetch: u16,
    requests: mpsc::UnboundedReceiver<Request>,
    waiting: Option<Request>,
}

/// `None` marks the end of one queue's subscription.
type Arrivals = SelectAll<BoxStream<'static, Option<(Stage, lapin::message::Delivery)>>>;

impl Feed {
    async fn run(mut self) {
        let mut failures = 0;
        while !self.requests.is_closed() {
            let started = Instant::now();
            let Err(fault) = self.serve().await else { return };
            tracing::warn!(%fault, "consuming stopped, and will start again");
            failures = if started.elapsed() > REPLY_TIMEOUT { 1 } else { failures + 1 };
            tokio::time::sleep(retry::delay(Duration::from_millis(100), failures.min(6))).await;
        }
    }

    /// Returns without a fault once the consumer is gone.
    async fn serve(&mut self) -> Result<()> {
        let channel = self.broker.consuming.new_channel().await?;
        ask(channel.basic_qos(self.prefetch, BasicQosOptions::default())).await?;
        loop {
            if self.waiting.is_none() {
                let Some(request) = self.requests.recv().await else { return Ok(()) };
                self.waiting = Some(request);
            }
            let is_busy = match self.fetch_one(&channel).await? {
                Some(delivery) => self.answer_and_stay_busy(delivery).await,
                None => false,
            };
            // Work that comes in a quick stream, or has yet to come, is better pushed than fetched.
            if !is_busy {
                self.subscribe(&channel).await?;
            }
        }
    }

    async fn fetch_one(&self, channel: &Channel) -> Result<Option<RabbitDelivery>> {
        for &stage in &self.stages {
            let queue = self.broker.topology.queue(stage);
            if let Some(got) =
                ask(channel.basic_get(queue.into(), BasicGetOptions::default())).await?
            {
                return Ok(Some(self.delivery(channel, stage, got.delivery)));
            }
        }
        Ok(None)
    }

    /// Answers the waiting request. True if no other follows soon.
    async fn answer_and_stay_busy(&mut self, delivery: RabbitDelivery) -> bool {
        if let Some(request) = self.waiting.take() {
            let _ = request.send(delivery);
        }
        self.waiting =
            tokio::time::timeout(LONGEST_HOLD / 20, self.requests.recv()).await.ok().flatten();
        self.waiting.is_none()
    }

    /// Has messages pushed for as long as they are taken promptly.
    async fn subscribe(&mut self, channel: &Channel) -> Result<()> {
        let (mut arrivals, mut tags) = (Arrivals::new(), Vec::new());
        for &stage in &self.stages {
            let queue = self.broker.topology.queue(stage).into();
            let stream = ask(channel.basic_consume(
                queue,
                ShortString::default(),
                BasicConsumeOptions::default(),
                FieldTable::default(),
            ))
            .await?;
            tags.push(stream.tag());
            let tagged =
                stream.map(move |delivery| delivery.ok().map(|delivery| (stage, delivery)));
            arrivals.push(tagged.chain(futures::stream::iter([None])).boxed());
        }
        let mut held: VecDeque<(Instant, RabbitDelivery)> = VecDeque::new();
        let renewal = Instant::now() + RENEW_AFTER;
        loop {
            let rank =
                |at: &usize| self.stages.iter().position(|stage| *stage == held[*at].1.stage);
            if let Some(best) = (0..held.len()).min_by_key(rank)
                && let Some(request) = self.waiting.take()
            {
                let (_, delivery) = held.remove(best).expect("it was just found");
                let _ = request.send(delivery);
            }
            let oldest = held.front().map(|(since, _)| *since);
            tokio::select! {
                biased;
                arrival = arrivals.next() => {
                    let ended = || Fault::Transient("RabbitMQ closed the channel or ended a subscription".into());
                    let (stage, delivery) = arrival.flatten().ok_or_else(ended)?;
                    held.push_back((Instant::now(), self.delivery(channel, stage, delivery)));
                }
                request = self.requests.recv() => match request {
                    Some(request) => self.waiting = Some(request),
                    None => break,
                },
                () = tokio::time::sleep_until(oldest.unwrap_or_else(Instant::now) + LONGEST_HOLD), if oldest.is_some() => break,
                () = tokio::time::sleep_until(renewal), if oldest.is_none() => break,
            }
        }

        for tag in tags {
            ask(channel.basic_cancel(tag, BasicCancelOptions::default())).await?;
        }
        let late = arrivals
            .filter_map(std::future::ready)
            .map(|(stage, delivery)| self.delivery(channel, stage, delivery));
        let late: Vec<_> = late.collect().await;
        let all = held.into_iter().map(|(_, delivery)| delivery).chain(late);
        futures::future::join_all(all.map(RabbitDelivery::hand_back)).await;
        Ok(())
    }

    fn delivery(
        &self,
        channel: &Channel,
        stage: Stage,
        delivery: lapin::message::Delivery,
    ) -> RabbitDelivery {
        let unsettled = Some((delivery.acker, channel.clone()));
        RabbitDelivery { broker: self.broker.clone(), stage, body: delivery.data, unsettled }
    }
}

async fn ask<T>(operation: impl Future<Output = lapin::Result<T>>) -> Result<T> {
    within(REPLY_TIMEOUT, async { operation.await.or_transient("consume") }).await
}

struct RabbitDelivery {
    broker: RabbitBroker,
    stage: Stage,
    body: Vec<u8>,
    /// The channel closes with its last clone, and an ack must go out on it.
    unsettled: Option<(lapin::Acker, Channel)>,
}

impl RabbitDelivery {
    /// As a new message, since the broker counts a requeue against the old one.
    async fn hand_back(self) {
        if self.broker.enqueue(self.stage, &self.body, Duration::ZERO).await.is_ok() {
            Box::new(self).ack().await;
        }
    }
}

#[async_trait]
impl Delivery for RabbitDelivery {
    fn stage(&self) -> Stage {
        self.stage
    }

    fn body(&self) -> &[u8] {
        &self.body
    }

    async fn ack(mut self: Box<Self>) {
        // If the channel is gone the message comes again, and is dropped as stale.
        if let Some((acker, _channel)) = self.unsettled.take() {
            let _ = ask(acker.ack(BasicAckOptions::default())).await;
        }
    }

    async fn set_aside(self: Box<Self>, reason: &str) -> Result<()> {
        self.broker.bury(self.stage, &self.body, reason).await?;
        self.ack().await;
        Ok(())
    }
}

impl Drop for RabbitDelivery {
    fn drop(&mut self) {
        if let (Some((acker, channel)), Ok(runtime)) =
            (self.unsettled.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(async move {
                let _ = ask(acker.nack(BasicNackOptions { requeue: true, multiple: false })).await;
                drop(channel);
            });
        }
    }
}
