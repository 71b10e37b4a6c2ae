//! `target_per_repo`, settled tasks, giving up and the budget, under seeded schedules: the order of work never changes the export.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use futures::TryStreamExt;
use slipway_recipes::digest::Digest;
use slipway_recipes::vocabulary::SkipReason;
use slipway_shared::campaign_file::Draft;
use slipway_shared::data::{Budget, Candidate, JobId, Message, Screening, Settings, Stage};
use slipway_shared::queue::broker::MemoryBroker;
use slipway_shared::queue::machine::{
    Claim, Held, Job, Machine, Outcome, Phase, Reuse, Settled, Status, Usage,
};
use slipway_shared::storage::ledger::SqliteLedger;

const REPOS: u32 = 3;
const PRS: u64 = 5;

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Task,
    Skip(SkipReason),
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
    if message.stage == Stage::Bootstrap {
        let dollar = Usage { micro_usd: 1_000_000, ..Usage::default() };
        assert_eq!(lease.record_reply("repair", Digest::of(""), dollar).await, Ok(Held::Yes));
    }
    let outcome = match (fate, message.stage) {
        (Some(Fate::Skip(reason)), Stage::Contrast) => {
            Outcome::Skipped(reason.because("why"), None)
        }
        _ => Outcome::Passed(None),
    };
    lease.commit(&outcome).await.unwrap();
}

async fn start(keys: &[(&str, String)], window: u32) -> Machine {
    let mut draft = Draft::default();
    let repos = Vec::from_iter((0..REPOS).map(|number| format!("owner/r{number}")));
    draft.set_list("source.repos", &repos);
    draft.set("execution.run_id", "c");
    keys.iter().for_each(|(key, value)| draft.set(key, value));
    let campaign = draft.check("/nowhere".as_ref(), &Settings::default()).unwrap().campaign;
    let clock = AtomicI64::new(0);
    let ledger = Arc::new(SqliteLedger::in_memory(move || clock.fetch_add(100, Relaxed)).unwrap());
    let machine =
        Machine::new(ledger, Arc::new(MemoryBroker::default()), Settings::default().timing());
    machine.create(&campaign, Digest::of(""), Some(window), Reuse::Nothing).await.unwrap();
    machine
}

/// Until the campaign closes or pauses.
async fn run(machine: &Machine, fates: &[Fate], random: &mut fastrand::Rng) {
    loop {
        machine.scheduler("c").dispatch().await.unwrap();
        let record = machine.campaign("c").await.unwrap().unwrap();
        if record.phase != Phase::Running || record.paused {
            return;
        }
        let mut due = jobs(machine).await;
        due.retain(|(_, job)| matches!(job.status, Status::Due { .. }));
        let (id, job) = random.choice(due).expect("it has not stalled");
        run_stage(machine, &Message::new("c", job.stage, id), fates).await;
    }
}

#[tokio::test]
async fn the_export_is_each_repository_s_first_successes_up_to_the_target() {
    let (broken, idle) =
        (Fate::Skip(SkipReason::BootstrapFailed), Fate::Skip(SkipReason::NoContrast));
    let mut given_up = 0;
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut kinds = vec![Fate::Task, Fate::Task, broken, broken, broken, idle];
        kinds.extend(random.bool().then_some(Fate::AlreadyThere));
        let fates =
            Vec::from_iter((0..u64::from(REPOS) * PRS).map(|_| *random.choice(&kinds).unwrap()));
        let (quota, target) = (random.bool().then(|| random.usize(1..4)), random.usize(1..10));
        let trial = random.usize(1..=PRS as usize);
        let keys = [
            ("pipeline.options.target", Some(target)),
            ("pipeline.options.target_per_repo", quota),
            ("pipeline.options.give_up_after", Some(trial)),
        ];
        let keys = keys.into_iter().filter_map(|(key, value)| Some((key, value?.to_string())));
        let machine = start(&Vec::from_iter(keys), random.u32(1..20)).await;
        run(&machine, &fates, &mut random).await;

        let is_hopeless = |pr: u64| {
            let own = &fates[(pr - pr % PRS) as usize..][..PRS as usize];
            let is_alike = own[..trial].iter().all(|fate| *fate == own[0] && *fate != Fate::Task);
            is_alike && !own.contains(&Fate::AlreadyThere) && pr % PRS >= trial as u64
        };
        let succeeds =
            |pr: &u64| !matches!(fates[*pr as usize], Fate::Skip(_)) && !is_hopeless(*pr);
        let of_repo = |repo| {
            (repo * PRS..(repo + 1) * PRS).filter(succeeds).take(quota.unwrap_or(usize::MAX))
        };
        let mut exported = Vec::new();
        for (_, job) in jobs(&machine).await.into_iter().filter(|(_, job)| job.candidate.is_some())
        {
            let pr = job.change().0;
            exported.extend(job.is_exported().then_some(pr));
            assert!(!is_hopeless(pr) || job.spent.is_empty(), "seed {seed}: {pr} was paid for");
            if let Status::Skipped(skip) = job.status
                && skip.reason == SkipReason::GivenUp
            {
                assert!(is_hopeless(pr) && skip.detail.ends_with(": why"), "seed {seed}: {skip:?}");
                given_up += 1;
            }
        }
        let expected = (0..u64::from(REPOS)).flat_map(of_repo).take(target);
        assert_eq!(exported, Vec::from_iter(expected), "seed {seed}");
    }
    assert!(given_up > 100, "{given_up}");
}

#[tokio::test]
async fn no_stage_starts_once_the_total_budget_is_spent_and_a_higher_one_goes_on() {
    let (fates, mut random) = ([Fate::Task; 15], fastrand::Rng::with_seed(1));
    let machine = start(&[("execution.total_budget_usd", "3".into())], 8).await;
    let spent = async || machine.progress("c").await.unwrap().usage().micro_usd / 1_000_000;
    for _ in 0..2 {
        run(&machine, &fates, &mut random).await;
        assert!(machine.campaign("c").await.unwrap().unwrap().out_of_budget);
        machine.control("c").resume().await.unwrap();
        // The dispatcher has not yet seen that it must pause again.
        for (id, job) in jobs(&machine).await {
            run_stage(&machine, &Message::new("c", job.stage, id), &fates).await;
        }
        assert_eq!(spent().await, 3);
    }
    machine.control("c").set_total_budget(Budget::new(16.0, 0.0)).await.unwrap();
    run(&machine, &fates, &mut random).await;
    assert_eq!((machine.progress("c").await.unwrap().exported(), spent().await), (15, 15));
}
