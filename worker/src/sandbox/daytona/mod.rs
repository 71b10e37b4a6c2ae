//! The `daytona` sandbox.

mod api;
mod image;
mod network;
mod registries;
mod toolbox;

use std::time::Duration;

use async_trait::async_trait;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;
use slipway_recipes::task::config::Resources;
use slipway_shared::data::Settings;
use slipway_shared::support::fault::{Fault, Result};
use tokio::sync::OnceCell;

use super::registry::Logins;
use super::remote::{Backend, Built, Context, Labels, Session, unique_name};
use super::seam::{Listed, OURS, StartOptions};
use api::Api;
use toolbox::Toolbox;

const STARTING: [&str; 4] = ["queued", "pending", "assigned", "booting"];
/// Each poll takes up to a minute.
const MAX_START_POLLS: usize = 10;
const DISK_MIB: u32 = 10_240;

pub struct Daytona {
    api: Api,
    takes_uploads: OnceCell<()>,
}

#[derive(Deserialize)]
struct Sandbox {
    id: String,
    status: String,
    labels: Option<Labels>,
    toolbox_proxy_url: Option<String>,
    /// Sent in reply to the first request to create the sandbox, but not to a repeat of it.
    access_token: Option<String>,
}

#[derive(Deserialize)]
struct Page {
    sandboxes: Vec<Sandbox>,
    next_cursor: Option<String>,
}

impl Daytona {
    pub fn new(settings: &Settings) -> Result<Self> {
        Ok(Self { api: Api::new(settings.daytona_region.clone())?, takes_uploads: OnceCell::new() })
    }

    /// With no `image`, it starts from Daytona's own.
    async fn start(&self, image: Option<&str>, options: &StartOptions) -> Result<Toolbox> {
        // Daytona counts physical cores, of two CPUs each.
        let (name, cores, memory) =
            (unique_name(), f64::from(options.resources.cpus) / 2.0, options.resources.memory_mb);
        let mut body = json!({
            "name": name, "labels": options.labels, "user": "root",
            "cpu": cores, "cores_max": cores, "memory_mib": memory, "memory_max_mib": memory, "disk_mib": DISK_MIB,
            "network_policy": {"block_all": true},
            "lifecycle_policy": {"timeout_seconds": options.lifetime.as_secs(), "on_timeout": "delete"},
            "wait_seconds": 30,
        });
        if let Some(image) = image {
            body["image"] = image.into();
        }
        let request = self.api.create("/sandboxes", body).header("Idempotency-Key", &name);
        let sandbox: Sandbox = self.api.json(request).await?;
        let id = sandbox.id.clone();
        match self.wait_until_running(sandbox).await {
            Ok(toolbox) => Ok(toolbox),
            Err(fault) => self.delete(&id).await.and(Err(fault)),
        }
    }

    async fn wait_until_running(&self, mut sandbox: Sandbox) -> Result<Toolbox> {
        let token = sandbox.access_token.take();
        for _ in 0..MAX_START_POLLS {
            if STARTING.contains(&sandbox.status.as_str()) {
                let path = format!("/sandboxes/{}?wait=running&timeout_ms=60000", sandbox.id);
                sandbox = self.api.get(&path).await?;
            }
        }
        match sandbox.toolbox_proxy_url {
            Some(url) if sandbox.status == "running" => {
                Toolbox::new(self.api.clone(), sandbox.id, &url, token)
            }
            _ => Err(Fault::Transient(format!(
                "a Daytona sandbox is {}, not running",
                sandbox.status
            ))),
        }
    }
}

#[async_trait]
impl Backend for Daytona {
    async fn check(&self) -> Result<()> {
        self.api.get::<Page>("/sandboxes?limit=1").await.map(drop)
    }

    async fn check_for_campaigns(&self) -> Result<()> {
        self.takes_uploads.get_or_try_init(|| image::check_uploads(&self.api)).await.copied()
    }

    async fn obstacle_to_harbor(&self) -> Result<Option<String>> {
        let options = StartOptions {
            resources: Resources { cpus: 1, memory_mb: 512 },
            lifetime: Duration::from_secs(120),
            labels: [(OURS.0.into(), OURS.1.into())].into(),
        };
        let sandbox = self.start(None, &options).await?;
        let obstacle = network::obstacle(&self.api, sandbox.id()).await;
        self.delete(sandbox.id()).await.and(obstacle)
    }

    async fn build(&self, context: Context<'_>, logins: &Logins) -> Result<Built> {
        image::build(&self.api, context, logins).await
    }

    async fn create(&self, image: &str, options: &StartOptions) -> Result<Box<dyn Session>> {
        Ok(Box::new(self.start(Some(image), options).await?))
    }

    async fn list(&self) -> Result<Vec<Listed>> {
        let (mut path, mut cursor, mut listed) = ("/sandboxes/search", None, Vec::new());
        loop {
            let labels = (path != "/sandboxes").then(|| json!({OURS.0: OURS.1}).to_string());
            let query =
                [("limit", Some("100".to_owned())), ("labels", labels), ("cursor", cursor.clone())];
            let query: Vec<_> =
                query.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
            let page: Page =
                match self.api.ask(self.api.request(Method::GET, path).query(&query)).await? {
                    // Not every Daytona server has the search endpoint.
                    Err(refusal)
                        if [404, 501].contains(&refusal.status.as_u16())
                            && path != "/sandboxes" =>
                    {
                        path = "/sandboxes";
                        continue;
                    }
                    answer => api::read(answer).await?,
                };
            for Sandbox { id, status, labels, .. } in page.sandboxes {
                let labels = labels.unwrap_or_default();
                let is_ours = labels.get(OURS.0).is_some_and(|value| value == OURS.1);
                listed.extend(
                    (is_ours && !status.starts_with("delet")).then_some(Listed { id, labels }),
                );
            }
            cursor = page.next_cursor.filter(|next| !next.is_empty());
            if cursor.is_none() {
                return Ok(listed);
            }
        }
    }

    async fn delete(&self, id: &str) -> Result<()> {
        match self.api.ask(self.api.request(Method::DELETE, &format!("/sandboxes/{id}"))).await? {
            Err(refusal) if refusal.status != StatusCode::NOT_FOUND => Err(refusal.into_fault()),
            _ => Ok(()),
        }
    }
}
