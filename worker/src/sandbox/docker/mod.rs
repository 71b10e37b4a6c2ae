//! The `docker` sandbox. The only user of `bollard`.

pub mod images;

use std::collections::HashMap;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use bollard::auth::DockerCredentials;
use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::exec::StartExecResults;
use bollard::models::{ContainerCreateBody, ExecConfig, HostConfig};
use bollard::query_parameters::{
    BuildImageOptions, ListContainersOptions, ListImagesOptions, RemoveContainerOptions,
    RemoveImageOptions,
};
use futures::StreamExt;
use slipway_recipes::plan::{LEARNER, WORKSPACE};
use slipway_recipes::task::images::sources_of;
use slipway_recipes::text::tail;
use slipway_shared::data::Settings;
use slipway_shared::support::archive;
use slipway_shared::support::cache::{Hold, Unused};
use slipway_shared::support::fault::{Fault, OrFault, Result};
use tokio::io::AsyncWriteExt;
use tokio::sync::OnceCell;

use super::registry::{self, Logins};
use super::remote::{Backend, Built, Context, Session, with_retries};
use super::seam::{Listed, OURS, StartOptions};

/// The folder of the cache that says when each image was last used.
pub const IMAGE_MARKS: &str = "images";
const SHARED_IMAGES: &str = "slipway-layer";
const TASK_IMAGES: &str = "slipway-task";
/// Long enough for a task's later checks to reuse what its verification built.
const TASK_IMAGE_LIFE_SEC: i64 = 3600;
const MAX_PROCESSES: i64 = 1024;
const MAX_LOG_BYTES: usize = 256 << 10;
const ADVICE: &str = "is the engine running, and may this user reach it? DOCKER_HOST names another";

pub struct Docker {
    engine: OnceCell<bollard::Docker>,
    build_network: Option<String>,
    marks: PathBuf,
}

impl Docker {
    pub fn new(settings: &Settings) -> Self {
        Self {
            engine: OnceCell::new(),
            build_network: settings.docker_build_network.clone(),
            marks: settings.cache_dir.join(IMAGE_MARKS),
        }
    }

    /// Counts the image as part of the cache, and keeps it there. Without a cache, it only stays for good.
    fn hold(&self, tag: &str) -> Option<Hold> {
        Hold::take(&self.marks.join(tag)).ok()
    }

    async fn engine(&self) -> Result<&bollard::Docker> {
        let connect = || async {
            slipway_shared::support::tls::install();
            let engine =
                bollard::Docker::connect_with_defaults()?.with_timeout(Duration::from_secs(600));
            engine.with_request_modifier(mend_logins).negotiate_version().await
        };
        let engine = self.engine.get_or_try_init(connect).await.or_transient("reach Docker");
        engine.map_err(|fault| Fault::Transient(format!("{fault}; {ADVICE}")))
    }

    /// For the registries of those base images that the engine has to pull, and no others.
    async fn logins_for(
        &self,
        dockerfile: &str,
        known: &Logins,
    ) -> Result<HashMap<String, DockerCredentials>> {
        let mut logins = HashMap::new();
        for image in sources_of(dockerfile) {
            if self.engine().await?.inspect_image(image).await.is_err()
                && let Some(login) = known.needed_for(image).await?
            {
                let credentials = DockerCredentials {
                    identitytoken: login.is_identity_token.then(|| login.secret.clone()),
                    password: (!login.is_identity_token).then(|| login.secret.clone()),
                    username: Some(login.username.clone()),
                    ..DockerCredentials::default()
                };
                logins.insert(login.server().into(), credentials);
            }
        }
        Ok(logins)
    }
}

fn tag_of(context: &Context) -> String {
    let repository = if context.holds_source() { TASK_IMAGES } else { SHARED_IMAGES };
    format!("{repository}:{}", context.digest)
}

