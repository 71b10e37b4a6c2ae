//! Working on a task as a learner would: in its image, and then graded by its verifier.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use slipway_recipes::runtime;
use slipway_recipes::task::config::RunConfig;
use slipway_recipes::task::verifier::Grade;
use slipway_recipes::text::tail;
use slipway_recipes::tree::{File, FileTree, is_within};
use slipway_shared::support::archive;
use slipway_shared::support::disk::read_tree;
use slipway_shared::support::fault::{Fault, OrFault};

use crate::grading::trial::{self, Bench, OrStop, Stop, Twist, config_of, roots, submission};
use crate::sandbox::{Exec, Provider, Sandbox, Tenant, User};

const EDIT_TIME: Duration = Duration::from_secs(300);
/// The most that a sandbox for a person lives.
const SHELL_TIME: Duration = Duration::from_secs(12 * 3600);
/// Models often miscount a hunk's lines, and editors change line ends. Only the first complaint is shown.
const APPLY: &str = r#"cat >"$HOME/fix.diff"; apply() { git apply --whitespace=nowarn "$@" "$HOME/fix.diff"; }
apply || { apply --ignore-whitespace || apply --ignore-whitespace --recount || apply -p0; } 2>/dev/null"#;
const REPLACE: &str = r#"rm -f -- "$@" && tar -xf -"#;
/// A sandbox has no controlling terminal, so job control and Ctrl-C need one of its own.
const ON_OWN_TERMINAL: &str = r#"import os, pty, sys
size = os.get_terminal_size()
status = pty.spawn(["sh", "-c", f'stty rows {size.lines} cols {size.columns}; exec "$@"', "sh", *sys.argv[1:]])
sys.exit(os.WEXITSTATUS(status) if os.WIFEXITED(status) else 1)"#;

/// Someone's own fix.
pub enum Fix {
    /// A unified diff against the workspace.
    Patch(Vec<u8>),
    /// An edited copy of the workspace.
    Folder(PathBuf),
}

/// The grade, and the verifier's output.
pub async fn grade(provider: &dyn Provider, task: &FileTree, fix: &Fix) -> OrStop<(Grade, String)> {
    let tenant = Tenant::default();
    let bench = Bench::new(provider, &tenant, task, &mut Vec::new()).await?;
    let files = match fix {
        Fix::Folder(folder) => read_source(folder, &bench.config)?,
        Fix::Patch(patch) => {
            let learner =
                tenant.start(&*bench.environment, bench.config.environment, EDIT_TIME).await?;
            let edit = async {
                apply(&*learner, patch).await?;
                submission(&*learner, &bench.config).await
            };
            learner.until(edit).await?
        }
    };
    bench.grade(&files, Twist::default()).await
}

async fn apply(learner: &dyn Sandbox, patch: &[u8]) -> OrStop<()> {
    let mut stdin = patch.strip_prefix("\u{feff}".as_bytes()).unwrap_or(patch).to_vec();
    if stdin.trim_ascii().is_empty() {
        return Ok(());
    }
    stdin.extend((!stdin.ends_with(b"\n")).then_some(b'\n'));
    let ran = learner
        .exec(Exec { stdin, ..Exec::new(User::Learner, &["sh", "-c", APPLY], EDIT_TIME) })
        .await?;
    match ran.succeeded() {
        true => Ok(()),
        false => Err(Stop::Unsound(format!(
            "the patch does not apply: {}",
            tail(&String::from_utf8_lossy(&ran.stderr), 600)
        ))),
    }
}

/// What Harbor would take from a workspace.
fn read_source(folder: &Path, config: &RunConfig) -> OrStop<FileTree> {
    let (roots, mut files) = (roots(config)?, FileTree::default());
    for root in &roots {
        let path = folder.join(root);
        let read = match (path.is_dir(), path.is_file()) {
            (true, _) => read_tree(&path).map(|tree| files.graft(root, &tree)),
            (_, true) => {
                std::fs::read(&path).map(|content| files.insert(*root, File::regular(content)))
            }
            _ => Ok(()),
        };
        read.or_permanent(format_args!("read {}", path.display()))?;
    }
    files.retain(|path| !path.starts_with(".git/"));
    if files.is_empty() {
        return Err(Stop::Unsound(format!(
            "{} is not this task's workspace: it lacks {}",
            folder.display(),
            roots.join(", ")
        )));
    }
    Ok(files)
}

/// Runs `command` in the learner's workspace, with the source of `start` if that is given. Returns
/// its exit status, and the source as it was left.
pub async fn visit(
    provider: &dyn Provider,
    task: &FileTree,
    start: Option<&Path>,
    command: &[String],
) -> OrStop<(Option<i32>, FileTree)> {
    let config = config_of(task)?;
    let source = start.map(|folder| read_source(folder, &config)).transpose()?;
    let image =
        trial::image(provider, task, "environment", &task.subtree("environment"), &mut Vec::new())
            .await?;
    let learner = Tenant::default().start(&*image, config.environment, SHELL_TIME).await?;
    let is_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    let term = format!("TERM={}", std::env::var("TERM").unwrap_or("dumb".into()));
    let own_terminal =
        [runtime::PROGRAM, "-I", "-c", ON_OWN_TERMINAL].into_iter().filter(|_| is_terminal);
    let wrapper = ["env", &term].into_iter().chain(own_terminal).map(String::from);
    let argv = Vec::from_iter(wrapper.chain(command.iter().cloned()));
    let work = async {
        if let Some(source) = &source {
            // What the install generated is in no copy of the source, and must stay.
            let (shipped, roots) = (task.subtree("environment/source"), roots(&config)?);
            let is_deleted = |path: &&str| {
                source.get(path).is_none() && roots.iter().any(|root| is_within(path, root))
            };
            let argv = Vec::from_iter(
                ["sh", "-c", REPLACE, "sh"].into_iter().chain(shipped.paths().filter(is_deleted)),
            );
            let stdin = archive::pack(source).or_permanent("pack files")?;
            let ran =
                learner.exec(Exec { stdin, ..Exec::new(User::Learner, &argv, EDIT_TIME) }).await?;
            if !ran.succeeded() {
                return Err(
                    Fault::Transient(format!("cannot copy the source in: {}", ran.log())).into()
                );
            }
        }
        Ok((learner.attach(&argv).await?, submission(&*learner, &config).await?))
    };
    learner.until(work).await
}
