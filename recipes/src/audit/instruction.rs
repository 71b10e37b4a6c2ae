//! Whether the instruction touches what the failing tests exercise, and keeps the remedy to itself.

use super::record::{Check, Checked, Finding};
use super::subject::Subject;
use crate::author::{FailingTest, Reading};
use crate::contrast::Contrast;
use crate::vocabulary::{Skip, SkipReason, Soundness};

const NAME: &str = "instruction.md";

pub fn check(subject: &Subject) -> Checked {
    let mut checked = Checked::default();
    // A model's review outweighs these rules.
    if subject.labels.is_some_and(|labels| labels.instruction.value == Soundness::Reviewed) {
        checked.not_tried.push(NAME.into());
        return checked;
    }
    let (suite, lists) = (subject.suite(), &subject.verifier);
    let (fail_to_pass, pass_to_pass) = (lists.fail_to_pass.clone(), lists.pass_to_pass.clone());
    let (contrast, changes) =
        (Contrast { fail_to_pass, pass_to_pass, ..Contrast::default() }, suite.states.divided());
    let failing = FailingTest::all(suite, &changes, &contrast);
    let (soundness, why) =
        Reading { suite, changes: &changes, contrast: &contrast, failing: &failing }
            .judge(&subject.instruction);
    let is_faulty = matches!(soundness, Soundness::OffTopic | Soundness::TellsRemedy);
    checked.record(NAME, is_faulty.then(|| format!("{soundness}: {why}")));
    checked
}

/// The skip for what a verification found.
pub fn skip_for(check: Check, finding: &Finding) -> Skip {
    let reason = match check {
        Check::Leaks if finding.subject == NAME => SkipReason::InstructionLeak,
        Check::Leaks => SkipReason::FixLeak,
        _ => SkipReason::Unfair,
    };
    reason.because(format!("{}: {}", finding.subject, finding.evidence))
}

/// What to tell the author, if another instruction could mend a finding. The evidence may quote the
/// fix, so it is not passed on.
pub fn problem_for_author(check: Check, finding: &Finding) -> Option<String> {
    match check {
        Check::UnfairTests => {
            Some(format!("The tests need `{}`, and nothing gives it.", finding.subject))
        }
        Check::Leaks if finding.subject == NAME => {
            Some("It quotes the change, names a test or points at the project's history.".into())
        }
        Check::Instruction => {
            Some("It must say what the failing tests check, and not how to make the change.".into())
        }
        _ => None,
    }
}
