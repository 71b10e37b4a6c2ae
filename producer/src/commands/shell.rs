//! `producer shell`: the learner's workspace, as an agent gets it.

use std::io::Write;
use std::path::{Path, PathBuf};

use futures::future::select_all;
use slipway_recipes::text::printable;
use slipway_shared::data::Settings;
use slipway_shared::support::disk::read_tree;
use slipway_worker::grading::keeper::Keeper;
use slipway_worker::grading::trial::Stop;
use slipway_worker::grading::visit::{Ended, visit};
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::ShellArguments;
use crate::exit::{Exit, refuse, usage};
use crate::tasks::{self, Grader};

pub async fn run(arguments: ShellArguments, settings: Settings) -> anyhow::Result<Exit> {
    let task_folder = tasks::only(&arguments.task).await?;
    let (task, start) = (read_tree(&task_folder)?, arguments.workspace.as_deref());
    if let Some(folder) = &arguments.save {
        let unwritable = |error| usage(format!("cannot write to {}: {error}", folder.display()));
        std::fs::create_dir_all(folder).map_err(unwritable)?;
        if std::fs::read_dir(folder).map_err(unwritable)?.next().is_some() {
            refuse!("{} is not empty", folder.display());
        }
        tempfile::tempfile_in(folder).map_err(unwritable)?;
    }
    let provider = Grader::connect(arguments.sandbox, &settings).await?.provider;
    let (parents, name) =
        (places(&task_folder, start), format!("{}-edits", tasks::name_of(&task_folder)));
    let mut command = arguments.command;
    if command.is_empty() {
        say(&task.text("instruction.md").unwrap_or_default());
        say(&match (&arguments.save, parents.first()) {
            (None, Some(parent)) => {
                format!("Your edits go to a new folder in {}.", parent.display())
            }
            _ => "Your edits are saved as you work.".into(),
        });
        command.push("bash".into());
    }

    let mut keeper = Keeper::new(arguments.save.clone(), parents, name);
    let ended = visit(&*provider, &task, start, &command, &mut keeper, told_to_stop()?).await;
    keeper.problems.iter().for_each(|problem| say(problem));
    let is_elsewhere = keeper.folder() != arguments.save.as_deref();
    if let Some(folder) = keeper.folder().filter(|_| is_elsewhere) {
        say(&format!("Your edits are in {}", folder.display()));
    }
    match ended {
        Ok(Ended::Left(status)) => {
            Ok(Exit::success_if(status == Some(0) && !(is_elsewhere && arguments.save.is_some())))
        }
        Ok(Ended::Interrupted) => Ok(Exit::Interrupted),
        Ok(Ended::OutOfTime) => anyhow::bail!("the sandbox's time is up; go on with `--workspace`"),
        Err(Stop::Unsound(problem)) => Err(usage(problem)),
        Err(Stop::Fault(fault)) => Err(fault.into()),
    }
}

/// The terminal may have closed.
fn say(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", printable(text));
}

/// Where a new folder may go, the best first. It must not become a part of a task, of an export's
/// tasks, or of the copy that the shell starts from.
fn places(task: &Path, start: Option<&Path>) -> Vec<PathBuf> {
    let tasks = task.parent().filter(|parent| parent.ends_with("tasks")).unwrap_or(task);
    let start = start.and_then(|folder| folder.canonicalize().ok());
    let is_apart = |place: &PathBuf| {
        !place.starts_with(tasks) && !start.as_ref().is_some_and(|start| place.starts_with(start))
    };
    let usual = [std::env::current_dir().ok(), std::env::home_dir()].into_iter().flatten();
    usual.filter(is_apart).chain([std::env::temp_dir()]).collect()
}

/// Listens from now on, for each signal that would end this process and can be caught.
fn told_to_stop() -> std::io::Result<impl Future<Output = ()>> {
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::quit()];
    let kinds = kinds.into_iter().chain((!is_under_nohup()).then(SignalKind::hangup));
    let mut signals = kinds.map(signal).collect::<Result<Vec<_>, _>>()?;
    Ok(async move {
        select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}

/// The lowest bit of the mask of ignored signals is that of SIGHUP.
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|mask| mask & 1 == 1)
}
