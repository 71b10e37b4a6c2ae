//! Images without an image store: a set of folders, each mounted where the Dockerfile would put it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::runtime::Runtime;
use async_trait::async_trait;
use slipway_recipes::plan::{PRISTINE, Registry, VENV, WORKSPACE};
use slipway_recipes::tree::FileTree;
use slipway_shared::support::disk::{Scratch, copy_folder, remove_folder, write_tree};
use slipway_shared::support::fault::{Fault, OrFault, Result, blocking};

use super::jail::{Folder, Jail, Kept, folder_name};
use super::lasting::Lasting;
use super::toolchain::runtime_registry;
use crate::sandbox::seam::{Exec, Exit, Image, Ran, Sandbox, StartOptions, User};

const STEP_TIMEOUT: Duration = Duration::from_secs(1800);
const STEP_MEMORY_MB: u64 = 8192;
const WRITABLE: [&str; 4] = [WORKSPACE, "/tests", "/solution", "/logs"];

#[derive(Clone)]
enum Content {
    /// A step's output, which is never written to again.
    Built(Kept),
    /// Only what each step changed in the one before it, the first step first.
    Stacked(Vec<Kept>),
    Files(FileTree),
}

#[derive(Clone)]
pub struct LocalImage {
    runtime: Arc<Runtime>,
    cache: PathBuf,
    scratch: Arc<Scratch>,
    pub variables: BTreeMap<String, String>,
    /// Whose settings a step with a network gets.
    pub registry: &'static Registry,
    contents: BTreeMap<String, Content>,
}

/// The output of a build step, or the log of its failure. The outer error is a fault of ours.
pub type BuildOutcome<T> = Result<std::result::Result<T, String>>;

impl LocalImage {
    pub fn bare(runtime: Arc<Runtime>, cache: PathBuf, scratch: Arc<Scratch>) -> Self {
        let (variables, contents) = Default::default();
        Self { runtime, cache, scratch, variables, registry: runtime_registry(), contents }
    }

    pub fn keep_pristine(&mut self) {
        let workspace = self.contents.get(WORKSPACE).cloned();
        self.contents.extend(workspace.map(|content| (PRISTINE.into(), content)));
    }

    pub fn mount(&mut self, places: &[&str], folder: &Kept) {
        for place in places {
            let part = folder.below(&folder_name(place));
            match self.contents.get_mut(*place) {
                Some(Content::Stacked(folders)) => folders.push(part),
                _ => drop(self.contents.insert(place.to_string(), Content::Built(part))),
            }
        }
    }

    /// From here on, a step that writes in `place` gets no copy of it.
    pub fn stack_on(&mut self, place: &str) {
        if let Some(Content::Built(folder)) = self.contents.get(place) {
            self.contents.insert(place.into(), Content::Stacked(vec![folder.clone()]));
        }
    }

    /// That takes overlays, which an older bubblewrap or kernel lacks, and some file systems too.
    pub async fn can_stack(&self) -> bool {
        let mut image = self.clone();
        for command in ["mkdir -p a/b", "rm -r a && mkdir a", "test ! -e a/b"] {
            let command = format!("cd {VENV} && {command}");
            let Ok(Ok(folder)) = image.run_step(&command, &[VENV], false).await else {
                tracing::info!("overlays do not work here, so each install copies its layer");
                return false;
            };
            image.mount(&[VENV], &Kept::by(folder.path().into(), folder));
            image.stack_on(VENV);
        }
        true
    }

    pub fn copy_in(&mut self, to: &str, files: &FileTree) -> Result<()> {
        match self.contents.entry(to.into()).or_insert(Content::Files(FileTree::default())) {
            Content::Files(earlier) => earlier.graft(".", files),
            // Writing into what a project's build made could follow its links out of the sandbox.
            Content::Built(_) | Content::Stacked(_) => {
                return Err(Fault::Permanent(format!(
                    "the local sandbox cannot COPY into {to} after a RUN"
                )));
            }
        }
        Ok(())
    }

    /// A jail with its own copy of each `writable` folder.
    pub async fn jail(&self, writable: &[&str], network: bool) -> Result<Jail> {
        let (image, writable) =
            (self.clone(), Vec::from_iter(writable.iter().map(|at| at.to_string())));
        blocking(move || image.lay_out(&writable, network).or_transient("prepare a sandbox")).await
    }

    fn lay_out(self, writable: &[String], network: bool) -> std::io::Result<Jail> {
        let registry = network.then_some(self.registry);
        let mut jail =
            Jail::new(self.scratch, self.runtime, &self.cache, self.variables, registry)?;
        for place in writable {
            jail.add_own(place)?;
        }
        for (place, content) in self.contents {
            match content {
                Content::Files(files) => write_tree(&jail.add_own(&place)?, &files)?,
                Content::Built(folder) if writable.contains(&place) => {
                    copy_folder(&folder.path, &jail.add_own(&place)?)?;
                }
                Content::Built(folder) => jail.add_shared(&place, folder),
                Content::Stacked(mut folders) => {
                    if let Some(top) = folders.pop_if(|_| !writable.contains(&place)) {
                        jail.add_shared(&place, top);
                    }
                    jail.add_beneath(&place, folders)?;
                }
            }
        }
        Ok(jail)
    }

    pub async fn run_step(
        &self,
        command: &str,
        writable: &[&str],
        network: bool,
    ) -> BuildOutcome<Folder> {
        run_in(self.jail(writable, network).await?, command, network).await
    }
}

pub async fn run_in(jail: Jail, command: &str, network: bool) -> BuildOutcome<Folder> {
    let exec = Exec::new(User::Trusted, &["/bin/sh", "-c", command], STEP_TIMEOUT);
    let ran = jail.run(exec, Some(STEP_MEMORY_MB)).await?;
    match ran.exit {
        Exit::Code(0) => {}
        Exit::TimedOut if network => {
            return Err(Fault::Transient("a download ran out of time".into()));
        }
        _ => return Ok(Err(ran.log())),
    }
    let folder = jail.into_folder();
    remove_folder(&folder.path().join(folder_name("/tmp"))).or_transient("clean a layer")?;
    Ok(Ok(folder))
}

#[async_trait]
impl Image for LocalImage {
    async fn start(&self, options: &StartOptions) -> Result<Box<dyn Sandbox>> {
        let jail = self.jail(&WRITABLE, false).await?;
        Ok(Box::new(LocalSandbox { jail, memory_mb: options.resources.memory_mb }))
    }

    async fn start_lasting(
        &self,
        options: &StartOptions,
        disk_mb: u64,
    ) -> Result<Box<dyn Sandbox>> {
        let mut image = self.clone();
        // Overlays work here, so a workspace of any size opens at once.
        if matches!(image.contents.get(VENV), Some(Content::Stacked(_))) {
            image.stack_on(WORKSPACE);
        }
        let jail = image.jail(&WRITABLE, false).await?;
        Ok(Box::new(Lasting::start(jail, options.resources.memory_mb, disk_mb)?))
    }
}

struct LocalSandbox {
    jail: Jail,
    memory_mb: u64,
}

#[async_trait]
impl Sandbox for LocalSandbox {
    async fn exec(&self, exec: Exec) -> Result<Ran> {
        self.jail.run(exec, Some(self.memory_mb)).await
    }

    async fn attach(&self, argv: &[String]) -> Result<Option<i32>> {
        self.jail.attach(argv).await
    }
}
