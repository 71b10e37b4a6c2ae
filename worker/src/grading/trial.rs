//! Runs a task as Harbor would, from its files alone: untouched it must score 0, and solved 1.

use std::time::Duration;

use slipway_recipes::plan::WORKSPACE;
use slipway_recipes::task::config::RunConfig;
use slipway_recipes::task::grade::Grade;
use slipway_recipes::task::images::{Images, context_of};
use slipway_recipes::task::problem_statement;
use slipway_recipes::task::verifier::{LOGS, TEST_SCRIPT, language_of};
use slipway_recipes::text::{some_of, tail};
use slipway_recipes::tree::{FileTree, is_plain_path, is_within};
use slipway_shared::support::fault::Fault;

use crate::sandbox::{Build, Exec, Exit, Image, Provider, Ran, Sandbox, Tenant, User, blame};
use slipway_shared::data::Log;

/// The time allowed for `solve.sh`. An agent may need an hour, but the reference only copies files,
/// and providers charge for a sandbox's lifetime.
const MAX_SOLUTION_TIME: Duration = Duration::from_secs(600);

pub(crate) const REQUIRED_FILES: [&str; 6] = [
    "task.toml",
    "instruction.md",
    "environment/Dockerfile",
    "tests/Dockerfile",
    "tests/test.sh",
    "solution/solve.sh",
];

/// Why a trial ended early: the task is at fault, or our infrastructure is.
pub enum Stop {
    Unsound(String),
    Fault(Fault),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

pub(crate) type OrStop<T> = std::result::Result<T, Stop>;

/// A task that is ready to grade submissions: its learner and verifier images are built.
pub(crate) struct Bench {
    pub tenant: Tenant,
    pub config: RunConfig,
    pub environment: Box<dyn Image>,
    verifier: Box<dyn Image>,
    solution: FileTree,
    /// Then a sandbox has only one user, so the tests can kill their verifier.
    pub is_on_this_machine: bool,
}

pub(crate) struct VerifierRun {
    pub grade: Grade,
    pub ran: Ran,
    /// The files of the reward.
    pub logs: FileTree,
}

/// Changes to one run of the verifier, such as a later clock. The default is a plain run.
#[derive(Clone, Copy, Default)]
pub(crate) struct Twist<'a> {
    /// A shell script to run before the verifier, and its standard input.
    pub prepare: Option<(&'a str, &'a str)>,
    /// A command prefix for the verifier's script, such as `env NAME=value`.
    pub wrapper: &'a str,
}

impl Bench {
    pub async fn new(
        provider: &dyn Provider,
        tenant: &Tenant,
        task: &FileTree,
        logs: &mut Vec<Log>,
    ) -> OrStop<Self> {
        let config = config_of(task)?;
        let contexts = contexts(provider, task);
        let environment = image(provider, task, "environment", &contexts[0], logs).await?;
        let verifier = image(provider, task, "tests", &contexts[1], logs).await?;
        let (solution, is_on_this_machine) =
            (task.subtree("solution"), !provider.builds_dockerfiles());
        Ok(Self {
            tenant: tenant.clone(),
            config,
            environment,
            verifier,
            solution,
            is_on_this_machine,
        })
    }

    /// Two submissions: the untouched source, and the source after the reference solution has run.
    pub(crate) async fn submissions(&self, logs: &mut Vec<Log>) -> OrStop<[FileTree; 2]> {
        let solving = seconds(self.config.agent.timeout_sec).min(MAX_SOLUTION_TIME);
        let learner =
            self.tenant.start(&*self.environment, self.config.environment, solving).await?;
        let solve = async {
            let untouched = submission(&*learner, &self.config).await?;
            learner.put("/solution", &self.solution).await?;
            let solved =
                learner.exec(script(User::Learner, "", "/solution/solve.sh", solving)).await?;
            logs.push(Log::new("solve.sh", solved.log()));
            OrStop::Ok([untouched, submission(&*learner, &self.config).await?])
        };
        learner.until(solve).await
    }

