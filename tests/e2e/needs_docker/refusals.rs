//! What Modal's and Daytona's refusals and delays mean, as their own SDKs read them.

use std::time::Duration;

use serde_json::json;
use slipway_recipes::plan::{BuildPlan, Step, WORKSPACE};
use slipway_recipes::task::config::Resources;
use slipway_recipes::tree::{File, FileTree};
use slipway_shared::data::Settings;
use slipway_shared::support::fault::{Fault, Result};
use slipway_worker::sandbox::{self, Build, Exec, Exit, Image, Provider, Tenant, User};

use crate::support::providers::{BASE_IMAGE, Remote, order_at};
use crate::support::user;

const MINUTE: Duration = Duration::from_secs(60);

async fn build(provider: &dyn Provider, word: &'static str) -> Result<Box<dyn Image>> {
    let files = FileTree::from_iter([("word", File::regular(word))]);
    let steps = vec![Step::Copy { from: "source".into(), to: WORKSPACE.into(), files }];
    match provider
        .ensure_task_image(
            &BuildPlan { registry: None, base_image: BASE_IMAGE.into(), steps }.context(),
        )
        .await?
    {
        Build::Ready(image) => Ok(image),
        Build::Failed(log) | Build::Lacking { log, .. } => {
            panic!("the provider's trouble was blamed on the project: {log}")
        }
    }
}

async fn run_a_command(image: &dyn Image) -> Result<Exit> {
    let resources = Resources { cpus: 1, memory_mb: 256 };
    let sandbox = Tenant::default().start(image, resources, MINUTE).await?;
    let ran = sandbox.exec(Exec::new(User::Trusted, &["true"], MINUTE)).await?;
    sandbox.delete().await;
    Ok(ran.exit)
}

async fn read_as_the_sdk_does(name: &str, provider: &dyn Provider, order: impl Fn(&str)) {
    order("fault/build/break");
    let broken = build(provider, "broken").await.err();
    assert!(matches!(broken, Some(Fault::Transient(_))), "{broken:?}");
    if name == "daytona" {
        order("fault/build/oversize");
        let oversized = build(provider, "oversized").await.err();
        assert!(matches!(oversized, Some(Fault::Permanent(_))), "{oversized:?}");
    } else {
        order("fault/store/slow");
        order("fault/create/late");
        (0..4).for_each(|_| order("fault/exec/unavailable"));
    }
    let image = build(provider, "sound").await.unwrap();
    assert_eq!(run_a_command(&*image).await, Ok(Exit::Code(0)));

    for refusal in ["key", "balance", "quota"] {
        order(&format!("refuse/{refusal}"));
        for fault in [build(provider, refusal).await.err(), run_a_command(&*image).await.err()] {
            assert!(matches!(fault, Some(Fault::Denied(_))), "{refusal}: {fault:?}");
        }
        order("refuse/none");
    }
    order("fault/create/quota");
    let full = run_a_command(&*image).await;
    assert!(matches!(full, Err(Fault::Busy(..))), "{full:?}");
}

async fn refusals_are_read_as_the_sdk_does(name: &'static str) {
    // Providers read the environment, so the calls are made in a process that has theirs.
    if let Ok(port) = std::env::var("STAND_IN_PORT") {
        let settings = Settings::load().unwrap();
        let provider = sandbox::connect(settings.sandbox, &settings).unwrap();
        let order = |order: &str| order_at(port.parse().unwrap(), order);
        read_as_the_sdk_does(name, &*provider, order).await;
        return sandbox::finish_deleting().await;
    }
    let remote = Remote::start(name);
    user::rerun_this_test(|command| {
        remote.equip(command).env("STAND_IN_PORT", remote.port().to_string());
    });
    let state = remote.state();
    assert_eq!(
        [&state["pending"], &state["live"], &state["vcpus"]],
        [&json!([]), &json!([]), &json!([1.0])]
    );
}

#[tokio::test]
async fn modal_s_refusals_and_delays() {
    refusals_are_read_as_the_sdk_does("modal").await;
}

#[tokio::test]
async fn daytona_s_refusals() {
    refusals_are_read_as_the_sdk_does("daytona").await;
}
