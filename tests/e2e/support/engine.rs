//! A Docker engine that has the tasks' base image: the machine's, or one that the tests start.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use super::project::Finished;
use super::{checkout, tool, user, wait_until};

/// `scripts/base-image.sh` provides it.
pub const BASE_IMAGE: &str = "python:3.11-slim";

pub struct Engine {
    /// What leads Docker's client, Slipway and the stand-ins to it.
    pub variables: Vec<(&'static str, String)>,
    /// The engine stops when this script's input closes, even if the tests are killed.
    _own: Option<(Child, tempfile::TempDir)>,
}

pub fn engine() -> &'static Engine {
    static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
        let variables = ["DOCKER_HOST", "SLIPWAY_DOCKER_BUILD_NETWORK"]
            .into_iter()
            .filter_map(|name| Some((name, std::env::var(name).ok()?)));
        let machine_s = Engine { variables: variables.collect(), _own: None };
        let engine = if machine_s.answers() { machine_s } else { Engine::start() };
        Finished::of(&mut engine.command(checkout().join("scripts/base-image.sh"))).expect(0);
        engine
    });
    // A test's thread bears its name. The benchmarks run on the main one.
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    assert!(
        test == "main" || test.contains("needs_docker::"),
        "{test} uses Docker, so it belongs in a module named needs_docker"
    );
    &ENGINE
}

pub fn docker(arguments: &[&str]) -> String {
    Finished::of(engine().command("docker").args(arguments)).expect(0).stdout
}

impl Engine {
    fn start() -> Self {
        assert!(
            user::is_root(),
            "no Docker engine answers, and only root can start one: start Docker, or set DOCKER_HOST"
        );
        let (programs, folder) = (tool("dockerd"), user::new_folder());
        let (log, socket) = (folder.path().join("server.log"), folder.path().join("sock"));
        let output = fs::File::create(&log).unwrap();
        let mut script = Command::new(checkout().join("scripts/dockerd.sh"));
        script.args([&programs, &programs.with_file_name("dockerd-data"), folder.path()]);
        script.arg(user::NOBODY.to_string()).process_group(0);
        script.stdin(Stdio::piped()).stdout(output.try_clone().unwrap()).stderr(output);
        let mut script = script.spawn().unwrap();
        // It has no default network, and only the host's reaches a package registry.
        let variables = vec![
            ("DOCKER_HOST", format!("unix://{}", socket.display())),
            ("SLIPWAY_DOCKER_BUILD_NETWORK", "host".into()),
            ("STAND_IN_NETWORK", "online".into()),
        ];
        let engine = Self { variables, _own: None };
        wait_until("the Docker engine answers", || {
            let has_ended = script.try_wait().unwrap().is_some();
            assert!(!has_ended, "dockerd ended:\n{}", fs::read_to_string(&log).unwrap());
            engine.answers()
        });
        let network = "docker network inspect online || docker network create online";
        Finished::of(engine.command("sh").args(["-c", network])).expect(0);
        Self { _own: Some((script, folder)), ..engine }
    }

    fn answers(&self) -> bool {
        self.command("docker").arg("version").output().is_ok_and(|output| output.status.success())
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.envs(self.variables.iter().cloned());
        command
    }

    /// Lets a command of the ordinary user's open the engine's socket.
    pub fn admit(&self, command: &mut Command) {
        let host = self.variables.iter().find(|(name, _)| *name == "DOCKER_HOST");
        let socket =
            host.map_or("/var/run/docker.sock", |(_, url)| url.trim_start_matches("unix://"));
        if let Ok(socket) = fs::metadata(socket)
            && user::is_root()
        {
            command.gid(socket.gid());
        }
        command.envs(self.variables.iter().cloned());
    }
}
