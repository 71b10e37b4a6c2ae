//! Building an image on Daytona. A layer of dependencies is named by its hash, so that every worker
//! finds it, and so is permanent. No other image has a name, and they all expire.

use bytes::Bytes;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;
use slipway_recipes::digest::Digest;
use slipway_recipes::task::images::sources_of;
use slipway_recipes::text::tail;
use slipway_recipes::tree::{File, FileTree};
use slipway_shared::support::archive;
use slipway_shared::support::fault::{Fault, OrFault, Result};

use super::api::{self, Api, Refusal};
use super::registries;
use crate::sandbox::registry::{self, Logins};
use crate::sandbox::remote::{Built, Context, require_tls, unique_name};

const IDLE_EXPIRY_SEC: u32 = 86_400;

#[derive(Deserialize)]
struct Image {
    id: String,
    status: String,
    error: Option<String>,
    last_build: Option<Build>,
}

#[derive(Deserialize)]
struct Build {
    cause: Option<String>,
}

#[derive(Deserialize)]
struct Upload {
    id: String,
    region_id: String,
    state: String,
    parts: Vec<Part>,
}

#[derive(Deserialize)]
struct Part {
    part_number: u32,
    bytes: usize,
    url: String,
}

pub async fn build(api: &Api, context: Context<'_>, logins: &Logins) -> Result<Built> {
    // An image boots only in its own region, and a name holds for all of them.
    let in_region = |region| Digest::of(format!("{} {region}", context.digest));
    let digest = api.region.as_ref().map_or(context.digest, in_region);
    let name = context.is_layer.then(|| format!("slipway-{}", &digest.to_string()[..40]));
    let mut image = match find(api, name.as_deref()).await? {
        Some(image) => image,
        None => {
            for source in sources_of(&context.dockerfile()) {
                if let Some(login) = logins.needed_for(source).await? {
                    registries::store(api, &login).await?;
                }
            }
            start(api, &context, name.as_deref()).await?
        }
    };
    while ["pending", "building"].contains(&image.status.as_str()) {
        image = api.get(&format!("/images/{}?wait=ready&timeout_ms=60000", image.id)).await?;
    }
    if image.status == "ready" {
        return Ok(Built::Image(image.id));
    }
    let error = image.error.unwrap_or_default();
    let problem = format!("Daytona could not build an image: {}", tail(&error, 300));
    match image.last_build.and_then(|build| build.cause).as_deref() {
        Some("build_command") => {
            let log = log(api, &image.id).await?;
            Ok(Built::Failed(if log.is_empty() { error } else { log }))
        }
        Some("image_too_large") => Err(Fault::Permanent(problem)),
        // A failed pull, the platform's own failure, or a deadline, which a slow index may be to blame for.
        _ => Err(registry::blame(problem)),
    }
}

/// An image that failed keeps its name, so it is deleted to free the name for a new build.
async fn find(api: &Api, name: Option<&str>) -> Result<Option<Image>> {
    let Some(name) = name else { return Ok(None) };
    let image: Image = match api.ask(api.request(Method::GET, &format!("/images/{name}"))).await? {
        Err(refusal) if refusal.status == StatusCode::NOT_FOUND => return Ok(None),
        answer => api::read(answer).await?,
    };
    if image.status != "failed" {
        return Ok(Some(image));
    }
    api.ask(api.request(Method::DELETE, &format!("/images/{}", image.id))).await.map(|_| None)
}

async fn start(api: &Api, context: &Context<'_>, name: Option<&str>) -> Result<Image> {
    let mut request = match context.prebuilt() {
        // Unlike a build, an import needs no builder, and Daytona reuses it.
        Some(image) => json!({"source": {"type": "registry", "ref": image}}),
        None if !context.holds_source() => json!({"dockerfile": context.dockerfile()}),
        None => {
            let upload = upload(api, context.files).await?;
            json!({"context_upload_id": upload.id, "region_id": upload.region_id})
        }
    };
    match name {
        Some(name) => request["name"] = name.into(),
        None => request["idle_expiry_seconds"] = IDLE_EXPIRY_SEC.into(),
    }
    match api.ask(api.create("/images", request)).await? {
        Err(refusal) if refusal.code == "IMAGE_NAME_TAKEN" => {
            find(api, name).await?.ok_or_else(|| refusal.into_fault())
        }
        answer => api::read(answer).await,
    }
}

/// Every task's image needs an upload, and only some regions take one. This builds nothing.
pub async fn check_uploads(api: &Api) -> Result<()> {
    // Daytona may answer for a context that it has seen without asking the region.
    let dockerfile = format!("# {}\nFROM scratch\n", unique_name());
    let files = FileTree::from_iter([("Dockerfile", File::regular(dockerfile))]);
    upload(api, &files).await.map(drop).map_err(|fault| match fault {
        Fault::Transient(problem) => {
            Fault::Transient(format!("{problem}; if that lasts, {}", api::REGION_ADVICE))
        }
        fault => fault,
    })
}

async fn upload(api: &Api, files: &FileTree) -> Result<Upload> {
    let mut archive = Bytes::from(archive::pack(files).or_permanent("pack a build context")?);
    let offer = json!({"bytes": archive.len(), "sha256": Digest::of(&archive).to_string(), "dockerfile": "Dockerfile"});
    let mut upload: Upload = api.json(api.create("/build-contexts", offer)).await?;
    if upload.state == "ready" {
        return Ok(upload);
    }
    upload.parts.sort_by_key(|part| part.part_number);
    for part in &upload.parts {
        // The URL is signed, and must not be sent the account's key.
        let put = api
            .http
            .put(require_tls(&part.url)?)
            .body(archive.split_to(part.bytes.min(archive.len())));
        api::repeat(put).await?.map_err(Refusal::into_fault)?;
    }
    let complete = api.request(Method::POST, &format!("/build-contexts/{}/complete", upload.id));
    api.ask(complete.json(&json!({"region_id": upload.region_id})))
        .await?
        .map_err(Refusal::into_fault)?;
    Ok(upload)
}

/// Without its log, a failed build cannot be told from an outage.
async fn log(api: &Api, image: &str) -> Result<String> {
    #[derive(Deserialize)]
    struct Place {
        url: String,
    }
    let place: Place = api.get(&format!("/images/{image}/build-logs-url")).await?;
    // Like Daytona's SDK, send the key only to a route for logs.
    let url = require_tls(&place.url)?;
    if url.path().rsplit('/').nth(2) != Some("build-logs") {
        return Err(Fault::Permanent("Daytona gave an unexpected URL for a build's log".into()));
    }
    let whole = [("follow", "false"), ("format", "text")];
    let request = api.request_at(Method::GET, url.as_str()).query(&whole);
    let response = api.ask(request).await?.map_err(Refusal::into_fault)?;
    let log = slipway_shared::support::http::body(response, 16 << 20)
        .await
        .map_err(reqwest::Error::without_url)
        .or_transient("read a build's log")?;
    Ok(tail(&String::from_utf8_lossy(&log), 256 << 10).into())
}