    pub(crate) async fn nop_and_oracle(
        &self,
        submissions: &[FileTree; 2],
        logs: &mut Vec<Log>,
    ) -> OrStop<[Grade; 2]> {
        let mut grades = <[Grade; 2]>::default();
        for ((grade, files), name) in grades.iter_mut().zip(submissions).zip(["nop", "oracle"]) {
            let log;
            (*grade, log) = self.grade(files, Twist::default()).await?;
            logs.push(Log::new(format!("test.sh, {name}"), log));
        }
        Ok(grades)
    }

    /// Grades a submission in a fresh sandbox. Returns the grade and the verifier's output.
    pub async fn grade(&self, submission: &FileTree, twist: Twist<'_>) -> OrStop<(Grade, String)> {
        self.run_verifier(submission, twist).await.map(|run| (run.grade, run.ran.log()))
    }

    pub async fn run_verifier(
        &self,
        submission: &FileTree,
        twist: Twist<'_>,
    ) -> OrStop<VerifierRun> {
        let (phase, timeout) = (&self.config.verifier, seconds(self.config.verifier.timeout_sec));
        let sandbox = self.tenant.start(&*self.verifier, phase.environment, timeout).await?;
        let grade = async {
            self.transfer(&*sandbox, submission, twist).await?;
            let ran =
                sandbox.exec(script(User::Trusted, twist.wrapper, TEST_SCRIPT, timeout)).await?;
            let logs = sandbox.get(LOGS, &Grade::FILES).await?;
            let grade = Grade::read(&logs);
            if grade.details.as_ref().is_some_and(|details| details.full_disk) {
                return Err(Fault::Transient("the sandbox's disk is full".into()).into());
            }
            let grade = match ran.exit {
                Exit::Code(129..) if self.is_on_this_machine && grade.reward.is_none() => {
                    Grade::tampered("the tests killed the verifier")
                }
                Exit::Code(_) => grade,
                // Harbor gives no reward to a verifier that it had to stop.
                _ => Grade::default(),
            };
            Ok(VerifierRun { grade, ran, logs })
        };
        sandbox.until(grade).await
    }

    /// Copies the submission in as Harbor does: each transferred folder is emptied first, and the
    /// log folder is writable by everyone.
    async fn transfer(
        &self,
        sandbox: &dyn Sandbox,
        submission: &FileTree,
        twist: Twist<'_>,
    ) -> OrStop<()> {
        let (more, input) = twist.prepare.unwrap_or(("true", ""));
        let prepare = format!(
            r#"mkdir -p {LOGS} && chmod 777 {LOGS} && for root; do [ ! -d "$root" ] || find "$root" -mindepth 1 -delete; done && {more}"#
        );
        let roots = roots(&self.config)?.into_iter();
        let roots = roots.filter(|root| submission.paths().any(|path| is_within(path, root)));
        let roots: Vec<String> = roots.map(|root| format!("{WORKSPACE}/{root}")).collect();
        let argv: Vec<&str> = ["sh", "-c", &prepare, "sh"]
            .into_iter()
            .chain(roots.iter().map(String::as_str))
            .collect();
        let exec = Exec::new(User::Trusted, &argv, Duration::from_secs(300));
        let prepared = sandbox.exec(Exec { stdin: input.into(), ..exec }).await?;
        if !prepared.succeeded() {
            return Err(
                Fault::Transient(format!("cannot prepare a verifier: {}", prepared.log())).into()
            );
        }
        Ok(sandbox.put(WORKSPACE, submission).await?)
    }
}

