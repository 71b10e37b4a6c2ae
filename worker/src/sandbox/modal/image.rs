//! Building an image on Modal, which reuses whole images and not single steps. So a Dockerfile
//! goes up in three parts, each on top of the last: `FROM`, the dependencies, and the source.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use md5::{Digest as _, Md5};
use slipway_recipes::digest::Digest;
use slipway_recipes::dockerfile::split_at_source;
use slipway_recipes::task::images::sources_of;
use slipway_recipes::text::tail;
use slipway_recipes::tree::FileTree;
use slipway_shared::support::fault::{Fault, OrFault, Result};
use tokio::sync::{Mutex, OnceCell};

use super::control::Control;
use super::messages::*;
use super::patience::keep_trying;
use crate::sandbox::registry::{self, Login, Logins};
use crate::sandbox::remote::{Built, require_tls, with_retries};

const MAX_INLINE_BYTES: usize = 4 << 20;
const HASHES_PER_CHECK: usize = 64;
const UPLOADS_AT_ONCE: usize = 16;
const STORE_PATIENCE: Duration = Duration::from_secs(600);
const MAX_LOG_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Builder {
    version: OnceCell<String>,
    secrets: Mutex<HashMap<Login, String>>,
    /// The image of each `FROM` line that took a login. With a newer login, Modal may take the same
    /// line for another image, and build all above it again.
    private_bases: Mutex<HashMap<String, String>>,
}

impl Builder {
    pub async fn build(
        &self,
        control: &Control,
        logins: &Logins,
        files: &FileTree,
    ) -> Result<Built> {
        let dockerfile = files.text("Dockerfile").unwrap_or_default();
        let (shared, own) = split_at_source(&dockerfile);
        let from_at = shared.iter().position(|line| !sources_of(line).is_empty());
        let Some((from, dependencies)) = from_at.map(|at| shared.split_at(at + 1)) else {
            return Ok(Built::Failed("the Dockerfile has no FROM line".into()));
        };
        let base = self.base(control, logins, from).await?;
        let mut built = Built::Image(base);
        for (lines, has_source) in [(dependencies, false), (&own[..], true)] {
            let Built::Image(image_id) = &built else { break };
            if lines.is_empty() {
                continue;
            }
            let below = BaseImage { image_id: image_id.clone(), docker_tag: "base".into() };
            let commands = ["FROM base"].iter().chain(lines).map(|line| line.to_string());
            let dockerfile_commands = commands.collect();
            let context_mount_id =
                if has_source { mount(control, files).await? } else { String::new() };
            let image = Image {
                dockerfile_commands,
                base_images: vec![below],
                context_mount_id,
                image_registry_config: None,
            };
            built = self.layer(control, image).await?;
        }
        Ok(built)
    }

    /// The one part that gets a login. It runs no command, so none can read that.
    async fn base(&self, control: &Control, logins: &Logins, lines: &[&str]) -> Result<String> {
        let from = lines.join("\n");
        if let Some(id) = self.private_bases.lock().await.get(&from) {
            return Ok(id.clone());
        }
        let dockerfile_commands = lines.iter().map(|line| line.to_string()).collect();
        let mut image = Image { dockerfile_commands, ..Image::default() };
        let login = logins.needed_for(sources_of(&from)[0]).await?;
        if let Some(login) = &login {
            image.image_registry_config = Some(ImageRegistryConfig {
                registry_auth_type: REGISTRY_AUTH_TYPE_STATIC_CREDS,
                secret_id: self.secret(control, login).await?,
            });
        }
        match self.layer(control, image).await? {
            Built::Image(id) => {
                self.private_bases.lock().await.extend(login.map(|_| (from, id.clone())));
                Ok(id)
            }
            Built::Failed(log) => {
                Err(registry::blame(format!("Modal cannot pull an image: {}", tail(&log, 400))))
            }
        }
    }

    async fn secret(&self, control: &Control, login: &Login) -> Result<String> {
        let mut secrets = self.secrets.lock().await;
        if let Some(id) = secrets.get(login) {
            return Ok(id.clone());
        }
        let entries =
            [("REGISTRY_USERNAME", &login.username), ("REGISTRY_PASSWORD", &login.secret)];
        let entries =
            entries.map(|(key, value)| EnvDictEntry { key: key.into(), value: value.into() });
        let request = SecretGetOrCreateRequest {
            environment_name: control.credentials.environment.clone(),
            object_creation_type: OBJECT_CREATION_TYPE_ANONYMOUS_OWNED_BY_APP,
            env_dict: entries.into(),
            app_id: control.app_id().await?,
        };
        let id = control.call(&SecretGetOrCreate, request).await?.secret_id;
        secrets.insert(login.clone(), id.clone());
        Ok(id)
    }

    async fn layer(&self, control: &Control, image: Image) -> Result<Built> {
        let mut request = ImageGetOrCreateRequest {
            image: Some(image),
            app_id: control.app_id().await?,
            force_build: false,
            namespace: DEPLOYMENT_NAMESPACE_WORKSPACE,
            builder_version: self.version(control).await?,
        };
        let mut found = control.call(&ImageGetOrCreate, request.clone()).await?;
        match found.result.as_ref().map_or(GENERIC_STATUS_UNSPECIFIED, |result| result.status) {
            GENERIC_STATUS_SUCCESS => return Ok(Built::Image(found.image_id)),
            GENERIC_STATUS_UNSPECIFIED => {}
            // Modal remembers a failed build. An outage may have caused it, so build again.
            _ => {
                request.force_build = true;
                found = control.call(&ImageGetOrCreate, request).await?;
            }
        }
        let (result, log) = follow(control, &found.image_id).await?;
        match result.status {
            GENERIC_STATUS_SUCCESS => Ok(Built::Image(found.image_id)),
            GENERIC_STATUS_FAILURE => {
                Ok(Built::Failed(if log.is_empty() { result.exception } else { log }))
            }
            status => Err(Fault::Transient(format!(
                "a Modal build ended with status {status}: {}",
                tail(&result.exception, 300)
            ))),
        }
    }

