//! What a release stored opens whole in this build. The samples are in `tests/released/`.
//!
//! This file opens the first release's campaign. Each later sample has a module, and one of the same
//! name in `write`.

pub mod archive;
mod cache;
mod dataset;
mod destination;
pub mod pinned;
mod rounds;
pub mod sample;
mod tasks;
mod write;

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use lapin::options::QueueDeclareOptions;
use lapin::types::{AMQPValue, FieldTable};
use serde_json::{Value, json};
use slipway_shared::data::Message;
use slipway_shared::queue::broker::{Broker, RabbitBroker};
use slipway_shared::support::disk::read_tree;

use crate::support::fleet::Fleet;
use crate::support::model::Model;
use crate::support::project::{Finished, Project, names_in};
use crate::support::servers::{OLD_RABBIT, Server};
use crate::support::{free_port, user};
use archive::stored;
use sample::*;

const RELEASE: &str = "f940a0d";

/// The commands that only read, on the campaign as it was left.
fn assert_readable(project: &Project, producer: impl Fn(&[&str]) -> Finished) {
    let status = producer(&["status", "--json"]).expect(0).last_event();
    let counts =
        ["state", "pull_requests", "exported", "skipped", "failed"].map(|key| &status[key]);
    assert_eq!(json!(counts), json!(["running", 10, 1, 2, 1]), "{status}");

    for (pr, told) in [
        (EXPORTED, "-- test.sh, oracle"),
        (FAILED_TO_EXPORT, "detail:  the disk is full"),
        (KILLED_AFTER_THE_REPLY, "stage:   author"),
        (SKIPPED, "reason:  no_contrast"),
    ] {
        let story = producer(&["explain", &pr.to_string()]).expect(0).stdout;
        assert!(story.contains(told), "{story}");
    }

    let report = producer(&["report", "--out", "report.html", "--json"]).expect(0).last_event();
    assert_eq!(
        (&report["pull_requests"], &report["unread_artifacts"]),
        (&json!(10), &json!(0)),
        "{report}"
    );

    producer(&["export", "--out", "again"]).expect(0);
    for folder in ["tasks", "audits"] {
        let read = |export: &str| read_tree(&project.path(export).join(folder)).unwrap();
        assert!(read("again") == read("out") && read("out").paths().next().is_some(), "{folder}");
    }
    let (released, again) = (project.list("skips"), project.read("again/skips.jsonl"));
    assert_eq!(again.lines().count(), released.len());
    for (old, new) in released.iter().zip(again.lines()) {
        let new: Value = serde_json::from_str(new).unwrap();
        assert!(old.as_object().unwrap().iter().all(|(key, value)| new[key] == *value), "{new}");
    }
    producer(&["export", "--format", "swe-bench", "--out", "again"]).expect(0);
    assert_eq!(project.read("again/swe-bench.jsonl").lines().count(), 1);
}

/// `before` is the manifest's one line as the release wrote it.
fn assert_finished(project: &Project, model: &Model, before: &Value) {
    project.assert_outcomes(&OUTCOMES);
    for (key, value) in before.as_object().unwrap() {
        assert_eq!(&project.entry(EXPORTED)[key], value, "{key}");
    }
    assert_eq!(
        project.entry(KILLED_AFTER_THE_REPLY)["fell_back_from"],
        json!([{"environment": "python:3.11-slim as of 2026-07-01", "reason": "unhealthy_head"}])
    );
    assert_eq!(model.requests().len(), 0, "a stored reply is not bought again");
    assert_eq!(names_in(&project.path("out/audits")).len(), project.task_names().len());
}

