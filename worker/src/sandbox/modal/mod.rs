//! The `modal` sandbox, on Modal's V2 sandboxes.

mod control;
mod credentials;
mod grpc;
mod image;
mod messages;
mod patience;
mod proxy;
mod router;
mod schema;

use std::sync::Arc;

use async_trait::async_trait;
use slipway_shared::data::Settings;
use slipway_shared::support::fault::{Fault, Result};

use super::registry::Logins;
use super::remote::{Backend, Built, Context, Session, unique_name};
use super::seam::{Listed, OURS, StartOptions};
use control::{APP_NAME, Control};
use grpc::Refusal;
use messages::*;
use router::Router;

pub struct Modal {
    control: Arc<Control>,
    builder: image::Builder,
}

impl Modal {
    pub fn new(settings: &Settings) -> Result<Self> {
        Ok(Self { control: Arc::new(Control::new(settings)?), builder: image::Builder::default() })
    }

    /// Finds a sandbox whose creation went through, but whose reply did not.
    async fn recover(&self, name: String) -> Result<SandboxCreateV2Response> {
        let environment_name = self.control.credentials.environment.clone();
        let request = SandboxGetByNameRequest { name, app_name: APP_NAME.into(), environment_name };
        let found = self.control.ask_about_sandbox(&SandboxGetByName, request, "").await??;
        let lost = || Fault::Transient("Modal lost a sandbox as it was created".into());
        let sandbox_id = found.sandbox.and_then(|entry| entry.sandbox).ok_or_else(lost)?.id;
        Ok(SandboxCreateV2Response { sandbox_id, ..Default::default() })
    }
}

fn tag(name: &str, value: &str) -> SandboxTag {
    SandboxTag { tag_name: name.into(), tag_value: value.into() }
}

#[async_trait]
impl Backend for Modal {
    async fn check(&self) -> Result<()> {
        self.control.app_id().await.map(drop)
    }

    async fn build(&self, context: Context<'_>, logins: &Logins) -> Result<Built> {
        self.builder.build(&self.control, logins, context.files).await
    }

    async fn create(&self, image: &str, options: &StartOptions) -> Result<Box<dyn Session>> {
        // Modal counts thousandths of a physical core, which is two CPUs.
        let (name, memory_mb, milli_cpu) =
            (unique_name(), options.resources.memory_mb as u32, options.resources.cpus * 500);
        let request = SandboxCreateV2Request {
            app_id: self.control.app_id().await?,
            definition: Some(Sandbox {
                entrypoint_args: vec!["sleep".into(), "infinity".into()],
                image_id: image.into(),
                resources: Some(Resources {
                    memory_mb,
                    milli_cpu,
                    memory_mb_max: memory_mb,
                    milli_cpu_max: milli_cpu,
                }),
                // Modal allows a day at most.
                timeout_secs: options.lifetime.as_secs().min(86_400) as u32,
                network_access: Some(NetworkAccess { network_access_type: BLOCKED }),
                name: Some(name.clone()),
            }),
            tags: options.labels.iter().map(|(name, value)| tag(name, value)).collect(),
        };
        let created = match self.control.ask_about_sandbox(&SandboxCreateV2, request, "").await? {
            Err(Refusal::AlreadyExists(_)) => self.recover(name).await?,
            created => created?,
        };
        let id = created.sandbox_id.clone();
        match Router::connect(self.control.clone(), created).await {
            Ok(router) => Ok(Box::new(router)),
            Err(fault) => self.delete(&id).await.and(Err(fault)),
        }
    }

    async fn list(&self) -> Result<Vec<Listed>> {
        let mut request = SandboxListPageRequest {
            app_id: self.control.app_id().await?,
            tags: vec![tag(OURS.0, OURS.1)],
            page_token: String::new(),
        };
        let mut listed = Vec::new();
        loop {
            let page =
                self.control.ask_about_sandbox(&SandboxListPage, request.clone(), "").await??;
            for sandbox in page.sandboxes.into_iter().filter_map(|entry| entry.sandbox) {
                let result = sandbox.task_info.and_then(|task| task.result).unwrap_or_default();
                let labels =
                    sandbox.tags.into_iter().map(|tag| (tag.tag_name, tag.tag_value)).collect();
                listed.extend(
                    (result.status == GENERIC_STATUS_UNSPECIFIED)
                        .then_some(Listed { id: sandbox.id, labels }),
                );
            }
            if page.next_page_token.is_empty() {
                return Ok(listed);
            }
            request.page_token = page.next_page_token;
        }
    }

    async fn delete(&self, id: &str) -> Result<()> {
        let request = SandboxTerminateRequest { sandbox_id: id.into() };
        match self.control.ask_about_sandbox(&SandboxTerminateV2, request, "").await? {
            Ok(_) | Err(Refusal::NotFound(_)) => Ok(()),
            Err(refusal) => Err(refusal.into()),
        }
    }
}
