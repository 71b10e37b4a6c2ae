//! Runs a task as Harbor would, from its files alone: untouched it must score 0, and solved 1.

use std::time::Duration;

use slipway_recipes::environment::is_outage;
use slipway_recipes::plan::WORKSPACE;
use slipway_recipes::task::config::RunConfig;
use slipway_recipes::task::verifier::{Grade, LOGS, TEST_SCRIPT};
use slipway_recipes::text::{some_of, tail};
use slipway_recipes::tree::{FileTree, is_plain_path, is_within};
use slipway_shared::fault::{Fault, Result};

use crate::outputs::Log;
use crate::sandbox::{Build, Exec, Exit, Image, Provider, Sandbox, Tenant, User};

/// An agent may take an hour, but a reference only copies files, and a sandbox's lifetime is money.
const LONGEST_SOLUTION: Duration = Duration::from_secs(600);

const REQUIRED: [&str; 6] = [
    "task.toml",
    "instruction.md",
    "environment/Dockerfile",
    "tests/Dockerfile",
    "tests/test.sh",
    "solution/solve.sh",
];

#[derive(Debug, Default)]
pub struct Trial {
    pub nop: Option<f64>,
    pub oracle: Option<f64>,
    /// What is wrong with the task. `None` means that it is sound.
    pub problem: Option<String>,
    pub logs: Vec<Log>,
}

enum Stop {
    Unsound(String),
    Fault(Fault),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

type Step<T> = std::result::Result<T, Stop>;

pub async fn run(provider: &dyn Provider, tenant: &Tenant, task: &FileTree) -> Result<Trial> {
    let mut trial = Trial::default();
    match trial.nop_and_oracle(provider, tenant, task).await {
        Ok(()) => Ok(trial),
        Err(Stop::Unsound(problem)) => Ok(Trial { problem: Some(problem), ..trial }),
        Err(Stop::Fault(fault)) => Err(fault),
    }
}

impl Trial {
    async fn nop_and_oracle(
        &mut self,
        provider: &dyn Provider,
        tenant: &Tenant,
        task: &FileTree,
    ) -> Step<()> {
        if let Some(missing) = REQUIRED.iter().find(|path| task.get(path).is_none()) {
            return Err(Stop::Unsound(format!("{missing} is missing")));
        }
        let config = RunConfig::parse(&task.text("task.toml").unwrap_or_default())
            .map_err(|problem| Stop::Unsound(format!("task.toml: {problem}")))?;
        let environment = self.image(provider, task, "environment").await?;
        let verifier = self.image(provider, task, "tests").await?;

        let solving = seconds(config.agent.timeout_sec).min(LONGEST_SOLUTION);
        let learner = tenant.start(&*environment, config.environment, solving).await?;
        let solve = async {
            let untouched = submission(&*learner, &config).await?;
            learner.put("/solution", &task.subtree("solution")).await?;
            let solved = learner.exec(script(User::Learner, "/solution/solve.sh", solving)).await?;
            self.logs.push(Log::new("solve.sh", solved.log()));
            Step::Ok([("nop", untouched), ("oracle", submission(&*learner, &config).await?)])
        };
        let submissions = learner.until(solve).await?;
        drop(learner);

        let mut grades = <[Grade; 2]>::default();
        for (grade, (name, files)) in grades.iter_mut().zip(submissions) {
            let sandbox = tenant
                .start(
                    &*verifier,
                    config.verifier.environment,
                    seconds(config.verifier.timeout_sec),
                )
                .await?;
            *grade = sandbox.until(self.grade(name, &*sandbox, &files, &config)).await?;
        }
        let [nop, oracle] = grades;
        (self.nop, self.oracle) = (nop.reward, oracle.reward);
        judge(task, &nop, &oracle).map_err(Stop::Unsound)
    }

    async fn image(
        &mut self,
        provider: &dyn Provider,
        task: &FileTree,
        folder: &str,
    ) -> Step<Box<dyn Image>> {
        match provider.ensure_task_image(&task.subtree(folder)).await? {
            Build::Ready(image) => Ok(image),
            Build::Failed(log) => {
                let problem = format!("{folder}/Dockerfile does not build: {}", tail(&log, 300));
                let is_ours = is_outage(&log);
                self.logs.push(Log::new(format!("building {folder}"), log));
                Err(if is_ours { Fault::Transient(problem).into() } else { Stop::Unsound(problem) })
            }
        }
    }

