//! Grading someone's own fix with a task's verifier.

use std::path::PathBuf;
use std::time::Duration;

use slipway_recipes::patch;
use slipway_recipes::plan::WORKSPACE;
use slipway_recipes::task::grade::Grade;
use slipway_recipes::task::graded::GradedFiles;
use slipway_recipes::tree::{FileTree, is_within};
use slipway_shared::support::fault::Result;

use super::edited_copy::{self, Extent};
use super::trial::{Bench, OrStop, Stop, Twist, roots};
use crate::sandbox::{Exit, Provider, Tenant};

const COPY_TIME: Duration = Duration::from_secs(300);

/// Someone's own fix.
pub enum Fix {
    /// A unified diff against the workspace.
    Patch(Vec<u8>),
    /// An edited copy of the workspace.
    Folder(PathBuf),
}

pub struct Graded {
    pub grade: Grade,
    /// See [`Grade::partial`].
    pub partial: f64,
    /// How the tests' run ended.
    pub ending: String,
    pub output: String,
    /// The fix's files that the verifier was not given.
    pub left_out: Vec<String>,
}

/// Why no test ran.
pub enum Ungraded {
    Patch(String),
    Workspace(String),
    Task(String),
}

type Outcome = std::result::Result<Graded, Ungraded>;

pub async fn grade(provider: &dyn Provider, task: &FileTree, fix: &Fix) -> Result<Outcome> {
    match attempt(provider, task, fix).await {
        Ok(outcome) => Ok(outcome),
        Err(Stop::Unsound(problem)) => Ok(Err(Ungraded::Task(problem))),
        Err(Stop::Fault(fault)) => Err(fault),
    }
}

async fn attempt(provider: &dyn Provider, task: &FileTree, fix: &Fix) -> OrStop<Outcome> {
    let tenant = Tenant::default();
    let bench = Bench::new(provider, &tenant, task, &mut Vec::new()).await?;
    let roots = roots(&bench.config)?;
    let submitted = match fix {
        Fix::Folder(folder) => edited_copy::read(folder, task, &roots, Extent::Source)
            .map(|copy| (copy.files, copy.left_out))
            .map_err(Ungraded::Workspace),
        Fix::Patch(text) => {
            // The install may have added files to the task's own, or changed some.
            let learner =
                tenant.start(&*bench.environment, bench.config.environment, COPY_TIME).await?;
            let workspace = learner.until(learner.get(WORKSPACE, &["."])).await?;
            let graded = GradedFiles::of(task);
            patch::apply(text, &workspace, |path| graded.includes(path))
                .map(|patched| (patched.files, patched.left_out))
                .map_err(|problem| Ungraded::Patch(format!("the patch does not apply: {problem}")))
        }
    };
    let (mut files, left_out) = match submitted {
        Ok(submitted) => submitted,
        Err(ungraded) => return Ok(Err(ungraded)),
    };
    files.retain(|path| roots.iter().any(|root| is_within(path, root)));
    let (grade, ran) = bench.run_verifier(&files, Twist::default()).await?;
    let ending = match ran.exit {
        Exit::Code(_) => {
            grade.details.as_ref().map_or("verifier_stopped", |details| &details.ending)
        }
        Exit::TimedOut => "timed_out",
        Exit::OutOfMemory => "out_of_memory",
        Exit::TooManyProcesses => "too_many_processes",
    };
    Ok(Ok(Graded {
        partial: grade.partial(task),
        ending: ending.into(),
        output: ran.log(),
        left_out,
        grade,
    }))
}
