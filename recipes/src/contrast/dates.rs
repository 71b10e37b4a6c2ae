//! Finding the test ids that are made from the date. Reruns on one day cannot show them.

use std::collections::{BTreeMap, BTreeSet};

use chrono::NaiveDate;

use crate::base::digest::Digest;
use crate::change::Suite;
use crate::vocabulary::{Ending, TestReport};

/// The ids of a run that a collection under a later clock no longer has.
pub fn ids_lost_later(now: &TestReport, later: &TestReport) -> BTreeSet<String> {
    // A false clock can break an import; such a file says nothing either way.
    let is_lost =
        |id: &&String| !later.outcomes.contains_key(*id) && later.kept_from_running(id).is_none();
    let lost = now.outcomes.keys().filter(|_| later.ending == Ending::Finished).filter(is_lost);
    lost.cloned().collect()
}

/// The files whose tests have parameters, each with a digest of its text and those tests' ids. Where
/// that is equal, so is the answer to whether an id holds the date.
pub fn files_with_parameters(report: &TestReport, suite: Suite) -> BTreeMap<String, Digest> {
    let (mut ids, solved) = (BTreeMap::<_, Vec<_>>::new(), suite.states.solved());
    for id in report.outcomes.keys().map(|id| suite.id(id)).filter(|id| id.case.is_some()) {
        ids.entry(id.unit).or_default().push(id.text);
    }
    let with_digest = |(file, ids): (&str, Vec<&str>)| {
        let text = solved.text(file).unwrap_or_default();
        (file.to_owned(), Digest::of_parts(ids.into_iter().chain([&*text])))
    };
    ids.into_iter().map(with_digest).collect()
}

/// The ids that spell out the date, for a test runner whose clock cannot be moved.
pub fn ids_showing(today: NaiveDate, report: &TestReport) -> BTreeSet<String> {
    let days = [today.pred_opt(), Some(today), today.succ_opt()].into_iter().flatten();
    let forms = |day: NaiveDate| ["%F", "%Y/%m/%d", "%Y%m%d"].map(|f| day.format(f).to_string());
    let marks: Vec<String> = days.flat_map(forms).collect();
    report.outcomes.keys().filter(|id| marks.iter().any(|m| id.contains(m))).cloned().collect()
}
