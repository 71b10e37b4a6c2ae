//! Whether the instruction keeps the workings of the fix to itself.

use super::record::{Check, Checked, Finding};
use super::subject::Subject;
use crate::author::FixNames;
use crate::author::sections::prose_of;
use crate::base::markdown::without_code_blocks;
use crate::vocabulary::{Skip, SkipReason, Soundness};

const NAME: &str = "instruction.md";

pub fn check(subject: &Subject) -> Checked {
    let mut checked = Checked::default();
    // A model's review outweighs this rule.
    if subject.labels.is_some_and(|labels| labels.instruction.value == Soundness::Reviewed) {
        checked.not_tried.push(NAME.into());
        return checked;
    }
    let prose = without_code_blocks(prose_of(&subject.instruction));
    let told = FixNames::of(&subject.states, &subject.states.divided()).new_in(&prose);
    checked.record(
        NAME,
        told.map(|name| format!("it names `{name}`, which the fix brings in and no test needs")),
    );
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
            Some("It names something that only the change uses. Describe behaviour only.".into())
        }
        _ => None,
    }
}
