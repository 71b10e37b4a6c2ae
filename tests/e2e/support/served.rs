//! `producer serve`, and a client of it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use slipway_shared::support::disk::copy_folder;

use super::project::{Finished, Project};
use super::repo::Repo;
use super::{Process, checkout, http, tool, user, wait_until};

pub struct Served {
    pub process: Process,
    pub client: Client,
}

impl Served {
    /// `equip` may add flags and variables.
    pub fn start(
        project: &Project,
        folder: &str,
        port: u16,
        equip: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Self {
        let mut command =
            project.command("producer", &["serve", folder, "--addr", &format!("127.0.0.1:{port}")]);
        let mut process = project.spawn(equip(&mut command), &format!("serve-{port}.log"));
        wait_until("the service answers", || {
            assert!(process.0.try_wait().unwrap().is_none(), "the service has ended");
            http("GET", port, "/readyz").is_some()
        });
        Self { process, client: Client { port, headers: String::new() } }
    }

    pub fn stop(mut self) {
        self.process.signal("TERM");
        assert_eq!(self.process.exit_code(), Some(0));
    }
}

#[derive(Clone)]
pub struct Client {
    pub port: u16,
    /// Whole lines, for every request.
    pub headers: String,
}

impl Client {
    pub fn with_header(&self, header: &str) -> Self {
        Self { port: self.port, headers: format!("{}{header}\r\n", self.headers) }
    }

    /// Sends a request, such as `GET /tasks`, and does not wait for the reply.
    pub fn begin(&self, request: &str, body: &[u8]) -> Option<TcpStream> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).ok()?;
        let head =
            format!("{request} HTTP/1.0\r\n{}Content-Length: {}\r\n\r\n", self.headers, body.len());
        stream.write_all(&[head.as_bytes(), body].concat()).ok().map(|()| stream)
    }

    /// `None` if there is no whole reply.
    pub fn send(&self, request: &str, body: &[u8]) -> Option<(u16, Vec<u8>)> {
        let mut reply = Vec::new();
        self.begin(request, body)?.read_to_end(&mut reply).ok()?;
        let start = reply.windows(4).position(|bytes| bytes == b"\r\n\r\n")? + 4;
        Some((str::from_utf8(&reply[9..12]).ok()?.parse().ok()?, reply.split_off(start)))
    }

    /// An error is its status and its word, such as `404 unknown_task`, or `0 unreachable`.
    pub fn ask(&self, request: &str, body: Value) -> Result<Value, String> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let (status, reply) = self.send(request, body.as_bytes()).ok_or("0 unreachable")?;
        let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        match status {
            ..300 => Ok(reply),
            _ => Err(format!("{status} {}", reply["error"].as_str().unwrap_or("with no word"))),
        }
    }

    pub fn open(&self, task: &str) -> Result<Rollout<'_>, String> {
        let opened = self.ask("POST /rollouts", json!({"task": task}))?;
        Ok(Rollout { client: self, path: format!("/rollouts/{}", opened["id"].as_str().unwrap()) })
    }

    pub fn grade(&self, task: &str, patch: &str) -> Result<Value, String> {
        self.ask(&format!("POST /tasks/{task}/grade"), json!({"patch": patch}))
    }

    pub fn metric(&self, series: &str) -> f64 {
        let page = http("GET", self.port, "/metrics").unwrap().1;
        let value = page.lines().find_map(|line| line.strip_prefix(&format!("slipway_{series} ")));
        value.unwrap_or_else(|| panic!("no {series} in {page}")).parse().unwrap()
    }
}

pub struct Rollout<'a> {
    pub client: &'a Client,
    pub path: String,
}

impl Rollout<'_> {
    pub fn exec(&self, command: &str, timeout_sec: f64) -> Result<Value, String> {
        self.client.ask(
            &format!("POST {}/exec", self.path),
            json!({"command": command, "timeout_sec": timeout_sec}),
        )
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn run(&self, command: &str) -> String {
        let ran = self.exec(command, 200.0).unwrap();
        assert_eq!(ran["exit_code"], 0, "{command}: {ran}");
        ran["stdout"].as_str().unwrap().into()
    }

    pub fn submit(&self) -> Result<Value, String> {
        self.client.ask(&format!("POST {}/submit", self.path), Value::Null)
    }

    pub fn close(&self) -> Result<Value, String> {
        self.client.ask(&format!("DELETE {}", self.path), Value::Null)
    }
}

/// The package in `integrations/harbor`, installed as a user would: from a git URL, outside the checkout.
fn package() -> PathBuf {
    static INSTALLED: LazyLock<tempfile::TempDir> = LazyLock::new(|| {
        let folder = user::new_folder();
        let clone = folder.path().join("clone");
        copy_folder(&checkout().join("integrations"), &clone.join("integrations")).unwrap();
        Repo::new(&clone, &[]);
        let mut pip = Command::new(tool("harbor/bin/python"));
        pip.args(["-m", "pip", "install", "--quiet", "--no-deps", "--target"])
            .arg(folder.path().join("site"));
        Finished::of(
            pip.arg(format!("git+file://{}#subdirectory=integrations/harbor", clone.display())),
        )
        .expect(0);
        user::hand_over(folder.path());
        folder
    });
    INSTALLED.path().join("site")
}

/// Lets a command find Harbor and the package, and keeps both from calling home.
pub fn with_harbor(command: &mut Command) -> &mut Command {
    let path = format!(
        "{}:{}:/usr/bin:/bin",
        package().join("bin").display(),
        tool("harbor/bin").display()
    );
    command.env("PATH", path).env("PYTHONPATH", package()).env("OPENAI_API_KEY", "none");
    command.env("HARBOR_TELEMETRY", "0").env("LITELLM_LOCAL_MODEL_COST_MAP", "True")
}

/// Runs Harbor on the service, and gives each task's reward, or else its error.
pub fn harbor_run(project: &Project, client: &Client, tasks: &str, arguments: &[&str]) -> Value {
    let job = format!("job-{:x}", fastrand::u32(..));
    let mut harbor = user::command(&tool("harbor/bin/harbor"), &project.path(""));
    harbor.args([
        "run",
        "--yes",
        "--quiet",
        "--env",
        "slipway_harbor:Environment",
        "--path",
        tasks,
        "--job-name",
        &job,
    ]);
    harbor.args(arguments).env("SLIPWAY_SERVE_URL", format!("http://127.0.0.1:{}", client.port));
    Finished::of(with_harbor(&mut harbor)).expect(0);
    let trials = std::fs::read_dir(project.path(&format!("jobs/{job}"))).unwrap().flatten();
    let outcome = |text: Vec<u8>| {
        let trial: Value = serde_json::from_slice(&text).unwrap();
        let reward = trial
            .pointer("/verifier_result/rewards/reward")
            .or(trial.pointer("/exception_info/exception_message"));
        (
            trial["task_name"].as_str().unwrap().trim_start_matches("slipway/").into(),
            reward.unwrap().clone(),
        )
    };
    Value::Object(
        trials
            .flat_map(|trial| std::fs::read(trial.path().join("result.json")))
            .map(outcome)
            .collect(),
    )
}
