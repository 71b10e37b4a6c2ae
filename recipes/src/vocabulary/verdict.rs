//! Why a pull request gives no task. A skip is a fact about the pull request, never an outage.

use serde::{Deserialize, Serialize};

crate::words! {
    /// Part of the output contract: values may be added, never removed.
    pub enum SkipReason {
        NotMerged,
        NoSourceChange,
        NoTestChange,
        TooLarge,
        UnsupportedChange,
        ReversalFailed,
        BootstrapFailed,
        UnhealthyHead,
        TestTimeout,
        IdentityMismatch,
        NoContrast,
        Regression,
        Flaky,
        NotSubstantial,
        NoDescription,
        InstructionLeak,
        Unfair,
        BadAuthorReply,
        VerifyFailed,
        AuditFailed,
        BranchMerge,
        Duplicate,
        ReviewFailed,
        Excluded,
        Rejected,
        FixLeak,
        UngradedChange,
        NoDecoy,
        Held,
        Licence,
        GivenUp,
    }
}

impl SkipReason {
    pub fn because(self, detail: impl AsRef<str>) -> Skip {
        // The ledger keeps a detail for every skipped pull request; logs are artifacts.
        Skip { reason: self, detail: crate::base::text::head(detail.as_ref(), 480).into_owned() }
    }

    /// What a user can change to get more tasks, where anything helps.
    pub fn advice(self) -> Option<&'static str> {
        Some(match self {
            Self::NotMerged => {
                "check the numbers, and that `ref` is the branch they were merged into"
            }
            Self::NoSourceChange => "if these do change code, set `source_paths`",
            Self::NoTestChange => "if these do change tests, set `test_paths`",
            Self::TooLarge => {
                "raise `max_non_test_files`, `max_non_test_edited_lines` or `max_patch_length`"
            }
            Self::ReversalFailed => "use a full clone, or the `swe_next` recipe",
            Self::BootstrapFailed => "set the option that the skip names, or `model_repair`",
            Self::UnhealthyHead => "try more `dependencies`, or another `base_image`",
            Self::TestTimeout => "raise `test_timeout_sec`",
            Self::NotSubstantial => "set `force_generate_instruction: true` to keep them",
            Self::Held => "set `llm`, and run again with `--update`",
            Self::NoDescription => "set `llm` to have a model write the instruction",
            Self::InstructionLeak => "set `llm` to a stronger model",
            Self::BadAuthorReply => "raise `llm.max_tokens` if cut off; else try another model",
            Self::AuditFailed => "set `llm` and `review: true`, if the instructions are at fault",
            Self::ReviewFailed => "raise `review_rounds`, or set `llm` to a stronger model",
            Self::UngradedChange => "give the tests that the skip names what they need to run",
            Self::NoDecoy => {
                "set `decoys: optional` to keep them, for uses where nothing would cheat"
            }
            Self::VerifyFailed => "raise `reruns`, to find unsteady tests sooner",
            Self::Licence => "add its licence to `licences`, if you may use it",
            Self::GivenUp => "mend the cause that the skip names, or raise `give_up_after`",
            Self::UnsupportedChange
            | Self::BranchMerge
            | Self::Duplicate
            | Self::Excluded
            | Self::Rejected
            | Self::IdentityMismatch
            | Self::NoContrast
            | Self::Regression
            | Self::Flaky
            | Self::FixLeak
            | Self::Unfair => return None,
        })
    }

    /// Whether the pull request might have been a task, with other settings or a better environment.
    pub fn may_cost_a_task(self) -> bool {
        !matches!(
            self,
            Self::NotMerged
                | Self::NoSourceChange
                | Self::NoTestChange
                | Self::BranchMerge
                | Self::Duplicate
                | Self::Excluded
                | Self::Rejected
                | Self::Licence
                | Self::NoContrast
                | Self::Regression
        )
    }

    /// Whether `accept: wide` admits some of what the strict rules skip for this reason.
    pub fn is_eased_by_wide(self) -> bool {
        use SkipReason::{Flaky, IdentityMismatch, TestTimeout, UnhealthyHead, UnsupportedChange};
        matches!(self, UnsupportedChange | UnhealthyHead | IdentityMismatch | Flaky | TestTimeout)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skip {
    pub reason: SkipReason,
    pub detail: String,
}

/// What a rule decided.
pub type Verdict<T> = Result<T, Skip>;
