//! Runs the new tests on the new and the old source, and compares what they show.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::Utc;
use slipway_recipes::contrast::{
    Contrast, Cut, Side, ids_lost_later, ids_showing, in_a_rerun, strict, wide,
};
use slipway_recipes::digest::Digest;
use slipway_recipes::environment::Environment;
use slipway_recipes::plan::Step;
use slipway_recipes::report::{Ending, TestReport};
use slipway_recipes::rules::{Accept, TestScope};
use slipway_recipes::states::States;
use slipway_recipes::task::config::VERIFIER_OVERHEAD_SEC;
use slipway_recipes::task::verifier::{
    TEST_SCRIPT, TESTS, observer_files, read_observation, rebuild_sec,
};
use slipway_recipes::text::tail;
use slipway_recipes::verdict::SkipReason::{BootstrapFailed, UnhealthyHead};
use slipway_shared::fault::Fault;
use slipway_shared::machine::Revise;
use slipway_shared::mining::Source;
use slipway_shared::stage::Stage;

use crate::outputs::{Bootstrapped, Contrasted, FAIL_TO_PASS_LOG, PassedOver};
use crate::sandbox::{Exec, Exit, Sandbox, User};
use crate::work::{Attempt, Halt, Work, damaged};

const MAX_REPORT_BYTES: usize = 256 << 20;
/// More than any language has environments.
const MAX_ENVIRONMENT_ROUNDS: u32 = 6;

pub async fn run(work: &mut Work<'_>) -> Attempt<Digest> {
    // The first release went on to the next environment within this stage, and saved this first.
    if let Some(Contrasted::FellBack(passed_over)) = work.saved(Stage::Contrast).await? {
        return ask_for_another_environment(passed_over, work.lease.job.outputs[&Stage::Contrast]);
    }
    let source: Source = work.input(Stage::Source).await?;
    let bootstrapped: Bootstrapped = work.input(Stage::Bootstrap).await?;
    match contrast_in(work, &bootstrapped.environment, &source.states).await {
        Ok(contrast) => {
            log_lists(work, &contrast);
            let (bootstrapped, contrast) = (bootstrapped.into(), contrast.into());
            work.finish(Contrasted::Found { bootstrapped, contrast }).await
        }
        // These two may be the environment's fault.
        Err(Halt::Skip(skip)) if matches!(skip.reason, BootstrapFailed | UnhealthyHead) => {
            let Bootstrapped { environment, mut passed_over } = bootstrapped;
            let (label, layer) = (environment.label(), Some(environment.layer().key()));
            work.log(format!("{label} is given up"), &skip.detail);
            passed_over.push(PassedOver { label, layer, skip });
            let evidence = work.store(Some(Contrasted::FellBack(passed_over.clone()))).await?;
            ask_for_another_environment(passed_over, evidence)
        }
        Err(halt) => Err(halt),
    }
}

fn ask_for_another_environment(
    mut passed_over: Vec<PassedOver>,
    artifact: Digest,
) -> Attempt<Digest> {
    let evidence = passed_over.pop().ok_or_else(|| damaged("the environment that failed"))?.skip;
    let revise = Revise { to: Stage::Bootstrap, evidence, max_rounds: MAX_ENVIRONMENT_ROUNDS };
    Err(Halt::Revise(revise, artifact))
}

/// The stage's result, for those after it.
pub async fn found(work: &Work<'_>) -> Attempt<(Bootstrapped, Contrast)> {
    match work.input(Stage::Contrast).await? {
        Contrasted::Found { bootstrapped, contrast } => Ok((*bootstrapped, *contrast)),
        Contrasted::FellBack(_) => Err(damaged("a contrast").into()),
    }
}

fn log_lists(work: &mut Work, contrast: &Contrast) {
    work.log(FAIL_TO_PASS_LOG, contrast.fail_to_pass.join("\n"));
    if !contrast.left_out.is_empty() {
        let lines = contrast.left_out.iter().map(|(id, why)| format!("{why}: {id}\n"));
        work.log("left out", lines.collect::<String>());
    }
}

async fn contrast_in(
    work: &mut Work<'_>,
    environment: &Environment,
    states: &States,
) -> Attempt<Contrast> {
    let provider = work.provider().await?;
    let plan = environment.project(&states.start).then([Step::KeepPristine]);
    let image = work.built("installing the project", provider.ensure_image(&plan).await?)?;
    let (accept, reruns) = (work.campaign.rules.accept, work.campaign.rules.reruns);
    // One collection under a later clock; and under `wide`, two cuts and one more run of the new side.
    let runs = 2 * (reruns + 1) + if accept == Accept::Wide { 4 } else { 1 };
    let sandbox = work.start(&*image, run_timeout(work, states) * runs).await?;
    let mut observer = Observer { work, sandbox: &*sandbox, states, reruns };
    let compare = async {
        observer.choose_tests(None).await?;
        match accept {
            Accept::Strict => observer.compare_strictly().await,
            Accept::Wide => observer.compare_widely().await,
        }
    };
    sandbox.until(compare).await
}

