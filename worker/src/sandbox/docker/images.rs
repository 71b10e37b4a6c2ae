//! The engine's images, outside any sandbox: measuring, removing, pinning and pushing them.

use std::collections::HashSet;

use bollard::query_parameters::{RemoveImageOptions, TagImageOptions};
use slipway_recipes::text::tail;
use slipway_recipes::tree::{File, FileTree};
use slipway_shared::data::Settings;
use slipway_shared::support::fault::{Fault, OrFault, Result};

use super::{Docker, status, tag_of};
use crate::sandbox::registry::{self, Access, Logins, anonymous_access};
use crate::sandbox::remote::{Backend, Built, Context};

pub struct DockerImages(Docker);

impl DockerImages {
    pub fn new(settings: &Settings) -> Self {
        Self(Docker::new(settings))
    }

    /// The bytes that each adds to its base image and to those before it.
    pub(crate) async fn sizes(&self, tags: Vec<String>) -> Result<Vec<u64>> {
        let (engine, mut counted, mut sizes) = (self.0.engine().await?, HashSet::new(), Vec::new());
        for tag in tags {
            let history = match engine.image_history(&tag).await {
                Err(error) if status(&error) == Some(404) => Vec::new(),
                history => history.or_transient("read an image's history")?,
            };
            // Only a layer that was built here has an id, and a base image is its top one's tag.
            let is_ours = |tag: &String| tag.starts_with("slipway-");
            let own = history
                .into_iter()
                .take_while(|layer| layer.id != "<missing>" && layer.tags.iter().all(is_ours));
            let new = own.filter(|layer| counted.insert(layer.id.clone()));
            sizes.push(new.map(|layer| layer.size as u64).sum());
        }
        Ok(sizes)
    }

    /// Whether it is gone. The engine refuses to remove an image that a container uses.
    pub(crate) async fn remove(&self, tag: &str) -> bool {
        let Ok(engine) = self.0.engine().await else { return false };
        let removed = engine.remove_image(tag, None::<RemoveImageOptions>, None).await;
        removed.err().is_none_or(|error| status(&error) == Some(404))
    }

    /// `image` with its registry's digest. `None` if it was made on this machine, so that it has none.
    pub async fn pinned(&self, image: &str) -> Result<Option<String>> {
        if image.contains('@') {
            return Ok(Some(image.into()));
        }
        if self.0.engine().await?.inspect_image(image).await.is_err() {
            docker(&["pull", "--quiet", "--", image]).await?;
        }
        let repository = image
            .rsplit_once(':')
            .filter(|(_, tag)| !tag.contains('/'))
            .map_or(image, |(name, _)| name);
        Ok(self.digest_in(repository, image).await?.map(|digest| format!("{image}@{digest}")))
    }

    /// Pushes the image that has been built from `context`, and gives its name by digest.
    pub async fn push(&self, context: &FileTree, repository: &str, tag: &str) -> Result<String> {
        let (engine, built) = (self.0.engine().await?, tag_of(&Context::of(context)));
        let (_hold, name) = (self.0.hold(&built), format!("{repository}:{tag}"));
        let options = TagImageOptions { repo: Some(repository.into()), tag: Some(tag.into()) };
        engine
            .tag_image(&built, Some(options))
            .await
            .or_permanent(format_args!("name an image {name}"))?;
        let pushed = async {
            docker(&["push", "--quiet", "--", &name]).await?;
            self.digest_in(repository, &name).await
        };
        let digest = pushed.await;
        // With a second name, the image would outlive its place in the cache.
        self.remove(&name).await;
        let unknown = || Fault::Transient(format!("Docker gives no digest for {name}"));
        Ok(format!("{repository}@{}", digest?.ok_or_else(unknown)?))
    }

    /// Whether strangers can pull from a repository. One that is missing refuses them too, until a
    /// push creates it, so this first pushes an image that holds nothing of worth.
    pub async fn access_to(&self, repository: &str) -> Result<Access> {
        let dockerfile = "FROM scratch\nCOPY Dockerfile /\n";
        let context = FileTree::from_iter([("Dockerfile", File::regular(dockerfile))]);
        let Built::Image(built) = self.0.build(Context::of(&context), &Logins::default()).await?
        else {
            return Err(Fault::Transient("Docker cannot build an empty image".into()));
        };
        // Some registries let no tag move, so each build of it has a tag of its own.
        let found = self.0.engine().await?.inspect_image(&built).await;
        let id = found.or_transient("inspect an image")?.id.unwrap_or_default();
        let tag = format!("empty-{:.12}", id.trim_start_matches("sha256:"));
        anonymous_access(&self.push(&context, repository, &tag).await?).await
    }

    async fn digest_in(&self, repository: &str, image: &str) -> Result<Option<String>> {
        let found =
            self.0.engine().await?.inspect_image(image).await.or_transient("inspect an image")?;
        // The engine leaves Docker Hub's own prefixes out.
        let short = repository.trim_start_matches("docker.io/").trim_start_matches("library/");
        let mut names = found.repo_digests.into_iter().flatten();
        Ok(names.find_map(|name| Some(name.strip_prefix(short)?.strip_prefix('@')?.into())))
    }
}

/// Docker's own command knows the user's logins and credential helpers.
async fn docker(arguments: &[&str]) -> Result<()> {
    let mut command = tokio::process::Command::new("docker");
    let output = command.args(arguments).kill_on_drop(true).output().await;
    let output = output.or_permanent("run `docker` (is it installed?)")?;
    if output.status.success() {
        return Ok(());
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    let problem = format!("docker {} failed: {}", arguments[0], tail(complaint.trim(), 400));
    Err(registry::blame(problem))
}
