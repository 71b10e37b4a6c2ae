//! The rules that turn a pull request into a Harbor task. Nothing here does I/O.
//!
//! Each folder is a layer, and imports only from those listed before it:
//!
//! | folder | holds |
//! |---|---|
//! | `base` | File trees, diffs, hashes, and reading text, TOML, YAML and Markdown |
//! | `patch` | Applying someone's patch to a tree |
//! | `vocabulary` | The plain data that all rules share: options, skips, test reports |
//! | `builds` | Build plans, Dockerfiles, environment specs, and why a build fails |
//! | `language` | What a language and a test runner must declare |
//! | `languages` | The list of languages, and a folder for each |
//! | `change` | A pull request's files: its project, their roles, the screen, its tests |
//! | `contrast` | Comparing test runs on the old and the new source |
//! | `author` | Writing the instruction |
//! | `repair` | Changing an environment by what its failures show |
//! | `task` | Assembling the Harbor task |
//! | `audit` | Judging a finished task |
//! | `dataset` | Choosing among finished tasks: filters, duplicates and splits |
//!
//! Other crates name a module of `base`, `builds` or `language` without its layer.

pub mod audit;
pub mod author;
mod base;
mod builds;
pub mod change;
pub mod contrast;
pub mod dataset;
mod language;
pub mod languages;
pub mod patch;
pub mod repair;
pub mod task;
pub mod vocabulary;

pub use base::{credentials, diff, digest, text, tree};
pub use builds::{dockerfile, outage, plan, runtime, spec, tool};
pub use language::{layout, outlook, states, toolchain, tools};
