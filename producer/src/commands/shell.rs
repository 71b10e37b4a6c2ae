//! `producer shell`: the learner's workspace, as an agent gets it.

use anyhow::Context as _;
use slipway_recipes::languages;
use slipway_shared::data::Settings;
use slipway_shared::support::disk::{read_tree, write_tree};
use slipway_worker::grading::learner;
use slipway_worker::grading::trial::Stop;

use crate::cli::ShellArguments;
use crate::exit::{Exit, refuse, usage};
use crate::tasks::{self, Grader};

pub async fn run(arguments: ShellArguments, settings: Settings) -> anyhow::Result<Exit> {
    let task = read_tree(&tasks::only(&arguments.task).await?)?;
    if let Some(folder) = &arguments.save {
        // Checked first, so that nobody works for an hour and then loses it.
        std::fs::create_dir_all(folder)
            .map_err(|error| usage(format!("cannot write to {}: {error}", folder.display())))?;
        if std::fs::read_dir(folder)?.next().is_some() {
            refuse!("{} is not empty", folder.display());
        }
    }
    let provider = Grader::connect(arguments.sandbox, &settings).await?.provider;
    let mut command = arguments.command;
    if command.is_empty() {
        let instruction = task.text("instruction.md").unwrap_or_default();
        eprintln!("{}", slipway_recipes::text::printable(&instruction));
        if arguments.save.is_none() {
            eprintln!("Your edits end with this shell. `--save DIR` would keep them.");
        }
        command.push("bash".into());
    }
    let interrupted = slipway_worker::queue::service::interruption()?;
    let (status, mut source) = tokio::select! {
        visited = learner::visit(&*provider, &task, arguments.workspace.as_deref(), &command) => match visited {
            Ok(visited) => visited,
            Err(Stop::Unsound(problem)) => return Err(usage(problem)),
            Err(Stop::Fault(fault)) => return Err(fault.into()),
        },
        () = interrupted => return Ok(Exit::Interrupted),
    };
    if let Some(folder) = &arguments.save {
        source.retain(|path| {
            !path.split('/').any(|part| part == ".git" || languages::is_cache(part))
        });
        source.drop_unsafe_links();
        write_tree(folder, &source)
            .with_context(|| format!("cannot write to {}", folder.display()))?;
    }
    Ok(Exit::success_if(status == Some(0)))
}
