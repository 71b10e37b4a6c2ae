//! `producer dataset push`: sends an export to the Hugging Face Hub, through its own `hf` command.

use std::io::ErrorKind;
use std::process::Stdio;

use anyhow::ensure;
use serde_json::{Value, json};
use slipway_shared::data::{Settings, check_run_id};
use slipway_shared::support::disk::Scratch;
use slipway_worker::destination::{CARD, MANIFEST};
use tokio::process::Command;

use crate::cli::HubArguments;
use crate::dataset::{Export, hub};
use crate::exit::{Exit, refuse};
use crate::ui::Style;

/// What an earlier push may have left on the Hub, and this one does not send.
const OUTDATED: [&str; 5] =
    ["archives/*.tar.zst", "data/*-00000-of-00001.parquet", "tasks/*", "audits/*", "dropped.jsonl"];

pub async fn run(
    HubArguments { export, repo, public }: HubArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    if repo.split('/').count() != 2 || repo.split('/').any(|part| check_run_id(part).is_err()) {
        refuse!("--repo: expected OWNER/NAME, not `{repo}`");
    }
    let export = Export::open(&export).await?;
    let parcel = Scratch::create_in(&settings.cache_dir.join("scratch"))?;
    hub::pack(&export, parcel.path()).await?;

    let visibility = if public { "--public" } else { "--private" };
    hf(&["repos", "create", &repo, "--repo-type", "dataset", "--exist-ok", visibility]).await?;
    // The Hub leaves a dataset that exists as it is, whatever it was asked for.
    let info = hf(&["datasets", "info", &repo, "--expand", "private,siblings", "--format", "json"])
        .await?;
    let info = serde_json::from_str::<Value>(&info).unwrap_or_default();
    let files = info["siblings"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|file| file["rfilename"].as_str());
    let (is_private, files) = (info["private"] == true, Vec::from_iter(files));
    if !files.contains(&MANIFEST)
        && let Some(other) = files.iter().find(|name| {
            !(name.starts_with(".git") || name.starts_with(hub::ARCHIVES) || **name == CARD)
        })
    {
        refuse!(
            "{repo} holds {other}, which Slipway did not send, so nothing was sent; give another --repo"
        );
    }
    if !is_private && !public {
        refuse!(
            "{repo} is public, so nothing was sent; give --public, or make it private on the Hub"
        );
    }
    if is_private && public {
        eprintln!("notice: {repo} was private, and stays so until you change that on the Hub");
    }
    let folder = parcel.path().display().to_string();
    let mut upload = vec!["upload", &repo, &folder, ".", "--repo-type", "dataset"];
    upload.extend(OUTDATED.iter().flat_map(|pattern| ["--delete", pattern]));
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
