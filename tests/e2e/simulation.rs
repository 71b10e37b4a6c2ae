//! The state machine under seeded schedules. Every ledger and broker call is a point at which its
//! caller may crash, freeze or be overtaken; replies and messages are lost, and messages repeated.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use async_trait::async_trait;
use futures::TryStreamExt;
use serde_json::{Value, json};
use slipway_recipes::digest::Digest;
use slipway_recipes::vocabulary::{Skip, SkipReason};
use slipway_shared::campaign_file::Draft;
use slipway_shared::data::{Campaign, Candidate, JobId, Message, Screening, Settings, Stage};
use slipway_shared::queue::broker::{Broker, Consumer};
use slipway_shared::queue::machine::{
    Claim, Held, Job, Lease, Machine, Outcome, Phase, Reuse, Revise, State, Status,
};
use slipway_shared::storage::ledger::{Batch, Ledger, Snapshot, SqliteLedger};
use slipway_shared::support::codec;
use slipway_shared::support::fault::{Fault, Result};

const SCHEDULES: u64 = 2000;
const NAME: &str = "simulated";
/// The stages that may send a job back, and where to. The second goes back past the first.
const REVISES: [(Stage, Stage); 2] =
    [(Stage::Contrast, Stage::Bootstrap), (Stage::Verify, Stage::Source)];
const MAX_ROUNDS: usize = 2;

