//! The plain data that all the rules share.

mod change_id;
mod effort;
mod labels;
mod names;
mod report;
mod rules;
mod test_id;
mod verdict;

pub use change_id::*;
pub use effort::*;
pub use labels::*;
pub use names::*;
pub use report::*;
pub use rules::*;
pub use test_id::*;
pub use verdict::*;