    async fn grade(
        &mut self,
        name: &str,
        sandbox: &dyn Sandbox,
        submission: &FileTree,
        config: &RunConfig,
    ) -> Step<Grade> {
        // Harbor empties each folder that it transfers, and leaves the logs open to all.
        let prepare = format!(
            r#"mkdir -p {LOGS} && chmod 777 {LOGS} && for root; do [ ! -d "$root" ] || find "$root" -mindepth 1 -delete; done"#
        );
        let roots = roots(config)?.into_iter();
        let roots = roots.filter(|root| submission.paths().any(|path| is_within(path, root)));
        let roots: Vec<String> = roots.map(|root| format!("{WORKSPACE}/{root}")).collect();
        let roots = roots.iter().map(String::as_str);
        let argv: Vec<&str> = ["sh", "-c", &prepare, "sh"].into_iter().chain(roots).collect();
        let prepared =
            sandbox.exec(Exec::new(User::Trusted, &argv, Duration::from_secs(300))).await?;
        if !prepared.succeeded() {
            return Err(
                Fault::Transient(format!("cannot prepare a verifier: {}", prepared.log())).into()
            );
        }
        sandbox.put(WORKSPACE, submission).await?;
        let ran = sandbox
            .exec(script(User::Trusted, TEST_SCRIPT, seconds(config.verifier.timeout_sec)))
            .await?;
        let grade = Grade::read(&sandbox.get(LOGS, &Grade::FILES).await?);
        if grade.details.as_ref().is_some_and(|details| details.full_disk) {
            return Err(Fault::Transient("the sandbox's disk is full".into()).into());
        }
        self.logs.push(Log::new(format!("test.sh, {name}"), ran.log()));
        // Harbor gives no reward to a verifier that it had to stop.
        Ok(if matches!(ran.exit, Exit::Code(_)) { grade } else { Grade::default() })
    }
}

fn seconds(given: f64) -> Duration {
    Duration::try_from_secs_f64(given.min(1e6)).unwrap_or_default()
}

/// Runs a script by its own `#!` line, whether or not a download kept its mode.
fn script(user: User, path: &str, timeout: Duration) -> Exec {
    Exec::new(user, &["sh", "-c", r#"[ -x "$0" ] || chmod +x "$0"; exec "$0""#, path], timeout)
}

async fn submission(learner: &dyn Sandbox, config: &RunConfig) -> Step<FileTree> {
    Ok(learner.get(WORKSPACE, &roots(config)?).await?)
}

/// The artifacts, relative to the workspace.
fn roots(config: &RunConfig) -> Step<Vec<&str>> {
    let roots = config.artifacts.iter().map(|path| match path.strip_prefix(WORKSPACE)? {
        "" => Some("."),
        below => below.strip_prefix('/').filter(|root| is_plain_path(root)),
    });
    roots.collect::<Option<Vec<_>>>().filter(|roots| !roots.is_empty()).ok_or_else(|| {
        Stop::Unsound(format!("task.toml: artifacts must name paths inside {WORKSPACE}"))
    })
}

fn judge(task: &FileTree, nop: &Grade, oracle: &Grade) -> std::result::Result<(), String> {
    let shown =
        |grade: &Grade| grade.reward.map_or("no reward".into(), |reward| reward.to_string());
    if nop.reward != Some(0.0) {
        return Err(format!("untouched, the task scores {}, not 0", shown(nop)));
    }
    if oracle.reward != Some(1.0) {
        let why = oracle.details.as_ref().map(|details| match some_of(details.not_passed.keys()) {
            tests if tests.is_empty() && !details.silent_canaries.is_empty() => {
                format!(" (canaries that did not fail: {})", some_of(&details.silent_canaries))
            }
            tests if tests.is_empty() => format!(" (its run ended as {})", details.ending),
            tests => format!(" (not passed: {tests})"),
        });
        return Err(format!(
            "solved, the task scores {}, not 1{}",
            shown(oracle),
            why.unwrap_or_default()
        ));
    }
    // The 0 must have the reason that the task claims, or the lists are wrong in a fresh sandbox.
    match (Grade::expected_to_fail(task), &nop.details) {
        (Some(expected), Some(details)) if !details.not_passed.keys().eq(&expected) => {
            Err(format!(
                "untouched, {} fail, not the fail-to-pass tests",
                some_of(details.not_passed.keys())
            ))
        }
        _ => Ok(()),
    }
}
