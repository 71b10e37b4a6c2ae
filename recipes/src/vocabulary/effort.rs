//! How much work an audit may do.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effort {
    /// How many plain runs the reference must pass.
    pub runs: u32,
    /// The time for testing the reference with hunks left out, and as much again with mistakes. No new try starts after it.
    pub budget_sec: u64,
}

impl Default for Effort {
    fn default() -> Self {
        Self { runs: 3, budget_sec: 300 }
    }
}
