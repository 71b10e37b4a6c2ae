//! `producer verify`: nop and oracle again, on the files as they are now.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::{StreamExt, stream};
use serde_json::json;
use slipway_recipes::portability;
use slipway_shared::data::campaign::SandboxKind;
use slipway_shared::data::settings::Settings;
use slipway_shared::support::disk::read_tree;
use slipway_shared::support::retry::Timing;
use slipway_worker::destination::{MANIFEST, listed_in, manifest_digest};
use slipway_worker::grading::trial::{self, Trial};
use slipway_worker::sandbox::{self, Provider, Tenant};

use crate::cli::VerifyArguments;
use crate::exit::{Exit, usage};
use crate::ui::{Style, one_line};

pub async fn run(
    arguments: VerifyArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let tasks = find_tasks(&arguments.folder)?;
    let provider = connect(arguments.sandbox, &settings).await?;
    let checks = stream::iter(&tasks).map(|(folder, digest)| {
        check(&*provider, settings.timing(), folder, digest.as_deref(), style)
    });
    let failures = checks
        .buffer_unordered(arguments.concurrency.get())
        .filter(|passed| std::future::ready(!passed));
    let interrupted = slipway_worker::queue::service::interruption()?;
    let failed = tokio::select! {
        failed = failures.count() => failed,
        () = interrupted => return Ok(Exit::Interrupted),
    };
    let passed = tasks.len() - failed;
    style.emit(
        format!("\n{passed} of {} verified.", tasks.len()),
        json!({"event": "summary", "passed": passed, "failed": failed}),
    );
    Ok(if failed == 0 { Exit::Success } else { Exit::SomethingFailed })
}

pub async fn connect(
    kind: Option<SandboxKind>,
    settings: &Settings,
) -> anyhow::Result<Arc<dyn Provider>> {
    let provider = sandbox::connect(kind.unwrap_or(settings.sandbox), settings).map_err(usage)?;
    if provider.builds_dockerfiles() {
        provider.check(None).await.map_err(usage)?;
    }
    Ok(provider)
}

async fn check(
    provider: &dyn Provider,
    timing: Timing,
    folder: &Path,
    listed_digest: Option<&str>,
    style: Style,
) -> bool {
    let (mut edited, mut warnings) = (false, Vec::new());
    let tried = async {
        let files = read_tree(folder)?;
        edited = listed_digest.is_some_and(|digest| digest != manifest_digest(&files));
        warnings = portability::warnings(&files);
        let tenant = Tenant::default();
        anyhow::Ok(
            slipway_shared::support::retry::for_a_while(timing, || {
                trial::run(provider, &tenant, &files)
            })
            .await?,
        )
    };
    let unchecked = |error| Trial {
        problem: Some(format!("could not be checked: {error}")),
        ..Trial::default()
    };
    let Trial { nop, oracle, problem, .. } = tried.await.unwrap_or_else(unchecked);
    let task = folder.file_name().unwrap_or_default().to_string_lossy();
    let mut text = match &problem {
        None => format!("ok      {task}  nop 0, oracle 1"),
        Some(problem) => format!("FAILED  {task}  {}", one_line(problem)),
    };
    if edited {
        text += " (its files differ from the manifest's digest)";
    }
    text.extend(warnings.iter().map(|warning| format!("\nwarning {task}  {}", one_line(warning))));
    let passed = problem.is_none();
    style.emit(
        text,
        json!({"event": "verified", "task": task, "passed": passed, "nop": nop, "oracle": oracle, "problem": problem, "edited": edited, "warnings": warnings}),
    );
    passed
}

/// Each task's folder, with its digest if a manifest lists it. A listed task must be there.
pub fn find_tasks(given: &Path) -> anyhow::Result<BTreeMap<PathBuf, Option<String>>> {
    let folder = given
        .canonicalize()
        .map_err(|error| usage(format!("cannot open {}: {error}", given.display())))?;
    let is_task = |folder: &Path| {
        ["task.toml", "instruction.md"].iter().any(|name| folder.join(name).exists())
    };
    if is_task(&folder) {
        return Ok([(folder, None)].into());
    }
    let is_export = folder.join("tasks").is_dir();
    let parent = if is_export { folder.join("tasks") } else { folder.clone() };
    let children = std::fs::read_dir(&parent)?.flatten().map(|entry| entry.path());
    let children = children.filter(|child| is_task(child) || (is_export && child.is_dir()));
    let mut tasks: BTreeMap<_, _> = children.map(|child| (child, None)).collect();
    let manifest = std::fs::read_to_string(folder.join(MANIFEST)).unwrap_or_default();
    let listed = listed_in(manifest.as_bytes()).map(|(entry, _)| entry);
    tasks.extend(listed.map(|entry| (parent.join(entry.task), Some(entry.digest))));
    if tasks.is_empty() {
        return Err(usage(format!("{} holds no task", given.display())));
    }
    Ok(tasks)
}

/// The folder of one task. A bare name is looked for in the default destination.
pub fn only_task(given: &Path) -> anyhow::Result<PathBuf> {
    let exported = Path::new("out/tasks").join(given);
    let mut tasks =
        find_tasks(if !given.exists() && exported.is_dir() { &exported } else { given })?
            .into_keys();
    match (tasks.next(), tasks.next()) {
        (Some(only), None) => Ok(only),
        _ => Err(usage(format!("{} holds several tasks; name one", given.display()))),
    }
}
