//! The image, run as the compose file runs it.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::engine::engine;
use crate::support::fleet::Fleet;
use crate::support::project::{Finished, Project};
use crate::support::providers::{BASE_IMAGE, Remote, docker};
use crate::support::repo::Repo;
use crate::support::servers::S3;
use crate::support::{checkout, free_port, tool, user, wait_until};

/// A copy of `deploy/`, so that a developer's own `.env` is never read.
struct Stack {
    name: String,
    folder: tempfile::TempDir,
    /// What leads Compose to an engine, if it needs one.
    engine: &'static [(&'static str, String)],
}

impl Stack {
    /// Its `.env` is the example, and then `settings`.
    fn new(settings: &[(&str, String)]) -> Self {
        let stack = Self {
            name: format!("slipway-test-{}", fastrand::u32(..)),
            folder: user::new_folder(),
            engine: &[],
        };
        let mut copy = Command::new("cp");
        copy.args(["-r", "compose.yaml", "grafana", "prometheus"]).arg(stack.folder.path());
        Finished::of(copy.current_dir(checkout().join("deploy"))).expect(0);
        let mut env = fs::read_to_string(checkout().join("deploy/.env.example")).unwrap();
        env += &format!("COMPOSE_PROJECT_NAME={0}\nSTACK_IMAGE={0}\n", stack.name);
        env.extend(settings.iter().map(|(name, value)| format!("{name}={value}\n")));
        stack.write(".env", &env);
        stack
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    fn compose(&self, arguments: &[&str]) -> Finished {
        let mut command = Command::new(tool("docker-config/cli-plugins/docker-compose"));
        let kept = std::env::vars().filter(|(name, _)| name == "PATH");
        command
            .env_clear()
            .envs(kept)
            .envs(self.engine.iter().cloned())
            .env("DOCKER_CONFIG", tool("docker-config"));
        Finished::of(command.args(arguments).current_dir(self.folder.path()))
    }

    /// Builds the real Dockerfile, from a builder that brings the binaries under test.
    fn build_image(&self) {
        let build = |tag: &str, arguments: &[&str]| {
            let mut command = engine().command("docker");
            command.args(["build", "--force-rm", "--network=host", "--tag", tag]).args(arguments);
            Finished::of(command.env("DOCKER_BUILDKIT", "0").current_dir(checkout())).expect(0);
        };
        let (context, base) = (user::new_folder(), "slipway-test-base");
        let (recipe, path) = (context.path().join("Dockerfile"), context.path().to_str().unwrap());
        // Without git, or the test could not tell that the Dockerfile installs it.
        fs::write(&recipe, format!("FROM {BASE_IMAGE}\nRUN dpkg --purge git\n")).unwrap();
        build(base, &[path]);

        let builder = format!("{}:builder", self.name);
        let binaries = ["producer", "worker", "collector"].map(user::binary);
        Finished::of(Command::new("cp").args(binaries).arg(path)).expect(0);
        // The label passes to the Dockerfile's first stage, which has no tag to be removed by.
        let label = format!("LABEL slipway.test={}", self.name);
        let steps = format!("FROM {base}\n{label}\nCOPY producer worker collector /out/bin/\n");
        fs::write(&recipe, steps).unwrap();
        build(&builder, &[path]);
        let bases = [
            format!("--build-arg=BUILDER_IMAGE={builder}"),
            format!("--build-arg=BASE_IMAGE={base}"),
        ];
        build(&self.name, &[&bases[0], &bases[1], "--file=deploy/Dockerfile", "."]);
    }

    /// Starts one container of a service, and gives its id.
    fn start(&self, service: &str) -> String {
        let address = format!("--env=SLIPWAY_METRICS_ADDR=127.0.0.1:{}", free_port());
        let started = self.compose(&["run", "--detach", "--no-deps", &address, service]);
        started.expect(0).stdout.trim().into()
    }
}

/// Removes a stack's containers, volumes and images when it is dropped.
struct Cleanup<'a>(&'a Stack);

impl Drop for Cleanup<'_> {
    fn drop(&mut self) {
        let script = r#"
            label=label=com.docker.compose.project=$0
            docker ps -aq --filter "$label" | xargs -r docker rm --force --volumes
            docker volume ls -q --filter "$label" | xargs -r docker volume rm
            docker rmi "$0" "$0:builder"
            docker image prune --force --filter "label=slipway.test=$0"
        "#;
        let _ = engine().command("sh").args(["-c", script, &self.0.name]).output();
    }
}

fn inspect(container: &str, field: &str) -> String {
    docker(&["inspect", "--format", &format!("{{{{{field}}}}}"), container]).trim().into()
}

fn logs(container: &str) -> String {
    Finished::of(engine().command("docker").args(["logs", container])).expect(0).stderr
}

