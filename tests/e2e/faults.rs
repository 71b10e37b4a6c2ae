//! A fleet on a bad day, on real servers. Each pull request must still be exported, once and whole.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use lapin::options::{BasicGetOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{Channel, Connection, ExchangeKind};
use slipway_shared::data::Stage;
use slipway_shared::queue::broker::{Broker, RabbitBroker};

use crate::support::fleet::{Fleet, project};
use crate::support::model::{self, Gate, Model};
use crate::support::project::Project;
use crate::support::servers::{OLD_RABBIT, REDIS, Server, Version};
use crate::support::wait_until;

async fn channel(fleet: &Fleet) -> (Connection, Channel) {
    slipway_shared::support::tls::install();
    let connection = Connection::connect(&fleet.variables["SLIPWAY_AMQP_URL"], Default::default())
        .await
        .unwrap();
    let channel = connection.create_channel().await.unwrap();
    (connection, channel)
}

#[test]
fn the_producer_a_worker_and_the_collector_are_killed() {
    let gate = Gate::closed();
    let fleet = Fleet::new(project(3, &gate.model));
    // A git that stalls at the given command holds the producer before, then after, it creates the campaign.
    for (command, exists) in [("pack-objects", 2), ("cat-file", 0)] {
        let (git, stalled) = (fleet.project.path("git"), fleet.project.path(command));
        let script = format!(
            "#!/bin/sh\ncase $* in *{command}*) touch {stalled:?}; exec sleep 2;; esac\nexec /usr/bin/git \"$@\"\n"
        );
        fs::write(&git, script).unwrap();
        fs::set_permissions(&git, fs::Permissions::from_mode(0o755)).unwrap();
        let mut enqueue = fleet.command("producer", &["enqueue", "--config", "campaign.yaml"]);
        enqueue.env("PATH", format!("{}:/usr/bin:/bin", fleet.project.path("").display()));
        let producer = fleet.project.spawn(&mut enqueue, "enqueue.log");
        wait_until("the producer stalls", || stalled.exists());
        drop(producer);
        fleet.producer(&["status"]).expect(exists);
    }

    let [worker, collector] = fleet.staff();
    fleet.wait_for("tests are running", |status| {
        status["stages"]["contrast"]["running"] != 0 || status["stages"]["contrast"]["passed"] != 0
    });
    drop(worker);
    let worker = fleet.start("worker", &[], "second.log");
    gate.wait_for(3);
    drop(worker);
    let _worker = fleet.start("worker", &[], "third.log");

    // Reading the failures blocks on this pipe, which holds the collector in its last stage.
    fs::create_dir_all(fleet.project.path("out")).unwrap();
    let pipe = fleet.project.path("out/failures.jsonl");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    crate::support::user::hand_over(&fleet.project.path("out"));
    gate.open();
    fleet.wait_for("the lists are due", |status| status["state"] == "closing");
    wait_until("the collector is writing them", || fleet.project.path("out/.staging").exists());
    drop(collector);
    fs::remove_file(pipe).unwrap();
    let _collector = fleet.start("collector", &[], "collector.log");
    fleet.assert_all_exported(3);
    assert!(!fleet.project.path("out/.staging").exists(), "what the dead collector left is swept");
}

fn rabbitmq_times_out_an_ack_and_restarts(version: Version) {
    let (mut rabbit, gate) = (Server::rabbit(version, ""), Gate::closed());
    let fleet = Fleet::on(project(2, &gate.model), &rabbit, &REDIS);
    let _staff = fleet.staff();
    fleet.enqueue();
    gate.wait_for(2);
    wait_until("the broker tires of waiting", || {
        rabbit.log().lines().any(|line| line.contains("timed out"))
            && fleet.project.read("worker.log").contains("consuming stopped")
    });
    rabbit.kill();
    gate.open();
    fleet.wait_for("both are committed with no broker", |status| {
        status["stages"]["verify"]["queued"] == 2
    });
    rabbit.start(&[]);
    fleet.assert_all_exported(2);
    assert_eq!(gate.model.requests().len(), 2);
}

#[test]
fn rabbitmq_3_10_times_out_an_ack_and_restarts() {
    rabbitmq_times_out_an_ack_and_restarts(Version::Old);
}

