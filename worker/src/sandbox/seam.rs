//! The interface that every kind of sandbox implements.
//!
//! Files go in and out as data, never as paths on the host. A started sandbox has no network.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use slipway_recipes::digest::Digest;
use slipway_recipes::plan::BuildPlan;
use slipway_recipes::task::config::Resources;
use slipway_recipes::text::tail;
use slipway_recipes::tree::FileTree;
use slipway_shared::support::archive;
use slipway_shared::support::fault::{Fault, OrFault, Result};

const TRANSFER_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_TRANSFER_BYTES: usize = 1 << 30;

/// The label that every sandbox of Slipway's carries.
pub const OURS: (&str, &str) = ("slipway", "1");

#[async_trait]
pub trait Provider: Send + Sync {
    /// Checks that this process can use the provider, and that it can run `base_image`.
    async fn check(&self, base_image: Option<&str>) -> Result<()>;

    /// Checks now what a campaign would first need after it has paid for a model's calls.
    async fn check_for_campaigns(&self) -> Result<()> {
        Ok(())
    }

    /// What would keep Harbor from cutting a running agent's network on this account, and what to do.
    async fn obstacle_to_harbor(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// Builds the plan's image, unless it has been built already.
    async fn ensure_image(&self, plan: &BuildPlan) -> Result<Build>;

    /// Like [`Self::ensure_image`], for a folder of a task that holds a Dockerfile.
    async fn ensure_task_image(&self, context: &FileTree) -> Result<Build>;

    /// True if it really builds Dockerfiles; false if it imitates their steps with the host's tools.
    fn builds_dockerfiles(&self) -> bool;

    /// A provider for one repository's builds alone, if this one can let those share compiled objects.
    fn for_repository(&self, _identity: Digest) -> Option<Arc<dyn Provider>> {
        None
    }

    /// Lists Slipway's sandboxes that could outlive the process that started them.
    async fn list(&self) -> Result<Vec<Listed>> {
        Ok(Vec::new())
    }

    async fn delete(&self, _id: &str) -> Result<()> {
        Ok(())
    }

    /// Removes old images that were built for one pull request, if the provider does not expire them.
    async fn prune_images(&self) -> Result<()> {
        Ok(())
    }
}

#[derive(Debug)]
pub struct Listed {
    pub id: String,
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone)]
pub struct StartOptions {
    pub resources: Resources,
    /// After this the provider deletes the sandbox, even if its worker has died.
    pub lifetime: Duration,
    pub labels: BTreeMap<String, String>,
}

pub enum Build {
    Ready(Box<dyn Image>),
    /// One of the plan's own commands failed, with this log.
    Failed(String),
    /// The sandbox cannot install these system packages, though one with images might.
    Lacking {
        packages: String,
        log: String,
    },
}

impl Build {
    /// Its log, if it failed.
    pub fn failure(&self) -> Option<&str> {
        match self {
            Self::Ready(_) => None,
            Self::Failed(log) | Self::Lacking { log, .. } => Some(log),
        }
    }
}

#[async_trait]
pub trait Image: Send + Sync {
    async fn start(&self, options: &StartOptions) -> Result<Box<dyn Sandbox>>;

    /// A sandbox for an agent: what a command leaves running goes on. Where sandboxes share the
    /// host's disk, this one ends once its files pass `disk_mb`.
    async fn start_lasting(
        &self,
        options: &StartOptions,
        _disk_mb: u64,
    ) -> Result<Box<dyn Sandbox>> {
        self.start(options).await
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum User {
    /// Root, where the provider has one.
    Trusted,
    Learner,
}

pub struct Exec {
    pub argv: Vec<String>,
    pub user: User,
    pub timeout: Duration,
    pub stdin: Vec<u8>,
    /// Only the end of longer output is kept.
    pub max_output_bytes: usize,
}

impl Exec {
    pub fn new(user: User, argv: &[&str], timeout: Duration) -> Self {
        let argv = argv.iter().map(|word| word.to_string()).collect();
        Self { argv, user, timeout, stdin: Vec::new(), max_output_bytes: 256 << 10 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Exit {
    #[error("exited with status {0}")]
    Code(i32),
    #[error("ran out of time")]
    TimedOut,
    #[error("ran out of memory")]
    OutOfMemory,
    #[error("started too many processes")]
    TooManyProcesses,
}

#[derive(Debug)]
pub struct Ran {
    pub exit: Exit,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Ran {
    pub fn succeeded(&self) -> bool {
        self.exit == Exit::Code(0)
    }

    pub fn log(&self) -> String {
        let text = String::from_utf8_lossy(&[&self.stdout[..], &self.stderr].concat()).into_owned();
        if self.succeeded() {
            text
        } else {
            format!("{}\n(the command {})", text.trim_end(), self.exit)
        }
    }
}

/// Dropping a sandbox deletes it.
#[async_trait]
pub trait Sandbox: Send + Sync {
    /// Runs a command in the workspace. Files that it writes stay for later commands; processes
    /// that it leaves running may be killed.
    async fn exec(&self, exec: Exec) -> Result<Ran>;

    /// Runs a command as the learner, with this process's own input and output, for as long as it takes.
    async fn attach(&self, _argv: &[String]) -> Result<Option<i32>> {
        Err(cannot_attach())
    }

    /// Deletes it now, and waits for that.
    async fn delete(&self) {}

    /// Writes `files` below an absolute `folder`.
    async fn put(&self, folder: &str, files: &FileTree) -> Result<()> {
        let unpack = ["sh", "-c", r#"mkdir -p "$1" && tar -xf - -C "$1""#, "sh", folder];
        let stdin = archive::pack(files).or_permanent("pack files")?;
        let exec = Exec { stdin, ..Exec::new(User::Trusted, &unpack, TRANSFER_TIMEOUT) };
        output_of_transfer(self.exec(exec).await?).map(drop)
    }

    /// Reads `paths` recursively, ignoring any that do not exist. They are relative to `folder`.
    async fn get(&self, folder: &str, paths: &[&str]) -> Result<FileTree> {
        let pack = ["tar", "-cf", "-", "--ignore-failed-read", "-C", folder, "--"];
        let exec = Exec::new(User::Trusted, &[&pack, paths].concat(), TRANSFER_TIMEOUT);
        let archive = output_of_transfer(
            self.exec(Exec { max_output_bytes: MAX_TRANSFER_BYTES, ..exec }).await?,
        )?;
        if archive.len() >= MAX_TRANSFER_BYTES {
            return Err(Fault::Permanent(format!(
                "a sandbox's files are over {} GiB",
                MAX_TRANSFER_BYTES >> 30
            )));
        }
        archive::unpack(&archive).or_permanent("unpack files from a sandbox")
    }
}

pub(super) fn cannot_attach() -> Fault {
    Fault::Permanent("only the local and docker sandboxes can be used from a terminal".into())
}

fn output_of_transfer(ran: Ran) -> Result<Vec<u8>> {
    if ran.succeeded() {
        return Ok(ran.stdout);
    }
    let complaint = String::from_utf8_lossy(&ran.stderr);
    Err(Fault::Transient(format!("moving files {}: {}", ran.exit, tail(&complaint, 300))))
}