#[test]
fn the_compose_file_needs_a_password_and_listens_only_on_loopback() {
    let refusal = Stack::new(&[]).compose(&["config"]).expect(1).stderr;
    assert!(refusal.contains("STACK_PASSWORD"), "{refusal}");

    let stack = Stack::new(&[("STACK_PASSWORD", "secret".into())]);
    let config = stack.compose(&["config", "--format=json"]).expect(0).stdout;
    let config: Value = serde_json::from_str(&config).unwrap();
    let services = config["services"].as_object().unwrap();
    let all = |key| services.values().flat_map(move |service| service[key].as_array()).flatten();
    assert_eq!(Vec::from_iter(all("ports").map(|port| &port["host_ip"])), ["127.0.0.1"; 2]);
    for mount in all("volumes").filter(|mount| mount["type"] == "bind") {
        assert!(fs::exists(mount["source"].as_str().unwrap()).unwrap(), "{mount}");
    }
    // The campaign's test replaces these.
    for (name, service) in [
        ("SLIPWAY_AMQP_URL", "rabbitmq"),
        ("SLIPWAY_REDIS_URL", "redis"),
        ("AWS_ENDPOINT_URL", "s3"),
    ] {
        let url = services["worker"]["environment"][name].as_str().unwrap();
        let host = url.rsplit(['@', '/']).next().unwrap().split(':').next().unwrap();
        assert!(host == service && services[host].to_string().contains("secret"), "{url}");
    }
}

mod needs_docker {
    use super::*;

    #[test]
    fn worker_containers_finish_a_campaign_on_a_stand_in() {
        let (remote, project) = (Remote::start("daytona"), Project::new());
        Repo::with_fixes(&project.path("repo"), 2);
        project.options(json!({"base_image": BASE_IMAGE, "target": "all"}));
        let mut fleet = Fleet::new(project);
        fleet.use_s3(&S3);
        fleet
            .variables
            .retain(|name, _| !["SLIPWAY_SANDBOXES", "SLIPWAY_LEASE_SEC"].contains(name));
        let own = [("STACK_PASSWORD", "unused".into()), ("SLIPWAY_CONCURRENCY", "1".into())];
        let stack = Stack {
            engine: &engine().variables,
            ..Stack::new(&[&own, &remote.variables[..]].concat())
        };
        // The servers' images cannot be pulled everywhere, so the tests' own take their place.
        let moved = json!({"network_mode": "host", "environment": fleet.variables});
        let services =
            json!({"services": {"worker": moved, "collector": moved, "producer": moved}});
        stack.write("compose.override.yaml", &services.to_string());
        let _cleanup = Cleanup(&stack);
        stack.build_image();

        let staff = ["collector", "worker", "worker"].map(|service| stack.start(service));
        for container in &staff {
            wait_until("a container is healthy", || {
                std::thread::sleep(std::time::Duration::from_millis(300));
                let state = inspect(container, ".State.Health.Status");
                assert_ne!(state, "unhealthy", "{}", logs(container));
                assert_eq!(inspect(container, ".RestartCount"), "0", "{}", logs(container));
                state == "healthy"
            });
        }
        let mount = format!("--volume={}:/work:ro", fleet.project.path("").display());
        let producer = ["run", "--rm", "--no-deps", &mount, "--workdir=/work", "producer"];
        stack.compose(&[&producer[..], &["enqueue", "--config=campaign.yaml"]].concat()).expect(0);
        wait_until("the campaign ends", || {
            std::thread::sleep(std::time::Duration::from_millis(300));
            fleet.producer(&["list"]).expect(0).stdout.contains("finished")
        });
        docker(&[
            "cp",
            &format!("{}:/exports/out", staff[0]),
            fleet.project.path("").to_str().unwrap(),
        ]);
        fleet.project.assert_outcomes(&[(1, "exported"), (2, "exported")]);
        assert_eq!(fleet.project.task_names(), ["repo-1", "repo-2"]);
        assert_eq!(fleet.project.list("manifest")[0]["sandbox"], "daytona");

        for container in &staff {
            let facts = "id -u; id -g; cat /proc/1/comm; test -w ~ || echo read-only";
            let facts = docker(&["exec", container, "sh", "-c", facts]);
            assert_eq!(facts, "10001\n10001\ndocker-init\nread-only\n");
            docker(&["stop", container]);
            let log = logs(container);
            assert_eq!(inspect(container, ".State.ExitCode"), "0", "{log}");
            let mut lines =
                log.lines().map(|line| serde_json::from_str::<Value>(line).expect(line));
            assert!(lines.any(|line| line["message"] == "passed"), "it took no part: {log}");
        }
        assert_eq!(remote.live(), Vec::<String>::new());
    }
}
