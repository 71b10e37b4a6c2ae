//! A campaign that was interrupted while each of its pull requests was in a later round.

use serde_json::{Value, json};

use super::sample::{Sample, assert_holds};
use crate::support::model::{Model, answer, completion};

pub const ARCHIVE: &str = "rounds.tar.zst";

// The pull requests, named for where the sample leaves them.
/// `contrast` has sent it back twice. A rule has added a package, and a model is to be asked.
pub const IN_REPAIR: u64 = 1;
/// Its first draft was sent back. The second is paid for, and not yet reviewed.
pub const IN_REVIEW: u64 = 2;
/// Its draft passed the review, and the audit has sent it back to `author`.
pub const SENT_BACK_BY_THE_AUDIT: u64 = 3;

pub const OFF_TOPIC: &str = "Something is wrong.";
pub const PAID_FOR: &str = "Doubling is wrong. Three doubled must be six.";
const LATER: &str = "Doubling is wrong for all but two.";

pub fn is_repair(request: &str) -> bool {
    request.contains("You repair")
}

pub fn is_review(request: &str) -> bool {
    request.contains("You check whether")
}

/// A reviewer who finds every test stated by these words, if the draft has them.
pub fn review(request: &str, quote: &str) -> (u16, Value) {
    let tests = Vec::from_iter(
        1..=if request.contains(OFF_TOPIC) || request.contains("test_43") { 40 } else { 1 },
    );
    let behaviours =
        json!([{"behaviour": "3 gives 6.", "tests": tests, "quote": quote, "status": "stated"}]);
    let review =
        json!({"behaviours": behaviours, "leaks": [], "kind": "bug", "difficulty": "easy"});
    completion(&review.to_string(), "stop")
}

fn helpful(request: &str) -> (u16, Value) {
    let repair =
        json!({"reason": "It wants a mode", "test_env": [{"name": "MODE", "value": "on"}]});
    match request {
        _ if is_repair(request) => completion(&repair.to_string(), "stop"),
        _ if is_review(request) => review(request, "is wrong"),
        _ => answer(LATER, true),
    }
}

fn assert_readable(sample: &Sample) {
    let counts =
        json!({"state": "running", "pull_requests": 3, "exported": 0, "skipped": 0, "failed": 0});
    assert_holds(&sample.ask("status"), &counts);
    for (pr, told) in [
        (IN_REPAIR, ["stage:   bootstrap", "the module pytz is missing"]),
        (IN_REVIEW, ["stage:   author", "== contrast"]),
        (SENT_BACK_BY_THE_AUDIT, ["stage:   author", "off_topic"]),
    ] {
        let story = sample.producer(&["explain", &pr.to_string()]).expect(0).stdout;
        assert!(told.iter().all(|words| story.contains(words)), "{story}");
    }
    let report = sample.ask("report --out report.html");
    assert_holds(&report, &json!({"pull_requests": 3, "unread_artifacts": 0}));
}

#[test]
fn it_is_read_and_finished_and_no_round_is_repeated() {
    let sample = Sample { model: Model::scripted(helpful), ..Sample::of("9ec5e8f", ARCHIVE) };
    assert_readable(&sample);

    let run = sample.events("run --config campaign.yaml");
    assert_eq!(run[0]["resumed"], true);
    assert!(run.iter().all(|event| event["event"] != "revised"), "{run:?}");
    let (project, all) = (&sample.project, [IN_REPAIR, IN_REVIEW, SENT_BACK_BY_THE_AUDIT]);
    project.assert_outcomes(&all.map(|pr| (pr, "exported")));
    assert_eq!(
        project.entry(IN_REPAIR)["repairs"],
        json!([
            "the module six is missing: install six",
            "the module pytz is missing: install pytz",
            "a model says: It wants a mode: set MODE=on",
        ])
    );
    for (pr, words) in all.into_iter().zip([LATER, PAID_FOR, LATER]) {
        let instruction = project.read(&format!("out/tasks/sample__calc-{pr}/instruction.md"));
        assert!(instruction.starts_with(words), "{instruction}");
    }

    let requests = Vec::from_iter(sample.model.requests().iter().map(|own| own.body.to_string()));
    let count = |is_it: fn(&str) -> bool| requests.iter().filter(|own| is_it(own)).count();
    let revisions = count(|request| request.contains(OFF_TOPIC));
    assert_eq!((count(is_repair), count(is_review), revisions, requests.len()), (1, 3, 1, 6));
}
