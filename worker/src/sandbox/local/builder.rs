//! Runs a plan's steps, and keeps what they make.
//!
//! Steps that come before any source are kept in the user's cache. Later ones belong to one pull
//! request, and only the most recent of those are kept.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use slipway_recipes::digest::Digest;
use slipway_recipes::plan::{Registry, Step, TESTS, VENV, WORKSPACE};
use slipway_recipes::runtime::{INSTALLER, fetching};
use slipway_recipes::text::tail;
use slipway_recipes::tool;
use slipway_recipes::tools::Reuse;
use slipway_shared::support::cache::Hold;
use slipway_shared::support::disk::{Scratch, locked};
use slipway_shared::support::fault::{Fault, OrFault, Result, blocking};
use tokio::sync::{Mutex, OnceCell};

use super::image::{BuildOutcome, LocalImage, run_in};
use super::jail::{Folder, Kept, USR, folder_name};
use super::objects::{self, COMPILERS};
use super::reuse::Lender;
use super::runtime::Runtime;
use super::system::System;
use super::toolchain::{TOOLCHAIN, Toolchain};
use crate::sandbox::seam::Build;

/// The folder of the cache that holds them.
pub const LAYERS: &str = "layers";
/// How many installs are kept: enough that `verify` can reuse the one that `contrast` built.
const RECENT_INSTALLS: usize = 32;

/// What stands in for a base image.
#[derive(Clone)]
pub struct StandIn {
    pub runtime: Arc<Runtime>,
    /// The toolchain to download, if the image has one that the host lacks.
    pub download: Option<Toolchain>,
    /// `None` where the host's packages cannot be told apart.
    pub system: Option<Arc<System>>,
    pub compiles_on_install: bool,
    pub reuse: Option<&'static Reuse>,
    pub registry: &'static Registry,
}

type Install = Arc<Mutex<Option<Arc<Folder>>>>;

pub struct Builder {
    cache: PathBuf,
    scratch: Arc<Scratch>,
    recent: Mutex<VecDeque<(Digest, Install)>>,
    can_stack: OnceCell<bool>,
}

impl Builder {
    pub fn new(cache: PathBuf, scratch: Scratch) -> Self {
        Self {
            cache,
            scratch: Arc::new(scratch),
            recent: Mutex::default(),
            can_stack: OnceCell::new(),
        }
    }

    pub fn bare(&self, runtime: Arc<Runtime>) -> LocalImage {
        LocalImage::bare(runtime, self.cache.clone(), self.scratch.clone())
    }

