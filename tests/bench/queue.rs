//! What the queue itself costs, and how it scales with workers.

use std::time::{Duration, Instant};

use futures::StreamExt;
use lapin::options::QueueDeclareOptions;
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, Connection};
use serde_json::json;
use slipway_shared::campaign_file::Draft;
use slipway_shared::data::{JobId, Message, Settings, Stage};
use slipway_shared::queue::machine::{Phase, Reuse};

use crate::figure::{self, Target, median};
use crate::idle::{self, Load};
use crate::scale::ledger_bytes;
use crate::support::project::Project;
use crate::support::servers::{Server, Version};

/// The broker gains more from each further message in flight than the ledger and the worker do.
const IN_FLIGHT: [u32; 3] = [16, 64, 256];
const PRS: u64 = 3_000;
/// From `source` to `export`.
const MESSAGES_A_PR: u64 = 6;
const PAIRS: usize = 3;
const WAIT_MS: u64 = 500;
const PRS_A_WORKER: u64 = 20;

pub async fn messages() {
    let (rabbit, redis) = (Server::rabbit(Version::New, ""), Server::redis());
    let (messages, empty) = (PRS * MESSAGES_A_PR, ledger_bytes(&redis));
    for in_flight in IN_FLIGHT {
        let (mut ours, mut bare, load) =
            (Vec::new(), Vec::new(), Load { prs: PRS, ..Load::default() });
        for _ in 0..PAIRS {
            ours.push(messages as f64 / campaign(&rabbit, &redis, load, 1, Some(in_flight)).await);
            bare.push(messages as f64 / relay(&rabbit, messages, in_flight).await);
        }
        let ratio = median(ours.iter().zip(&bare).map(|(ours, bare)| ours / bare).collect());
        let name = format!("Stage messages ÷ a bare quorum queue's, {in_flight} in flight");
        let from =
            format!("{:.0} and {:.0} a second, medians of {PAIRS}", median(ours), median(bare));
        // A faster machine speeds up the widest bare queue most.
        let floor = if in_flight > 64 { 0.15 } else { 0.25 };
        figure::print(&name, ratio, Target::AtLeast(floor), from);
    }
    let each = (ledger_bytes(&redis) - empty) / (PRS as f64 * (PAIRS * IN_FLIGHT.len()) as f64);
    figure::print(
        "KB of ledger for an exported pull request",
        each / 1e3,
        Target::AtMost(1.0),
        "Redis's own count",
    );
}

pub async fn workers() {
    let (rabbit, redis) = (Server::rabbit(Version::New, ""), Server::redis());
    let load = |workers| Load { prs: PRS_A_WORKER * workers, wait_ms: WAIT_MS, is_mixed: false };
    let alone = campaign(&rabbit, &redis, load(1), 1, None).await;
    for workers in [8, 64] {
        let took = campaign(&rabbit, &redis, load(workers), workers, None).await;
        let from = format!("{took:.1} s for {workers} times the work that one did in {alone:.1} s");
        figure::print(
            &format!("{workers} workers ÷ linear"),
            alone / took,
            Target::AtLeast(if workers == 8 { 0.9 } else { 0.85 }),
            from,
        );
    }
}

/// The seconds from creating a campaign of one repository to its end. `in_flight` is both the
/// campaign's window and a worker's slots; without it a worker has one, and the window follows.
async fn campaign(
    rabbit: &Server,
    redis: &Server,
    load: Load,
    workers: u64,
    in_flight: Option<u32>,
) -> f64 {
    let fleet = idle::fleet(Project::new(), rabbit, redis);
    fleet.project.configure(json!({"source": {"repo": "https://git.invalid/a/b"}, "pipeline": {"options": {"target": "all"}}}));
    let _workers = idle::start(&fleet, load, workers, in_flight.unwrap_or(1));
    let variable = |name| Some(fleet.variables[name].clone());
    let settings = Settings {
        amqp_url: variable("SLIPWAY_AMQP_URL"),
        redis_url: variable("SLIPWAY_REDIS_URL"),
        artifacts_url: variable("SLIPWAY_ARTIFACTS_URL"),
        namespace: fleet.namespace().into(),
        ..Settings::default()
    };
    let (machine, _) = slipway_shared::fleet::connect(&settings).unwrap();
    let draft = Draft::read(&fleet.project.path("campaign.yaml")).unwrap();
    let campaign = draft.check(&fleet.project.path(""), &settings).unwrap().campaign;
    machine.broker().depth(Stage::Dispatch).await.unwrap();

    let started = Instant::now();
    machine.create(&campaign, campaign.fingerprint, in_flight, Reuse::Nothing).await.unwrap();
    while machine.campaign(&campaign.run_id).await.unwrap().unwrap().phase != Phase::Finished {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let took = started.elapsed().as_secs_f64();
    assert_eq!(machine.progress(&campaign.run_id).await.unwrap().exported(), load.prs);
    took
}

/// The least that any stage must do: take a message, publish one with a confirm, and ack.
async fn relay(rabbit: &Server, messages: u64, in_flight: u32) -> f64 {
    let (url, queue) = (rabbit.url("amqp"), format!("bare{}", fastrand::u32(..)));
    let connect = || Connection::connect(&url, Default::default());
    let connections = (connect().await.unwrap(), connect().await.unwrap());
    let (out, incoming) = (
        connections.0.create_channel().await.unwrap(),
        connections.1.create_channel().await.unwrap(),
    );
    let mut quorum = FieldTable::default();
    quorum.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
    out.queue_declare(queue.as_str().into(), QueueDeclareOptions::durable(), quorum).await.unwrap();
    out.confirm_select(Default::default()).await.unwrap();
    incoming.basic_qos(in_flight as u16, Default::default()).await.unwrap();
    let deliveries = incoming.basic_consume(
        queue.as_str().into(),
        Default::default(),
        Default::default(),
        Default::default(),
    );
    let deliveries = deliveries.await.unwrap();
    let body =
        Message::new("campaign-0123456789", Stage::Contrast, JobId::pull_request(0, 1)).encode();
    let publish = async |out: &Channel| {
        let durable = BasicProperties::default().with_delivery_mode(2);
        let sent =
            out.basic_publish("".into(), queue.as_str().into(), Default::default(), &body, durable);
        assert!(sent.await.unwrap().await.unwrap().is_ack());
    };

    let started = Instant::now();
    futures::future::join_all((0..in_flight).map(|_| publish(&out))).await;
    let pass_on = async |delivery: lapin::Result<lapin::message::Delivery>| {
        publish(&out).await;
        delivery.unwrap().acker.ack(Default::default()).await.unwrap();
    };
    deliveries.take(messages as usize).for_each_concurrent(None, pass_on).await;
    started.elapsed().as_secs_f64()
}
