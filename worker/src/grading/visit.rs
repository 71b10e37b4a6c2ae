//! Working in a task's workspace, as a learner would.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use slipway_recipes::runtime;
use slipway_recipes::text::some_of;
use slipway_recipes::tree::{FileTree, is_within};
use slipway_shared::support::archive;
use slipway_shared::support::fault::{Fault, OrFault, Result};

use super::edited_copy::{self, Extent};
use super::keeper::Keeper;
use super::saved_folder::SAVED_GIT;
use super::trial::{self, OrStop, Stop, config_of, roots};
use super::watch::Watch;
use crate::sandbox::{Exec, Provider, Sandbox, Tenant, User};

const COPY_TIME: Duration = Duration::from_secs(300);
/// How long a container for a person is used. It lives a little longer, for the last save.
const SHELL_TIME: Duration = Duration::from_secs(12 * 3600);
/// What a hard kill can cost.
const SAVE_EVERY: Duration = Duration::from_secs(2);
const LAST_SAVE_TRIES: u32 = 3;
/// The files get today's time, by which a build knows that they have changed. A copy has no empty
/// folders, and git needs two.
const REPLACE: &str =
    r#"rm -f -- "$@" && tar -xmf - && { [ ! -d .git ] || mkdir -p .git/refs .git/objects; }"#;
/// A sandbox has no controlling terminal, so job control and Ctrl-C need one of its own.
const ON_OWN_TERMINAL: &str = r#"import os, pty, sys
size = os.get_terminal_size()
status = pty.spawn(["sh", "-c", f'stty rows {size.lines} cols {size.columns}; exec "$@"', "sh", *sys.argv[1:]])
sys.exit(os.WEXITSTATUS(status) if os.WIFEXITED(status) else 1)"#;

pub enum Ended {
    /// With the command's exit status.
    Left(Option<i32>),
    Interrupted,
    OutOfTime,
}

/// Runs `command` in the learner's workspace, with the files of `start` if that is given. However
/// it ends, `keeper` has what was done there.
pub async fn visit(
    provider: &dyn Provider,
    task: &FileTree,
    start: Option<&Path>,
    command: &[String],
    keeper: &mut Keeper,
    interrupted: impl Future<Output = ()>,
) -> OrStop<Ended> {
    let (config, shipped) = (config_of(task)?, task.subtree("environment/source"));
    let roots = roots(&config)?;
    let edits = start.map(|folder| edits_in(folder, task, &shipped, &roots)).transpose()?;
    let prepare = async {
        let [context, _] = trial::contexts(provider, task);
        let image = trial::image(provider, task, "environment", &context, &mut Vec::new()).await?;
        let learner = Tenant::default().start(&*image, config.environment, SHELL_TIME).await?;
        if let Some((changed, deleted)) = &edits {
            copy_in(&*learner, changed, deleted).await?;
        }
        keeper.begin(&Watch::new(&*learner, &shipped)).await?;
        OrStop::Ok((image, learner))
    };
    let mut interrupted = pin!(interrupted);
    let (_image, learner) = tokio::select! {
        prepared = prepare => prepared?,
        () = &mut interrupted => return Ok(Ended::Interrupted),
    };
    let (watch, argv) = (Watch::new(&*learner, &shipped), with_terminal(command));
    let work = async {
        let ended = tokio::select! {
            status = learner.attach(&argv) => status.map(Ended::Left),
            () = interrupted => Ok(Ended::Interrupted),
            () = tokio::time::sleep(SHELL_TIME), if provider.builds_dockerfiles() => Ok(Ended::OutOfTime),
            never = keep_saving(keeper, &watch) => match never {},
        };
        save_for_the_last_time(keeper, &watch).await?;
        Ok(ended?)
    };
    learner.until(work).await
}

/// The files that differ from the task's, and the source that is gone.
fn edits_in(
    folder: &Path,
    task: &FileTree,
    shipped: &FileTree,
    roots: &[&str],
) -> OrStop<(FileTree, Vec<String>)> {
    let copy = edited_copy::read(folder, task, roots, Extent::Everything).map_err(Stop::Unsound)?;
    if !copy.left_out.is_empty() {
        tracing::warn!("not copied into the workspace: {}", some_of(&copy.left_out));
    }
    let changed = copy.files.iter().filter(|(path, file)| shipped.get(path) != Some(*file));
    let changed =
        changed.map(|(path, file)| (path.replace(&format!("{SAVED_GIT}/"), ".git/"), file.clone()));
    // What the install generated is in no copy of the task's source, and must stay.
    let is_deleted = |path: &&str| {
        roots.iter().any(|root| is_within(path, root))
            && copy.files.get(path).is_none()
            && !copy.left_out.iter().any(|other| other == path)
    };
    Ok((changed.collect(), shipped.paths().filter(is_deleted).map(String::from).collect()))
}

async fn copy_in(learner: &dyn Sandbox, changed: &FileTree, deleted: &[String]) -> Result<()> {
    let argv = Vec::from_iter(
        ["sh", "-c", REPLACE, "sh"].into_iter().chain(deleted.iter().map(String::as_str)),
    );
    let stdin = archive::pack(changed).or_permanent("pack files")?;
    let ran = learner.exec(Exec { stdin, ..Exec::new(User::Learner, &argv, COPY_TIME) }).await?;
    match ran.succeeded() {
        true => Ok(()),
        false => Err(Fault::Transient(format!("cannot copy the source in: {}", ran.log()))),
    }
}

fn with_terminal(command: &[String]) -> Vec<String> {
    let is_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    let term = format!("TERM={}", std::env::var("TERM").unwrap_or("dumb".into()));
    let own_terminal =
        [runtime::PROGRAM, "-I", "-c", ON_OWN_TERMINAL].into_iter().filter(|_| is_terminal);
    let wrapper = ["env", &term].into_iter().chain(own_terminal).map(String::from);
    wrapper.chain(command.iter().cloned()).collect()
}

async fn keep_saving(keeper: &mut Keeper, watch: &Watch<'_>) -> std::convert::Infallible {
    let mut was_saved = true;
    loop {
        tokio::time::sleep(SAVE_EVERY).await;
        let saved = keeper.save(watch).await;
        if let Some(fault) = saved.as_ref().err().filter(|_| was_saved) {
            tracing::warn!(%fault, "the edits are not being saved");
        }
        was_saved = saved.is_ok();
    }
}

async fn save_for_the_last_time(keeper: &mut Keeper, watch: &Watch<'_>) -> Result<()> {
    keeper.try_every_place_again();
    for _ in 1..LAST_SAVE_TRIES {
        if keeper.save(watch).await.is_ok() {
            return Ok(());
        }
    }
    keeper.save(watch).await.or_permanent("save the last edits")
}
