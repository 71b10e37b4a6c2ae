//! Destinations that campaigns share, tasks that are gone, and artifacts that are lost.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use serde_json::json;
use slipway_recipes::dataset::ManifestLine;
use slipway_shared::data::{Campaign, Settings};
use slipway_shared::queue::broker::MemoryBroker;
use slipway_shared::queue::machine::Machine;
use slipway_shared::storage::artifacts::Artifacts;
use slipway_shared::storage::ledger::SqliteLedger;
use slipway_shared::storage::objects::BlobStore;
use slipway_shared::support::disk::read_tree;
use slipway_worker::collector::Collector;
use slipway_worker::destination::MANIFEST;
use slipway_worker::work::context::Context;

use crate::support::project::{Finished, Project};
use crate::support::repo::Repo;
use crate::support::servers::{BUCKET, S3};
use crate::support::user;

/// Runs the campaign `pr1` or `pr2`, which tries that pull request alone.
fn run(project: &Project, pr: u64) -> Finished {
    project.configure(json!({
        "pipeline": {"options": {"pr_numbers": [pr]}},
        "execution": {"run_id": format!("pr{pr}")},
    }));
    Finished::of(&mut project.run_command())
}

async fn open(folder: &Path, run_id: &str, destination: &str) -> (Context, Campaign) {
    let (folder, settings) = (folder.join(run_id), Settings::default());
    let ledger = Arc::new(SqliteLedger::open(&folder.join("ledger.sqlite")).unwrap());
    let machine = Machine::new(ledger, Arc::new(MemoryBroker::default()), settings.timing());
    let definition = machine.campaign(run_id).await.unwrap().unwrap().definition;
    let artifacts = Artifacts(BlobStore::in_folder(&folder.join("artifacts")).unwrap());
    let mut campaign: Campaign = artifacts.get(run_id, definition).await.unwrap();
    campaign.output.destination = destination.into();
    (Context::new(machine, artifacts, settings).unwrap(), campaign)
}

async fn is_shared_safely(campaigns: &Path, destination: &str, objects: BlobStore) {
    let opened =
        [open(campaigns, "pr1", destination).await, open(campaigns, "pr2", destination).await];
    let [first, second] = opened
        .each_ref()
        .map(|(context, campaign)| Collector::new(context, campaign, None).unwrap());
    let listed = async || {
        let manifest = objects.get(MANIFEST).await.unwrap().unwrap();
        let lines = serde_json::Deserializer::from_slice(&manifest).into_iter::<ManifestLine>();
        Vec::from_iter(lines.map(|line| line.unwrap().task().to_owned()))
    };
    // Each drafts its lists before the other has published.
    first.draft_lists().await.unwrap();
    second.write_lists().await.unwrap();
    first.publish_lists().await.unwrap();
    assert_eq!(listed().await, ["repo-1", "repo-2"], "{destination}");

    objects.clear("tasks", |_| false).await.unwrap();
    if !destination.starts_with("s3://") {
        fs::remove_dir_all(Path::new(destination).join("tasks")).unwrap();
    }
    second.draft_lists().await.unwrap();
    second.publish_lists().await.unwrap();
    assert_eq!(listed().await, ["repo-2"], "{destination}");
    assert!(objects.get("tasks/repo-2/instruction.md").await.unwrap().is_some());

    second.draft_lists().await.unwrap();
    first.write_lists().await.unwrap();
    second.publish_lists().await.unwrap();
    assert_eq!(listed().await, ["repo-2", "repo-1"], "{destination}");
}

#[tokio::test]
async fn campaigns_that_end_together_list_every_whole_task_and_no_other() {
    // The collector reads the bucket's keys from the environment.
    if let Some(campaigns) = std::env::var_os("CAMPAIGNS_TO_EXPORT") {
        let (campaigns, folder) = (Path::new(&campaigns), tempfile::tempdir().unwrap());
        let objects = BlobStore::in_folder(folder.path()).unwrap();
        is_shared_safely(campaigns, folder.path().to_str().unwrap(), objects).await;
        let bucket = format!("s3://{BUCKET}/shared-{}", fastrand::u32(..));
        return is_shared_safely(campaigns, &bucket, BlobStore::open(&bucket).unwrap()).await;
    }
    let project = Project::new();
    Repo::with_fixes(&project.path("repo"), 2);
    for pr in [1, 2] {
        run(&project, pr).expect(0);
    }
    user::rerun_this_test(|command| {
        command.envs(S3.s3_variables()).env("CAMPAIGNS_TO_EXPORT", project.path(".slipway"));
    });
}

#[test]
fn a_lost_artifact_fails_its_pull_request_alone_until_it_is_made_again() {
    let project = Project::new();
    Repo::with_fixes(&project.path("repo"), 2);
    project.configure(json!({"pipeline": {"options": {"target": 2}}}));
    project.run();
    let whole = read_tree(&project.path("out")).unwrap();
    let artifacts = walkdir::WalkDir::new(project.path(".slipway")).into_iter().flatten();
    for artifact in artifacts.map(walkdir::DirEntry::into_path) {
        let plain = fs::read(&artifact).and_then(|packed| zstd::decode_all(&packed[..]));
        let text = String::from_utf8_lossy(&plain.unwrap_or_default()).into_owned();
        if text.contains("harbor_digest") && text.contains("repo-1") {
            fs::remove_file(artifact).unwrap();
        }
    }
    // While the destination has the task, nothing needs the artifact.
    project.run();
    project.producer(&["export", "--out", "copy"]).expect(1);
    assert_eq!(project.read("copy/manifest.jsonl").lines().count(), 1);
    assert_eq!(project.producer(&["status", "--json"]).expect(0).last_event()["exported"], 2);

    fs::remove_dir_all(project.path("out")).unwrap();
    assert_eq!(
        Finished::of(&mut project.run_command()).expect(1).last_event()["state"],
        "finished"
    );
    project.assert_outcomes(&[(1, "failed"), (2, "exported")]);
    assert!(project.producer(&["explain", "1"]).expect(0).stdout.contains("has lost the result"));
    project.run();
    assert!(read_tree(&project.path("out")).unwrap() == whole);
}
