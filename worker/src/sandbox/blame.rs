//! Whose fault a failed build is: the project's, or ours.
//!
//! It is the project's only if it fails, its sources of packages then answer a probe, and it fails
//! again. One outage cannot cause all three. That is also why no earlier probe is reused.
//! A host that only the project names has no probe, so there the log of the last build decides.

use slipway_recipes::languages;
use slipway_recipes::outage::{
    Probe, is_outage, online_part, plan_of, shows_a_full_disk, unreachable_host,
};
use slipway_recipes::plan::BuildPlan;
use slipway_recipes::text::tail;
use slipway_recipes::tree::FileTree;
use slipway_recipes::vocabulary::Language;
use slipway_shared::support::fault::{Fault, Result};

use super::seam::{Build, Provider};

/// Builds a plan. [`Build::Failed`] is then a fact about the project, and an outage is a fault.
pub async fn build(provider: &dyn Provider, plan: &BuildPlan) -> Result<Build> {
    let build = || provider.ensure_image(plan);
    match unless_the_disk_is_full(build().await?)? {
        ready @ Build::Ready(_) => Ok(ready),
        _ => confirm(provider, plan, build).await,
    }
}

/// [`build`], for a folder of a task that holds a Dockerfile.
pub async fn build_task(
    provider: &dyn Provider,
    context: &FileTree,
    language: Option<Language>,
) -> Result<Build> {
    let registry = language.map(|language| languages::tools_of(language).registry);
    let build = || provider.ensure_task_image(context);
    let first = unless_the_disk_is_full(build().await?)?;
    if first.failure().is_some()
        && let Some(plan) = plan_of(context, registry)
    {
        return confirm(provider, &plan, build).await;
    }
    Ok(first)
}

async fn confirm<F: Future<Output = Result<Build>>>(
    provider: &dyn Provider,
    plan: &BuildPlan,
    build: impl Fn() -> F,
) -> Result<Build> {
    // Once the downloads are in the provider's cache, the network has no part in the rest.
    if let Some(online) = online_part(plan)
        && let Build::Ready(_) = provider.ensure_image(&online).await?
    {
        return unless_the_disk_is_full(build().await?);
    }
    probe(provider, plan).await?;
    let mut again = unless_a_host_is_down(build().await?)?;
    // An index that fails only some requests may have let the probe through.
    if again.failure().is_some_and(|log| is_outage(plan, log)) {
        probe(provider, plan).await?;
        again = unless_a_host_is_down(build().await?)?;
    }
    unless_the_disk_is_full(again)
}

async fn probe(provider: &dyn Provider, plan: &BuildPlan) -> Result<()> {
    let probe = Probe::of(plan, provider.builds_dockerfiles(), fastrand::u64(..));
    match provider.ensure_image(&probe.plan).await? {
        Build::Failed(log) if !probe.passed(&log) => Err(Fault::Transient(format!(
            "a build failed, and so did fetching a package that must exist; check the package index: {}",
            tail(&log, 400)
        ))),
        _ => Ok(()),
    }
}

fn unless_a_host_is_down(build: Build) -> Result<Build> {
    match build.failure().and_then(unreachable_host) {
        Some(words) => {
            Err(Fault::Transient(format!("a build could not reach a host that it needs: {words}")))
        }
        None => Ok(build),
    }
}

fn unless_the_disk_is_full(build: Build) -> Result<Build> {
    match build.failure() {
        Some(log) if shows_a_full_disk(log) => {
            Err(Fault::Transient(format!("a build filled the disk: {}", tail(log, 400))))
        }
        _ => Ok(build),
    }
}

/// What a probe prints if its sources answer. `None` for any other plan.
#[cfg(test)]
pub fn healthy_answer(plan: &BuildPlan) -> Option<String> {
    let slipway_recipes::plan::Step::Run { command, .. } = plan.steps.last()? else { return None };
    let nonce = command.strip_suffix("; exit 1")?.rsplit(' ').next()?;
    Some(format!("probe-{nonce}"))
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use async_trait::async_trait;
    use slipway_recipes::plan::Step;

    use super::*;
    use crate::sandbox::seam::{Image, Sandbox, StartOptions};

    /// Answers each build with the next word, and notes which builds were probes.
    struct Script(Mutex<(std::vec::IntoIter<&'static str>, String)>);
    struct Built;

    #[async_trait]
    impl Image for Built {
        async fn start(&self, _: &StartOptions) -> Result<Box<dyn Sandbox>> {
            Err(Fault::Permanent("these tests start nothing".into()))
        }
    }

    #[async_trait]
    impl Provider for Script {
        async fn check(&self, _: Option<&str>) -> Result<()> {
            Ok(())
        }

        async fn ensure_image(&self, plan: &BuildPlan) -> Result<Build> {
            let (mut state, healthy) = (self.0.lock().unwrap(), healthy_answer(plan));
            state.1.push(if healthy.is_some() { 'p' } else { 'b' });
            Ok(match (state.0.next().unwrap(), healthy) {
                ("ok", Some(answer)) => Build::Failed(answer),
                ("ok", None) => Build::Ready(Box::new(Built)),
                (log, _) => Build::Failed(log.into()),
            })
        }

        async fn ensure_task_image(&self, context: &FileTree) -> Result<Build> {
            self.ensure_image(&BuildPlan::from_context(context).unwrap()).await
        }

        fn builds_dockerfiles(&self) -> bool {
            true
        }
    }

    #[tokio::test]
    async fn a_probe_and_a_second_build_decide_and_never_the_words_alone() {
        let download = Step::Run { command: "download".into(), network: true };
        let online = BuildPlan::on("image").then([download]);
        let mixed = online.clone().then([Step::KeepPristine]);
        let (refused, full) = ("403 Forbidden", "No space left on device");
        let down = "fatal: unable to access 'https://a/b/': Could not resolve host: a";
        for (plan, answers, builds, verdict) in [
            (&online, vec!["ok"], "b", "ready"),
            (&online, vec!["not found", "not found"], "bp", "ours"),
            (&online, vec!["not found", "ok", "ok"], "bpb", "ready"),
            (&online, vec!["not found", "ok", "not found"], "bpb", "project's"),
            (&online, vec![refused, "ok", refused, "ok", refused], "bpbpb", "project's"),
            (&online, vec![refused, "ok", refused, refused], "bpbp", "ours"),
            (&online, vec![down, "ok", down], "bpb", "ours"),
            (&online, vec![down, "ok", "ok"], "bpb", "ready"),
            (&online, vec![down, "ok", "not found"], "bpb", "project's"),
            (&mixed, vec![down, down, "ok", down], "bbpb", "ours"),
            // No network would have helped a step that has none.
            (&mixed, vec![down, "ok", down], "bbb", "project's"),
            (&online, vec![full], "b", "ours"),
            (&mixed, vec![refused, "ok", refused], "bbb", "project's"),
            (&mixed, vec!["not found", "ok", "ok"], "bbb", "ready"),
            (&mixed, vec!["not found", "not found", "not found"], "bbp", "ours"),
        ] {
            for is_task in [false, true] {
                let script = Script(Mutex::new((answers.clone().into_iter(), String::new())));
                let built = match is_task {
                    true => build_task(&script, &plan.context(), None).await,
                    false => build(&script, plan).await,
                };
                let found = match built {
                    Ok(Build::Ready(_)) => "ready",
                    Ok(Build::Failed(_) | Build::Lacking { .. }) => "project's",
                    Err(_) => "ours",
                };
                assert_eq!((&*script.0.lock().unwrap().1, found), (builds, verdict), "{answers:?}");
            }
        }
    }
}
