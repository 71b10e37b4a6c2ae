use std::fs;

use serde_json::json;

use crate::released::archive::{pack, unwritten};
use crate::released::dataset::*;
use crate::released::sample::{Sample, assert_holds};
use crate::support::repo::Repo;

#[test]
#[ignore = "writes into the checkout; run it once for a release"]
fn sample() {
    let (archive, sample) = (unwritten(ARCHIVE), Sample::new());
    let project = &sample.project;
    // Of two duplicates, the older is kept.
    for (name, pr, day) in
        [("calc", 1, "2026-06-01"), ("fork", 1, "2026-06-02"), ("other", 2, "2026-06-01")]
    {
        Repo(Repo::calc(&project.path(name)).0, day).add_fixes_numbered(pr..=pr);
    }
    let trial = json!({"task_name": format!("slipway/{IN_TRAIN}"), "agent_info": {"name": "a"}, "verifier_result": {"rewards": {"reward": 0}}});
    fs::create_dir_all(project.path("jobs/a/b")).unwrap();
    fs::write(project.path("jobs/a/b/result.json"), trial.to_string()).unwrap();
    project.configure(json!({"source": {"repo": null, "repos": ["calc", "fork", "other"]}}));
    project.run();
    sample.ask("audit out --checks leaks --harbor-results jobs");

    let built = sample.ask(&format!("dataset build out --out set --name team/doubling {SPLIT}"));
    assert_holds(&built, &json!({"dropped": {"duplicate": 1}}));
    let splits = json!({IN_TRAIN: {"split": "train"}, IN_TEST: {"split": "test"}});
    assert_holds(&sample.lines("set/manifest.jsonl"), &splits);
    pack(&project.path(""), "set", &archive);
}