#[test]
fn rabbitmq_4_times_out_an_ack_and_restarts() {
    rabbitmq_times_out_an_ack_and_restarts(Version::New);
}

#[test]
fn redis_restarts_while_results_wait_to_be_committed() {
    let (mut redis, gate) = (Server::redis(), Gate::closed());
    let mut fleet = Fleet::new(project(2, &gate.model));
    fleet.variables.insert("SLIPWAY_REDIS_URL", redis.url("redis"));
    let _staff = fleet.staff();
    let mut waiting = fleet.project.spawn(
        &mut fleet.command("producer", &["enqueue", "-c", "campaign.yaml", "--wait"]),
        "wait.log",
    );
    gate.wait_for(2);
    redis.kill();
    gate.open();
    wait_until("the worker notices", || {
        fleet.project.read("worker.log").contains("waiting for a service")
    });
    redis.start(&[]);
    assert_eq!(waiting.exit_code(), Some(0), "{}", fleet.project.read("wait.log"));
    fleet.assert_all_exported(2);
    assert_eq!(gate.model.requests().len(), 2, "a reply that was paid for is not thrown away");
}

#[tokio::test(flavor = "multi_thread")]
async fn queues_are_purged_and_deleted() {
    let model = Model::scripted(|_| model::good_answer());
    let fleet = Fleet::new(project(2, &model));
    fleet.enqueue();
    let (_connection, channel) = channel(&fleet).await;
    let queue = |stage: Stage| format!("{}.{stage}", fleet.namespace()).into();
    assert_eq!(channel.queue_purge(queue(Stage::Source), Default::default()).await.unwrap(), 2);
    let _staff = fleet.staff();
    channel.queue_delete(queue(Stage::Verify), Default::default()).await.unwrap();
    fleet.assert_all_exported(2);
}

/// The class and method that open a frame, as AMQP 0-9-1 numbers them.
const CONSUME_OK: [u8; 4] = [0, 60, 0, 21];
const CANCEL: [u8; 4] = [0, 60, 0, 30];

/// The URL of a relay to `rabbit` that keeps back each notice that a subscription has ended.
/// `see` is given the start of every method that the broker sends.
fn relay_without_cancels(rabbit: &Server, see: impl Fn(&[u8]) + Clone + Send + 'static) -> String {
    let (listener, port) = (TcpListener::bind("127.0.0.1:0").unwrap(), rabbit.port);
    let url = format!("amqp://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let (mut broker, see) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), see.clone());
            let (mut from, mut to) = (client.try_clone().unwrap(), broker.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            std::thread::spawn(move || -> std::io::Result<()> {
                loop {
                    // A type, a channel and a size; then the payload, and one closing byte.
                    let mut head = [0; 7];
                    broker.read_exact(&mut head)?;
                    let size = u32::from_be_bytes(head[3..].try_into().unwrap());
                    let mut rest = vec![0; size as usize + 1];
                    broker.read_exact(&mut rest)?;
                    let method = if head[0] == 1 { &rest[..4] } else { &[] };
                    if method != CANCEL {
                        client.write_all(&[&head[..], &rest].concat())?;
                    }
                    see(method);
                }
            });
        }
    });
    url
}

/// On RabbitMQ 3.10, a subscription made while its queue is deleted and declared again may fall
/// silent, with no notice. That is a race, so the relay gives the same silence every time.
#[tokio::test(flavor = "multi_thread")]
async fn a_subscription_that_dies_unannounced_is_replaced() {
    let (methods, mut seen) = tokio::sync::mpsc::unbounded_channel();
    let relay =
        relay_without_cancels(&OLD_RABBIT, move |method| drop(methods.send(method.to_vec())));
    let fleet = Fleet::new(Project::new());
    let broker = |url: &str| RabbitBroker::new(url, fleet.namespace()).unwrap();
    let mut consumer = broker(&relay).consume(&[Stage::Verify], 1).await.unwrap();
    let story = async {
        let waiting = tokio::spawn(async move { consumer.next().await.body().to_vec() });
        while seen.recv().await.unwrap() != CONSUME_OK {}
        let (_connection, channel) = channel(&fleet).await;
        let queue = format!("{}.verify", fleet.namespace()).into();
        channel.queue_delete(queue, Default::default()).await.unwrap();
        while seen.recv().await.unwrap() != CANCEL {}
        // A new connection declares the queue again.
        let other = broker(&OLD_RABBIT.url("amqp"));
        other.send(Stage::Verify, "due".into(), Duration::ZERO).await.unwrap();
        waiting.await.unwrap()
    };
    let body = tokio::time::timeout(Duration::from_secs(240), story).await;
    assert_eq!(body.expect("the consumer still trusts its subscription"), b"due");
}

