//! The `local` sandbox: bubblewrap over the host's own programs, with no daemon and no root.

mod builder;
mod debian;

mod image;
mod jail;
mod lasting;
mod limits;
mod network;
mod objects;
mod reuse;
mod runtime;
mod system;
mod toolchain;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use slipway_recipes::digest::Digest;
use slipway_recipes::plan::BuildPlan;
use slipway_recipes::runtime::{PROGRAM, image_of};
use slipway_recipes::tree::FileTree;
use slipway_shared::data::Settings;
use slipway_shared::support::disk::Scratch;
use slipway_shared::support::fault::{Fault, OrFault, Result, blocking};
use tokio::sync::Mutex;

use super::seam::{Build, Exec, Provider, User};
pub use builder::LAYERS;
use builder::{Builder, StandIn};
pub use objects::OBJECTS;
use runtime::Runtime;
use system::System;
use toolchain::{Toolchain, runtime_registry};

pub fn host_image(settings: &Settings) -> Result<String> {
    Ok(image_of(&Runtime::any(settings.runtime.as_deref())?.minor))
}

#[derive(Clone)]
pub struct Local {
    settings: Arc<Settings>,
    builder: Arc<Builder>,
    tools: Arc<Mutex<HashMap<Option<Toolchain>, StandIn>>>,
    repository: Option<Digest>,
}

impl Local {
    pub fn new(settings: &Settings) -> Result<Self> {
        let parent = settings.cache_dir.join("scratch");
        let doing = format!("create {} (SLIPWAY_CACHE_DIR moves it)", parent.display());
        let scratch = Scratch::create_in(&parent).or_permanent(doing)?;
        let builder = Builder::new(settings.cache_dir.clone(), scratch).into();
        Ok(Self {
            settings: settings.clone().into(),
            builder,
            tools: Arc::default(),
            repository: None,
        })
    }

    async fn tools(&self, base_image: Option<&str>) -> Result<StandIn> {
        let toolchain = base_image.map(Toolchain::of).transpose()?;
        let mut known = self.tools.lock().await;
        if let Some(tools) = known.get(&toolchain) {
            return Ok(tools.clone());
        }
        let (wanted, preferred) = (toolchain.clone(), self.settings.runtime.clone());
        let find = move || {
            let compiles_on_install = wanted.as_ref().is_some_and(|own| own.compiles_on_install);
            let reuse = wanted.as_ref().and_then(|own| own.reuse);
            let registry = wanted.as_ref().map_or_else(runtime_registry, |own| own.registry);
            let minor = wanted.as_ref().and_then(Toolchain::runtime_minor);
            let (runtime, download) =
                match minor.and_then(|minor| Runtime::find(Some(minor), preferred.as_deref())) {
                    Some(runtime) => (runtime, None),
                    None => (Runtime::any(preferred.as_deref())?, wanted),
                };
            let system = System::of_host(&runtime)?.map(Arc::new);
            Ok(StandIn {
                runtime: Arc::new(runtime),
                download,
                system,
                compiles_on_install,
                reuse,
                registry,
            })
        };
        Ok(known.entry(toolchain).or_insert(blocking(find).await?).clone())
    }
}

#[async_trait]
impl Provider for Local {
    async fn check(&self, base_image: Option<&str>) -> Result<()> {
        let tools = self.tools(base_image).await?;
        let bare = self.builder.bare(tools.runtime.clone());
        let probe = Exec::new(User::Trusted, &[PROGRAM, "-c", ""], Duration::from_secs(60));
        let problem = match bare.jail(&[], false).await?.run(probe, None).await {
            Ok(ran) if ran.succeeded() => {
                return self.builder.build(tools, &[], None).await.map(drop);
            }
            Ok(ran) => ran.log(),
            Err(fault) => fault.to_string(),
        };
        Err(Fault::Permanent(format!(
            "the local sandbox does not work here: {problem}\n\
             It needs the bubblewrap package and unprivileged user namespaces; see docs/operating/sandboxes.md"
        )))
    }

    async fn ensure_image(&self, plan: &BuildPlan) -> Result<Build> {
        self.builder
            .build(self.tools(Some(&plan.base_image)).await?, &plan.steps, self.repository)
            .await
    }

    async fn ensure_task_image(&self, context: &FileTree) -> Result<Build> {
        self.ensure_image(&BuildPlan::from_context(context).or_permanent("imitate the Dockerfile")?)
            .await
    }

    fn for_repository(&self, identity: Digest) -> Option<Arc<dyn Provider>> {
        Some(Arc::new(Self { repository: Some(identity), ..self.clone() }))
    }

    fn builds_dockerfiles(&self) -> bool {
        false
    }
}
