//! The stages on a real ledger and a real repository, with a sandbox that only answers from a script.

mod trouble;

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::TryStreamExt;
use serde_json::json;
use slipway_recipes::author::Prompt;
use slipway_recipes::plan::BuildPlan;
use slipway_recipes::toolchain::PINS_FILE;
use slipway_recipes::tree::{File, FileTree};
use slipway_recipes::vocabulary::{Outcome as Test, SkipReason, TestReport};
use slipway_shared::campaign_file::Draft;
use slipway_shared::data::{JobId, Message, SandboxKind, Settings, Stage};
use slipway_shared::queue::broker::MemoryBroker;
use slipway_shared::queue::machine::{Claim, Job, Lease, Machine, Outcome, Reuse, Status};
use slipway_shared::storage::artifacts::Artifacts;
use slipway_shared::storage::ledger::SqliteLedger;
use slipway_shared::storage::objects::BlobStore;
use slipway_shared::support::fault::{Fault, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::model::Reply;
use crate::sandbox::{Build, Exec, Exit, Image, Provider, Ran, Sandbox, StartOptions};
use crate::work::Work;
use crate::work::context::Context;
use crate::work::model_service::ModelService;
use crate::work::outputs::{Authored, Contrasted};

const RUN_ID: &str = "stages";
const TEST: &str = "tests/test_calc.py::test_three";
/// The days as of which the two environments are resolved.
const THEN: &str = "2026-07-01";
const TODAY: &str = "2026-12-01";

/// What goes wrong in the environment of a day.
#[derive(Clone, Copy, PartialEq)]
enum Trouble {
    DoesNotResolve,
    TestsFail,
    FullDisk,
}

#[derive(Clone, Default)]
struct Scripted {
    troubles: Vec<(&'static str, Trouble)>,
    /// The environment that this image or sandbox is of.
    day: &'static str,
    resolutions: Arc<Mutex<Vec<&'static str>>>,
}

impl Scripted {
    fn has(&self, trouble: Trouble) -> bool {
        self.troubles.contains(&(self.day, trouble))
    }
}

#[async_trait]
impl Provider for Scripted {
    async fn check(&self, _: Option<&str>) -> Result<()> {
        Ok(())
    }

    async fn ensure_image(&self, plan: &BuildPlan) -> Result<Build> {
        if let Some(answer) = crate::sandbox::blame::healthy_answer(plan) {
            return Ok(Build::Failed(answer));
        }
        let plan = format!("{plan:?}");
        let is_then = plan.contains(THEN) || plan.contains(&THEN.replace('-', "."));
        let image = Self { day: if is_then { THEN } else { TODAY }, ..self.clone() };
        if plan.contains(PINS_FILE) {
            self.resolutions.lock().unwrap().push(image.day);
        }
        Ok(match image.has(Trouble::DoesNotResolve) {
            true => Build::Failed("no solution found".into()),
            false => Build::Ready(Box::new(image)),
        })
    }

    async fn ensure_task_image(&self, _: &FileTree) -> Result<Build> {
        Ok(Build::Failed("a step exited with status 1".into()))
    }

    fn builds_dockerfiles(&self) -> bool {
        false
    }
}

#[async_trait]
impl Image for Scripted {
    async fn start(&self, _: &StartOptions) -> Result<Box<dyn Sandbox>> {
        Ok(Box::new(self.clone()))
    }
}

#[async_trait]
impl Sandbox for Scripted {
    async fn exec(&self, exec: Exec) -> Result<Ran> {
        let passes = String::from_utf8_lossy(&exec.stdin).contains(r#""side":"new""#)
            && !self.has(Trouble::TestsFail);
        let report = TestReport {
            outcomes: [(TEST.into(), if passes { Test::Passed } else { Test::Failed })].into(),
            messages: [(TEST.into(), format!("it fails as of {}", self.day))].into(),
            canaries: ["canary".into()].into(),
            full_disk: self.has(Trouble::FullDisk),
            ..TestReport::default()
        };
        Ok(Ran {
            exit: Exit::Code(0),
            stdout: json!(report).to_string().into(),
            stderr: Vec::new(),
        })
    }

    async fn get(&self, _: &str, _: &[&str]) -> Result<FileTree> {
        let pins = format!("pytest=={}", self.day.replace('-', "."));
        Ok([(PINS_FILE.to_owned(), File::regular(pins))].into_iter().collect())
    }
}

/// A campaign of two pull requests that are both due for `source`.
struct Bench {
    context: Context,
    sandbox: Scripted,
    _folder: tempfile::TempDir,
}

impl Bench {
    async fn new(troubles: &[(&'static str, Trouble)], keys: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let script = "git init -q repo && cd repo && mkdir calc tests && touch calc/__init__.py
            commit() { git add -A && git -c user.name=Tests -c user.email=t@example.invalid commit -qm \"$1\"; }
            printf 'def double(n):\\n    return n\\n' >calc/core.py && commit Start
            for n in 1 2; do
                printf 'def double(n):\\n    return n * %s\\n' $n >calc/core.py
                printf 'def test_three():\\n    assert %s\\n' $n >tests/test_calc.py
                commit \"Doubling gives the wrong result for most numbers (#$n)\"
            done";
        let mut git = Command::new("sh");
        git.args(["-ec", script]).current_dir(&folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
        assert!(git.env("GIT_COMMITTER_DATE", "2026-06-01T00:00:00Z").status().unwrap().success());

        let (mut draft, settings) = (Draft::default(), Settings::default());
        let fixed = [
            ("source.repo", "repo"),
            ("execution.run_id", RUN_ID),
            ("pipeline.options.dependency_cutoff", TODAY),
            ("pipeline.options.decoys", "none"),
            ("pipeline.options.examples", "false"),
        ];
        fixed.iter().chain(keys).for_each(|(key, value)| draft.set(key, value));
        let mut campaign = draft.check(folder.path(), &settings).unwrap().campaign;
        campaign.default_image = Some("python:3.12-slim".into());

        // Its clock runs ahead, so that a job which was deferred is due at once.
        let ticks = AtomicUsize::new(0);
        let ledger = SqliteLedger::in_memory(move || ticks.fetch_add(1000, SeqCst) as i64);
        let broker = Arc::new(MemoryBroker::default());
        let machine = Machine::new(Arc::new(ledger.unwrap()), broker, settings.timing());
        let artifacts = Artifacts(BlobStore::in_folder(&folder.path().join("artifacts")).unwrap());
        let definition = artifacts.put(RUN_ID, &campaign).await.unwrap();
        machine.create(&campaign, definition, Some(2), Reuse::Nothing).await.unwrap();
        let context = Context::new(machine.clone(), artifacts, settings).unwrap();
        let sandbox = Scripted { troubles: troubles.into(), ..Scripted::default() };
        context.use_provider(SandboxKind::Local, Arc::new(sandbox.clone()));

        let bench = Self { context, sandbox, _folder: folder };
        machine.scheduler(RUN_ID).dispatch().await.unwrap();
        bench.step(JobId::expansion(0)).await;
        machine.scheduler(RUN_ID).dispatch().await.unwrap();
        bench
    }

    async fn job(&self, id: JobId) -> Job {
        let jobs: Vec<_> = self.context.machine.jobs_of(RUN_ID, 0).try_collect().await.unwrap();
        jobs.into_iter().find(|(other, _)| *other == id).unwrap().1
    }

    async fn claim(&self, id: JobId) -> Box<Lease> {
        let message = Message::new(RUN_ID, self.job(id).await.stage, id);
        match self.context.machine.claim(&message).await.unwrap() {
            Claim::Granted(lease) => lease,
            Claim::Nothing => panic!("it is not due"),
        }
    }

    async fn step(&self, id: JobId) -> Outcome {
        let lease = self.claim(id).await;
        let outcome = super::run(&self.context, &lease).await.unwrap_or_else(Outcome::Faulted);
        lease.commit(&outcome).await.unwrap();
        outcome
    }

    /// Runs a pull request until it reaches `stage` or ends. Also gives the stages that it ran.
    async fn advance(&self, position: u32, stage: Stage) -> (Job, String) {
        let (id, mut ran) = (JobId::pull_request(0, position), Vec::new());
        loop {
            match self.job(id).await {
                job if job.stage == stage || job.status.has_ended() => return (job, ran.join(" ")),
                job => ran.push(job.stage.to_string()),
            }
            self.step(id).await;
        }
    }

    async fn result<T: serde::de::DeserializeOwned + Send + 'static>(
        &self,
        job: &Job,
        stage: Stage,
    ) -> T {
        self.context.output(RUN_ID, job, stage).await.unwrap().value.unwrap()
    }

    /// The environment that the contrast was found in, and why those before it were given up.
    async fn environments(&self, job: &Job) -> (String, Vec<SkipReason>) {
        let Contrasted::Found { bootstrapped, contrast } = self.result(job, Stage::Contrast).await
        else {
            panic!("no contrast was found");
        };
        assert_eq!(contrast.fail_to_pass, [TEST]);
        let reasons = bootstrapped.passed_over.iter().map(|passed| passed.skip.reason);
        (bootstrapped.environment.as_of.unwrap().to_string(), reasons.collect())
    }
}

#[tokio::test]
async fn pull_requests_share_the_layer_of_their_time() {
    let bench = Bench::new(&[], &[]).await;
    for position in [0, 1] {
        let (job, ran) = bench.advance(position, Stage::Verify).await;
        assert_eq!(ran, "source bootstrap contrast author");
        assert_eq!(bench.environments(&job).await, (THEN.into(), Vec::new()));
        let Authored::Written(instruction) = bench.result(&job, Stage::Author).await else {
            panic!("nothing was written");
        };
        assert!(instruction.text.starts_with("# Doubling gives the wrong result"));
    }
    assert_eq!(*bench.sandbox.resolutions.lock().unwrap(), [THEN]);
}

#[tokio::test]
async fn an_environment_that_does_not_resolve_is_passed_over_without_a_round() {
    let bench = Bench::new(&[(THEN, Trouble::DoesNotResolve)], &[]).await;
    let (job, ran) = bench.advance(0, Stage::Author).await;
    assert_eq!(ran, "source bootstrap contrast");
    assert_eq!(bench.environments(&job).await, (TODAY.into(), vec![SkipReason::BootstrapFailed]));
}

#[tokio::test]
async fn tests_that_fail_on_the_new_side_send_the_job_back_for_another_environment() {
    let bench = Bench::new(&[(THEN, Trouble::TestsFail)], &[]).await;
    let (job, ran) = bench.advance(0, Stage::Author).await;
    assert_eq!(ran, "source bootstrap contrast bootstrap contrast");
    assert_eq!(bench.environments(&job).await, (TODAY.into(), vec![SkipReason::UnhealthyHead]));
}

#[tokio::test]
async fn with_no_environment_left_the_skip_is_that_of_one_in_which_tests_ran() {
    let troubles = [(THEN, Trouble::TestsFail), (TODAY, Trouble::DoesNotResolve)];
    let (job, _) = Bench::new(&troubles, &[]).await.advance(0, Stage::Author).await;
    let Status::Skipped(skip) = job.status else { panic!("{job:?}") };
    assert_eq!((job.stage, skip.reason), (Stage::Contrast, SkipReason::UnhealthyHead));
}

#[tokio::test]
async fn a_full_disk_is_a_fault_and_no_verdict() {
    let bench = Bench::new(&[(THEN, Trouble::FullDisk)], &[]).await;
    bench.advance(0, Stage::Contrast).await;
    let outcome = bench.step(JobId::pull_request(0, 0)).await;
    assert!(matches!(outcome, Outcome::Faulted(Fault::Transient(_))), "{outcome:?}");
}

#[tokio::test]
async fn a_task_that_does_not_build_is_not_verified() {
    let (job, _) = Bench::new(&[], &[]).await.advance(0, Stage::Export).await;
    assert!(matches!(job.status, Status::Skipped(skip) if skip.reason == SkipReason::VerifyFailed));
}

/// Answers each request with its own number, for 10 tokens in and 1 out. Gives its URL.
async fn counting_model() -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(async move {
        for number in 1.. {
            let (mut stream, _) = listener.accept().await.unwrap();
            let body = json!({
                "choices": [{"message": {"content": number.to_string()}}],
                "usage": {"prompt_tokens": 10, "completion_tokens": 1},
            });
            let mut request = Vec::new();
            while !request.ends_with(b"}") {
                stream.read_buf(&mut request).await.unwrap();
            }
            stream.write_all(format!("HTTP/1.0 200 OK\r\n\r\n{body}").as_bytes()).await.unwrap();
        }
    });
    url
}

#[tokio::test]
async fn any_stage_can_ask_a_model_and_pays_once_for_each_question() {
    let url = counting_model().await;
    let llm = [("llm.provider", "openai"), ("llm.model", "counter"), ("llm.endpoint", &url)];
    let (bench, id) = (Bench::new(&[], &llm).await, JobId::pull_request(0, 0));
    let ask = async |names: &[&str], then: Outcome| {
        let lease = bench.claim(id).await;
        let campaign = bench.context.campaign(RUN_ID, lease.record.definition).await.unwrap();
        let mut work = Work::new(&bench.context, &lease, campaign);
        let mut model = ModelService::of(&mut work).unwrap().unwrap();
        let prompt = |_| Prompt { system: String::new(), user: String::new(), schema: json!({}) };
        let mut replies = String::new();
        for name in names {
            let Ok(Reply::Complete(reply)) = model.ask(name, prompt).await else {
                panic!("{name}")
            };
            replies += &reply;
        }
        lease.commit(&then).await.unwrap();
        replies
    };
    assert_eq!(ask(&["a"], Outcome::Deferred(Default::default())).await, "1");
    assert_eq!(ask(&["a", "b"], Outcome::Passed(None)).await, "12");
    assert_eq!(ask(&["a"], Outcome::Passed(None)).await, "3", "another stage's question is new");
    let usage = bench.context.machine.progress(RUN_ID).await.unwrap().usage();
    assert_eq!((usage.input_tokens, usage.output_tokens), (30, 3));
}
