//! Has this build write a sample of each stored format. `tests/released/README.md` says when.
//!
//! This file writes a campaign that is stopped in every stage. The others use only the command line.

mod cache;
mod dataset;
mod destination;
mod rounds;
mod tasks;

use std::fs;
use std::process::Command;
use std::sync::Arc;

use futures::TryStreamExt;
use serde_json::json;
use slipway_shared::campaign_file::Draft;
use slipway_shared::data::{JobId, Location, Message, Settings, Stage};
use slipway_shared::fleet;
use slipway_shared::queue::broker::MemoryBroker;
use slipway_shared::queue::machine::{Claim, Job, Lease, Machine, Outcome, Reuse};
use slipway_shared::repos::git::Git;
use slipway_shared::storage::artifacts::Artifacts;
use slipway_shared::storage::ledger::{Ledger, SqliteLedger};
use slipway_shared::storage::objects::BlobStore;
use slipway_shared::support::fault::Fault;
use slipway_worker::collector::Collector;
use slipway_worker::queue::runner::REAL_STAGES;
use slipway_worker::work::context::Context;

use super::archive::{pack, unwritten};
use super::sample::*;
use crate::support::project::Finished;
use crate::support::repo::{FIXED, NEW_TEST, OLD_TEST, Repo, SOURCE, TITLE};
use crate::support::servers::Server;
use crate::support::user;

/// Set for the process that runs the campaign, to `embedded` or `fleet`.
const SIDE: &str = "SAMPLE_SIDE";

#[test]
#[ignore = "writes into the checkout; run it once for a release"]
fn campaign() {
    if let Ok(side) = std::env::var(SIDE) {
        return tokio::runtime::Runtime::new().unwrap().block_on(run_half_way(side == "fleet"));
    }
    let redis = Server::redis();
    for (side, parts) in [
        ("embedded", "campaign.yaml repo .slipway out"),
        ("fleet", "dump.rdb artifacts messages out"),
    ] {
        let (archive, sample) = (unwritten(&format!("{side}.tar.zst")), Sample::new());
        let folder = sample.project.path("");
        prepare(&sample);
        user::rerun_this_test(|rerun| {
            rerun.arg("--ignored").current_dir(&folder).env("HOME", &folder).env(SIDE, side);
            rerun.envs([sample.proxy(), ("SLIPWAY_REDIS_URL", redis.url("redis"))]);
        });
        let dump = ["-p", &redis.port.to_string(), "--rdb", "dump.rdb"];
        Finished::of(Command::new("redis-cli").current_dir(&folder).args(dump)).expect(0);
        pack(&folder, parts, &archive);
    }
}

fn prepare(sample: &Sample) {
    let repo = Repo::calc(&sample.project.path("work"));
    for number in 1..SCREENED_OUT {
        let (module, path) = (format!("calc/m{number}.py"), format!("tests/test_m{number}.py"));
        let mut test = if number <= KILLED_AFTER_THE_REPLY { NEW_TEST } else { OLD_TEST }
            .replace("import calc", &format!("from calc import m{number} as calc"));
        if [KILLED_AFTER_THE_REPLY, KILLED_IN_A_FALLBACK].contains(&number) {
            // The pytest of the commit's time is older.
            test += "import pytest\nassert pytest.version_tuple >= (9, 2)\n";
        }
        // Were the fixes alike, the audit would find each one in the others' modules.
        let code = |sign| format!("def double(n{number}):\n    return n{number} {sign} 2\n");
        repo.commit("Add a module", &[(&module, &code('+'))]);
        repo.squash(number, TITLE, &[(&module, &code('*')), (&path, &test)]);
    }
    repo.squash(SCREENED_OUT, TITLE, &[(SOURCE, FIXED)]);
    sample.publish(&repo);
    sample.project.configure(json!({
        "source": {"repo": REPO_URL},
        "pipeline": {"options": {"target": "all", "audit": true, "audit_runs": 1, "audit_budget_sec": 0}},
        "llm": {"provider": "openai", "model": "scripted", "endpoint": MODEL_URL},
        "execution": {"run_id": RUN_ID},
        "output": {"destination": DESTINATION},
    }));
}

