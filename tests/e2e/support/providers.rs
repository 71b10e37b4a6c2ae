//! The sandboxes that are not `local`: the Docker engine, and the stand-ins that run on it.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::Value;

use super::project::Finished;
use super::servers::Server;
use super::{checkout, free_port, http, tool, user};

/// `scripts/base-image.sh` provides it.
pub const BASE_IMAGE: &str = "python:3.11-slim";
pub const SECRET: &str = "stand-in-secret";

pub struct Remote {
    pub name: &'static str,
    pub variables: Vec<(&'static str, String)>,
    stand_in: Option<Server>,
}

pub fn docker(arguments: &[&str]) -> String {
    // A test's thread bears its name. The benchmarks run on the main one.
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    assert!(
        test == "main" || test.contains("needs_docker::"),
        "{test} uses Docker, so it belongs in a module named needs_docker"
    );
    let answer = Finished::of(Command::new("docker").args(arguments));
    assert_eq!(
        answer.code,
        Some(0),
        "start Docker and run `scripts/setup.sh test-all`: {}",
        answer.stderr
    );
    answer.stdout
}

pub fn stand_in_script(name: &str) -> Vec<String> {
    [tool("providers/bin/python"), checkout().join("tests/standins").join(name)]
        .map(|path| path.display().to_string())
        .into()
}

/// Sends a stand-in an order. One such as `fault/create/lose` strikes once. `refuse/key`,
/// `refuse/balance` and `refuse/quota` last until `refuse/none`.
pub fn order_at(port: u16, order: &str) {
    assert_eq!(http("POST", port, &format!("/control/{order}")).unwrap().0, 200);
}

impl Remote {
    pub fn start(name: &'static str) -> Self {
        docker(&["image", "inspect", BASE_IMAGE]);
        let (port, grpc_port) = (free_port(), free_port());
        let url = |port| format!("http://127.0.0.1:{port}");
        let (ports, mut variables) = match name {
            "modal" => (
                vec![port, grpc_port],
                vec![
                    ("MODAL_SERVER_URL", url(grpc_port)),
                    ("MODAL_TOKEN_ID", "tests".into()),
                    ("MODAL_TOKEN_SECRET", SECRET.into()),
                ],
            ),
            "daytona" => (
                vec![port],
                vec![("DAYTONA_V2_API_URL", url(port)), ("DAYTONA_API_KEY", SECRET.into())],
            ),
            _ => (
                Vec::new(),
                Vec::from_iter(std::env::var("DOCKER_HOST").map(|host| ("DOCKER_HOST", host))),
            ),
        };
        variables.extend(
            [("SLIPWAY_SANDBOX", name), ("SLIPWAY_SANDBOXES", name)]
                .map(|(key, value)| (key, value.into())),
        );
        let stand_in = (!ports.is_empty()).then(|| {
            let argv = stand_in_script(&format!("{name}_server.py"))
                .into_iter()
                .chain(ports.iter().map(u16::to_string));
            Server::launch(port, user::new_folder(), argv.collect(), |server| {
                http("GET", server.port, "/control/state").is_some()
            })
        });
        Self { name, variables, stand_in }
    }

    /// Points a command at it. For Docker, the ordinary user joins the engine's group.
    pub fn equip<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        if let Ok(socket) = std::fs::metadata("/var/run/docker.sock")
            && self.stand_in.is_none()
            && user::is_root()
        {
            command.gid(socket.gid());
        }
        command.envs(self.variables.iter().cloned())
    }

    /// The port that takes the stand-in's orders.
    pub fn port(&self) -> u16 {
        self.stand_in.as_ref().unwrap().port
    }

    pub fn order(&self, order: &str) {
        order_at(self.port(), order);
    }

    pub fn state(&self) -> Value {
        serde_json::from_str(&http("GET", self.port(), "/control/state").unwrap().1).unwrap()
    }

    /// The names of the stand-in's live sandboxes.
    pub fn live(&self) -> Vec<String> {
        self.state()["live"]
            .as_array()
            .unwrap()
            .iter()
            .map(|sandbox| sandbox["name"].as_str().unwrap().into())
            .collect()
    }
}