pub(crate) fn config_of(task: &FileTree) -> OrStop<RunConfig> {
    if let Some(missing) = REQUIRED_FILES.iter().find(|path| task.get(path).is_none()) {
        return Err(Stop::Unsound(format!("{missing} is missing")));
    }
    if let Some(empty) =
        REQUIRED_FILES.iter().find(|path| task.text(path).is_some_and(|text| is_blank(&text)))
    {
        return Err(Stop::Unsound(format!("{empty} is empty")));
    }
    if is_blank(&problem_statement(task)) {
        return Err(Stop::Unsound("instruction.md asks for nothing".into()));
    }
    RunConfig::parse(&task.text("task.toml").unwrap_or_default())
        .map_err(|problem| Stop::Unsound(format!("task.toml: {problem}")))
}

/// A power cut may leave a file full of zeros.
fn is_blank(text: &str) -> bool {
    text.chars().all(|c| c.is_whitespace() || c == '\0')
}

/// Builds `context`, which is the task's folder `name` or a part of it.
pub(crate) async fn image(
    provider: &dyn Provider,
    task: &FileTree,
    name: &str,
    context: &FileTree,
    logs: &mut Vec<Log>,
) -> OrStop<Box<dyn Image>> {
    match blame::build_task(provider, context, language_of(task)).await? {
        Build::Ready(image) => Ok(image),
        Build::Failed(log) | Build::Lacking { log, .. } => {
            let problem = format!("{name}/Dockerfile does not build: {}", tail(&log, 300));
            logs.push(Log::new(format!("building {name}"), log));
            Err(Stop::Unsound(problem))
        }
    }
}

/// What to build for the learner, and for the verifier. As in Harbor, an image that the task names
/// goes before its Dockerfile.
pub(crate) fn contexts(provider: &dyn Provider, task: &FileTree) -> [FileTree; 2] {
    match Images::named_by(task).filter(|_| provider.builds_dockerfiles()) {
        Some(named) => [named.environment, named.verifier].map(|name| context_of(&name)),
        None => ["environment", "tests"].map(|folder| task.subtree(folder)),
    }
}

fn seconds(given: f64) -> Duration {
    Duration::try_from_secs_f64(given.min(1e6)).unwrap_or_default()
}

/// Runs a script by its own `#!` line, even if a download lost its executable bit.
fn script(user: User, wrapper: &str, path: &str, timeout: Duration) -> Exec {
    let command = format!(r#"[ -x "$0" ] || chmod +x "$0"; exec {wrapper} "$0""#);
    Exec::new(user, &["sh", "-c", &command, path], timeout)
}

async fn submission(learner: &dyn Sandbox, config: &RunConfig) -> OrStop<FileTree> {
    Ok(without_history(learner.get(WORKSPACE, &roots(config)?).await?))
}

/// The verifier would drop the workspace's repository.
pub(crate) fn without_history(mut files: FileTree) -> FileTree {
    files.retain(|path| !is_within(path, ".git"));
    files
}

/// The folders that make up a submission (`artifacts` in `task.toml`), relative to the workspace.
pub(crate) fn roots(config: &RunConfig) -> OrStop<Vec<&str>> {
    let roots = config.artifacts.iter().map(|path| match path.strip_prefix(WORKSPACE)? {
        "" => Some("."),
        below => below.strip_prefix('/').filter(|root| is_plain_path(root)),
    });
    roots.collect::<Option<Vec<_>>>().filter(|roots| !roots.is_empty()).ok_or_else(|| {
        Stop::Unsound(format!("task.toml: artifacts must name paths inside {WORKSPACE}"))
    })
}

pub(crate) fn judge(
    task: &FileTree,
    nop: &Grade,
    oracle: &Grade,
) -> std::result::Result<(), String> {
    if nop.reward != Some(0.0) {
        return Err(format!("untouched, the task scores {nop}, not 0"));
    }
    if oracle.reward != Some(1.0) {
        return Err(format!("solved, the task scores {oracle}, not 1{}", oracle.shortfall()));
    }
    // Untouched, exactly the fail-to-pass tests must fail. Otherwise the task's lists of tests do
    // not hold in a fresh sandbox.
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
