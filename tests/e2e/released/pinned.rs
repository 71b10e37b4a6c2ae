//! An export, and the copy that `images push` made of it. `needs_docker::released` writes the sample,
//! and pushes it again.

use serde_json::json;

use super::sample::{Sample, assert_holds};

pub const ARCHIVE: &str = "pinned.tar.zst";
/// Its base image came from no registry, so its Dockerfiles keep the tag.
pub const BY_TAG: &str = "pinned-1";
/// Its base image came from the sample's registry, so its Dockerfiles name a digest.
pub const BY_DIGEST: &str = "pinned-2";

#[test]
fn it_is_read_verified_and_built_from_with_no_engine() {
    let sample = Sample::of("9ec5e8f", ARCHIVE);
    assert_holds(&sample.ask("status copy"), &json!({"exported": 2}));
    assert_holds(&sample.ask("report copy"), &json!({"pull_requests": 2}));
    let verified = &sample.events(&format!("verify copy/tasks/{BY_TAG} --sandbox local"))[0];
    assert_holds(verified, &json!({"nop": 0.0, "oracle": 1.0, "passed": true}));

    sample.ask("dataset build copy --out set");
    assert!(sample.files("set/tasks") == sample.files("copy/tasks"));
    let lines = sample.lines("set/manifest.jsonl");
    assert_holds(&lines, &sample.lines("copy/manifest.jsonl"));
    for task in [BY_TAG, BY_DIGEST] {
        assert_eq!(lines[task]["built_from"], sample.lines("out/manifest.jsonl")[task]["digest"]);
        assert!(lines[task]["images"]["verifier"].as_str().unwrap().contains("@sha256:"));
    }
}