#[test]
fn a_campaign_that_was_stopped_half_way_is_read_and_finished() {
    let sample = Sample::of(RELEASE, "embedded.tar.gz");
    let before = sample.project.entry(EXPORTED);
    assert_readable(&sample.project, |arguments| sample.producer(arguments));
    let run = sample.producer(&["run", "--config", "campaign.yaml", "--json"]).expect(0);
    assert_eq!(run.events()[0]["resumed"], true);
    assert_finished(&sample.project, &sample.model, &before);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fleet_goes_on_from_its_redis_keys_and_queued_messages() {
    let sample = Sample::of(RELEASE, "fleet.tar.gz");
    let (folder, port) = (user::new_folder(), free_port());
    fs::copy(sample.project.path("dump.rdb"), folder.path().join("dump.rdb")).unwrap();
    let argv = ["redis-server", "--bind", "127.0.0.1", "--port", &port.to_string()];
    let redis = Server::launch(port, folder, argv.map(String::from).into(), |server| {
        server.log().contains("Ready to accept connections")
    });
    let (proxy, Sample { project, model }) = (sample.proxy(), sample);
    let mut fleet = Fleet::on(project, &OLD_RABBIT, &redis);
    fleet.variables.extend([proxy, ("SLIPWAY_NAMESPACE", "slipway".into())]);
    let before = fleet.project.entry(EXPORTED);
    assert_readable(&fleet.project, |arguments| fleet.producer(arguments));

    declare_the_released_queues(&OLD_RABBIT).await;
    let broker = RabbitBroker::new(&OLD_RABBIT.url("amqp"), "slipway").unwrap();
    let messages = read_tree(&fleet.project.path("messages")).unwrap();
    assert_eq!(messages.paths().count(), 10);
    for (stage, file) in messages.iter() {
        let message = Message::decode(&file.content).unwrap();
        assert_eq!((&*message.stage.to_string(), &*message.campaign), (stage, RUN_ID));
        broker.send(message.stage, file.content.to_vec(), Duration::ZERO).await.unwrap();
    }
    let _staff = fleet.staff();
    fleet.producer(&["retry", RUN_ID]).expect(0);
    fleet.producer(&["resume", RUN_ID]).expect(0);
    crate::support::wait_until("the campaign ends", || {
        std::thread::sleep(Duration::from_millis(500));
        fleet.producer(&["status", "--json"]).last_event()["state"] == "finished"
    });
    assert_finished(&fleet.project, &model, &before);
    assert_eq!(broker.dead_letters().await, Ok(0));
}

/// RabbitMQ refuses to declare a queue again with other arguments, which would stop every worker.
async fn declare_the_released_queues(rabbit: &Server) {
    let queues: BTreeMap<String, BTreeMap<String, Value>> =
        serde_json::from_slice(&fs::read(stored(RELEASE, "queues.json")).unwrap()).unwrap();
    let connection = lapin::Connection::connect(&rabbit.url("amqp"), Default::default()).await;
    let channel = connection.as_ref().unwrap().create_channel().await.unwrap();
    for (name, arguments) in queues {
        let mut table = FieldTable::default();
        for (key, value) in arguments {
            let value = match value {
                Value::String(text) => AMQPValue::LongString(text.into()),
                number => AMQPValue::LongInt(number.as_i64().unwrap() as i32),
            };
            table.insert(key.into(), value);
        }
        channel.queue_declare(name.into(), QueueDeclareOptions::durable(), table).await.unwrap();
    }
}

#[test]
fn an_export_is_verified_and_its_audit_is_added_to() {
    let sample = Sample::of(RELEASE, "embedded.tar.gz");
    let verified = sample.producer(&["verify", "out"]).expect(0).stdout;
    assert!(verified.contains("nop 0, oracle 1"), "{verified}");

    let path = format!("out/audits/{}.json", sample.project.task_names()[0]);
    let audit = || serde_json::from_str::<Value>(&sample.project.read(&path)).unwrap();
    let before = audit();
    sample.producer(&["audit", "out", "--checks", "leaks"]).expect(0);
    for check in ["rewards", "shortcuts", "stability"] {
        assert!(before["checks"][check]["tried"][0].is_string(), "{check}");
        assert_eq!(audit()["checks"][check], before["checks"][check], "{check}");
    }
    assert_eq!((&audit()["digest"], &audit()["passed"]), (&before["digest"], &json!(true)));
}
