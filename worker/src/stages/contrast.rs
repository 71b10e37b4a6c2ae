//! Runs the new tests on the new and the old source, and compares what they show.

use std::time::Duration;

use chrono::Utc;
use slipway_recipes::contrast::{
    Contrast, Side, check_later_ids, check_rerun, check_run, compare, may_depend_on_date,
};
use slipway_recipes::digest::Digest;
use slipway_recipes::plan::Step;
use slipway_recipes::python::environment::Environment;
use slipway_recipes::report::{Ending, TestReport};
use slipway_recipes::states::States;
use slipway_recipes::task::config::VERIFIER_OVERHEAD_SEC;
use slipway_recipes::task::verifier::{TEST_SCRIPT, TESTS, observer_files, read_observation};
use slipway_recipes::text::tail;
use slipway_shared::fault::Fault;
use slipway_shared::mining::Source;
use slipway_shared::stage::Stage;

use super::{Attempt, Work};
use crate::sandbox::{Exec, Exit, Sandbox, User};

const MAX_REPORT_BYTES: usize = 256 << 20;

pub async fn run(work: &mut Work<'_>) -> Attempt<Digest> {
    let provider = work.provider().await?;
    let states = work.input::<Source>(Stage::Source).await?.states;
    let environment: Environment = work.input(Stage::Bootstrap).await?;
    let plan = environment.project(&states.start).then([Step::KeepPristine]);
    let image = work.built("installing the project", provider.ensure_image(&plan).await?)?;
    let runs = 2 * (work.campaign.rules.reruns + 1) + 1;
    let sandbox = work.start(&*image, run_timeout(work) * runs).await?;
    let contrast = sandbox.until(compare_sides(work, &*sandbox, &states)).await?;
    work.log("fail to pass", contrast.fail_to_pass.join("\n"));
    work.finish(contrast).await
}

fn run_timeout(work: &Work) -> Duration {
    Duration::from_secs(work.campaign.rules.profile.limits.timeout_sec + VERIFIER_OVERHEAD_SEC)
}

async fn compare_sides(
    work: &mut Work<'_>,
    sandbox: &dyn Sandbox,
    states: &States,
) -> Attempt<Contrast> {
    sandbox.put(TESTS, &observer_files(states, &work.campaign.rules)).await?;
    let new = observe(work, sandbox, Side::New, Run::Seeded(0)).await?;
    check_run(Side::New, &new)?;
    rerun(work, sandbox, Side::New, &new).await?;
    let old = observe(work, sandbox, Side::Old, Run::Seeded(0)).await?;
    if check_run(Side::Old, &old).is_ok() {
        rerun(work, sandbox, Side::Old, &old).await?;
    }
    let contrast = compare(&old, &new, &states.layout)?;
    if may_depend_on_date(&new, Utc::now().date_naive()) {
        check_later_ids(&new, &observe(work, sandbox, Side::New, Run::CollectLater).await?)?;
    }
    Ok(contrast)
}

#[derive(Clone, Copy)]
enum Run {
    /// The seed of Python's hashing. Grading uses 0, and reruns use others.
    Seeded(u32),
    CollectLater,
}

async fn rerun(
    work: &mut Work<'_>,
    sandbox: &dyn Sandbox,
    side: Side,
    first: &TestReport,
) -> Attempt<()> {
    for seed in 1..=work.campaign.rules.reruns {
        check_rerun(side, first, &observe(work, sandbox, side, Run::Seeded(seed)).await?)?;
    }
    Ok(())
}

async fn observe(
    work: &mut Work<'_>,
    sandbox: &dyn Sandbox,
    side: Side,
    run: Run,
) -> Attempt<TestReport> {
    let (option, title) = match run {
        Run::Seeded(seed) => {
            (format!("--seed={seed}"), format!("run {} on the {side} source", seed + 1))
        }
        Run::CollectLater => ("--later".into(), "collection under a later clock".into()),
    };
    let timeout = run_timeout(work);
    let exec =
        Exec::new(User::Trusted, &[TEST_SCRIPT, &format!("--observe={side}"), &option], timeout);
    let ran = sandbox.exec(Exec { max_output_bytes: MAX_REPORT_BYTES, ..exec }).await?;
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
    work.log(title, &report.output);
    Ok(report)
}