thread_local! {
    /// What the running actor is doing, and the call that it has paused before or after.
    static POINT: RefCell<(&'static str, &'static str, &'static str)> = const { RefCell::new(("", "", "")) };
}

struct World {
    clock: Arc<AtomicI64>,
    ledger: SqliteLedger,
    /// Each message, with the time from which it may be delivered.
    queue: Mutex<Vec<(i64, Message)>>,
    stormy: AtomicBool,
    batches: AtomicUsize,
}

impl World {
    fn new(stormy: bool) -> (Arc<Self>, Machine) {
        let clock = Arc::new(AtomicI64::new(0));
        let time = clock.clone();
        let ledger = SqliteLedger::in_memory(move || time.load(SeqCst)).unwrap();
        let (queue, batches) = Default::default();
        let world = Arc::new(Self { clock, ledger, queue, stormy: stormy.into(), batches });
        (world.clone(), Machine::new(world.clone(), world, Settings::default().timing()))
    }

    fn strikes(&self, one_in: u32) -> bool {
        self.stormy.load(SeqCst) && fastrand::u32(..one_in) == 0
    }

    async fn call<T>(
        &self,
        name: &'static str,
        operation: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        pause("before", name).await;
        let outcome = operation.await;
        pause("after", name).await;
        if self.strikes(60) { Err(Fault::Transient("the reply was lost".into())) } else { outcome }
    }

    fn take(&self) -> Option<Message> {
        let mut queue = self.queue.lock().unwrap();
        let ready =
            Vec::from_iter((0..queue.len()).filter(|at| queue[*at].0 <= self.clock.load(SeqCst)));
        let at = fastrand::choice(ready)?;
        Some(if self.strikes(10) { queue[at].1.clone() } else { queue.swap_remove(at).1 })
    }
}

/// Hands control back to the scheduler.
async fn pause(when: &'static str, name: &'static str) {
    POINT.with_borrow_mut(|point| (point.1, point.2) = (when, name));
    let mut paused = false;
    std::future::poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut paused, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await
}

fn doing(step: &'static str) {
    POINT.with_borrow_mut(|point| point.0 = step);
}

#[async_trait]
impl Ledger for World {
    async fn read(&self, scope: &str, keys: &[String]) -> Result<Snapshot> {
        self.call("read", self.ledger.read(scope, keys)).await
    }
    async fn apply(&self, scope: &str, batch: &Batch) -> Result<bool> {
        self.batches.fetch_add(1, SeqCst);
        self.call("apply", self.ledger.apply(scope, batch)).await
    }
    async fn range(
        &self,
        scope: &str,
        index: &str,
        scores: RangeInclusive<i64>,
        limit: usize,
    ) -> Result<Vec<u64>> {
        self.call("read", self.ledger.range(scope, index, scores, limit)).await
    }
    async fn counters(&self, scope: &str) -> Result<BTreeMap<String, i64>> {
        self.call("read", self.ledger.counters(scope)).await
    }
    async fn scopes(&self) -> Result<Vec<String>> {
        self.ledger.scopes().await
    }
    async fn remove(&self, scope: &str, indexes: &[&str]) -> Result<()> {
        self.ledger.remove(scope, indexes).await
    }
    async fn acquire(&self, name: &str, holder: u64, limit: u32, ttl: Duration) -> Result<bool> {
        self.ledger.acquire(name, holder, limit, ttl).await
    }
    async fn release(&self, name: &str, holder: u64) -> Result<()> {
        self.ledger.release(name, holder).await
    }
    async fn holders(&self, name: &str) -> Result<u32> {
        self.ledger.holders(name).await
    }
}

#[async_trait]
impl Broker for World {
    async fn send(&self, _: Stage, body: Vec<u8>, delay: Duration) -> Result<()> {
        let send = async {
            let due = self.clock.load(SeqCst) + delay.as_millis() as i64;
            self.queue
                .lock()
                .unwrap()
                .extend((!self.strikes(15)).then(|| (due, Message::decode(&body).unwrap())));
            Ok(())
        };
        self.call("publish", send).await
    }
    async fn consume(&self, _: &[Stage], _: usize) -> Result<Box<dyn Consumer>> {
        unreachable!("the scheduler delivers")
    }
    async fn depth(&self, stage: Stage) -> Result<u64> {
        Ok(self.queue.lock().unwrap().iter().filter(|(_, message)| message.stage == stage).count()
            as u64)
    }
}

/// What is true of the pull requests, and what the workers have done about it.
struct Story {
    /// By repository and pull request.
    fates: Vec<Vec<Fate>>,
    written: RefCell<BTreeSet<JobId>>,
    /// With the number of rounds that had ended before.
    committed: RefCell<BTreeSet<(JobId, Stage, usize)>>,
}

#[derive(Clone, Copy, Default)]
struct Fate {
    /// The stage that skips it; `Expand` means screening.
    skipped_at: Option<Stage>,
    /// How often each stage of [`REVISES`] sends it back before it lets it pass.
    revises: [usize; 2],
}

impl Fate {
    fn is_sound(self) -> bool {
        self.skipped_at.is_none() && self.revises.iter().all(|times| *times <= MAX_ROUNDS)
    }
}

/// The artifact that a stage leaves in a round.
fn artifact(stage: Stage, round: usize) -> Digest {
    Digest::of(format!("{stage} {round}"))
}

impl Story {
    fn new(fates: Vec<Vec<Fate>>) -> Self {
        Self { fates, written: RefCell::default(), committed: RefCell::default() }
    }

    fn fate(&self, id: JobId, job: &Job) -> Fate {
        self.fates[id.repo() as usize][job.candidate.as_ref().unwrap().pr as usize]
    }

    async fn work(&self, world: &World, machine: &Machine, message: Message) -> Result<()> {
        if message.stage == Stage::Dispatch {
            doing("dispatch");
            return machine.scheduler(NAME).dispatch_or_give_way().await;
        }
        doing("claim");
        let Claim::Granted(lease) = machine.claim(&message).await? else { return Ok(()) };
        doing("stage");
        let outcome = self.stage(world, &lease).await.unwrap_or_else(Outcome::Faulted);
        doing(if matches!(outcome, Outcome::Revised(..)) { "revise" } else { "commit" });
        let committed = match lease.commit(&outcome).await {
            Err(_) => lease.commit(&outcome).await?,
            Ok(job) => job,
        };
        if committed.is_some()
            && lease.stage().is_per_pr()
            && matches!(outcome, Outcome::Passed(_) | Outcome::Skipped(..) | Outcome::Revised(..))
        {
            assert!(
                self.committed.borrow_mut().insert((
                    lease.id,
                    lease.stage(),
                    lease.job.rounds.len()
                )),
                "a stage was committed twice in a round"
            );
        }
        Ok(())
    }

    async fn stage(&self, world: &World, lease: &Lease) -> Result<Outcome> {
        let skip = SkipReason::NoContrast.because("");
        if (world.strikes(4) && lease.renew().await? == Held::Lost) || world.strikes(20) {
            return Ok(Outcome::Deferred(Duration::from_secs(1)));
        }
        if world.strikes(40) {
            return Err(Fault::Permanent("an outage".into()));
        }
        match lease.stage() {
            Stage::Expand => {
                let found =
                    self.fates[lease.id.repo() as usize].iter().zip(0..).map(|(fate, pr)| {
                        let screening = if fate.skipped_at == Some(Stage::Expand) {
                            Screening::Skip(skip.clone())
                        } else {
                            Screening::Try
                        };
                        (
                            Candidate { pr, title: String::new(), commits: None, about: None },
                            screening,
                        )
                    });
                let _ =
                    lease.record_candidates(&Vec::from_iter(found), &Default::default()).await?;
            }
            Stage::Export => drop(self.written.borrow_mut().insert(lease.id)),
            Stage::Finish => {}
            _ => return Ok(self.judge(lease.id, &lease.job, skip)),
        }
        Ok(Outcome::Passed(None))
    }

    fn judge(&self, id: JobId, job: &Job, skip: Skip) -> Outcome {
        let inputs =
            Stage::PIPELINE.into_iter().take_while(|stage| *stage < job.stage).map(|stage| {
                let last_redone = job.rounds.iter().rposition(|round| round.to <= stage);
                (stage, artifact(stage, last_redone.map_or(0, |at| at + 1)))
            });
        assert_eq!(job.outputs, inputs.collect(), "an artifact is of the wrong round");

        let (fate, left) = (self.fate(id, job), Some(artifact(job.stage, job.rounds.len())));
        for ((from, to), times) in REVISES.into_iter().zip(fate.revises) {
            let so_far = job.rounds.iter().filter(|round| round.from == from).count();
            assert!(so_far <= MAX_ROUNDS, "it had too many rounds");
            if job.stage == from && so_far < times {
                let revise = Revise { to, evidence: skip, max_rounds: MAX_ROUNDS as u32 };
                return Outcome::Revised(revise, left);
            }
        }
        match fate.skipped_at == Some(job.stage) {
            true => Outcome::Skipped(skip, left),
            false => Outcome::Passed(left),
        }
    }
}

fn campaign(repos: usize, target: Option<u64>) -> Campaign {
    let mut draft = Draft::default();
    draft.set_list(
        "source.repos",
        &Vec::from_iter((0..repos).map(|number| format!("owner/r{number}"))),
    );
    draft.set("execution.run_id", NAME);
    draft.set("pipeline.options.give_up_after", "never");
    draft.set("pipeline.options.target", target.map_or("all".into(), |target| target.to_string()));
    draft.check("/nowhere".as_ref(), &Settings::default()).unwrap().campaign
}

type Point = (&'static str, &'static str, &'static str);

struct Actor<'a> {
    life: Pin<Box<dyn Future<Output = Result<()>> + 'a>>,
    point: Point,
    frozen_until: i64,
}

/// Runs three actors at a time until the campaign has finished and every one of them has woken.
async fn run_until_finished(
    world: &World,
    machine: &Machine,
    story: &Story,
    crashed_at: &mut BTreeSet<Point>,
) {
    let mut actors: Vec<Actor> = Vec::new();
    for _ in 0..200_000 {
        let now = world.clock.load(SeqCst);
        let awake = Vec::from_iter((0..actors.len()).filter(|at| actors[*at].frozen_until <= now));
        let message = if awake.len() < 3 { world.take() } else { None };
        let is_stalled = awake.is_empty() && message.is_none();
        let mut begin =
            |life| actors.push(Actor { life, point: Point::default(), frozen_until: 0 });
        if let Some(message) = message {
            begin(Box::pin(story.work(world, machine, message)));
        } else if is_stalled || world.strikes(200) {
            let is_over = is_stalled
                && machine
                    .campaign(NAME)
                    .await
                    .is_ok_and(|record| record.unwrap().phase == Phase::Finished);
            world.clock.fetch_add(if is_stalled { 16_000 } else { 2_000 }, SeqCst);
            if !is_over {
                let toggles_pause = world.strikes(8);
                begin(Box::pin(async move {
                    if toggles_pause {
                        doing("steer");
                        return machine.control(NAME).pause().await;
                    }
                    if machine.campaign(NAME).await?.unwrap().paused {
                        doing("steer");
                        machine.control(NAME).resume().await?;
                    }
                    doing("sweep");
                    machine.scheduler(NAME).sweep().await
                }));
            } else if actors.is_empty() {
                return;
            }
        }

        let Some(at) = fastrand::choice(awake)
            .or(actors.len().checked_sub(1).filter(|at| actors[*at].frozen_until <= now))
        else {
            continue;
        };
        let actor = &mut actors[at];
        POINT.set(actor.point);
        let is_done = actor.life.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready();
        actor.point = POINT.take();
        if is_done {
            actors.swap_remove(at);
        } else if world.strikes(50) {
            crashed_at.insert(actors.swap_remove(at).point);
        } else if world.strikes(100) {
            actor.frozen_until = now + 45_000;
        }
    }
    panic!("the campaign never finished");
}

async fn jobs(machine: &Machine, story: &Story) -> Vec<(JobId, Job)> {
    let mut all = Vec::new();
    for repo in 0..story.fates.len() as u32 {
        all.extend(machine.jobs_of(NAME, repo).try_collect::<Vec<_>>().await.unwrap());
    }
    all.retain(|(_, job)| job.stage.is_per_pr());
    all
}

async fn simulate(seed: u64, crashed_at: &mut BTreeSet<Point>) {
    fastrand::seed(seed);
    let skipping = [Stage::Expand, Stage::Source, Stage::Contrast, Stage::Verify];
    let times = |_| if fastrand::u8(..5) == 0 { fastrand::usize(1..=MAX_ROUNDS + 1) } else { 0 };
    let fate = || Fate {
        skipped_at: fastrand::choice(skipping).filter(|_| fastrand::bool()),
        revises: REVISES.map(times),
    };
    let fates = Vec::from_iter(
        (0..fastrand::u8(1..=3)).map(|_| Vec::from_iter((0..fastrand::u8(0..=4)).map(|_| fate()))),
    );
    let story = Story::new(fates);
    let target = fastrand::choice([None, Some(1), Some(2), Some(3), Some(5)]).flatten();
    let (wanted, (world, machine)) = (target.unwrap_or(u64::MAX) as usize, World::new(false));
    machine
        .create(
            &campaign(story.fates.len(), target),
            Digest::of(""),
            Some(fastrand::u32(1..=6)),
            Reuse::Nothing,
        )
        .await
        .unwrap();

    for stormy in [true, false] {
        world.stormy.store(stormy, SeqCst);
        run_until_finished(&world, &machine, &story, crashed_at).await;
        world.stormy.store(false, SeqCst);
        let (jobs, progress) =
            (jobs(&machine, &story).await, machine.progress(NAME).await.unwrap());
        for (id, job) in &jobs {
            assert!(job.status.has_ended(), "seed {seed}: {job:?}");
            assert!(
                !matches!(job.status, Status::Skipped(_)) || !story.fate(*id, job).is_sound(),
                "seed {seed}: a false skip"
            );
        }
        for state in
            ["done", "skipped", "failed", "unused", "waiting", "queued", "running", "verified"]
        {
            let count = jobs.iter().filter(|(_, job)| job.status.name() == state).count();
            assert_eq!(
                progress.prs_in(state.parse().unwrap()),
                count as u64,
                "seed {seed}: the {state} counter"
            );
        }
        for stage in Stage::pipeline(false) {
            let went_beyond = |job: &Job| {
                let mut reached = job.rounds.iter().map(|round| round.from).chain([job.stage]);
                reached.any(|reached| reached > stage)
            };
            let count = jobs.iter().filter(|(_, job)| went_beyond(job)).count();
            assert_eq!(progress.passed(stage), count as u64, "seed {seed}: those past {stage}");
        }
        let ids = |keep: &dyn Fn(JobId, &Job) -> bool| {
            Vec::from_iter(jobs.iter().filter(|(id, job)| keep(*id, job)).map(|(id, _)| *id))
        };
        let accepted = ids(&|_, job| job.stage == Stage::Export);
        assert!(
            story.written.borrow().iter().all(|id| accepted.contains(id)),
            "seed {seed}: a task was written too soon"
        );
        if stormy {
            let gave_up = |job: &Job| job.status.name() == "failed" && job.stage != Stage::Export;
            let successes = ids(&|id, job| story.fate(id, job).is_sound() && !gave_up(job));
            assert_eq!(
                accepted,
                successes[..wanted.min(successes.len())],
                "seed {seed}: not the first successes"
            );
            machine.control(NAME).retry().await.unwrap();
        } else {
            let sound = story.fates.iter().flatten().filter(|fate| fate.is_sound()).count();
            assert_eq!(
                (progress.exported() as usize, progress.failed()),
                (wanted.min(sound), 0),
                "seed {seed}"
            );
            assert!(story.written.borrow().iter().eq(&accepted), "seed {seed}");
        }
    }
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn simulate_all(seeds: std::ops::Range<u64>) -> BTreeSet<Point> {
    let mut crashed_at = BTreeSet::new();
    for seed in seeds {
        simulate(seed, &mut crashed_at).await;
    }
    crashed_at
}

#[test]
fn no_schedule_loses_a_pull_request_or_misses_the_target() {
    let halves = [0..SCHEDULES / 2, SCHEDULES / 2..SCHEDULES];
    let threads = halves.map(|seeds| std::thread::spawn(move || simulate_all(seeds)));
    let crashed_at = BTreeSet::from_iter(threads.into_iter().flat_map(|half| half.join().unwrap()));
    for step in ["claim", "stage", "commit", "revise", "dispatch", "sweep", "steer"] {
        for call in ["read", "apply", "publish"]
            .into_iter()
            .filter(|call| !(*call == "publish" && ["claim", "stage"].contains(&step)))
        {
            for when in ["before", "after"] {
                assert!(
                    crashed_at.contains(&(step, when, call)),
                    "nothing crashed in {step}, {when} a {call}"
                );
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn by_default_a_dead_worker_s_job_can_run_again_well_within_a_minute() {
    let (world, machine) = World::new(false);
    machine.create(&campaign(1, None), Digest::of(""), Some(1), Reuse::Nothing).await.unwrap();
    machine.scheduler(NAME).dispatch().await.unwrap();
    let message = machine.scheduler(NAME).open_expansions().await.unwrap().remove(0);
    let Claim::Granted(dead) = machine.claim(&message).await.unwrap() else { panic!("it was due") };
    let mut seconds = 0;
    while matches!(machine.claim(&message).await.unwrap(), Claim::Nothing) {
        seconds += 1;
        assert!(seconds < 45);
        world.clock.fetch_add(1000, SeqCst);
        machine.scheduler(NAME).sweep().await.unwrap();
    }
    assert!(seconds >= 30, "a live lease is respected");
    assert_eq!(dead.commit(&Outcome::Passed(None)).await, Ok(None));
}

#[tokio::test(start_paused = true)]
async fn of_many_workers_woken_at_once_one_takes_all_the_steps() {
    const WORKERS: usize = 16;
    // Too many to be admitted in one step.
    const PRS: usize = 2000;
    let (world, machine) = World::new(false);
    machine
        .create(&campaign(1, None), Digest::of(""), Some(PRS as u32), Reuse::Nothing)
        .await
        .unwrap();
    machine.scheduler(NAME).dispatch().await.unwrap();
    let fates = vec![vec![Fate::default(); PRS]];
    let story = Story::new(fates);
    let expansion = machine.scheduler(NAME).open_expansions().await.unwrap().remove(0);
    story.work(&world, &machine, expansion).await.unwrap();

    world.batches.store(0, SeqCst);
    let woken = (0..WORKERS).map(|_| story.work(&world, &machine, Message::dispatch(NAME)));
    futures::future::try_join_all(woken).await.unwrap();
    assert_eq!(machine.progress(NAME).await.unwrap().prs_in(State::Queued), PRS as u64);
    let batches = world.batches.load(SeqCst);
    assert!((WORKERS + 1..2 * WORKERS).contains(&batches), "{batches} batches were tried");
}

/// A campaign of two queued pull requests. A newer release has then rewritten `field` of the first,
/// and moved it to the counter `counter`.
async fn touched_by_a_newer_release(
    field: &str,
    value: Value,
    counter: &str,
) -> (Arc<World>, Machine) {
    let (world, machine) = World::new(false);
    machine.create(&campaign(1, None), Digest::of(""), Some(2), Reuse::Nothing).await.unwrap();
    machine.scheduler(NAME).dispatch().await.unwrap();
    let expansion = machine.scheduler(NAME).open_expansions().await.unwrap().remove(0);
    Story::new(vec![vec![Fate::default(); 2]]).work(&world, &machine, expansion).await.unwrap();
    machine.scheduler(NAME).dispatch().await.unwrap();

    let stored = world.read(NAME, &["1".into()]).await.unwrap().records.remove(0).unwrap();
    let mut job: Value = codec::decode("a job", &stored.value).unwrap();
    job[field] = value;
    let put = vec![("1".into(), codec::encode(&job))];
    let count = [("queued:source".into(), -1), (counter.into(), 1)].into();
    assert!(world.apply(NAME, &Batch { put, count, ..Batch::default() }).await.unwrap());
    (world, machine)
}

#[tokio::test(start_paused = true)]
async fn a_job_with_a_value_from_a_newer_release_is_left_to_one() {
    let newer = Fault::Newer("a job".into());
    for (field, value, counter) in [
        ("stage", json!("later"), "queued:later"),
        ("status", json!("parked"), "parked:source"),
        ("status", json!({"skipped": {"reason": "later", "detail": ""}}), "skipped:source:later"),
    ] {
        let (world, machine) = touched_by_a_newer_release(field, value, counter).await;
        let message =
            |position| Message::new(NAME, Stage::Source, JobId::pull_request(0, position));
        assert_eq!(machine.claim(&message(0)).await.err(), Some(newer.clone()));

        // The sweeper still restarts the other job, whose message is lost here.
        world.queue.lock().unwrap().clear();
        world.clock.fetch_add(60_000, SeqCst);
        let has_ended = counter.starts_with("skipped");
        assert_eq!(
            machine.scheduler(NAME).sweep().await.err(),
            (!has_ended).then(|| newer.clone())
        );
        assert_eq!(world.take(), Some(message(1)));

        let Claim::Granted(lease) = machine.claim(&message(1)).await.unwrap() else { panic!() };
        lease.commit(&Outcome::Skipped(SkipReason::Flaky.because(""), None)).await.unwrap();
        let _ = machine.scheduler(NAME).dispatch().await;
        let phase = machine.campaign(NAME).await.unwrap().unwrap().phase;
        assert_eq!(phase, if has_ended { Phase::Closing } else { Phase::Running }, "{counter}");
    }
}