/// The engine reads logins in the alphabet that Base64 has for URLs, and `bollard` writes the other.
fn mend_logins<B>(mut request: hyper::Request<B>) -> hyper::Request<B> {
    if let Some(logins) = request.headers_mut().get_mut("X-Registry-Config")
        && let Ok(text) = logins.to_str()
        && let Ok(mended) = text.replace('+', "-").replace('/', "_").parse()
    {
        *logins = mended;
        logins.set_sensitive(true);
    }
    request
}

fn status(error: &Error) -> Option<u16> {
    match error {
        Error::DockerResponseServerError { status_code, .. } => Some(*status_code),
        _ => None,
    }
}

fn filter(key: &str, value: String) -> Option<HashMap<String, Vec<String>>> {
    Some([(key.into(), vec![value])].into())
}

#[async_trait]
impl Backend for Docker {
    async fn check(&self) -> Result<()> {
        self.engine().await?.ping().await.map(drop).or_transient("reach Docker")
    }

    async fn build(&self, context: Context<'_>, logins: &Logins) -> Result<Built> {
        let engine = self.engine().await?;
        let tag = tag_of(&context);
        let _hold = self.hold(&tag);
        if engine.inspect_image(&tag).await.is_ok() {
            return Ok(Built::Image(tag));
        }
        let options = BuildImageOptions {
            t: Some(tag.clone()),
            rm: true,
            forcerm: true,
            networkmode: self.build_network.clone(),
            ..BuildImageOptions::default()
        };
        let archive = archive::pack(context.files).or_permanent("pack a build context")?;
        let body = Some(bollard::body_full(archive.into()));
        let logins = self.logins_for(&context.dockerfile(), logins).await?;
        let mut progress = std::pin::pin!(engine.build_image(options, Some(logins), body));
        let mut log = String::new();
        while let Some(step) = progress.next().await {
            match step {
                Ok(step) => log += &step.stream.unwrap_or_default(),
                Err(Error::DockerStreamError { error })
                    if error.contains("returned a non-zero code") =>
                {
                    // The engine colours standard error, and its own message only repeats the command.
                    return Ok(Built::Failed(log.replace("\x1b[91m", "").replace("\x1b[0m", "")));
                }
                Err(Error::DockerStreamError { error }) if error.contains("manifest unknown") => {
                    return Err(Fault::Permanent(format!("Docker cannot pull an image: {error}")));
                }
                Err(Error::DockerStreamError { error }) => {
                    return Err(registry::blame(format!("Docker cannot build: {error}")));
                }
                Err(error) => return Err(error).or_transient("build with Docker"),
            }
            if log.len() > 2 * MAX_LOG_BYTES {
                log = tail(&log, MAX_LOG_BYTES).into_owned();
            }
        }
        engine.inspect_image(&tag).await.or_transient("finish a Docker build")?;
        Ok(Built::Image(tag))
    }

    async fn create(&self, image: &str, options: &StartOptions) -> Result<Box<dyn Session>> {
        let engine = self.engine().await?;
        let memory = Some(options.resources.memory_mb as i64 * 1024 * 1024);
        let container = ContainerCreateBody {
            image: Some(image.into()),
            // When this ends the engine removes the container, even if its worker has died.
            entrypoint: Some(vec!["sleep".into()]),
            cmd: Some(vec![options.lifetime.as_secs().to_string()]),
            labels: Some(options.labels.clone().into_iter().collect()),
            host_config: Some(HostConfig {
                auto_remove: Some(true),
                network_mode: Some("none".into()),
                memory,
                memory_swap: memory,
                cpu_period: Some(100_000),
                cpu_quota: Some(100_000 * i64::from(options.resources.cpus)),
                pids_limit: Some(MAX_PROCESSES),
                security_opt: Some(vec!["no-new-privileges".into()]),
                ..HostConfig::default()
            }),
            ..ContainerCreateBody::default()
        };
        let id =
            engine.create_container(None, container).await.or_transient("create a container")?.id;
        if let Err(fault) =
            engine.start_container(&id, None).await.or_transient("start a container")
        {
            let _ = self.delete(&id).await;
            return Err(fault);
        }
        Ok(Box::new(Container { engine: engine.clone(), id, _hold: self.hold(image) }))
    }

