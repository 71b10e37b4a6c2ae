//! The plain data that all the rules share.

pub mod change_id;
pub mod effort;
pub mod labels;
pub mod language;
pub mod report;
pub mod rules;
pub mod verdict;