fn run_timeout(work: &Work, states: &States) -> Duration {
    let tests = work.campaign.rules.profile.limits.timeout_sec;
    Duration::from_secs(rebuild_sec(states) + tests + VERIFIER_OVERHEAD_SEC)
}

struct Observer<'a, 'w> {
    work: &'a mut Work<'w>,
    sandbox: &'a dyn Sandbox,
    states: &'a States,
    reruns: u32,
}

impl Observer<'_, '_> {
    async fn compare_strictly(&mut self) -> Attempt<Contrast> {
        let new = self.run(Side::New, 0).await?;
        strict::check_run(Side::New, &new)?;
        self.repeat(Side::New, &new).await?;
        let old = self.run(Side::Old, 0).await?;
        if strict::check_run(Side::Old, &old).is_ok() {
            self.repeat(Side::Old, &old).await?;
        }
        let contrast = strict::compare(&old, &new, self.states)?;
        let is_suspect = strict::may_depend_on_date(&new, Utc::now().date_naive());
        strict::check_undated(&self.dated_ids(&new, is_suspect).await?)?;
        Ok(contrast)
    }

    async fn repeat(&mut self, side: Side, first: &TestReport) -> Attempt<()> {
        for seed in 1..=self.reruns {
            strict::check_rerun(side, first, &self.run(side, seed).await?)?;
        }
        Ok(())
    }

    async fn compare_widely(&mut self) -> Attempt<Contrast> {
        let (mut new, mut cut) = (self.run(Side::New, 0).await?, None);
        let may_cut = self.work.campaign.rules.test_scope == TestScope::Suite;
        for smaller in wide::cuts(self.states, &new).into_iter().filter(|_| may_cut) {
            self.work.log("the suite is cut to", smaller.targets.join("\n"));
            self.choose_tests(Some(&smaller)).await?;
            (new, cut) = (self.run(Side::New, 0).await?, Some(smaller));
            if new.ending == Ending::Finished {
                break;
            }
        }
        wide::check_run(Side::New, &new)?;
        let old = self.run(Side::Old, 0).await?;
        wide::check_run(Side::Old, &old)?;
        // An id that the old side cannot show must be seen twice on the new.
        let new_reruns = self.reruns.max(u32::from(!old.collection_errors.is_empty()));
        let new = self.with_reruns(Side::New, new, new_reruns).await?;
        let old = self.with_reruns(Side::Old, old, self.reruns).await?;
        let has_parameters = new[0].outcomes.keys().any(|id| id.contains('['));
        let dated = self.dated_ids(&new[0], has_parameters).await?;
        Ok(Contrast { cut, ..wide::compare(&old, &new, &dated, self.states)? })
    }

    async fn with_reruns(
        &mut self,
        side: Side,
        first: TestReport,
        count: u32,
    ) -> Attempt<Vec<TestReport>> {
        let mut runs = vec![first];
        for seed in 1..=count {
            let rerun = self.run(side, seed).await?;
            wide::check_run(side, &rerun).map_err(in_a_rerun)?;
            runs.push(rerun);
        }
        Ok(runs)
    }

    async fn dated_ids(
        &mut self,
        new: &TestReport,
        is_worth_a_run: bool,
    ) -> Attempt<BTreeSet<String>> {
        if !self.states.layout.language.has_later_clock() {
            return Ok(ids_showing(Utc::now().date_naive(), new));
        }
        if !is_worth_a_run {
            return Ok(BTreeSet::new());
        }
        let later = self.observe(Side::New, "--later", "collection under a later clock".into());
        Ok(ids_lost_later(new, &later.await?))
    }

    async fn choose_tests(&self, cut: Option<&Cut>) -> Attempt<()> {
        let files = observer_files(self.states, &self.work.campaign.rules, cut);
        Ok(self.sandbox.put(TESTS, &files).await?)
    }

    /// `seed` is that of Python's hashing. Grading uses 0, and reruns use others.
    async fn run(&mut self, side: Side, seed: u32) -> Attempt<TestReport> {
        let title = format!("run {} on the {side} source", seed + 1);
        self.observe(side, &format!("--seed={seed}"), title).await
    }

    async fn observe(&mut self, side: Side, option: &str, title: String) -> Attempt<TestReport> {
        let argv = [TEST_SCRIPT, &format!("--observe={side}"), option];
        let exec = Exec::new(User::Trusted, &argv, run_timeout(self.work, self.states));
        let ran = self.sandbox.exec(Exec { max_output_bytes: MAX_REPORT_BYTES, ..exec }).await?;
        let ended = |ending| TestReport {
            ending,
            output: format!("the tests {}", ran.exit),
            ..TestReport::default()
        };
        let report = match ran.exit {
            Exit::TimedOut => ended(Ending::TimedOut),
            Exit::OutOfMemory => ended(Ending::OutOfMemory),
            Exit::TooManyProcesses => ended(Ending::Aborted),
            Exit::Code(_) => read_observation(&ran.stdout).ok_or_else(|| {
                Fault::Transient(format!("the test runner broke: {}", tail(&ran.log(), 500)))
            })?,
        };
        if report.full_disk {
            return Err(Fault::Transient("the sandbox's disk is full".into()).into());
        }
        self.work.log(title, &report.output);
        Ok(report)
    }
}