    /// With a `repository`, a layer or an install may reuse what others of it compiled.
    pub async fn build(
        &self,
        StandIn { runtime, download, system, compiles_on_install, reuse, registry }: StandIn,
        steps: &[Step],
        repository: Option<Digest>,
    ) -> Result<Build> {
        let mut key = Digest::of(format!("2 {} {}", runtime.executable.display(), runtime.version));
        let bare = self.bare(runtime);
        let mut image = bare.clone();
        image.registry = registry;
        if let Some(toolchain) = download {
            let folder = self.toolchain(&bare, &toolchain).await?;
            image.mount(&[TOOLCHAIN], &folder);
            key = Digest::of_parts([key.to_string(), toolchain.download()]);
        }
        let (mut has_source, mut compiled) = (false, None);
        for step in steps {
            key = step.key_after(key);
            match step {
                // The host has a runtime, and the sandbox's only user owns every file.
                Step::Runtime | Step::HandOver { commit: None } | Step::Alias => {}
                Step::HandOver { commit: Some(command) } => {
                    match self
                        .keep_recent(key, image.run_step(command, &[WORKSPACE], false))
                        .await?
                    {
                        Ok(folder) => {
                            image.mount(&[WORKSPACE], &Kept::by(folder.path().into(), folder))
                        }
                        Err(log) => return Ok(Build::Failed(log)),
                    }
                }
                Step::System(_) | Step::Packages(_) => {
                    let names = if let Step::Packages(names) = step { &names[..] } else { &[] };
                    match self.usr(system.as_ref(), names).await? {
                        Ok(folder) => folder.iter().for_each(|folder| image.mount(&[USR], folder)),
                        Err(log) => return Ok(Build::Lacking { packages: names.join(" "), log }),
                    }
                }
                Step::Env(variables) => image.variables.extend(variables.iter().cloned()),
                // The only user here could open it.
                Step::KeepPristine if is_for_a_learner(steps) => {}
                Step::KeepPristine => image.keep_pristine(),
                Step::Copy { to, files, .. } => {
                    has_source = true;
                    image.copy_in(to, files)?;
                    let compiles =
                        compiles_on_install && to == WORKSPACE && objects::may_compile(files);
                    if let Some(repository) = repository.filter(|_| compiles) {
                        compiled = Some(objects::folder_of(repository, &self.cache, "files")?);
                        key = Digest::of_parts([
                            &key.to_string(),
                            &repository.to_string(),
                            objects::COMPILER,
                        ]);
                        image.copy_in(COMPILERS, &objects::compilers())?;
                        image
                            .variables
                            .entry("PATH".into())
                            .and_modify(|path| path.insert_str(0, &format!("{COMPILERS}:")));
                    }
                }
                Step::Installer(pin) => {
                    let folder = self.installer(&bare, pin).await?;
                    image.mount(&[INSTALLER], &folder);
                }
                Step::Run { command, network } => {
                    if let Some(place) = tool::folder_of(command).filter(|_| !has_source) {
                        let places = [&*place];
                        match self
                            .keep_cached(Digest::of(command), bare.run_step(command, &places, true))
                            .await?
                        {
                            Ok(folder) => image.mount(&places, &folder),
                            Err(log) => return Ok(Build::Failed(log)),
                        }
                        continue;
                    }
                    let writable: &[&str] = if has_source { &[VENV, WORKSPACE] } else { &[VENV] };
                    if has_source && *self.can_stack.get_or_init(|| bare.can_stack()).await {
                        image.stack_on(VENV);
                    }
                    let is_built = || self.cache.join(LAYERS).join(key.to_string()).exists();
                    let reuse = reuse
                        .filter(|own| !has_source && command.contains(own.sign) && !is_built());
                    let lender = reuse
                        .zip(repository)
                        .map(|(reuse, repository)| {
                            Lender::open(reuse, repository, &self.cache, key)
                        })
                        .transpose()?;
                    key = lender.as_ref().map_or(key, |lender| lender.key);
                    let run = async {
                        if let Some(lender) = &lender {
                            return lender.run(&image, command).await;
                        }
                        let mut jail = image.jail(writable, *network).await?;
                        if let Some(folder) = compiled.clone() {
                            jail.add_writable(objects::MOUNTED_AT, folder);
                        }
                        run_in(jail, command, *network).await
                    };
                    let built = match has_source {
                        true => self
                            .keep_recent(key, run)
                            .await?
                            .map(|folder| Kept::by(folder.path().into(), folder)),
                        false => self.keep_cached(key, run).await?,
                    };
                    match built {
                        Ok(folder) => image.mount(writable, &folder),
                        Err(log) => return Ok(Build::Failed(log)),
                    }
                }
            }
        }
        Ok(Build::Ready(Box::new(image)))
    }

