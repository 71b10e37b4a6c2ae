//! A pull request's files, before anything is built or run.

pub mod roles;
pub mod screen;
pub mod states;