#[tokio::test(flavor = "multi_thread")]
async fn every_message_is_delivered_twice() {
    let model = Model::scripted(|_| model::good_answer());
    let fleet = Fleet::new(project(2, &model));
    let _staff = (fleet.staff(), fleet.start("worker", &[], "second.log"));
    // A second queue gets a copy of each message, and at once passes it on to the real one.
    let (_connection, channel) = channel(&fleet).await;
    let name = |part: &str| format!("{}.{part}", fleet.namespace());
    channel
        .exchange_declare(
            name("again").into(),
            ExchangeKind::Direct,
            Default::default(),
            FieldTable::default(),
        )
        .await
        .unwrap();
    let mut onward = FieldTable::default();
    onward.insert("x-message-ttl".into(), AMQPValue::LongInt(1));
    onward.insert("x-dead-letter-exchange".into(), AMQPValue::LongString(name("again").into()));
    channel
        .queue_declare(name("copies").into(), QueueDeclareOptions::durable(), onward)
        .await
        .unwrap();
    channel
        .queue_declare(name("tally").into(), QueueDeclareOptions::durable(), FieldTable::default())
        .await
        .unwrap();
    for stage in Stage::ALL.iter().map(Stage::to_string) {
        for (queue, exchange) in [("copies", "work"), (&stage, "again"), ("tally", "again")] {
            channel
                .queue_bind(
                    name(queue).into(),
                    name(exchange).into(),
                    stage.clone().into(),
                    Default::default(),
                    FieldTable::default(),
                )
                .await
                .unwrap();
        }
    }
    fleet.enqueue();
    fleet.assert_all_exported(2);
    assert!(channel.queue_purge(name("tally").into(), Default::default()).await.unwrap() >= 12);
    let logs =
        ["worker.log", "second.log", "collector.log"].map(|log| fleet.project.read(log)).concat();
    let runs =
        logs.lines().filter(|line| line.contains(" pr=") && line.ends_with("passed")).count();
    assert_eq!((runs, model.requests().len()), (12, 2), "each stage ran once\n{logs}");
}

#[test]
fn a_worker_freezes_past_its_lease_and_wakes() {
    let (calls, frozen) = (Arc::new(AtomicU32::new(0)), Arc::new(AtomicU32::new(0)));
    let is_frozen = frozen.clone();
    let model = Model::scripted(move |_| match calls.fetch_add(1, Ordering::SeqCst) {
        0 => {
            wait_until("the worker is frozen", || is_frozen.load(Ordering::SeqCst) == 1);
            model::answer("A stale instruction.", true)
        }
        _ => model::good_answer(),
    });
    let fleet = Fleet::new(project(1, &model));
    let [sleeper, _collector] = fleet.staff();
    fleet.enqueue();
    wait_until("the model is called", || model.requests().len() == 1);
    sleeper.signal("STOP");
    frozen.store(1, Ordering::SeqCst);
    let _worker = fleet.start("worker", &["--stages", "author"], "second.log");
    fleet
        .wait_for("another has done its stage", |status| status["stages"]["author"]["passed"] == 1);
    sleeper.signal("CONT");
    fleet.assert_all_exported(1);
    assert!(fleet.project.read("worker.log").contains("the lease was lost"));
    assert!(!fleet.project.read("out/tasks/repo-1/instruction.md").contains("stale"));
}

