//! `target_per_repo` and settled tasks, under seeded schedules: the order of work never changes the export.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use futures::TryStreamExt;
use slipway_recipes::digest::Digest;
use slipway_recipes::vocabulary::SkipReason;
use slipway_shared::campaign_file::Draft;
use slipway_shared::data::{Candidate, JobId, Message, Screening, Settings, Stage};
use slipway_shared::queue::broker::MemoryBroker;
use slipway_shared::queue::machine::{
    Claim, Held, Job, Machine, Outcome, Phase, Reuse, Settled, Status,
};
use slipway_shared::storage::ledger::SqliteLedger;

const REPOS: u32 = 3;
const PRS: u64 = 5;

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Task,
    Skip,
    AlreadyThere,
}

async fn jobs(machine: &Machine) -> Vec<(JobId, Job)> {
    let mut all = Vec::new();
    for repo in 0..REPOS {
        all.extend(machine.jobs_of("c", repo).try_collect::<Vec<_>>().await.unwrap());
    }
    all
}

/// Pull requests are numbered through all the repositories, in candidate order.
async fn run_stage(machine: &Machine, message: &Message, fates: &[Fate]) {
    let Claim::Granted(lease) = machine.claim(message).await.unwrap() else { return };
    let fate = lease.job.candidate.as_ref().map(|own| fates[own.pr as usize]);
    assert!(fate != Some(Fate::AlreadyThere), "a settled task was tried");
    if message.stage == Stage::Expand {
        let numbers = (0..PRS).map(|at| u64::from(message.job.repo()) * PRS + at);
        let found = numbers.clone().map(|pr| {
            (Candidate { pr, title: String::new(), commits: None, about: None }, Screening::Try)
        });
        let settled = numbers
            .filter(|pr| fates[*pr as usize] == Fate::AlreadyThere)
            .map(|pr| (pr, Settled::Task));
        assert_eq!(
            lease.record_candidates(&Vec::from_iter(found), &HashMap::from_iter(settled)).await,
            Ok(Held::Yes)
        );
    }
    let outcome = match (fate, message.stage) {
        (Some(Fate::Skip), Stage::Contrast) => {
            Outcome::Skipped(SkipReason::NoContrast.because(""), None)
        }
        _ => Outcome::Passed(None),
    };
    lease.commit(&outcome).await.unwrap();
}

#[tokio::test]
async fn the_export_is_each_repository_s_first_successes_up_to_the_target() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let fates = Vec::from_iter((0..u64::from(REPOS) * PRS).map(|_| {
            random.choice([Fate::Task, Fate::Skip, Fate::Skip, Fate::AlreadyThere]).unwrap()
        }));
        let (quota, target) = (random.usize(1..4), random.usize(1..10));
        let mut draft = Draft::default();
        draft.set_list(
            "source.repos",
            &Vec::from_iter((0..REPOS).map(|number| format!("owner/r{number}"))),
        );
        draft.set("execution.run_id", "c");
        draft.set("pipeline.options.target_per_repo", quota);
        draft.set("pipeline.options.target", target);
        let campaign = draft.check("/nowhere".as_ref(), &Settings::default()).unwrap().campaign;
        let clock = AtomicI64::new(0);
        let ledger =
            Arc::new(SqliteLedger::in_memory(move || clock.fetch_add(100, Relaxed)).unwrap());
        let machine =
            Machine::new(ledger, Arc::new(MemoryBroker::default()), Settings::default().timing());
        machine
            .create(&campaign, Digest::of(""), Some(random.u32(1..20)), Reuse::Nothing)
            .await
            .unwrap();

        while machine
            .scheduler("c")
            .dispatch()
            .await
            .and(machine.campaign("c").await)
            .unwrap()
            .unwrap()
            .phase
            == Phase::Running
        {
            let due = Vec::from_iter(
                jobs(&machine)
                    .await
                    .into_iter()
                    .filter(|(_, job)| matches!(job.status, Status::Due { .. })),
            );
            let (id, job) = random.choice(due).unwrap_or_else(|| panic!("seed {seed} has stalled"));
            run_stage(&machine, &Message::new("c", job.stage, id), &fates).await;
        }
        let numbers = Vec::from_iter(0..fates.len() as u64);
        let of_repo = |own: &'_ [u64]| {
            Vec::from_iter(
                own.iter().copied().filter(|pr| fates[*pr as usize] != Fate::Skip).take(quota),
            )
        };
        let exported = jobs(&machine)
            .await
            .into_iter()
            .filter(|(_, job)| job.is_exported())
            .map(|(_, job)| job.candidate.unwrap().pr);
        assert_eq!(
            Vec::from_iter(exported),
            Vec::from_iter(numbers.chunks(PRS as usize).flat_map(of_repo).take(target)),
            "seed {seed}"
        );
    }
}
