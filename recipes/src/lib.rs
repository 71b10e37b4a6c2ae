//! The rules that turn a pull request into a Harbor task. Nothing here does I/O.
//!
//! Each folder is a layer, and imports only from those listed before it:
//!
//! | folder | holds |
//! |---|---|
//! | `base` | File trees, diffs, hashes, and reading text, TOML and Markdown |
//! | `vocabulary` | The plain data that all rules share: options, skips, test reports |
//! | `project` | What a language must say about its files: layout, syntax and fairness |
//! | `builds` | Build plans, Dockerfiles, and what a language must say about its environment |
//! | `languages` | Python, Rust and Go |
//! | `change` | A pull request's files: their roles, the screen, and the two states of a task |
//! | `runners` | pytest, `cargo test` and `go test` |
//! | `contrast` | Comparing test runs on the old and the new source |
//! | `author` | Writing the instruction |
//! | `repair` | Changing an environment by what its failures show |
//! | `task` | Assembling the Harbor task |
//! | `audit` | Judging a finished task |
//! | `dataset` | Choosing among finished tasks: filters, duplicates and splits |
//! | `compat` | Public paths that gather items from several layers |
//!
//! Other crates use the flat paths below. Code in this crate imports by the real path.

pub mod audit;
pub mod author;
mod base;
mod builds;
mod change;
mod compat;
pub mod contrast;
pub mod dataset;
mod languages;
mod project;
pub mod repair;
mod runners;
pub mod task;
mod vocabulary;

pub use base::{diff, digest, text, toml_file, tree};
pub use builds::{dockerfile, outage, plan, portability};
pub use change::{screen, states};
pub use compat::{environment, fairness, go, language, layout, python, rust, syntax};
pub use vocabulary::{change_id, labels, report, rules, verdict};
