//! `producer verify`: a task's verification again, on the files as they are now.

use std::path::Path;

use serde_json::json;
use slipway_recipes::task::dataset::manifest_digest;
use slipway_recipes::task::portability;
use slipway_shared::data::Settings;
use slipway_shared::support::disk::read_tree;
use slipway_worker::grading::verification::Verification;

use crate::cli::VerifyArguments;
use crate::exit::Exit;
use crate::failed::Failed;
use crate::tasks::{self, Grader};
use crate::ui::{Style, one_line, verdict_line};

pub async fn run(
    arguments: VerifyArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let tasks = tasks::find(&arguments.folder).await?;
    let grader = Grader::connect(arguments.on.sandbox, &settings).await?;
    let failed = Failed::default();
    let tally = tasks::each(tasks, &arguments.on.concurrency, async |(folder, digest)| {
        Some(check(&grader, &folder, digest, &failed, style).await)
    });
    let tally = tally.await?;
    failed.set_aside(&arguments.keeping, style).await?;
    Ok(tally.finish(style, format!("\n{} of {} verified.", tally.passed, tally.all), json!({})))
}

async fn check(
    grader: &Grader,
    folder: &Path,
    digest: Option<String>,
    failed: &Failed,
    style: Style,
) -> bool {
    let (mut edited, mut warnings) = (false, Vec::new());
    let tried = async {
        let files = read_tree(folder)?;
        edited = digest.is_some_and(|listed| listed != manifest_digest(&files));
        warnings = portability::warnings(&files);
        let found = grader.verify(&files).await?;
        found.problem().inspect(|problem| failed.note(folder, problem));
        anyhow::Ok(found)
    };
    let found = tried.await.unwrap_or_else(|error| Verification {
        unsound: Some(format!("could not be checked: {error}")),
        ..Verification::default()
    });
    let (problem, Verification { nop, oracle, .. }) = (found.problem(), found);
    let task = tasks::name_of(folder);
    let mut text = verdict_line(&task, problem.as_deref().map_or(Ok("  nop 0, oracle 1"), Err));
    if edited {
        text += " (its files differ from the manifest's digest)";
    }
    text.extend(warnings.iter().map(|warning| format!("\nwarning {task}  {}", one_line(warning))));
    let passed = problem.is_none();
    style.emit(
        text,
        json!({"event": "verified", "task": task, "passed": passed, "nop": nop.reward, "oracle": oracle.reward, "problem": problem, "edited": edited, "warnings": warnings}),
    );
    passed
}
