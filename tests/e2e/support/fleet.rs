//! A fleet of real processes, in a namespace of its own on the test's servers.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};
use slipway_recipes::task::dataset::manifest_digest;
use slipway_shared::support::disk::read_tree;

use super::model::Model;
use super::project::{Finished, Project};
use super::repo::Repo;
use super::servers::{BUCKET, OLD_RABBIT, REDIS, Server};
use super::{Process, wait_until};

pub struct Fleet {
    pub project: Project,
    pub variables: BTreeMap<&'static str, String>,
}

impl Fleet {
    pub fn new(project: Project) -> Self {
        Self::on(project, &OLD_RABBIT, &REDIS)
    }

    pub fn on(project: Project, rabbit: &Server, redis: &Server) -> Self {
        let variables = [
            ("SLIPWAY_AMQP_URL", rabbit.url("amqp")),
            ("SLIPWAY_REDIS_URL", redis.url("redis")),
            ("SLIPWAY_ARTIFACTS_URL", format!("file://{}", project.path("artifacts").display())),
            ("SLIPWAY_NAMESPACE", format!("test{}", fastrand::u32(..))),
            ("SLIPWAY_LEASE_SEC", "4".into()),
            ("SLIPWAY_SANDBOXES", "local".into()),
        ];
        Self { project, variables: variables.into() }
    }

    pub fn use_s3(&mut self, s3: &Server) {
        self.variables.extend(s3.s3_variables());
        self.variables
            .insert("SLIPWAY_ARTIFACTS_URL", format!("s3://{BUCKET}/{}", self.namespace()));
    }

    pub fn namespace(&self) -> &str {
        &self.variables["SLIPWAY_NAMESPACE"]
    }

    pub fn command(&self, binary: &str, arguments: &[&str]) -> Command {
        let mut command = self.project.command(binary, arguments);
        command.envs(&self.variables);
        command
    }

    pub fn producer(&self, arguments: &[&str]) -> Finished {
        Finished::of(&mut self.command("producer", arguments))
    }

    /// Starts a worker or a collector, which logs to the file `log`.
    pub fn start(&self, binary: &str, arguments: &[&str], log: &str) -> Process {
        let mut process = self.project.spawn(&mut self.command(binary, arguments), log);
        wait_until("it is ready", || {
            assert!(process.0.try_wait().unwrap().is_none(), "{}", self.project.read(log));
            let log = self.project.read(log);
            log.contains(" ready ") || log.contains(r#""message":"ready""#)
        });
        process
    }

    /// A worker with two slots, and a collector.
    pub fn staff(&self) -> [Process; 2] {
        [
            self.start("worker", &["-j", "2"], "worker.log"),
            self.start("collector", &[], "collector.log"),
        ]
    }

    #[track_caller]
    pub fn enqueue(&self) -> Finished {
        self.producer(&["enqueue", "--config", "campaign.yaml"]).expect(0)
    }

    /// Runs a command on the campaign of `campaign.yaml`, and gives its last event.
    #[track_caller]
    pub fn ask(&self, command: &str) -> Value {
        self.producer(&[command, "--config", "campaign.yaml", "--json"]).expect(0).last_event()
    }

    #[track_caller]
    pub fn wait_for(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut status = Value::Null;
        wait_until(what, || {
            std::thread::sleep(std::time::Duration::from_millis(200));
            status = self.ask("status");
            holds(&status)
        });
        status
    }

    #[track_caller]
    pub fn finish(&self) -> Value {
        self.wait_for("the campaign ends", |status| {
            status["state"] == "finished" || status["state"] == "cancelled"
        })
    }

    /// Every pull request of [`project`] ends exported, once and whole.
    #[track_caller]
    pub fn assert_all_exported(&self, count: u64) {
        let status = self.finish();
        self.project.assert_outcomes(&Vec::from_iter((1..=count).map(|pr| (pr, "exported"))));
        assert_eq!((&status["exported"], &status["pull_requests"]), (&json!(count), &json!(count)));
        assert_eq!(self.project.task_names().len() as u64, count);
        for entry in self.project.list("manifest") {
            let task =
                read_tree(&self.project.path("out/tasks").join(entry["task"].as_str().unwrap()));
            assert_eq!(entry["digest"], manifest_digest(&task.unwrap()));
        }
    }
}

/// A campaign of `count` sound pull requests, written up by `model`.
pub fn project(count: u64, model: &Model) -> Project {
    let project = Project::new();
    Repo::with_fixes(&project.path("repo"), count);
    project.configure(json!({"llm": model.llm(), "pipeline": {"options": {"target": "all"}}}));
    project
}
