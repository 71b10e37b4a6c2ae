//! A real worker whose stages do no work: they return at once, or only wait.

use std::sync::OnceLock;
use std::time::Duration;

use futures::FutureExt;
use slipway_recipes::digest::Digest;
use slipway_recipes::vocabulary::SkipReason::{NoContrast, NoSourceChange};
use slipway_shared::data::{Candidate, Commits, SandboxKind, Screening, Stage};
use slipway_shared::queue::machine::{Held, Lease, Outcome};
use slipway_shared::support::fault::Result;
use slipway_worker::queue::service;

use crate::support::fleet::Fleet;
use crate::support::project::Project;
use crate::support::servers::Server;
use crate::support::{Process, user, wait_until};

static LOAD: OnceLock<Load> = OnceLock::new();

#[derive(clap::Args)]
pub struct Worker {
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    options: service::Options,
}

#[derive(Clone, Copy, Default, clap::Args)]
pub struct Load {
    /// Made up for each repository, which is never opened
    #[arg(long)]
    pub prs: u64,
    /// For each stage that would use a sandbox
    #[arg(long)]
    pub wait_ms: u64,
    /// Try one pull request in ten and export half of those, and not all
    #[arg(long, action = clap::ArgAction::Set)]
    pub is_mixed: bool,
}

impl Worker {
    pub async fn run(self) {
        LOAD.get_or_init(|| self.load);
        let stages = Stage::ALL.iter().copied().filter(|stage| *stage != Stage::Dispatch).collect();
        service::main(
            |_, lease| work(lease).boxed(),
            stages,
            vec![SandboxKind::Local],
            self.options,
        )
        .await
    }
}

async fn work(lease: &Lease) -> Result<Outcome> {
    let (load, stage) = (LOAD.wait(), lease.stage());
    if stage == Stage::Expand {
        let found =
            Vec::from_iter((1..=load.prs).map(|pr| candidate(pr, !load.is_mixed || pr % 10 == 0)));
        assert_eq!(lease.record_candidates(&found, &Default::default()).await?, Held::Yes);
    }
    if stage.uses_sandbox() && load.wait_ms > 0 {
        tokio::time::sleep(Duration::from_millis(load.wait_ms)).await;
    }
    lease
        .sandbox_ms
        .store(if stage.uses_sandbox() { 9_000 } else { 0 }, std::sync::atomic::Ordering::Relaxed);
    let artifact = Stage::PIPELINE.contains(&stage).then(|| Digest::of(lease.name()));
    let pr = lease.job.candidate.as_ref().map_or(0, |candidate| candidate.pr);
    Ok(match load.is_mixed && stage == Stage::Contrast && pr.is_multiple_of(20) {
        true => Outcome::Skipped(
            NoContrast.because("no test of 400 goes from failing to passing"),
            artifact,
        ),
        false => Outcome::Passed(artifact),
    })
}

/// As large in the ledger as a real one.
fn candidate(pr: u64, is_tried: bool) -> (Candidate, Screening) {
    let id = || format!("{pr:040x}");
    let candidate = Candidate {
        pr,
        title: "Return the right result when the list is empty or sorted".into(),
        commits: is_tried.then(|| Commits {
            base: id(),
            solved: id(),
            merge: id(),
            head: Some(id()),
        }),
        about: is_tried.then(|| Digest::of(id())),
    };
    let skip = || Screening::Skip(NoSourceChange.because("no source file changed under src"));
    (candidate, if is_tried { Screening::Try } else { skip() })
}

/// With the default lease.
pub fn fleet(project: Project, rabbit: &Server, redis: &Server) -> Fleet {
    let mut fleet = Fleet::on(project, rabbit, redis);
    fleet.variables.remove("SLIPWAY_LEASE_SEC");
    fleet
}

pub fn start(fleet: &Fleet, load: Load, workers: u64, slots: u32) -> Vec<Process> {
    let Load { prs, wait_ms, is_mixed } = load;
    let arguments =
        format!("idle-worker --prs={prs} --wait-ms={wait_ms} --is-mixed={is_mixed} -j{slots}");
    let (program, project) = (user::reachable(&std::env::current_exe().unwrap()), &fleet.project);
    let start = |number| {
        let (mut command, log) =
            (user::command(&program, &project.path("")), format!("worker-{number}.log"));
        let process =
            project.spawn(command.envs(&fleet.variables).args(arguments.split(' ')), &log);
        wait_until("it is ready", || project.read(&log).contains(" ready "));
        process
    };
    (0..workers).map(start).collect()
}
