//! Jobs that must wait, and jobs whose artifacts are lost.

use slipway_recipes::digest::Digest;
use slipway_recipes::repair::{Repairer, Repairs};
use slipway_recipes::vocabulary::{Recipe, Rules};
use slipway_shared::repos::mining::Source;

use super::*;

fn first() -> JobId {
    JobId::pull_request(0, 0)
}

impl Bench {
    fn lose(&self, artifact: Digest) {
        let path = self._folder.path().join(format!("artifacts/{RUN_ID}/{artifact}"));
        std::fs::remove_file(path).unwrap();
    }

    /// Without its trees, a job that loaded them would fault.
    async fn assert_waits_without_its_trees(&self, job: &Job) {
        self.lose(job.outputs[&Stage::Source]);
        let outcome = self.step(first()).await;
        assert!(matches!(outcome, Outcome::Deferred(_)), "{outcome:?}");
    }
}

#[tokio::test]
async fn a_job_that_waits_for_a_layer_loads_its_trees_once() {
    let bench = Bench::new(&[], &[]).await;
    let (job, _) = bench.advance(0, Stage::Bootstrap).await;
    let Source { states, committed, .. } = bench.result(&job, Stage::Source).await;
    let (default_image, cutoff) = ("python:3.12-slim", TODAY.parse().unwrap());
    let origin = slipway_recipes::toolchain::Origin {
        default_image,
        cutoff,
        committed,
        tag: None,
        test_scope: slipway_recipes::vocabulary::TestScope::Suite,
    };
    let key = Repairer::new(&states, &Rules::defaults(Recipe::SweNext), origin)
        .resolution(&Repairs::default())
        .key;
    let limits = bench.context.machine.limits();
    let _builder = limits.try_permit(format!("{RUN_ID}:layer:{key}"), 1).await.unwrap();
    assert!(matches!(bench.step(first()).await, Outcome::Deferred(_)));
    bench.assert_waits_without_its_trees(&job).await;
}

#[tokio::test]
async fn a_job_that_waits_for_a_sandbox_loads_no_trees() {
    for stage in [Stage::Contrast, Stage::Verify] {
        let mut bench = Bench::new(&[], &[]).await;
        let (job, _) = bench.advance(0, stage).await;
        bench.context.offered.clear();
        bench.assert_waits_without_its_trees(&job).await;
    }
}

#[tokio::test]
async fn a_job_that_waits_for_a_model_loads_no_trees() {
    let url = counting_model().await;
    let llm = [
        ("llm.provider", "openai"),
        ("llm.model", "counter"),
        ("llm.endpoint", &url),
        ("llm.max_concurrent", "1"),
    ];
    let bench = Bench::new(&[], &llm).await;
    let (job, _) = bench.advance(0, Stage::Author).await;
    let _other = bench.context.machine.limits().try_permit(format!("{RUN_ID}:author"), 1).await;
    bench.assert_waits_without_its_trees(&job).await;
}

#[tokio::test]
async fn a_retry_starts_at_the_stage_whose_artifact_is_lost() {
    let bench = Bench::new(&[], &[]).await;
    let (job, _) = bench.advance(0, Stage::Author).await;
    bench.lose(job.outputs[&Stage::Contrast]);
    // Their waits would outlast the test.
    let mut lease = bench.claim(first()).await;
    lease.job.attempts = bench.context.machine.timing().max_attempts - 1;
    let fault = crate::stages::run(&bench.context, &lease).await.unwrap_err();
    lease.commit(&Outcome::Faulted(fault)).await.unwrap();

    assert_eq!(bench.context.machine.control(RUN_ID).retry().await, Ok(1));
    bench.context.machine.scheduler(RUN_ID).dispatch().await.unwrap();
    assert_eq!(bench.advance(0, Stage::Verify).await.1, "contrast author");
}

#[tokio::test]
async fn a_campaign_that_is_itself_lost_can_still_be_cancelled() {
    let bench = Bench::new(&[], &[]).await;
    let machine = &bench.context.machine;
    bench.lose(machine.campaign(RUN_ID).await.unwrap().unwrap().definition);
    machine.control(RUN_ID).cancel().await.unwrap();
    let finish = Message::new(RUN_ID, Stage::Finish, JobId::CAMPAIGN);
    let Ok(Claim::Granted(mut lease)) = machine.claim(&finish).await else { panic!("not due") };
    lease.job.attempts = machine.timing().max_attempts - 1;
    let artifacts = bench.context.artifacts.clone();
    let uncached = Context::new(machine.clone(), artifacts, Settings::default()).unwrap();
    let fault = crate::stages::run(&uncached, &lease).await.unwrap_err();
    lease.commit(&Outcome::Faulted(fault)).await.unwrap();
    machine.scheduler(RUN_ID).dispatch().await.unwrap();
    assert_eq!(machine.campaign(RUN_ID).await.unwrap().unwrap().state(), "cancelled");
}
