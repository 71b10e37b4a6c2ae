//! `producer images push`: builds each task's images once, proves them, and keeps them in a registry.

use std::collections::HashMap;

use anyhow::{Context as _, bail, ensure};
use serde_json::json;
use slipway_recipes::audit::{Audit, Check, Effort};
use slipway_recipes::dataset::ManifestLine;
use slipway_recipes::task::dataset::manifest_digest;
use slipway_recipes::task::images::{Images, base_image, for_prebuilding, with_base_image};
use slipway_recipes::tree::FileTree;
use slipway_shared::data::{SandboxKind, Settings};
use slipway_shared::support::retry;
use slipway_worker::destination::{Destination, Listing, SWE_BENCH, Slot, Tables};
use slipway_worker::sandbox::{Access, DockerImages};
use tokio::sync::{Mutex, OnceCell};

use crate::cli::ImageArguments;
use crate::dataset::{Export, copy, refuse_overlap};
use crate::exit::{Exit, refuse, usage};
use crate::tasks::{self, Grader};
use crate::ui::{Style, verdict_line};

/// A registry takes a tag of 128 characters.
const MAX_NAME_IN_TAG: usize = 100;

pub async fn push(
    arguments: ImageArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let ImageArguments { export, registry, out, public, concurrency } = arguments;
    refuse_overlap(&out, std::slice::from_ref(&export))?;
    let (registry, export, copy) =
        (prefix(&registry)?, Export::open(&export).await?, Destination::folder(&out));
    let grader = Grader::connect(Some(SandboxKind::Docker), &settings).await?;
    let pusher = Pusher {
        export: &export,
        there: copy.listing().await?,
        copy: &copy,
        registry,
        grader,
        docker: DockerImages::new(&settings),
        bases: Mutex::default(),
        may_push: OnceCell::new_with(public.then_some(())),
    };
    if pusher.has_work().await? {
        pusher.refuse_unless_private().await?;
    }
    let tally = tasks::each(export.listing.slots(), &concurrency, async |slot| {
        let pushed = pusher.push(slot).await;
        show(&slot.task, &pushed, style);
        Some(pushed.is_ok())
    });
    let tally = tally.await?;
    write_lists(&export, &copy).await?;
    let (pushed, all, folder) = (tally.passed, tally.all, out.display());
    let text =
        format!("\n{pushed} of {all} tasks are in {folder}, with their images in {registry}.");
    Ok(tally.finish(style, text, json!({"out": out})))
}

fn prefix(registry: &str) -> anyhow::Result<&str> {
    let prefix =
        registry.trim_start_matches("https://").trim_start_matches("http://").trim_end_matches('/');
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    match prefix.starts_with(is_plain) && prefix.chars().all(|c| is_plain(c) || "-_.:/".contains(c))
    {
        true => Ok(prefix),
        false => Err(usage(
            "--registry: expected a name in lower case, such as registry.example.com/team",
        )),
    }
}

struct Pusher<'a> {
    export: &'a Export,
    copy: &'a Destination,
    /// What the copy held at the start.
    there: Listing,
    registry: &'a str,
    grader: Grader,
    docker: DockerImages,
    /// Each base image, by digest where it has one. All tasks get the same, so that they share layers.
    bases: Mutex<HashMap<String, String>>,
    /// Set once the repositories are known to be private, or need not be.
    may_push: OnceCell<()>,
}

