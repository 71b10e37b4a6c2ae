//! Daytona's regions and account tiers, and which images it is asked to keep.

use serde_json::json;

use crate::support::fleet::Fleet;
use crate::support::model::{self, Model};
use crate::support::project::{Finished, Project};
use crate::support::providers::{BASE_IMAGE, Remote};
use crate::support::repo::Repo;

const REGION: &str = "SLIPWAY_DAYTONA_REGION";

fn campaign(model: &Model) -> Project {
    let project = Project::new();
    Repo::with_fixes(&project.path("repo"), 1);
    project.configure(json!({
        "llm": model.llm(), "execution": {"sandbox": "daytona"},
        "pipeline": {"options": {"base_image": BASE_IMAGE, "audit": true}},
    }));
    project
}

#[test]
fn a_region_without_build_contexts_is_found_out_before_any_model_call() {
    let (remote, model) = (Remote::start("daytona"), Model::scripted(|_| model::good_answer()));
    let project = campaign(&model);
    for region in ["bare", "us", "nowhere"] {
        let mut doctor = project.command("producer", &["doctor", "-c", "campaign.yaml"]);
        let checked = Finished::of(remote.equip(&mut doctor).env(REGION, region)).expect(1);
        let run =
            Finished::of(remote.equip(&mut project.run_command()).env(REGION, region)).expect(2);
        assert!(checked.stdout.contains(REGION), "{region}: {}", checked.stdout);
        assert!(run.stderr.contains(REGION), "{region}: {}", run.stderr);
    }

    let mut fleet = Fleet::new(project);
    fleet.variables.extend(remote.variables.iter().cloned().chain([(REGION, "bare".into())]));
    let _staff = fleet.staff();
    fleet.enqueue();
    let status = fleet.wait_for("it pauses", |status| status["state"] == "paused");
    assert!(status.to_string().contains(REGION), "{status}");
    assert_eq!((model.requests().len(), &remote.state()["images"]), (0, &json!([])));
}

#[test]
fn a_low_tier_makes_tasks_in_its_region_with_a_warning_and_keeps_only_their_layer() {
    let (remote, model) = (Remote::start("daytona"), Model::scripted(|_| model::good_answer()));
    let project = campaign(&model);
    remote.order("refuse/tier");
    let advice = "`agent_setup_network: none`";
    let run = Finished::of(remote.equip(&mut project.run_command()).env(REGION, "there")).expect(0);
    project.assert_outcomes(&[(1, "exported")]);
    assert!(run.stderr.contains(advice), "{}", run.stderr);

    let images = remote.state()["images"].as_array().unwrap().clone();
    assert!(images.iter().all(|image| image["region_id"] == "there"), "{images:?}");
    let kept = Vec::from_iter(images.iter().filter(|image| image["idle_expiry_seconds"].is_null()));
    let dockerfile = project.read("out/tasks/repo-1/environment/Dockerfile");
    assert_eq!(kept.len(), 1, "{kept:?}");
    assert!(dockerfile.starts_with(kept[0]["dockerfile"].as_str().unwrap()));

    // In the default region, the other one's layer could not boot.
    let mut doctor = project.command("producer", &["doctor", "-c", "campaign.yaml"]);
    let printed = Finished::of(remote.equip(&mut doctor)).expect(0).stdout;
    assert!(printed.contains("warning  daytona sandbox") && printed.contains(advice), "{printed}");
    assert!(
        printed.contains("ok       environment of #1") && remote.live().is_empty(),
        "{printed}"
    );
}
