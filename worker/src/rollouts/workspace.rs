//! What an agent can do in its sandbox. All of it runs as the learner.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use slipway_recipes::plan::{LEARNER, WORKSPACE};
use slipway_recipes::text::tail;
use slipway_recipes::tree::FileTree;
use slipway_shared::support::archive;
use slipway_shared::support::fault::{Fault, OrFault};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::refusal::{Answer, Refusal};
use crate::grading::trial::{Bench, roots};
use crate::sandbox::{Exec, Exit, Ran, Rented, User};

pub const MAX_TRANSFER_BYTES: usize = 256 << 20;
const MAX_OUTPUT_BYTES: usize = 1 << 20;
const TRANSFER_TIME: Duration = Duration::from_secs(300);
const DEFAULT_TIMEOUT_SEC: f64 = 600.0;
const MAX_TIMEOUT_SEC: f64 = 86_400.0;
/// Providers take few bytes of arguments, so a longer command goes in as input.
const MAX_ARGUMENT_BYTES: usize = 16_000;
const COMMANDS_AT_ONCE: usize = 16;
/// The exit status by which a transfer says that its path is not there.
const MISSING: i32 = 44;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Command {
    command: String,
    cwd: Option<String>,
    env: Option<BTreeMap<String, String>>,
    timeout_sec: Option<f64>,
}

impl Command {
    fn into_exec(self) -> Answer<Exec> {
        let (variables, seconds) =
            (self.env.unwrap_or_default(), self.timeout_sec.unwrap_or(DEFAULT_TIMEOUT_SEC));
        if !(0.001..=MAX_TIMEOUT_SEC).contains(&seconds) {
            return Err(Refusal::BadRequest(format!(
                "timeout_sec must be from 0.001 to {MAX_TIMEOUT_SEC}"
            )));
        }
        if let Some(name) = variables.keys().find(|name| name.is_empty() || name.contains('=')) {
            return Err(Refusal::BadRequest(format!("{name:?} is not a variable's name")));
        }
        let (script, stdin) = match self.command.len() > MAX_ARGUMENT_BYTES {
            true => (r#"eval "$(cat)""#.into(), self.command.into()),
            false => (self.command, Vec::new()),
        };
        let mut exec = Exec::new(
            User::Learner,
            &["env", "-C", self.cwd.as_deref().unwrap_or(WORKSPACE), "--"],
            Duration::from_secs_f64(seconds),
        );
        exec.argv.extend(variables.iter().map(|(name, value)| format!("{name}={value}")));
        exec.argv.extend(["bash".into(), "-c".into(), "--".into(), script]);
        Ok(Exec { stdin, max_output_bytes: MAX_OUTPUT_BYTES, ..exec })
    }
}

pub struct Workspace {
    sandbox: Rented,
    commands: Semaphore,
    closed: CancellationToken,
}

impl Workspace {
    /// Returns once it has run a command.
    pub(super) async fn open(bench: &Bench, lifetime: Duration, disk_mb: u64) -> Answer<Self> {
        let sandbox = bench
            .tenant
            .start_lasting(&*bench.environment, bench.config.environment, lifetime, disk_mb)
            .await?;
        // Harbor's agents write in these.
        let prepare = format!("mkdir -p /logs /solution && chown {LEARNER} /logs /solution");
        let argv: &[&str] =
            if bench.is_on_this_machine { &["true"] } else { &["sh", "-c", &prepare] };
        let ran = sandbox.exec(Exec::new(User::Trusted, argv, TRANSFER_TIME)).await?;
        if !ran.succeeded() {
            return Err(
                Fault::Transient(format!("cannot prepare a workspace: {}", ran.log())).into()
            );
        }
        Ok(Self {
            sandbox,
            commands: Semaphore::new(COMMANDS_AT_ONCE),
            closed: CancellationToken::new(),
        })
    }

    pub async fn run(&self, command: Command) -> Answer<Ran> {
        self.exec(command.into_exec()?).await
    }

