//! Metrics. Their names are part of the contract, and every label has a bounded set of values.

pub mod fleet;
mod page;
pub mod process;
mod repositories;
pub mod rollouts;

use crate::data::Stage;

/// The stages that have jobs.
fn stages() -> impl Iterator<Item = Stage> {
    Stage::ALL.iter().copied().filter(|stage| *stage != Stage::Dispatch)
}
