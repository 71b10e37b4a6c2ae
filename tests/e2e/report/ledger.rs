//! A campaign too large to run, put into a real ledger through the state machine.

use std::sync::Arc;

use slipway_recipes::digest::Digest;
use slipway_recipes::vocabulary::SkipReason;
use slipway_shared::campaign_file::Draft;
use slipway_shared::data::{Candidate, JobId, Log, Message, Screening, Settings, Stage};
use slipway_shared::queue::broker::MemoryBroker;
use slipway_shared::queue::machine::{Claim, Lease, Machine, Outcome, Reuse, Usage};
use slipway_shared::storage::artifacts::Artifacts;
use slipway_shared::storage::ledger::SqliteLedger;
use slipway_shared::storage::objects::BlobStore;
use slipway_shared::support::fault::Fault;
use slipway_worker::work::outputs::Output;

use crate::support::project::Project;
use crate::support::user;

const NAME: &str = "large";

async fn claim(machine: &Machine, stage: Stage, job: JobId) -> Box<Lease> {
    machine.scheduler(NAME).dispatch().await.unwrap();
    match machine.claim(&Message::new(NAME, stage, job)).await.unwrap() {
        Claim::Granted(lease) => lease,
        Claim::Nothing => panic!("{job:?} is not due at {stage}"),
    }
}

async fn create(project: &Project, repos: &[String], window: u32) -> (Machine, Artifacts) {
    let (folder, settings) = (project.path(".slipway").join(NAME), Settings::default());
    let artifacts = Artifacts(BlobStore::in_folder(&folder.join("artifacts")).unwrap());
    let ledger = Arc::new(SqliteLedger::open(&folder.join("ledger.sqlite")).unwrap());
    let machine = Machine::new(ledger, Arc::new(MemoryBroker::default()), settings.timing());
    let mut draft = Draft::default();
    draft.set_list("source.repos", repos);
    draft.set("execution.run_id", NAME);
    draft.set("pipeline.options.target", "all");
    draft.set("pipeline.options.give_up_after", "never");
    let campaign = draft.check("/nowhere".as_ref(), &settings).unwrap().campaign;
    let definition = artifacts.put(NAME, &campaign).await.unwrap();
    machine.create(&campaign, definition, Some(window), Reuse::Nothing).await.unwrap();
    (machine, artifacts)
}

/// Repositories with long names, and five pull requests each. None gives a task: the first of each
/// lacks a module, the second fails, the third is still queued, and screening skips the rest. In every
/// third repository, the module is another.
#[tokio::main(flavor = "current_thread")]
pub async fn fill_many(project: &Project, repos: u32) {
    let names = (0..repos)
        .map(|at| format!("an-organisation-with-a-long-name/and-a-project-with-a-longer-one-{at}"));
    let (machine, _) = create(project, &Vec::from_iter(names), 1000).await;
    for repo in 0..repos {
        let found = Vec::from_iter((1..=5).map(|pr| {
            let title = format!("Mend what #{} broke, when the list is empty", pr + 1);
            let skip = Screening::Skip(SkipReason::NoTestChange.because("it changes no test"));
            (
                Candidate { pr, title, commits: None, about: None },
                if pr <= 3 { Screening::Try } else { skip },
            )
        }));
        let expansion = claim(&machine, Stage::Expand, JobId::expansion(repo)).await;
        let _ = expansion.record_candidates(&found, &Default::default()).await.unwrap();
        expansion.commit(&Outcome::Passed(None)).await.unwrap();
        let module = if repo % 3 == 0 { "rare" } else { "common" };
        let skip =
            SkipReason::BootstrapFailed.because(format!("/tmp/{repo}/a: no module {module}"));
        let endings =
            [Outcome::Skipped(skip, None), Outcome::Faulted(Fault::Permanent("an outage".into()))];
        for (ending, position) in endings.iter().zip(0..) {
            let id = JobId::pull_request(repo, position);
            claim(&machine, Stage::Source, id).await.commit(&Outcome::Passed(None)).await.unwrap();
            let lease = claim(&machine, Stage::Bootstrap, id).await;
            let cost = Usage { input_tokens: 1, output_tokens: 1, micro_usd: u64::from(repo + 1) };
            let _ = lease.record_reply("repair", Digest::of(""), cost).await.unwrap();
            lease.commit(ending).await.unwrap();
        }
    }
    user::hand_over(&project.path(""));
}

/// Pull requests from 1 to `all`. The first `tried` passed `source` with a log of 100 KB that hardly
/// compresses, and the rest were screened out.
#[tokio::main(flavor = "current_thread")]
pub async fn fill(project: &Project, all: u64, tried: u32) {
    let (machine, artifacts) = create(project, &["owner/name".into()], tried).await;
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = |length| String::from_iter((0..length).map(|_| random.alphanumeric()));
    let found = Vec::from_iter((1..=all).map(|pr| {
        let title = format!("Mend the handling of {} in {}", noise(12), noise(8));
        let screening = match pr {
            _ if pr <= tried.into() => Screening::Try,
            _ if pr % 4 == 0 => Screening::Skip(SkipReason::TooLarge.because("too many files")),
            _ => Screening::Skip(SkipReason::NoTestChange.because("it changes no test")),
        };
        (Candidate { pr, title, commits: None, about: None }, screening)
    }));
    let expansion = claim(&machine, Stage::Expand, JobId::expansion(0)).await;
    let _ = expansion.record_candidates(&found, &Default::default()).await.unwrap();
    expansion.commit(&Outcome::Passed(None)).await.unwrap();

    for position in 0..tried {
        let text = format!("start of {0}\n{1}\nend of {0}", position + 1, noise(100_000));
        let output = Output { value: Some(()), logs: vec![Log::new("a long log", text)] };
        let artifact = artifacts.put(NAME, &output).await.unwrap();
        let lease = claim(&machine, Stage::Source, JobId::pull_request(0, position)).await;
        lease.commit(&Outcome::Passed(Some(artifact))).await.unwrap();
    }
    user::hand_over(&project.path(""));
}
