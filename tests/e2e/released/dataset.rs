//! A dataset of two repositories, each in a split of its own. A fork's duplicate was dropped.

use serde_json::json;

use super::sample::{Sample, assert_holds};
use crate::support::project::names_in;

pub const ARCHIVE: &str = "dataset.tar.zst";
pub const SPLIT: &str = "--split train=0.6,test=0.4 --seed 1";
/// This one has an audit and a solve rate.
pub const IN_TRAIN: &str = "calc-1";
pub const IN_TEST: &str = "other-2";

#[test]
fn it_is_counted_checked_and_built_from_and_keeps_its_splits() {
    let sample = Sample::of("9ec5e8f", ARCHIVE);
    let released = sample.files("set");
    let by = json!({"split": {"train": 1, "test": 1}, "language": {"python": 2}});
    assert_holds(&sample.ask("dataset stats set"), &json!({"tasks": 2, "by": by}));
    assert_holds(&sample.ask("status set"), &json!({"exported": 2}));
    let sound = json!({"passed": 2, "failed": 0, "accepted": [], "rotted": []});
    assert_holds(&sample.ask("dataset check set"), &sound);

    sample.ask(&format!("dataset build set --out copy {SPLIT}"));
    for folder in ["tasks", "audits"] {
        assert!(sample.files(&format!("copy/{folder}")) == sample.files(&format!("set/{folder}")));
    }
    for list in ["manifest.jsonl", "swe-bench.jsonl"] {
        assert_holds(&sample.lines(&format!("copy/{list}")), &sample.lines(&format!("set/{list}")));
    }
    sample.ask("dataset build set --out hard --where audit=passed --where solve_rate<0.5");
    assert_eq!(names_in(&sample.project.path("hard/tasks")), [IN_TRAIN]);
    assert!(sample.files("set") == released);

    // Alone, the repository goes into training, unless the folder has it in another split.
    for (folder, split) in [("new", "train"), ("set", "test")] {
        sample.ask(&format!("dataset build copy --out {folder} --where repo=other {SPLIT}"));
        assert_eq!(sample.lines(&format!("{folder}/manifest.jsonl"))[IN_TEST]["split"], split);
    }
    assert_eq!(names_in(&sample.project.path("set/tasks")), [IN_TEST]);
    assert_eq!(names_in(&sample.project.path("set/data")), ["test-00000-of-00001.parquet"]);
    assert!(!sample.project.path("set/set-aside").exists(), "a plain copy was taken for an edit");
    assert!(sample.project.read("set/dataset.toml").contains("team/doubling"));
}
