//! Judging a finished task by its files: what to look for, what to try, and the record of it.

pub mod hunks;
pub mod instruction;
pub mod leaks;
pub mod mutants;
pub mod probes;
mod record;
pub mod rewrites;
pub mod solving;
mod subject;
pub mod unfair;

pub use crate::vocabulary::Effort;
pub use record::{Audit, Check, Checked, FORMAT, Finding};
pub use subject::Subject;