#[test]
fn the_artifact_store_is_down_and_then_full() {
    let (mut s3, gate) = (Server::s3(), Gate::closed());
    let mut fleet = Fleet::new(project(2, &gate.model));
    fleet.use_s3(&s3);
    fleet.variables.insert("SLIPWAY_MAX_ATTEMPTS", "2".into());
    let _staff = fleet.staff();
    fleet.enqueue();
    gate.wait_for(2);
    s3.kill();
    gate.open();
    wait_until("both fail", || fleet.producer(&["list"]).expect(0).stdout.contains("2 failed"));

    s3.start(&["-volume.minFreeSpace=100"]);
    fleet.finish();
    fleet.project.assert_outcomes(&[(1, "failed"), (2, "failed")]);
    assert_eq!(fleet.ask("retry")["retried"], 2);
    fleet.finish();
    fleet.project.assert_outcomes(&[(1, "failed"), (2, "failed")]);
    assert!(
        fleet.project.read("out/failures.jsonl").contains("cannot store"),
        "{}",
        fleet.project.read("out/failures.jsonl")
    );

    s3.kill();
    s3.start(&[]);
    wait_until("it takes writes", || fleet.producer(&["doctor"]).code == Some(0));
    fleet.ask("retry");
    fleet.assert_all_exported(2);
}

#[tokio::test(flavor = "multi_thread")]
async fn bad_messages_are_set_aside_and_a_newer_one_waits() {
    let model = Model::scripted(|_| model::good_answer());
    let fleet = Fleet::new(project(1, &model));
    let broker =
        RabbitBroker::new(&fleet.variables["SLIPWAY_AMQP_URL"], fleet.namespace()).unwrap();
    let newer = b"\x81\xa7version\x63".to_vec();
    for body in [b"\xc1 nonsense".to_vec(), vec![0; 1 << 20], newer.clone()] {
        broker.send(Stage::Source, body, Duration::ZERO).await.unwrap();
    }
    let staff = fleet.staff();
    fleet.enqueue();
    fleet.assert_all_exported(1);
    assert!(fleet.producer(&["doctor"]).expect(0).stdout.contains("2 messages were set aside"));
    drop(staff);

    let (_connection, channel) = channel(&fleet).await;
    let mut reasons = String::new();
    while let Some(dead) = channel
        .basic_get(format!("{}.dead", fleet.namespace()).into(), BasicGetOptions { no_ack: true })
        .await
        .unwrap()
    {
        let headers = dead.delivery.properties.headers().clone().unwrap();
        reasons += &headers.inner()["slipway-reason"].as_long_string().unwrap().to_string();
    }
    assert!(
        reasons.contains("cannot be decoded") && reasons.contains("1048576 bytes"),
        "{reasons}"
    );
    let mut consumer = broker.consume(&[Stage::Source], 1).await.unwrap();
    let kept = async {
        loop {
            let delivery = consumer.next().await;
            if delivery.body() == newer {
                return;
            }
            delivery.ack().await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), kept).await.expect("the newer message is gone");
}

#[test]
fn a_job_that_keeps_killing_its_worker_is_set_aside_alone() {
    let victim = Arc::new(AtomicU32::new(0));
    let pid = victim.clone();
    let model = Model::scripted(move |request| {
        if request.contains("test_m2") {
            wait_until("the worker is known", || pid.load(Ordering::SeqCst) != 0);
            let kill = format!("kill -9 {}", pid.swap(0, Ordering::SeqCst));
            std::process::Command::new("sh").args(["-c", &kill]).status().unwrap();
        }
        // Slow enough that the innocent job is often in flight too.
        std::thread::sleep(Duration::from_secs(1));
        model::good_answer()
    });
    let mut fleet = Fleet::new(project(2, &model));
    fleet.variables.insert("SLIPWAY_LEASE_SEC", "2".into());
    let _others = (
        fleet.start("collector", &[], "collector.log"),
        fleet.start("worker", &["--stages=source,bootstrap,contrast,verify"], "rest.log"),
    );
    fleet.enqueue();
    fleet.wait_for("both need an author", |status| status["stages"]["author"]["queued"] == 2);
    let is_over = || fleet.project.path("out/manifest.jsonl").exists();
    while !is_over() {
        let mut worker =
            fleet.project.spawn(&mut fleet.command("worker", &["--stages=author"]), "author.log");
        victim.store(worker.0.id(), Ordering::SeqCst);
        wait_until("the worker dies", || worker.0.try_wait().unwrap().is_some() || is_over());
    }
    fleet.project.assert_outcomes(&[(1, "exported"), (2, "failed")]);
    assert!(fleet.project.read("out/failures.jsonl").contains("its worker died or froze 5 times"));
}