    async fn version(&self, control: &Control) -> Result<String> {
        let ask = || async {
            if let Some(version) = &control.credentials.image_builder_version {
                return Ok(version.clone());
            }
            let request = EnvironmentGetOrCreateRequest {
                deployment_name: control.credentials.environment.clone(),
            };
            let found = control.call(&EnvironmentGetOrCreate, request).await?;
            let settings = found.metadata.and_then(|metadata| metadata.settings);
            Ok(settings.unwrap_or_default().image_builder_version)
        };
        self.version.get_or_try_init(ask).await.cloned()
    }
}

/// Follows a build to its end, resuming from the last log entry whenever the stream stops.
async fn follow(control: &Control, image_id: &str) -> Result<(GenericResult, String)> {
    let seen = Mutex::new((String::new(), String::new()));
    let join = || async {
        let (last_entry, log) = &mut *seen.lock().await;
        let request = ImageJoinStreamingRequest {
            image_id: image_id.into(),
            timeout: 55.0,
            last_entry_id: last_entry.clone(),
            include_logs_for_finished: true,
        };
        let mut updates =
            control.server().stream(&ImageJoinStreaming, request, &control.headers()).await??;
        while let Some(update) = updates.next().await? {
            log.extend(update.task_logs.into_iter().map(|entry| entry.data));
            if log.len() > 2 * MAX_LOG_BYTES {
                *log = tail(log, MAX_LOG_BYTES).into_owned();
            }
            if !update.entry_id.is_empty() {
                *last_entry = update.entry_id;
            }
            if let Some(result) =
                update.result.filter(|result| result.status != GENERIC_STATUS_UNSPECIFIED)
            {
                return Ok(Some((result, log.clone())));
            }
        }
        Ok(None)
    };
    loop {
        if let Some(ended) = with_retries(join).await? {
            return Ok(ended);
        }
    }
}

/// Uploads the files that Modal has not seen. A mount cannot hold links.
async fn mount(control: &Control, files: &FileTree) -> Result<String> {
    let (mut contents, mut listing) = (BTreeMap::new(), Vec::new());
    for (path, file) in files.with_links_copied().iter() {
        let sha256_hex = Digest::of(&file.content).to_string();
        contents.insert(sha256_hex.clone(), file.content.clone());
        listing.push(MountFile {
            filename: format!("/{path}"),
            sha256_hex,
            mode: Some(file.mode()),
        });
    }
    let mut missing = Vec::new();
    for hashes in Vec::from_iter(contents.keys().cloned()).chunks(HASHES_PER_CHECK) {
        let request = MountBatchedCheckExistenceRequest { sha256_hex_hashes: hashes.into() };
        let lacking =
            control.call(&MountBatchedCheckExistence, request).await?.missing_sha256_hex_hashes;
        missing.extend(lacking.iter().filter_map(|hash| contents.remove_entry(hash)));
    }
    let uploads = stream::iter(missing).map(|(hash, content)| put_file(control, hash, content));
    uploads.buffer_unordered(UPLOADS_AT_ONCE).try_collect::<()>().await?;
    let app_id = control.app_id().await?;
    let request = MountGetOrCreateRequest {
        object_creation_type: OBJECT_CREATION_TYPE_ANONYMOUS_OWNED_BY_APP,
        files: listing,
        app_id,
    };
    Ok(control.call(&MountGetOrCreate, request).await?.mount_id)
}

async fn put_file(control: &Control, sha256_hex: String, content: Bytes) -> Result<()> {
    let (data, data_blob_id) = match content.len() < MAX_INLINE_BYTES {
        true => (Some(content.into()), None),
        false => (None, Some(put_blob(control, content).await?)),
    };
    let request = MountPutFileRequest { sha256_hex, data, data_blob_id };
    // Only "not yet" is worth the long wait, so a fault passes through as a value.
    keep_trying(STORE_PATIENCE, || async {
        match control.call(&MountPutFile, request.clone()).await {
            Ok(put) if !put.exists => Err(Fault::Transient("Modal has not stored a file".into())),
            settled => Ok(settled.map(drop)),
        }
    })
    .await?
}

async fn put_blob(control: &Control, content: Bytes) -> Result<String> {
    let md5 = BASE64_STANDARD.encode(Md5::digest(&content));
    let request = BlobCreateRequest {
        content_md5: md5.clone(),
        content_sha256_base64: BASE64_STANDARD.encode(Digest::of(&content).as_bytes()),
        content_length: content.len() as i64,
    };
    let blob = control.call(&BlobCreate, request).await?;
    let place = blob.blob_ids.into_iter().zip(blob.upload_urls.unwrap_or_default().items).next();
    let (id, url) = place.ok_or_else(|| {
        Fault::Permanent("a file is too large to send to Modal in one part".into())
    })?;
    let (http, url) = (slipway_shared::support::http::client()?, require_tls(&url)?);
    with_retries(|| async {
        let put = http
            .put(url.clone())
            .header("Content-MD5", &md5)
            .header("Content-Type", "application/octet-stream");
        let stored =
            put.body(content.clone()).send().await.and_then(reqwest::Response::error_for_status);
        // A signed URL is a credential, so it is kept out of the error.
        stored.map(drop).map_err(reqwest::Error::without_url).or_transient("upload a file to Modal")
    })
    .await?;
    Ok(id)
}