async fn run_half_way(is_fleet: bool) {
    let (settings, here) = (Settings::load().unwrap(), std::env::current_dir().unwrap());
    let folder = if is_fleet { here.clone() } else { here.join(".slipway").join(RUN_ID) };
    let artifacts = Artifacts(BlobStore::in_folder(&folder.join("artifacts")).unwrap());
    let draft = Draft::read("campaign.yaml".as_ref()).unwrap();
    let mut campaign = draft.check(&here, &settings).unwrap().campaign;
    campaign.default_image = Some("python:3.11-slim".into());
    let ledger: Arc<dyn Ledger> = if is_fleet {
        let clone = Git::open_clone(&here.join("repo")).unwrap();
        let upload = clone.pack("HEAD").unwrap().upload(&artifacts, RUN_ID).await.unwrap();
        campaign.repos[0].location = Location::Upload(upload);
        Arc::new(fleet::ledger(&settings).unwrap())
    } else {
        Arc::new(SqliteLedger::open(&folder.join("ledger.sqlite")).unwrap())
    };
    let machine = Machine::new(ledger, Arc::new(MemoryBroker::default()), settings.timing());
    let definition = artifacts.put(RUN_ID, &campaign).await.unwrap();
    machine.create(&campaign, definition, Some(16), Reuse::Nothing).await.unwrap();
    let driver = Driver(Context::new(machine.clone(), artifacts, settings).unwrap());

    machine.scheduler(RUN_ID).dispatch().await.unwrap();
    driver.step(JobId::expansion(0)).await;
    machine.scheduler(RUN_ID).dispatch().await.unwrap();
    for pr in [EXPORTED, FAILED_TO_EXPORT, SKIPPED] {
        driver.advance(pr, |job| job.state() != "queued").await;
    }
    machine.scheduler(RUN_ID).dispatch().await.unwrap();
    driver.advance(EXPORTED, |job| job.state() == "exported").await;
    let lease = driver.claim(driver.id_of(FAILED_TO_EXPORT).await).await;
    lease.commit(&Outcome::Faulted(Fault::Permanent("the disk is full".into()))).await.unwrap();
    driver.advance(VERIFIED, |job| job.state() == "verified").await;
    driver.advance(DUE_FOR_CONTRAST, |job| job.stage == Stage::Contrast).await;
    driver.advance(DUE_FOR_BOOTSTRAP, |job| job.stage == Stage::Bootstrap).await;
    for (pr, stage) in
        [(KILLED_AFTER_THE_REPLY, Stage::Author), (KILLED_IN_A_FALLBACK, Stage::Contrast)]
    {
        let id = driver.advance(pr, |job| job.stage == stage).await;
        REAL_STAGES(&driver.0, &*driver.claim(id).await).await.unwrap();
    }
    Collector::new(&driver.0, &campaign, None).unwrap().write_lists().await.unwrap();

    fs::create_dir("messages").unwrap();
    let jobs = driver.jobs().await;
    for &stage in Stage::ALL {
        let waiting = jobs.iter().find(|(_, job)| job.stage == stage && !job.status.has_ended());
        let id = match stage {
            Stage::Finish | Stage::Dispatch => JobId::CAMPAIGN,
            Stage::Expand => JobId::expansion(0),
            _ => waiting.map_or(driver.id_of(EXPORTED).await, |(id, _)| *id),
        };
        fs::write(format!("messages/{stage}"), Message::new(RUN_ID, stage, id).encode()).unwrap();
    }
}

/// Moves one job at a time, so that each can be left where it is wanted.
struct Driver(Context);

impl Driver {
    async fn jobs(&self) -> Vec<(JobId, Job)> {
        self.0.machine.jobs_of(RUN_ID, 0).try_collect().await.unwrap()
    }

    async fn job(&self, id: JobId) -> Job {
        self.jobs().await.into_iter().find(|(other, _)| *other == id).unwrap().1
    }

    async fn id_of(&self, pr: u64) -> JobId {
        let is_it = |job: &Job| job.candidate.as_ref().is_some_and(|candidate| candidate.pr == pr);
        self.jobs().await.into_iter().find(|(_, job)| is_it(job)).unwrap().0
    }

    async fn claim(&self, id: JobId) -> Box<Lease> {
        let job = self.job(id).await;
        match self.0.machine.claim(&Message::new(RUN_ID, job.stage, id)).await.unwrap() {
            Claim::Granted(lease) => lease,
            Claim::Nothing => panic!("it is not due: {job:?}"),
        }
    }

    async fn step(&self, id: JobId) {
        let lease = self.claim(id).await;
        lease.commit(&REAL_STAGES(&self.0, &lease).await.unwrap()).await.unwrap();
    }

    async fn advance(&self, pr: u64, is_far_enough: impl Fn(&Job) -> bool) -> JobId {
        let id = self.id_of(pr).await;
        while !is_far_enough(&self.job(id).await) {
            self.step(id).await;
        }
        id
    }
}
