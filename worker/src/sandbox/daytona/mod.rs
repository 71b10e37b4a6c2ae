//! The `daytona` sandbox.

mod api;
mod image;
mod toolbox;

use async_trait::async_trait;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;
use slipway_shared::support::fault::{Fault, Result};

use super::remote::{Backend, Built, Context, Labels, Session, unique_name};
use super::seam::{Listed, OURS, StartOptions};
use api::Api;
use toolbox::Toolbox;

const STARTING: [&str; 4] = ["queued", "pending", "assigned", "booting"];
/// Each poll takes up to a minute.
const MAX_START_POLLS: usize = 10;
const DISK_MIB: u32 = 10_240;

pub struct Daytona(Api);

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
    pub fn from_environment() -> Result<Self> {
        Api::from_environment().map(Self)
    }

    async fn wait_until_running(&self, mut sandbox: Sandbox) -> Result<Toolbox> {
        let token = sandbox.access_token.take();
        for _ in 0..MAX_START_POLLS {
            if STARTING.contains(&sandbox.status.as_str()) {
                let path = format!("/sandboxes/{}?wait=running&timeout_ms=60000", sandbox.id);
                sandbox = self.0.get(&path).await?;
            }
        }
        match sandbox.toolbox_proxy_url {
            Some(url) if sandbox.status == "running" => {
                Toolbox::new(self.0.clone(), sandbox.id, &url, token)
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
        self.0.get::<Page>("/sandboxes?limit=1").await.map(drop)
    }

    async fn build(&self, context: Context<'_>) -> Result<Built> {
        image::build(&self.0, context).await
    }

    async fn create(&self, image: &str, options: &StartOptions) -> Result<Box<dyn Session>> {
        // Daytona counts physical cores, of two CPUs each.
        let (name, cores, memory) =
            (unique_name(), f64::from(options.resources.cpus) / 2.0, options.resources.memory_mb);
        let request = self.0.request(Method::POST, "/sandboxes").header("Idempotency-Key", &name).json(&json!({
            "image": image, "name": name, "labels": options.labels, "user": "root",
            "cpu": cores, "cores_max": cores, "memory_mib": memory, "memory_max_mib": memory, "disk_mib": DISK_MIB,
            "network_policy": {"block_all": true},
            "lifecycle_policy": {"timeout_seconds": options.lifetime.as_secs(), "on_timeout": "delete"},
            "wait_seconds": 30,
        }));
        let sandbox: Sandbox = self.0.json(request).await?;
        let id = sandbox.id.clone();
        match self.wait_until_running(sandbox).await {
            Ok(toolbox) => Ok(Box::new(toolbox)),
            Err(fault) => self.delete(&id).await.and(Err(fault)),
        }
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
                match self.0.ask(self.0.request(Method::GET, path).query(&query)).await? {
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
        match self.0.ask(self.0.request(Method::DELETE, &format!("/sandboxes/{id}"))).await? {
            Err(refusal) if refusal.status != StatusCode::NOT_FOUND => Err(refusal.into_fault()),
            _ => Ok(()),
        }
    }
}
