//! The rules that turn a pull request into a Harbor task. Nothing here does I/O.
//!
//! In the order a pull request meets them: [`screen`], [`states`], [`python`], [`contrast`],
//! [`author`], [`task`].

pub mod author;
pub mod contrast;
pub mod diff;
pub mod digest;
pub mod dockerfile;
pub mod plan;
pub mod python;
pub mod report;
pub mod rules;
pub mod screen;
pub mod states;
pub mod task;
pub mod text;
pub mod tree;
pub mod verdict;
