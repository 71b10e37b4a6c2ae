//! How a learner may write JavaScript otherwise.

use crate::language::rewriting::Rewriting;

pub static REWRITING: Rewriting = Rewriting {
    comment: |_| "// {}",
    // Each file is a scope of its own, and is imported by its path.
    helper: |_| None,
    moved: |_, _| None,
    borrowing: |_| None,
};
