//! What the commands that run finished tasks have in common: finding the tasks, a sandbox to run
//! them in, and going through them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use slipway_recipes::audit::{Check, Checked, Effort};
use slipway_recipes::tree::FileTree;
use slipway_shared::data::{SandboxKind, Settings};
use slipway_shared::support::fault;
use slipway_shared::support::retry::{self, Timing};
use slipway_worker::destination::Destination;
use slipway_worker::grading::audit;
use slipway_worker::grading::verification::{self, Verification};
use slipway_worker::queue::service::interruption;
use slipway_worker::sandbox::{self, Provider, Tenant};

use crate::cli::Concurrency;
use crate::exit::{Exit, refuse, usage};
use crate::ui::{Style, extended};

/// Runs `work` on so many tasks at once, until all are done or the user interrupts. It says whether
/// a task passed, or `None` for one that does not count.
pub async fn each<T>(
    tasks: impl IntoIterator<Item = T>,
    concurrency: &Concurrency,
    work: impl AsyncFn(T) -> Option<bool>,
) -> anyhow::Result<Tally> {
    let verdicts = stream::iter(tasks).map(|task| work(task)).buffer_unordered(concurrency.get());
    let mut verdicts = verdicts.take_until(Box::pin(interruption()?));
    let (mut passed, mut all) = (0, 0);
    while let Some(verdict) = verdicts.next().await {
        passed += usize::from(verdict == Some(true));
        all += usize::from(verdict.is_some());
    }
    Ok(Tally { passed, all, is_interrupted: verdicts.take_result().is_some() })
}

pub struct Tally {
    pub passed: usize,
    pub all: usize,
    pub is_interrupted: bool,
}

impl Tally {
    pub fn exit(&self) -> Exit {
        if self.is_interrupted {
            Exit::Interrupted
        } else {
            Exit::success_if(self.passed == self.all)
        }
    }

    /// Prints the summary, with `more` fields after the counts, unless the user has interrupted.
    pub fn finish(&self, style: Style, text: String, more: Value) -> Exit {
        let counts =
            json!({"event": "summary", "passed": self.passed, "failed": self.all - self.passed});
        if !self.is_interrupted {
            style.emit(text, extended(counts, more));
        }
        self.exit()
    }
}

/// Runs tasks outside any campaign. With no queue to go back to, it retries in place.
pub struct Grader {
    pub provider: Arc<dyn Provider>,
    pub timing: Timing,
}

impl Grader {
    pub async fn connect(kind: Option<SandboxKind>, settings: &Settings) -> anyhow::Result<Self> {
        let provider =
            sandbox::connect(kind.unwrap_or(settings.sandbox), settings).map_err(usage)?;
        if provider.builds_dockerfiles() {
            provider.check(None).await.map_err(usage)?;
        }
        Ok(Self { provider, timing: settings.timing() })
    }

    pub async fn verify(&self, task: &FileTree) -> fault::Result<Verification> {
        let tenant = Tenant::default();
        retry::for_a_while(self.timing, || verification::run(&*self.provider, &tenant, task, false))
            .await
    }

    pub async fn audit(
        &self,
        task: &FileTree,
        checks: &[Check],
        effort: Effort,
    ) -> fault::Result<BTreeMap<Check, Checked>> {
        let tenant = Tenant::default();
        let run = || audit::run(&*self.provider, &tenant, task, checks, effort);
        retry::for_a_while(self.timing, run).await
    }
}

pub fn name_of(task: &Path) -> String {
    task.file_name().unwrap_or_default().to_string_lossy().into()
}

/// Each task's folder, with its digest if a manifest lists it. A listed task must be there.
pub async fn find(given: &Path) -> anyhow::Result<BTreeMap<PathBuf, Option<String>>> {
    let folder = given
        .canonicalize()
        .map_err(|error| usage(format!("cannot open {}: {error}", given.display())))?;
    let is_task = |folder: &Path| {
        ["task.toml", "instruction.md"].iter().any(|name| folder.join(name).exists())
    };
    if is_task(&folder) {
        return Ok([(folder, None)].into());
    }
    let is_export = folder.join("tasks").is_dir();
    let parent = if is_export { folder.join("tasks") } else { folder.clone() };
    let children = std::fs::read_dir(&parent)?.flatten().map(|entry| entry.path());
    let children = children.filter(|child| is_task(child) || (is_export && child.is_dir()));
    let mut tasks: BTreeMap<_, _> = children.map(|child| (child, None)).collect();
    let listing = Destination::folder(&folder).listing().await?;
    let listed = listing.slots().iter();
    tasks.extend(listed.map(|slot| (parent.join(&slot.task), Some(slot.digest.clone()))));
    if tasks.is_empty() {
        refuse!("{} holds no task", given.display());
    }
    Ok(tasks)
}

/// The folder of one task. A bare name is looked for in the default destination.
pub async fn only(given: &Path) -> anyhow::Result<PathBuf> {
    let exported = Path::new("out/tasks").join(given);
    let folder = if !given.exists() && exported.is_dir() { &exported } else { given };
    let mut tasks = find(folder).await?.into_keys();
    match (tasks.next(), tasks.next()) {
        (Some(only), None) => Ok(only),
        _ => Err(usage(format!("{} holds several tasks; name one", given.display()))),
    }
}
