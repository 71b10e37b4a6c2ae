//! One conformance suite for each seam, run on both of its sides.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::{Duration, Instant};

use futures::future::join_all;
use slipway_shared::data::Stage::{self, Source, Verify};
use slipway_shared::queue::broker::{Broker, Consumer, Delivery, MemoryBroker, RabbitBroker};
use slipway_shared::storage::artifacts::Artifacts;
use slipway_shared::storage::ledger::{Batch, Ledger, MAX_SCORE, RedisLedger, SqliteLedger};
use slipway_shared::storage::objects::BlobStore;
use slipway_shared::support::fault::Fault;

use crate::support::fleet::Fleet;
use crate::support::project::{Finished, Project};
use crate::support::servers::{BUCKET, OLD_RABBIT, REDIS, S3, Server, Version};
use crate::support::{free_port, user};

const LONG: Duration = Duration::from_secs(600);

async fn ledger_conformance(ledger: &dyn Ledger) {
    let keys = ["a", "b"].map(String::from);
    let first = Batch {
        expect: vec![("a".into(), None)],
        put: vec![("a".into(), vec![0, 255, b'\n'])],
        count: [("up".into(), 2), ("down".into(), -1)].into(),
        index: [
            (("i", 1 << 52), Some(MAX_SCORE - 1)),
            (("i", 7), Some(5)),
            (("i", 8), Some(1)),
            (("j", 9), Some(1)),
        ]
        .into(),
        ..Batch::default()
    };
    assert!(ledger.apply("s", &first).await.unwrap());
    assert!(
        ledger.apply("s", &first).await.unwrap(),
        "a lost reply is safe to follow with a repeat"
    );
    let snapshot = ledger.read("s", &keys).await.unwrap();
    let stored =
        snapshot.records.iter().map(|record| record.as_ref().map(|r| (r.revision, &r.value[..])));
    assert_eq!(Vec::from_iter(stored), [Some((first.revision, &[0, 255, b'\n'][..])), None]);
    assert!(
        (snapshot.now - std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64).abs()
            < 600_000
    );
    assert_eq!(
        ledger.counters("s").await.unwrap(),
        BTreeMap::from([("down".into(), -1), ("up".into(), 2)])
    );
    assert_eq!(ledger.range("s", "i", 0..=MAX_SCORE, 9).await.unwrap(), [8, 7, 1 << 52]);
    assert_eq!(ledger.range("s", "i", 5..=MAX_SCORE, 1).await.unwrap(), [7]);

    let rivals = Vec::from_iter((0..20).map(|_| Batch {
        expect: vec![("b".into(), None), ("a".into(), Some(first.revision))],
        put: vec![("a".into(), Vec::new())],
        count: [("down".into(), 1)].into(),
        index: [(("i", 8), None), (("i", 7), Some(0))].into(),
        ..Batch::default()
    }));
    let applied = join_all(rivals.iter().map(|batch| ledger.apply("s", batch))).await;
    assert_eq!(applied.iter().filter(|applied| **applied == Ok(true)).count(), 1);
    assert_eq!(ledger.counters("s").await.unwrap(), BTreeMap::from([("up".into(), 2)]));
    assert_eq!(ledger.range("s", "i", 0..=1, 9).await.unwrap(), [7]);

    assert!(ledger.apply("t", &first).await.unwrap(), "scopes are apart");
    ledger.remove("s", &["i", "j"]).await.unwrap();
    assert!(!ledger.apply("s", &rivals[0]).await.unwrap());
    assert_eq!(ledger.scopes().await.unwrap(), ["t"]);
    assert_eq!(ledger.read("s", &keys).await.unwrap().records, [None, None]);
    assert!(
        ledger.counters("s").await.unwrap().is_empty()
            && ledger.range("s", "j", 0..=9, 9).await.unwrap().is_empty()
    );

    let take = async |holder, ttl| ledger.acquire("p", holder, 2, ttl).await.unwrap();
    assert!(
        take(1, LONG).await
            && take(u64::MAX, LONG).await
            && !take(3, LONG).await
            && take(1, LONG).await
    );
    ledger.release("p", u64::MAX).await.unwrap();
    assert!(take(3, Duration::from_millis(20)).await);
    tokio::time::sleep(Duration::from_millis(40)).await;
    assert_eq!(ledger.holders("p").await.unwrap(), 1);
    assert!(take(4, LONG).await && !take(3, LONG).await);
    batches_sent_together_stand_or_fall_alone(ledger).await;
}

