//! The rules that turn a pull request into a Harbor task. Nothing here does I/O.
//!
//! In the order a pull request meets them: [`layout`], [`screen`], [`states`], [`environment`],
//! [`contrast`], [`fairness`], [`author`], [`task`], [`audit`]. What differs by [`language`] is in [`python`],
//! [`rust`] and [`go`].

pub mod audit;
pub mod author;
pub mod contrast;
pub mod diff;
pub mod digest;
pub mod dockerfile;
pub mod environment;
pub mod fairness;
pub mod go;
pub mod language;
pub mod layout;
pub mod plan;
pub mod python;
pub mod report;
pub mod rules;
pub mod rust;
pub mod screen;
pub mod states;
pub mod syntax;
pub mod task;
pub mod text;
pub mod toml_file;
pub mod tree;
pub mod verdict;
