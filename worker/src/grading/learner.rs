//! Grading someone's own fix with a task's verifier.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use slipway_recipes::patch;
use slipway_recipes::plan::WORKSPACE;
use slipway_recipes::task::graded::GradedFiles;
use slipway_recipes::task::verifier::{self, time_limit_of};
use slipway_recipes::tree::{FileTree, is_within};
use slipway_shared::support::fault::{Fault, Result};
use tokio::sync::OnceCell;

use super::edited_copy::{self, Extent};
use super::graded::{Graded, Outcome, Ungraded};
use super::trial::{Bench, OrStop, Stop, Twist, roots, without_history};
use crate::sandbox::{Provider, Tenant};

const COPY_TIME: Duration = Duration::from_secs(300);
/// With more processes than this for each core, a right fix may run out of time.
const MAX_LOAD: f64 = 1.5;

/// Someone's own fix.
pub enum Fix {
    /// A unified diff against the workspace.
    Patch(Vec<u8>),
    /// An edited copy of the workspace.
    Folder(PathBuf),
}

pub async fn grade(provider: &dyn Provider, task: &FileTree, fix: &Fix) -> Result<Outcome> {
    let attempt = async {
        let examiner = Examiner::new(provider, &Tenant::default(), task).await?;
        match fix {
            Fix::Patch(text) => examiner.grade_patch(text).await,
            Fix::Folder(folder) => {
                match edited_copy::read(
                    folder,
                    task,
                    &roots(&examiner.bench.config)?,
                    Extent::Source,
                ) {
                    Ok(copy) => examiner.grade_files(copy.files, copy.left_out).await.map(Ok),
                    Err(problem) => Ok(Err(Ungraded::Workspace(problem))),
                }
            }
        }
    };
    match attempt.await {
        Ok(outcome) => Ok(outcome),
        Err(Stop::Unsound(problem)) => Ok(Err(Ungraded::Task(problem))),
        Err(Stop::Fault(fault)) => Err(fault),
    }
}

/// A task whose images are built, and which can grade any number of fixes.
pub(crate) struct Examiner {
    pub bench: Bench,
    graded: GradedFiles,
    /// Of the task's files, only the verifier's settings are kept.
    settings: FileTree,
    /// As the learner finds it. The install may have added files to the task's own, or changed some.
    workspace: OnceCell<FileTree>,
}

impl Examiner {
    pub async fn new(provider: &dyn Provider, tenant: &Tenant, task: &FileTree) -> OrStop<Self> {
        let bench = Bench::new(provider, tenant, task, &mut Vec::new()).await?;
        roots(&bench.config)?;
        let mut settings = task.clone();
        settings.retain(|path| path == verifier::CONFIG_FILE);
        Ok(Self { bench, graded: GradedFiles::of(task), settings, workspace: OnceCell::new() })
    }

    pub async fn grade_patch(&self, text: &[u8]) -> OrStop<Outcome> {
        let read = async || {
            let Bench { tenant, environment, config, .. } = &self.bench;
            let learner = tenant.start(&**environment, config.environment, COPY_TIME).await?;
            learner.until(learner.get(WORKSPACE, &["."])).await.map(without_history)
        };
        let workspace = self.workspace.get_or_try_init(read).await?;
        match patch::apply(text, workspace, |path| self.graded.includes(path)) {
            Ok(patched) => self.grade_files(patched.files, patched.left_out).await.map(Ok),
            Err(problem) => {
                Ok(Err(Ungraded::Patch(format!("the patch does not apply: {problem}"))))
            }
        }
    }

    /// `files` are relative to the workspace. Those that Harbor would not take are dropped.
    pub async fn grade_files(&self, files: FileTree, left_out: Vec<String>) -> OrStop<Graded> {
        let (roots, mut files) = (roots(&self.bench.config)?, without_history(files));
        files.retain(|path| roots.iter().any(|root| is_within(path, root)));
        let started = Instant::now();
        let run = self.bench.run_verifier(&files, Twist::default()).await?;
        let graded = Graded::of(run, &self.settings, files.digest(), left_out);
        // One test that hangs is told by its own use of a core. The whole run's limit goes by the clock.
        let has_used_all_its_time = graded.ending == "timed_out"
            && time_limit_of(&self.settings).is_some_and(|limit| started.elapsed() >= limit);
        if has_used_all_its_time && self.bench.is_on_this_machine && load() > MAX_LOAD {
            return Err(Fault::Permanent(
                "the tests ran out of time on a machine that is too busy to blame the fix".into(),
            )
            .into());
        }
        Ok(graded)
    }
}

/// The processes that have lately wanted each core.
fn load() -> f64 {
    let text = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let load = text.split(' ').next().and_then(|last_minute| last_minute.parse().ok());
    load.unwrap_or(0.0)
        / std::thread::available_parallelism().map_or(1.0, |cores| cores.get() as f64)
}
