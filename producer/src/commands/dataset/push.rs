//! `producer dataset push`: sends an export to the Hugging Face Hub, through its own `hf` command.

use std::io::ErrorKind;
use std::process::Stdio;

use anyhow::{bail, ensure};
use serde_json::{Value, json};
use slipway_shared::data::check_run_id;
use slipway_worker::destination::{Condition, SET_ASIDE, Tables};
use tokio::process::Command;

use crate::cli::HubArguments;
use crate::dataset::Export;
use crate::exit::{Exit, refuse};
use crate::ui::Style;

/// Nothing else is sent: the folder may also hold its owner's own files.
const SENT: [&str; 9] = [
    "tasks/*",
    "data/*",
    "audits/*",
    "README.md",
    "dataset.toml",
    "build.json",
    "manifest.jsonl",
    "swe-bench.jsonl",
    "dropped.jsonl",
];

pub async fn run(
    HubArguments { export, repo, public }: HubArguments,
    style: Style,
) -> anyhow::Result<Exit> {
    if repo.split('/').count() != 2 || repo.split('/').any(|part| check_run_id(part).is_err()) {
        refuse!("--repo: expected OWNER/NAME, not `{repo}`");
    }
    let export = Export::open(&export).await?;
    prepare(&export).await?;

    let visibility = if public { "--public" } else { "--private" };
    hf(&["repos", "create", &repo, "--repo-type", "dataset", "--exist-ok", visibility]).await?;
    // The Hub leaves a dataset that exists as it is, whatever it was asked for.
    let info = hf(&["datasets", "info", &repo, "--expand", "private", "--format", "json"]).await?;
    let is_private = serde_json::from_str::<Value>(&info).unwrap_or_default()["private"] == true;
    if !is_private && !public {
        refuse!(
            "{repo} is public, so nothing was sent; give --public, or make it private on the Hub"
        );
    }
    if is_private && public {
        eprintln!("notice: {repo} was private, and stays so until you change that on the Hub");
    }
    let folder = std::path::absolute(&export.folder)?.display().to_string();
    let mut upload = vec!["upload", &repo, &folder, ".", "--repo-type", "dataset"];
    upload.extend(SENT.iter().flat_map(|pattern| ["--include", pattern, "--delete", pattern]));
    hf(&upload).await?;

    let tasks = export.listing.slots().len();
    style.emit(
        format!(
            "{tasks} tasks are in the {} dataset {repo}.",
            if is_private { "private" } else { "public" }
        ),
        json!({"event": "pushed", "repo": repo, "tasks": tasks, "private": is_private}),
    );
    Ok(Exit::Success)
}

/// Checks that the folder holds just what was verified, and gives it its tables.
async fn prepare(Export { destination, listing, .. }: &Export) -> anyhow::Result<()> {
    for path in destination.files_in("tasks").await? {
        let name = path.trim_start_matches("tasks/");
        ensure!(
            name.starts_with('.') || listing.get(name).is_some(),
            "the manifest does not list {path}; move it to {SET_ASIDE}"
        );
    }
    for slot in listing.slots() {
        if destination.condition(&slot.task, &slot.digest).await? != Condition::Whole {
            bail!(
                "{} is not as the manifest lists it; `producer dataset check` accepts an edit",
                slot.task
            );
        }
    }
    if destination.files_in("data").await?.is_empty() {
        Tables::start(destination)?.publish().await?;
    }
    Ok(destination.refresh_tables().await?)
}

/// What it printed. Its progress and its complaints go straight to the user.
async fn hf(arguments: &[&str]) -> anyhow::Result<String> {
    let mut command = Command::new("hf");
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped());
    let output = match command.spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            refuse!(
                "the `hf` command is missing; install the package huggingface_hub, and then run `hf auth login`"
            );
        }
        started => started?.wait_with_output().await?,
    };
    ensure!(
        output.status.success(),
        "`hf {}` failed, as it says above; if that is about a login, run `hf auth login` or set HF_TOKEN",
        arguments[0]
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
