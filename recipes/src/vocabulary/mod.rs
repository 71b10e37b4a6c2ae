//! The plain data that all the rules share.

pub mod effort;
pub mod language;
pub mod report;
pub mod rules;
pub mod verdict;