async fn batches_sent_together_stand_or_fall_alone(ledger: &dyn Ledger) {
    let creating = |members: std::ops::Range<u64>| Batch {
        expect: members.clone().map(|member| (member.to_string(), None)).collect(),
        put: members.clone().map(|member| (member.to_string(), vec![member as u8])).collect(),
        count: [("made".into(), members.clone().count() as i64)].into(),
        index: members.map(|member| (("i", member), Some(member as i64))).collect(),
        ..Batch::default()
    };
    let together = async |batches: &[&Batch]| {
        let applied = join_all(batches.iter().map(|batch| ledger.apply("u", batch))).await;
        Vec::from_iter(applied.into_iter().map(Result::unwrap))
    };
    let (first, second, many) = (creating(0..1), creating(1..2), creating(2..9_000));
    assert_eq!(together(&[&first, &second, &many]).await, [true; 3]);
    assert_eq!(together(&[&first, &creating(9_000..9_001)]).await, [true, true], "one is a repeat");
    let fresh = creating(9_001..9_002);
    assert_eq!(together(&[&fresh, &creating(0..1), &second]).await, [true, false, true]);

    assert_eq!(ledger.counters("u").await.unwrap()["made"], 9_002);
    let members = ledger.range("u", "i", 0..=MAX_SCORE, 10_000).await.unwrap();
    assert!(members.into_iter().eq(0..9_002));
    let lists = [vec!["8999", "0"], vec![], vec!["none", "1", "0"]];
    let lists = lists.map(|keys| Vec::from_iter(keys.into_iter().map(String::from)));
    let read = join_all(lists.iter().map(|keys| ledger.read("u", keys))).await;
    let records = read.into_iter().flat_map(|snapshot| snapshot.unwrap().records);
    let found = records.map(|record| record.map(|record| (record.revision, record.value[0])));
    let (zero, one) = (Some((first.revision, 0)), Some((second.revision, 1)));
    assert_eq!(
        Vec::from_iter(found),
        [Some((many.revision, 8_999u64 as u8)), zero, None, one, zero]
    );
}

#[tokio::test]
async fn the_sqlite_ledger_conforms() {
    let folder = user::new_folder();
    ledger_conformance(&SqliteLedger::open(&folder.path().join("ledger")).unwrap()).await;
}

#[tokio::test]
async fn the_redis_ledger_conforms() {
    ledger_conformance(&RedisLedger::new(&REDIS.url("redis"), "conformance").unwrap()).await;
}

async fn next(consumer: &mut Box<dyn Consumer>) -> Box<dyn Delivery> {
    tokio::time::timeout(Duration::from_secs(120), consumer.next()).await.expect("no message came")
}

async fn wait_for_depth(broker: &dyn Broker, stage: Stage, depth: u64) {
    let reached = async {
        while broker.depth(stage).await.unwrap() != depth {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), reached)
        .await
        .expect("the queue never had that depth");
}

async fn broker_conformance(broker: &dyn Broker) {
    let send =
        async |stage, body: &str| broker.send(stage, body.into(), Duration::ZERO).await.unwrap();
    send(Source, "early").await;
    send(Verify, "late").await;
    wait_for_depth(broker, Verify, 1).await;
    let mut consumer = broker.consume(&[Verify, Source], 4).await.unwrap();
    let first = next(&mut consumer).await;
    assert_eq!((first.stage(), first.body()), (Verify, &b"late"[..]));
    first.ack().await;
    drop(next(&mut consumer).await);
    let again = next(&mut consumer).await;
    assert_eq!(again.body(), b"early", "an unsettled message comes back");
    again.set_aside("a reason").await.unwrap();

    assert!(
        tokio::time::timeout(Duration::from_millis(200), consumer.next()).await.is_err(),
        "both are settled"
    );
    let sent = Instant::now();
    broker.send(Source, "delayed".into(), Duration::from_millis(400)).await.unwrap();
    let delayed = next(&mut consumer).await;
    assert!(delayed.body() == b"delayed" && sent.elapsed() >= Duration::from_millis(390));
    delayed.ack().await;

    // A consumer that is busy leaves its messages for others.
    join_all((0..3).map(|_| send(Source, "spare"))).await;
    let mut other = broker.consume(&[Source], 1).await.unwrap();
    for _ in 0..3 {
        next(&mut other).await.ack().await;
    }
    drop((consumer, other));
    send(Verify, "kept").await;
    wait_for_depth(broker, Verify, 1).await;
}

