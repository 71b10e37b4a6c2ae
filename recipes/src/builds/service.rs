//! Servers that tests need. Each runs inside the sandbox, on its loopback, and starts from an empty state.

use std::collections::{BTreeMap, BTreeSet};

use super::plan::VENV;
use super::spec::Service;
use super::steps::{writing, writing_program};
use super::{runtime, tool};
use crate::vocabulary::ServiceKind;

/// It starts those that are not running. The learner and the verifier both run it.
pub const PROGRAM: &str = "task-services";
const HTTPBIN_PIN: &str = "httpbin==0.10.2";

/// Its package on conda-forge, its usual port, and its releases with the year from which each is in use.
struct Known(&'static str, u16, &'static [(i32, &'static str)]);

fn known(kind: ServiceKind) -> Known {
    match kind {
        ServiceKind::Postgres => Known(
            "postgresql",
            5432,
            &[
                (0, "13.23"),
                (2022, "14.23"),
                (2023, "15.18"),
                (2024, "16.14"),
                (2025, "17.10"),
                (2026, "18.6"),
            ],
        ),
        ServiceKind::Mysql => Known("mysql-server", 3306, &[(0, "8.0.33")]),
        ServiceKind::Redis => Known(
            "redis-server",
            6379,
            &[(0, "6.2.6"), (2022, "7.0.12"), (2024, "7.2.11"), (2025, "7.4.7"), (2026, "8.8.0")],
        ),
        // Its own image has port 80, which only root may open.
        ServiceKind::Httpbin => Known("", 8080, &[(0, "")]),
    }
}

impl Service {
    /// Its release is the last that has one of the `majors`, or else that of the `year`.
    pub(crate) fn new(kind: ServiceKind, majors: &[&str], year: i32) -> Self {
        let Known(_, port, releases) = known(kind);
        let is_named =
            |version: &str| majors.iter().any(|own| version.split('.').next() == Some(own));
        let named = || releases.iter().filter(|(_, version)| is_named(version));
        let is_out = |(from, _): &&(i32, &str)| *from <= year;
        let chosen = named().rfind(is_out).or(named().next()).or(releases.iter().rfind(is_out));
        let version = chosen.map_or("", |(_, version)| version).into();
        Self { kind, version, port, users: BTreeMap::new(), databases: BTreeSet::new() }
    }
}

/// The commands that end a layer. They need the verifier's runtime.
pub(crate) fn commands(services: &[Service]) -> Vec<String> {
    let folder = format!("{VENV}/services");
    let install = |service: &Service| match known(service.kind) {
        Known("", ..) => runtime::fetching(HTTPBIN_PIN, &format!("{folder}/{}", service.kind)),
        Known(package, ..) => tool::step_on_any_image(package, &service.version),
    };
    let prepare = format!(
        "mkdir -p {folder} && {} && {} && {PROGRAM} --prepare",
        writing(&format!("{folder}/all.json"), &serde_json::json!(services).to_string()),
        writing_program(PROGRAM, include_str!("../../assets/services.py")),
    );
    services.iter().map(install).chain((!services.is_empty()).then_some(prepare)).collect()
}
