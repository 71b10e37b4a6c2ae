//! The `local` sandbox: bubblewrap over the host's `/usr`, with no daemon and no root.

mod host;
mod image;
mod jail;
mod limits;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use slipway_recipes::plan::BuildPlan;
use slipway_recipes::tree::FileTree;
use slipway_shared::disk::Scratch;
use slipway_shared::fault::{Fault, OrFault, Result, blocking};
use slipway_shared::settings::Settings;
use tokio::sync::Mutex;

use super::{Build, Exec, Provider, User};
use host::Python;
use image::{Builder, LocalImage};

pub fn host_image(settings: &Settings) -> Result<String> {
    Ok(format!("python:{}-slim", Python::find(None, settings.python.as_deref())?.minor))
}

pub struct Local {
    settings: Settings,
    builder: Builder,
    pythons: Mutex<HashMap<Option<String>, Arc<Python>>>,
}

impl Local {
    pub fn new(settings: &Settings) -> Result<Self> {
        let parent = settings.cache_dir.join("scratch");
        let doing = format!("create {} (SLIPWAY_CACHE_DIR moves it)", parent.display());
        let scratch = Scratch::create_in(&parent).or_permanent(doing)?;
        let builder = Builder::new(settings.cache_dir.clone(), scratch);
        Ok(Self { settings: settings.clone(), builder, pythons: Mutex::default() })
    }

    async fn python(&self, base_image: Option<&str>) -> Result<Arc<Python>> {
        let mut pythons = self.pythons.lock().await;
        let image = base_image.map(String::from);
        if let Some(python) = pythons.get(&image) {
            return Ok(python.clone());
        }
        let (wanted, preferred) = (image.clone(), self.settings.python.clone());
        let python =
            blocking(move || Python::find(wanted.as_deref(), preferred.as_deref())).await?;
        Ok(pythons.entry(image).or_insert(Arc::new(python)).clone())
    }
}

#[async_trait]
impl Provider for Local {
    async fn check(&self, base_image: Option<&str>) -> Result<()> {
        let bare = LocalImage::bare(self.python(base_image).await?, &self.builder);
        let probe = Exec::new(User::Trusted, &["python3", "-c", ""], Duration::from_secs(60));
        let problem = match bare.jail(&[], false).await?.run(probe, None).await {
            Ok(ran) if ran.succeeded() => return Ok(()),
            Ok(ran) => ran.log(),
            Err(fault) => fault.to_string(),
        };
        Err(Fault::Permanent(format!(
            "the local sandbox does not work here: {problem}\n\
             It needs the bubblewrap package and unprivileged user namespaces; see docs/sandboxes.md"
        )))
    }

    async fn ensure_image(&self, plan: &BuildPlan) -> Result<Build> {
        self.builder.build(self.python(Some(&plan.base_image)).await?, &plan.steps).await
    }

    async fn ensure_task_image(&self, context: &FileTree) -> Result<Build> {
        self.ensure_image(&BuildPlan::from_context(context).or_permanent("imitate the Dockerfile")?)
            .await
    }

    fn builds_dockerfiles(&self) -> bool {
        false
    }
}