#[tokio::test]
async fn the_memory_broker_conforms() {
    broker_conformance(&MemoryBroker::default()).await;
}

#[tokio::test]
async fn rabbitmq_3_10_conforms() {
    let broker = RabbitBroker::new(&OLD_RABBIT.url("amqp"), "conformance").unwrap();
    broker_conformance(&broker).await;
    assert!(OLD_RABBIT.log().contains("RabbitMQ 3.10"));
}

#[tokio::test]
async fn rabbitmq_4_conforms_and_speaks_tls() {
    let (project, port) = (Project::new(), free_port());
    let certify = "key='-newkey rsa:2048 -nodes -days 2'
        openssl req -x509 $key -keyout ca.key -out ca.pem -subj /CN=authority
        openssl req -x509 $key -keyout node.key -out node.pem -subj /CN=localhost -CA ca.pem -CAkey ca.key \
            -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
    Finished::of(Command::new("sh").args(["-ec", certify]).current_dir(project.path(""))).expect(0);
    let [certificate, key] =
        ["node.pem", "node.key"].map(|name| project.path(name).display().to_string());
    let tls = format!(
        "listeners.ssl.default = 127.0.0.1:{port}\nssl_options.certfile = {certificate}\nssl_options.keyfile = {key}\n"
    );
    let rabbit = Server::rabbit(Version::New, &tls);
    assert!(rabbit.log().contains("RabbitMQ 4."));

    let nodes = format!("amqp://127.0.0.1:{},{}", free_port(), rabbit.url("amqp"));
    broker_conformance(&RabbitBroker::new(&nodes, "conformance").unwrap()).await;
    let wrong = RabbitBroker::new(
        &format!("amqp://guest:hunter2@127.0.0.1:{}", rabbit.port),
        "conformance",
    )
    .unwrap();
    let refusal = wrong.depth(Source).await;
    assert!(
        matches!(&refusal, Err(Fault::Permanent(advice)) if !advice.contains("hunter2")),
        "{refusal:?}"
    );

    let mut fleet = Fleet::on(project, &rabbit, &REDIS);
    fleet.variables.insert("SLIPWAY_AMQP_URL", format!("amqps://localhost:{port}"));
    assert!(
        fleet.producer(&["doctor"]).expect(1).stdout.contains("failed   RabbitMQ"),
        "the certificate is checked"
    );
    fleet.variables.insert("SSL_CERT_FILE", fleet.project.path("ca.pem").display().to_string());
    assert!(fleet.producer(&["doctor"]).expect(0).stdout.contains("ok       RabbitMQ"));
}

async fn artifact_conformance(objects: BlobStore) {
    let artifacts = Artifacts(objects.clone());
    let digest = artifacts.put("one", &"text").await.unwrap();
    assert_eq!(artifacts.put("one-more", &"text").await, Ok(digest));
    assert_eq!(artifacts.get("one", digest).await, Ok("text".to_owned()));

    objects.put(&format!("one/{digest}"), "damaged".into()).await.unwrap();
    assert!(matches!(artifacts.get::<String>("one", digest).await, Err(Fault::Transient(_))));
    artifacts.remove("one").await.unwrap();
    assert_eq!(objects.get(&format!("one/{digest}")).await, Ok(None));
    assert_eq!(artifacts.get("one-more", digest).await, Ok("text".to_owned()));

    let (large, content) = (tempfile::NamedTempFile::new().unwrap(), vec![7; 9 << 20]);
    std::fs::write(large.path(), &content).unwrap();
    objects.put_file("a b/[c]", large.path()).await.unwrap();
    assert!(objects.get("a b/[c]").await.unwrap().is_some_and(|stored| stored == content));
}

#[tokio::test]
async fn a_folder_of_artifacts_conforms() {
    let folder = user::new_folder();
    artifact_conformance(BlobStore::open(&format!("file://{}", folder.path().display())).unwrap())
        .await;
}

#[tokio::test]
async fn a_bucket_of_artifacts_conforms() {
    artifact_conformance(
        BlobStore::open_with(&format!("s3://{BUCKET}/conformance"), S3.s3_variables()).unwrap(),
    )
    .await;
}
