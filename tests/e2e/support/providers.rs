//! The sandboxes that are not `local`: the Docker engine, and the stand-ins that run on it.

use std::process::Command;

use serde_json::Value;

use super::engine::engine;
pub use super::engine::{BASE_IMAGE, docker};
use super::servers::Server;
use super::{checkout, free_port, http, tool, user};

pub const SECRET: &str = "stand-in-secret";

pub struct Remote {
    pub name: &'static str,
    pub variables: Vec<(&'static str, String)>,
    stand_in: Option<Server>,
}

pub fn stand_in_script(name: &str) -> Vec<String> {
    [tool("providers/bin/python"), checkout().join("tests/standins").join(name)]
        .map(|path| path.display().to_string())
        .into()
}

/// Sends a stand-in an order. One such as `fault/create/lose` strikes once. `refuse/key`,
/// `refuse/balance`, `refuse/quota` and `refuse/tier` last until `refuse/none`.
pub fn order_at(port: u16, order: &str) {
    assert_eq!(http("POST", port, &format!("/control/{order}")).unwrap().0, 200);
}

impl Remote {
    pub fn start(name: &'static str) -> Self {
        let on_engine = engine().variables.iter().map(|(name, value)| format!("{name}={value}"));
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
            _ => (Vec::new(), engine().variables.clone()),
        };
        variables.extend(
            [("SLIPWAY_SANDBOX", name), ("SLIPWAY_SANDBOXES", name)]
                .map(|(key, value)| (key, value.into())),
        );
        let stand_in = (!ports.is_empty()).then(|| {
            let argv = ["env".into()]
                .into_iter()
                .chain(on_engine)
                .chain(stand_in_script(&format!("{name}_server.py")))
                .chain(ports.iter().map(u16::to_string));
            Server::launch(port, user::new_folder(), argv.collect(), |server| {
                http("GET", server.port, "/control/state").is_some()
            })
        });
        Self { name, variables, stand_in }
    }

    /// Points a command at it.
    pub fn equip<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        if self.stand_in.is_none() {
            engine().admit(command);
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