impl Pusher<'_> {
    fn repository(&self, role: &str) -> String {
        format!("{}/slipway-{role}", self.registry)
    }

    async fn has_work(&self) -> anyhow::Result<bool> {
        for slot in self.export.listing.slots() {
            if self.export.line(slot)?.images().is_none()
                && self.pushed_before(slot).await?.is_none()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn refuse_unless_private(&self) -> anyhow::Result<()> {
        let check = async || {
            let mut problems = Vec::new();
            for repository in ["environment", "verifier"].map(|role| self.repository(role)) {
                let ask = || self.docker.access_to(&repository);
                match retry::for_a_while(self.grader.timing, ask).await? {
                    Access::Refused => {}
                    Access::Open => problems.push(format!("anyone can pull from {repository}")),
                    Access::Unknown(why) => {
                        problems.push(format!("{repository} may be public, as {why}"));
                    }
                }
            }
            if !problems.is_empty() {
                refuse!(
                    "{}. No task was pushed, since the images hold the source and the private tests. \
                     Make both repositories private, or give --public",
                    problems.join(", and ")
                );
            }
            anyhow::Ok(())
        };
        self.may_push.get_or_try_init(check).await.copied()
    }

    async fn push(&self, slot: &Slot) -> anyhow::Result<Images> {
        if let Some(images) = self.pushed_before(slot).await? {
            return Ok(images);
        }
        let original = self.export.destination.read_task(&slot.task).await?;
        ensure!(
            manifest_digest(&original) == slot.digest,
            "it is not as the manifest lists it; `producer dataset check` accepts an edit"
        );
        ensure!(
            Images::named_by(&original).is_none(),
            "it names its images already; push the export that it was copied from"
        );
        self.refuse_unless_private().await?;
        let base = base_image(&original).context("its Dockerfile has no FROM line")?;
        let pinned = self.pinned(&base).await?;
        let task = for_prebuilding(&with_base_image(&original, &base, &pinned));
        self.prove(&task).await?;

        let tag = format!("{:.MAX_NAME_IN_TAG$}-{}", slot.task, task.digest().short());
        let push = async |folder: &str, role: &str| {
            let (context, repository) = (task.subtree(folder), self.repository(role));
            let push = || self.docker.push(&context, &repository, &tag);
            retry::for_a_while(self.grader.timing, push).await
        };
        let images = Images {
            environment: push("environment", "environment").await?,
            verifier: push("tests", "verifier").await?,
        };
        let task = images.named_in(&task).context("task.toml lacks an environment")?;
        let mut line = self.export.line(slot)?;
        line.pin(&task, &images, &pinned);
        copy::put(self.copy, &self.there, &line, task).await.map(|()| images)
    }

    async fn pushed_before(&self, slot: &Slot) -> anyhow::Result<Option<Images>> {
        let Some(copied) = self.there.get(&slot.task) else { return Ok(None) };
        let (line, prefix) = (self.there.line(copied)?, self.repository(""));
        let is_current =
            line.built_from() == Some(&slot.digest) && self.copy.has_task(&slot.task).await?;
        Ok(line.images().filter(|images| is_current && images.environment.starts_with(&prefix)))
    }

    async fn pinned(&self, base: &str) -> anyhow::Result<String> {
        let mut bases = self.bases.lock().await;
        if !bases.contains_key(base) {
            let pinned = self.docker.pinned(base).await?;
            if pinned.is_none() {
                eprintln!("notice: {base} came from no registry, so the Dockerfiles keep its tag");
            }
            bases.insert(base.into(), pinned.unwrap_or(base.into()));
        }
        Ok(bases[base].clone())
    }

    /// Builds both images. They must score 0 and 1, and no layer of the learner's may hold anything private.
    async fn prove(&self, task: &FileTree) -> anyhow::Result<()> {
        let checks = self.grader.audit(task, &[Check::Leaks], Effort::default()).await?;
        if let Some((check, finding)) =
            Audit::new(String::new(), String::new(), checks, Vec::new()).failures().next()
        {
            bail!("{check}: {}: {}", finding.subject, finding.evidence);
        }
        Ok(())
    }
}

/// A task that the export no longer has in the form that was pushed leaves the copy.
async fn write_lists(export: &Export, copy: &Destination) -> anyhow::Result<()> {
    let follow = |line: &mut ManifestLine| {
        let original = export.listing.get(line.task()).and_then(|slot| export.line(slot).ok());
        let Some(original) = original.filter(|own| Some(own.digest()) == line.built_from()) else {
            return line.built_from().is_none();
        };
        line.follow(original);
        true
    };
    copy.adopt().await?;
    if export.folder.join(SWE_BENCH).exists() && !copy.has_tables().await? {
        Tables::start(copy)?.publish().await?;
    }
    let verdicts = copy::verdicts((&export.destination, &export.listing), copy).await?;
    Ok(copy.relist(export.destination.dataset_name().await?, follow, &verdicts).await?)
}

fn show(task: &str, pushed: &anyhow::Result<Images>, style: Style) {
    let problem = pushed.as_ref().err().map(|error| format!("{error:#}"));
    let text = verdict_line(task, problem.as_deref().map_or(Ok(""), Err));
    style.emit(text, json!({"event": "pushed", "task": task, "passed": problem.is_none(), "images": pushed.as_ref().ok(), "problem": problem}));
}