    /// The layer that holds the image's `/usr`, with these packages added. `None` is the host's own.
    async fn usr(
        &self,
        system: Option<&Arc<System>>,
        names: &[String],
    ) -> BuildOutcome<Option<Kept>> {
        let lacking = |why: &str| {
            format!(
                "{why}\nthe local sandbox cannot provide {}; the docker, modal and daytona sandboxes use Debian's own packages",
                names.join(" ")
            )
        };
        let system = match system {
            Some(system) => system,
            None if names.is_empty() => return Ok(Ok(None)),
            None => return Ok(Err(lacking("this host has no apt"))),
        };
        let fill = async |base: Option<Kept>| {
            let (system, names) = (system.clone(), names.to_vec());
            let (folder, work) =
                (Folder::new(self.scratch.clone()), Folder::new(self.scratch.clone()));
            blocking(move || {
                let usr = folder.path().join(folder_name(USR));
                let written = match base {
                    Some(base) => system.write_with(&names, &base.path, &usr, work.path())?,
                    None => Ok(system.write(&usr)?),
                };
                Ok(written.map(|()| folder))
            })
            .await
        };
        let mut built = self.keep_cached(system.key(), fill(None)).await?;
        if let Some(base) = built.as_ref().ok().filter(|_| !names.is_empty()) {
            let key = Step::Packages(names.into()).key_after(system.key());
            built = self.keep_cached(key, fill(Some(base.clone()))).await?;
        }
        Ok(built.map(Some).map_err(|log| lacking(&log)))
    }

    async fn installer(&self, image: &LocalImage, pin: &str) -> Result<Kept> {
        // It is the same binary, whichever release of the runtime fetched it.
        let command = fetching(pin, INSTALLER);
        let built =
            self.keep_cached(Digest::of(pin), image.run_step(&command, &[INSTALLER], true)).await?;
        built.map_err(|log| Fault::Transient(format!("cannot install {pin}: {}", tail(&log, 500))))
    }

    async fn toolchain(&self, bare: &LocalImage, toolchain: &Toolchain) -> Result<Kept> {
        let command = toolchain.download();
        let download = bare.run_step(&command, &[TOOLCHAIN], true);
        self.keep_cached(Digest::of(&command), download).await?.map_err(|log| {
            let Toolchain { name, version, .. } = toolchain;
            Fault::Transient(format!(
                "the local sandbox needs {name} {version}, and cannot get it from conda-forge; \
                 check the network, or change base_image: {}",
                tail(&log, 300)
            ))
        })
    }

    /// Builds once, however many tasks and processes ask at the same time.
    async fn keep_cached(
        &self,
        key: Digest,
        run: impl Future<Output = BuildOutcome<Folder>>,
    ) -> BuildOutcome<Kept> {
        let folder = self.cache.join(LAYERS).join(key.to_string());
        let kept = Kept::by(folder.clone(), Hold::take(&folder).or_transient("lock a layer")?);
        if folder.exists() {
            return Ok(Ok(kept));
        }
        let _lock = locked(&folder.with_extension("lock"), std::fs::File::try_lock)
            .await
            .or_transient("lock a layer")?;
        if !folder.exists() {
            match run.await? {
                Ok(built) => std::fs::rename(built.path(), &folder).or_transient("keep a layer")?,
                Err(log) => return Ok(Err(log)),
            }
            tracing::info!(layer = key.short(), "built a layer");
        }
        Ok(Ok(kept))
    }

    async fn keep_recent(
        &self,
        key: Digest,
        run: impl Future<Output = BuildOutcome<Folder>>,
    ) -> BuildOutcome<Arc<Folder>> {
        let install = {
            let mut recent = self.recent.lock().await;
            let known =
                recent.iter().position(|(known, _)| *known == key).and_then(|at| recent.remove(at));
            let (_, install) = known.unwrap_or((key, Install::default()));
            recent.push_front((key, install.clone()));
            recent.truncate(RECENT_INSTALLS);
            install
        };
        let mut install = install.lock().await;
        if let Some(folder) = &*install {
            return Ok(Ok(folder.clone()));
        }
        Ok(run.await?.map(|folder| install.insert(Arc::new(folder)).clone()))
    }
}

fn is_for_a_learner(steps: &[Step]) -> bool {
    steps.iter().any(|step| matches!(step, Step::HandOver { .. }))
        && !steps.iter().any(|step| matches!(step, Step::Copy { to, .. } if to.starts_with(TESTS)))
}
