//! Metrics. Their names are part of the contract, and every label has a fixed set of values.

pub mod fleet;
mod page;
pub mod process;
pub mod rollouts;

use crate::data::Stage;

/// The stages that have jobs.
fn stages() -> impl Iterator<Item = Stage> {
    Stage::ALL.iter().copied().filter(|stage| *stage != Stage::Dispatch)
}