    async fn list(&self) -> Result<Vec<Listed>> {
        let options = ListContainersOptions {
            all: true,
            filters: filter("label", format!("{}={}", OURS.0, OURS.1)),
            ..Default::default()
        };
        let containers = self.engine().await?.list_containers(Some(options)).await;
        let containers = containers.or_transient("list containers")?.into_iter();
        let listed = containers
            .filter_map(|c| Some(Listed { id: c.id?, labels: c.labels?.into_iter().collect() }));
        Ok(listed.collect())
    }

    async fn delete(&self, id: &str) -> Result<()> {
        with_retries(|| async {
            let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
            match self.engine().await?.remove_container(id, Some(options)).await {
                // It is already gone, or is being removed.
                Err(error) if matches!(status(&error), Some(404 | 409)) => Ok(()),
                removed => removed.or_transient("remove a container"),
            }
        })
        .await
    }

    async fn prune_images(&self) -> Result<()> {
        let engine = self.engine().await?;
        let options = ListImagesOptions {
            filters: filter("reference", TASK_IMAGES.into()),
            ..Default::default()
        };
        let images = engine.list_images(Some(options)).await.or_transient("list images")?;
        let old = images
            .into_iter()
            .filter(|image| image.created < chrono::Utc::now().timestamp() - TASK_IMAGE_LIFE_SEC);
        for tag in old.flat_map(|image| image.repo_tags).filter(|tag| tag.starts_with(TASK_IMAGES))
        {
            // The engine refuses to remove an image that a container uses, which is fine.
            if let Ok(Some(unused)) = Unused::claim(&self.marks.join(&tag))
                && engine.remove_image(&tag, None::<RemoveImageOptions>, None).await.is_ok()
            {
                let _ = unused.forget();
            }
        }
        Ok(())
    }
}

struct Container {
    engine: bollard::Docker,
    id: String,
    _hold: Option<Hold>,
}

#[async_trait]
impl Session for Container {
    fn id(&self) -> &str {
        &self.id
    }

    async fn run(&self, argv: Vec<String>, stdin: &[u8], _limit: Duration) -> Result<Vec<u8>> {
        let config = ExecConfig {
            cmd: Some(argv),
            user: Some("root".into()),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            ..ExecConfig::default()
        };
        let doing = "run a command in a container";
        let exec = self.engine.create_exec(&self.id, config).await.or_transient(doing)?;
        let StartExecResults::Attached { mut output, mut input } =
            self.engine.start_exec(&exec.id, None).await.or_transient(doing)?
        else {
            return Err(Fault::Transient(format!("cannot {doing}: it was detached")));
        };
        input.write_all(stdin).await.or_transient(doing)?;
        input.flush().await.or_transient(doing)?;
        let mut report = Vec::new();
        while let Some(chunk) = output.next().await {
            if let LogOutput::StdOut { message } = chunk.or_transient(doing)? {
                report.extend(message);
            }
        }
        Ok(report)
    }

    /// Docker's own command does what a terminal needs.
    async fn attach(&self, argv: &[String]) -> Result<Option<i32>> {
        let mut docker = tokio::process::Command::new("docker");
        docker.args(["exec", "--interactive", "--user", LEARNER, "--workdir", WORKSPACE]);
        docker.args(
            (std::io::stdin().is_terminal() && std::io::stdout().is_terminal()).then_some("--tty"),
        );
        let status = docker.arg(&self.id).args(argv).kill_on_drop(true).status().await;
        Ok(status.or_permanent("run `docker` (is it installed?)")?.code())
    }

    async fn died_of_memory(&self) -> bool {
        let container = self.engine.inspect_container(&self.id, None).await;
        container.ok().and_then(|container| container.state?.oom_killed) == Some(true)
    }
}
