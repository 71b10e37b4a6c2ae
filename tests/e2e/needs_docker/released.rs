//! What earlier releases stored, where opening or writing it takes a Docker engine.

use std::fs;

use serde_json::{Value, json};

use crate::released::archive::{pack, unwritten};
use crate::released::pinned::{ARCHIVE, BY_DIGEST, BY_TAG};
use crate::released::sample::{Sample, assert_holds};
use crate::support::http;
use crate::support::project::{Finished, names_in};
use crate::support::providers::{BASE_IMAGE, Remote, docker};
use crate::support::repo::{OLD_TEST, Repo, SOURCE, TESTS, TITLE};
use crate::support::servers::Server;

/// A pinned task names its registry, so the port cannot change. `free_port` never gives this one.
const REGISTRY_PORT: u16 = 9753;

fn registry() -> Server {
    let address = format!("127.0.0.1:{REGISTRY_PORT}");
    drop(std::net::TcpListener::bind(&address).expect("the sample's registry needs its own port"));
    super::images::registry(REGISTRY_PORT)
}

/// Runs `producer` on the engine, with the sample's own cache.
fn on_engine(sample: &Sample, words: &str) -> Finished {
    let mut command = sample.project.command("producer", &Vec::from_iter(words.split(' ')));
    command.arg("--json").env("SLIPWAY_CACHE_DIR", sample.project.path("cache"));
    Finished::of(Remote::start("docker").equip(&mut command))
}

fn push(export: &str, copy: &str) -> String {
    format!("images push {export} --registry 127.0.0.1:{REGISTRY_PORT}/team --out {copy}")
}

#[test]
fn an_old_task_verifies_everywhere_with_a_warning_about_modal() {
    let project = Sample::of("f940a0d", "embedded.tar.gz").project;
    for name in ["docker", "modal", "daytona"] {
        let remote = Remote::start(name);
        let mut verify = project.command("producer", &["verify", "out"]);
        let printed = Finished::of(remote.equip(&mut verify)).expect(0).stdout;
        let expected = "ok      sample__calc-1  nop 0, oracle 1\n\
                        warning sample__calc-1  Harbor cannot build it on Modal";
        assert!(printed.starts_with(expected), "{name}: {printed}");
    }
}

#[test]
fn a_pinned_copy_is_not_pushed_again_and_the_cache_knows_its_images() {
    let (sample, registry) = (Sample::of("9ec5e8f", ARCHIVE), registry());
    let (files, lines) = (sample.files("copy/tasks"), sample.lines("copy/manifest.jsonl"));
    let pushed = on_engine(&sample, &push("out", "copy")).expect(0).last_event();
    assert_holds(&pushed, &json!({"passed": 2, "failed": 0}));
    assert!(sample.files("copy/tasks") == files);
    assert_holds(&sample.lines("copy/manifest.jsonl"), &lines);
    let refused = on_engine(&sample, &push("copy", "twice")).expect(1).stdout;
    assert_eq!(refused.matches("it names its images already").count(), 2, "{refused}");
    let catalog = http("GET", registry.port, "/v2/_catalog").unwrap().1;
    assert_eq!(serde_json::from_str::<Value>(&catalog).unwrap(), json!({"repositories": []}));

    let marks = || names_in(&sample.project.path("cache/images")).len();
    let shown = on_engine(&sample, "cache").expect(0).last_event();
    let images = shown["kinds"].as_array().unwrap().iter().find(|kind| kind["kind"] == "image");
    assert!(marks() > 0 && images.unwrap()["entries"] == marks(), "{shown}");
    on_engine(&sample, "cache prune --all").expect(0);
    assert_eq!(marks(), 0);
}

/// The part of `released::write` that needs an engine, named so that the same filter finds it.
#[test]
#[ignore = "writes into the checkout; run it once for a release"]
fn write_pinned() {
    let (archive, sample, _registry) = (unwritten(ARCHIVE), Sample::new(), registry());
    let base = format!("127.0.0.1:{REGISTRY_PORT}/{BASE_IMAGE}");
    docker(&["tag", BASE_IMAGE, &base]);
    docker(&["push", &base]);
    // Pruning removes the sample's images from the engine, so no other test may share them.
    let repo = Repo::calc(&sample.project.path("pinned"));
    repo.commit("Say what this is", &[("README.md", "A sample of a pinned copy.\n")]);
    repo.add_fixes(1);
    // Were the two alike, the search for leaks would find the second in the first's files.
    let fix = "def double(n):\n    return sum([n, n])\n";
    let test = format!("{OLD_TEST}def test_ten():\n    assert calc.double(10) == 20\n");
    repo.squash(2, TITLE, &[(SOURCE, fix), (TESTS, &test)]);
    for (pr, image) in [(1, BASE_IMAGE), (2, &base)] {
        let options = json!({"pr_numbers": [pr], "base_image": image});
        sample
            .project
            .configure(json!({"source": {"repo": "pinned"}, "pipeline": {"options": options}}));
        on_engine(&sample, "run --config campaign.yaml").expect(0);
    }
    on_engine(&sample, &(push("out", "copy") + " --public")).expect(0);
    assert_eq!(names_in(&sample.project.path("copy/tasks")), [BY_TAG, BY_DIGEST]);
    // An image that holds only dependencies is shared with them, so its mark stays out.
    for mark in names_in(&sample.project.path("cache/images")) {
        if !mark.starts_with("slipway-task:") {
            fs::remove_file(sample.project.path("cache/images").join(mark)).unwrap();
        }
    }
    pack(&sample.project.path(""), "out copy cache/images", &archive);
    docker(&["rmi", &base]);
}