    pub async fn write_file(&self, path: &str, content: Vec<u8>) -> Answer<()> {
        self.transfer(r#"mkdir -p -- "$(dirname -- "$0")" && cat >"$0""#, path, content)
            .await
            .map(drop)
    }

    pub async fn read_file(&self, path: &str) -> Answer<Vec<u8>> {
        let script =
            format!(r#"[ -f "$0" ] || exit {MISSING}; head -c {MAX_TRANSFER_BYTES} <"$0""#);
        self.transfer(&script, path, Vec::new()).await
    }

    /// The files get today's time, by which a build knows that they have changed.
    pub async fn unpack(&self, folder: &str, archive: Vec<u8>) -> Answer<()> {
        self.transfer(
            r#"mkdir -p -- "$0" && tar -xmf - --no-overwrite-dir -C "$0""#,
            folder,
            archive,
        )
        .await
        .map(drop)
    }

    pub async fn pack(&self, folder: &str) -> Answer<Vec<u8>> {
        // With status 1, tar says that a file changed while it was read.
        let script = format!(
            r#"[ -d "$0" ] || exit {MISSING}; tar -cf - --ignore-failed-read -C "$0" . || [ $? = 1 ]"#
        );
        self.transfer(&script, folder, Vec::new()).await
    }

    /// Ends the agent's commands, and takes no more.
    pub(super) fn close(&self) {
        self.closed.cancel();
    }

    /// Ends what the agent left running, so that no file changes while it is read.
    pub(super) async fn stop_processes(&self) -> Answer<()> {
        let kill = Exec::new(User::Learner, &["sh", "-c", "kill -9 -1"], TRANSFER_TIME);
        Ok(self.sandbox.exec(kill).await.map(drop)?)
    }

    /// It is read into memory, so it has the limit of any transfer.
    pub(super) async fn submission(&self, bench: &Bench) -> Answer<FileTree> {
        let pack =
            ["tar", "-cf", "-", "--ignore-failed-read", "--anchored", "--exclude=./.git", "--"];
        let exec =
            Exec::new(User::Trusted, &[&pack, &roots(&bench.config)?[..]].concat(), TRANSFER_TIME);
        let ran = self.sandbox.exec(Exec { max_output_bytes: MAX_TRANSFER_BYTES, ..exec }).await?;
        if ran.stdout.len() >= MAX_TRANSFER_BYTES {
            return Err(too_large("the submission"));
        } else if !ran.succeeded() {
            return Err(Fault::Transient(format!("reading the submission {}", ran.exit)).into());
        }
        Ok(archive::unpack(&ran.stdout).or_permanent("unpack a submission")?)
    }

    pub(super) async fn delete(&self) {
        self.close();
        self.sandbox.delete().await;
    }

    async fn transfer(&self, script: &str, path: &str, stdin: Vec<u8>) -> Answer<Vec<u8>> {
        let exec = Exec::new(User::Learner, &["sh", "-c", script, path], TRANSFER_TIME);
        let ran = self.exec(Exec { stdin, max_output_bytes: MAX_TRANSFER_BYTES, ..exec }).await?;
        match ran.exit {
            Exit::Code(0) if ran.stdout.len() < MAX_TRANSFER_BYTES => Ok(ran.stdout),
            Exit::Code(0) => Err(too_large(path)),
            Exit::Code(MISSING) => Err(Refusal::NoSuchFile(path.into())),
            exit => {
                let complaint = String::from_utf8_lossy(&ran.stderr);
                Err(Refusal::BadRequest(format!(
                    "moving {path} {exit}: {}",
                    tail(complaint.trim(), 300)
                )))
            }
        }
    }

    async fn exec(&self, exec: Exec) -> Answer<Ran> {
        if exec.argv.iter().any(|word| word.contains('\0')) {
            return Err(Refusal::BadRequest(
                "a command, a path or a variable cannot hold a NUL".into(),
            ));
        }
        let run = async {
            let _turn = self.commands.acquire().await;
            self.sandbox.exec(exec).await
        };
        let ran = self.closed.run_until_cancelled(run).await;
        Ok(ran.ok_or_else(|| Refusal::Ended("it was submitted or closed meanwhile".into()))??)
    }
}

fn too_large(what: &str) -> Refusal {
    Refusal::TooLarge(format!("{what} holds {} MB or more", MAX_TRANSFER_BYTES >> 20))
}
