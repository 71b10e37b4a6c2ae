//! The plain data that all the rules share.

pub mod change_id;
pub mod effort;
pub mod labels;
pub mod names;
pub mod report;
pub mod rules;
pub mod test_id;
pub mod verdict;
